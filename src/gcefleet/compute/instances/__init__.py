"""VMs that stand alone."""
