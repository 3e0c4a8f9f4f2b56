"""Which resources of a module have create_before_destroy. It spreads to whatever they refer to."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from gcefleet.terraform import hcl

SETTING = "create_before_destroy"
_REFERENCE = re.compile(r"(?<![\w.-])(?:data\.)?[\w-]+\.[\w-]+")
_PREFIXES = {"resource": (), "data": ("data",)}


def created_first(files: Mapping[Path, str], *, spreads: bool = True) -> set[str]:
    """As TYPE.NAME, also under the names that they are moved from. What another module causes is not among them."""
    refers: defaultdict[str, set[str]] = defaultdict(set)
    settings: dict[str, str] = {}
    moves: list[tuple[str, str]] = []
    for block in (each for file, text in files.items() for each in hcl.parse_module(file, text, code_only=True)):
        kind, *labels = block.keys
        if kind in _PREFIXES:
            name = ".".join((*_PREFIXES[kind], *labels))
            refers[name] |= _references(block) if spreads else set()
            written = (each for lifecycle in hcl.blocks(block.body, "lifecycle") for each in lifecycle.body)
            settings.update(
                (name, str(each.value)) for each in written if each.keys == (SETTING,)
            )  # Overrides are last.
        elif kind == "locals":
            refers.update({f"local.{each.keys[0]}": _references(each) for each in block.body})
        elif kind == "moved":
            ends = {each.keys[0]: _references(each) for each in block.body}
            moves += [(old, new) for old in ends.get("from", ()) for new in ends.get("to", ())]
    declared = set(refers)  # One that is still declared has given up only some of its instances.
    for old, new in moves:
        refers[new] |= {old} - declared
    found: set[str] = set()
    pending = {name for name, value in settings.items() if value.strip('"') == "true"}
    while pending:
        found |= pending
        pending = {each for name in pending for each in refers[name]} - found
    return found


def _references(item: hcl.Item) -> set[str]:
    return {name for each in item.walk() if isinstance(each.value, str) for name in _REFERENCE.findall(each.value)}
