"""A Terraform and OpenTofu provider for fleets of Compute Engine VMs. Its modules are private."""

__version__ = "0.2.0"
SOURCE = "terraform.local/gcefleet/gcefleet"  # The provider's address.
