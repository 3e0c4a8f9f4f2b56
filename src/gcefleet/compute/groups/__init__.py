"""Managed instance groups and their named members."""
