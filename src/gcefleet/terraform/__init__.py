"""All that we know of Terraform and OpenTofu, and nothing of Google."""
