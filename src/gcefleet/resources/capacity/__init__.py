"""Reserved capacity, now and in the future."""
