"""Checks in words. One that is written by hand says nothing here, so its field's description has to."""

from collections.abc import Iterator
from typing import Any

from gcefleet.model import Block, Enum, Field, Str
from gcefleet.model.checks import facts_of

_HOW_MANY = {
    "at_most_one": "at most one",
    "at_least_one": "at least one",
    "exactly_one": "exactly one",
    "all_or_none": "all or none",
}


def limit(field: Field[Any]) -> str:
    facts = facts_of(field.check) if field.check else {}
    if choices := facts.get("choices", field.choices if isinstance(field, Enum) else ()):
        return f"Values: {', '.join(f'`{choice}`' for choice in choices if choice)}."
    if "maximum" in facts:
        return f"From {facts['minimum']:,} to {facts['maximum']:,}."
    if "minimum" in facts:
        return f"At least {facts['minimum']:,}."
    if most := facts.get("max_length"):
        return f"At most {most:,} {'character' if isinstance(field, Str) else 'item'}{'s' * (most != 1)}."
    return f"Must be {facts['meaning']}." if "meaning" in facts else ""


def constraints(block: type[Block]) -> Iterator[str]:
    for facts in map(facts_of, (*block.rules, *block.creation_rules)):
        if how_many := _HOW_MANY.get(facts.get("kind", "")):
            names = ", ".join(f"`{field.name}`" for field in facts["fields"])
            yield f"Set {how_many} of {names}."
