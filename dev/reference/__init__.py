"""The reference pages, in the Terraform Registry's layout. `make docs` writes them."""
