"""Recorded Compute Engine traffic: its file, the proxy that records it, its replay, and `verify`."""
