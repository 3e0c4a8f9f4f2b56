"""Compute Engine's types: what they share, and then a package for each family."""
