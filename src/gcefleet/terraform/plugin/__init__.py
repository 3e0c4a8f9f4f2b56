"""Terraform's plugin protocol, version 5. Knows nothing of Google."""
