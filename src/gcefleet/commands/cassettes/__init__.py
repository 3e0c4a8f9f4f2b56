"""Recorded Compute Engine traffic: its file, the proxy that records it and the server that replays it."""
