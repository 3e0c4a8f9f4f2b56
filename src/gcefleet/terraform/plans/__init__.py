"""Reading what `terraform show -json` says of a plan, whichever Google provider made it."""
