"""Reading what `terraform show -json` says of a plan, whichever provider made it."""
