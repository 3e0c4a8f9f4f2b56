"""Measurements against the project's speed targets. docs/benchmarks.md gives the method."""
