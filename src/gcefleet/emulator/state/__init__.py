"""Keeps the world in a file.

The world is plain objects that are changed in place, and nothing reports a change. After each call, `tracking` compares
the rows that the call could have reached with what they held before, and `codec` writes those that differ.
"""
