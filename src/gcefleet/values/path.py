"""Paths to a value inside a resource."""

from typing import NamedTuple, TypeAlias


class Key(NamedTuple):
    """A step into a map. A plain string steps into an attribute, an int into a list."""

    name: str


Path: TypeAlias = tuple[str | int | Key, ...]


def show(path: Path) -> str:
    """The path as it is written in a configuration: disk[0].labels["team"]."""
    text = ""
    for step in path:
        if isinstance(step, Key):
            text += f'["{step.name}"]'
        elif isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step}"
    return text.removeprefix(".")
