"""Measurements against the project's speed targets. docs/reference/benchmarks.md gives the method."""
