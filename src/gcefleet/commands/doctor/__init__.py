"""gcefleet doctor: what stands between this machine and a working plan."""
