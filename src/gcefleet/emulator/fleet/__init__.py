"""How VMs and managed groups behave over time, apart from the calls that set them going."""
