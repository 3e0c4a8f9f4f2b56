"""Builds the provider as an archive that holds its own Python, with the files that registries want beside it."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class BuildError(Exception):
    pass
