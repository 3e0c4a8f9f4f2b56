"""What Compute Engine refuses of VMs and groups. A check takes documents, changes nothing, and raises an ApiError."""
