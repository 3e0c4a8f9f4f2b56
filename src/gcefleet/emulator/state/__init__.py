"""Keeps the world in a file.

The world is changed in place from many places, so none of them has to report its changes. Instead `writer` swaps each
container for one from `tracking` when it first saves it, and from then on saves only the rows that have changed.
"""
