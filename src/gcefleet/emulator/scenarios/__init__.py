"""Scenario files and the control API, which share one schema: capacity, quota, time and faults."""
