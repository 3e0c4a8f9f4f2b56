"""What Compute Engine refuses. Each check takes documents, changes nothing, and raises an ApiError."""
