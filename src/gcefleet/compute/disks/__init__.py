"""Disks, and what joins them to VMs and to policies."""
