"""Managed instance groups. Zonal and regional ones share all their code."""
