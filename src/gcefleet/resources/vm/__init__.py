"""Blocks that describe a VM, whether in a template or on its own."""
