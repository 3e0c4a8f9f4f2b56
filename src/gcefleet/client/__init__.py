"""A client of the Compute Engine API: credentials, retries, operations and paging. Knows nothing of Terraform."""
