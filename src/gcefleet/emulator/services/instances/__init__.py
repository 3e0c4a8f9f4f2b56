"""The methods of VMs, which are too many for one module."""
