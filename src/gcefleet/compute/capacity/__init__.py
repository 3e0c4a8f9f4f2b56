"""Reserved capacity, now and in the future, and the policies that place VMs."""
