"""What VMs are connected to, and reached through."""
