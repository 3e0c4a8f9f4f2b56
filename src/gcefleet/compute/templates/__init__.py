"""Instance templates, global and regional."""
