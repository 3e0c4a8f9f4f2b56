"""The lists of arguments and attributes, and those of their nested blocks."""

import json
from collections.abc import Iterator
from typing import Any

from gcefleet.model import Block, Effect, Field, Resource
from gcefleet.model.blocks import Nested
from gcefleet.model.diff import Chain, chains
from gcefleet.model.effects import effect
from gcefleet.model.fields import Leaf

from .limits import constraints, limit


class Listing:
    """Of a resource, a data source or the provider block."""

    def __init__(self, block: type[Block], *, changes: bool = False) -> None:
        self._block = block
        self._changing = block if changes and issubclass(block, Resource) else None
        self._chosen = {field.name: field for field in block.arguments} if issubclass(block, Resource) else {}

    def effects(self) -> list[Effect]:
        used = {each for field in self._block.fields for each in self._effects((field,))}
        return [each for each in Effect if each in used]

    def arguments(self, above: Chain = ()) -> Iterator[str]:
        block = _inside(above) or self._block
        fields = [field for field in block.fields if self._is_set((*above, field))]
        fields.sort(key=lambda field: (field.mode != "required", field.name))
        yield "\n".join(self._argument((*above, field)) for field in fields)
        yield "" if self._chosen else " ".join(constraints(block))
        if above and (outputs := self._outputs(above)):
            yield f"Read-only:\n\n{outputs}"
        for field in fields:
            if isinstance(field, Nested):
                yield _heading((*above, field))
                yield from self.arguments((*above, field))

    def attributes(self) -> Iterator[str]:
        yield self._outputs(())
        for chain in sorted(chains(self._block), key=_path):
            if isinstance(chain[-1], Nested) and not self._is_set(chain):
                yield _heading(chain)
                yield self._outputs(chain)

    def _is_set(self, chain: Chain) -> bool:
        if chain[0].origin is Resource.id:
            return False
        return chain[0].name in self._chosen if self._chosen else all(link.mode != "output" for link in chain)

    def _outputs(self, above: Chain) -> str:
        inner = sorted(((*above, field) for field in (_inside(above) or self._block).fields), key=_path)
        return "\n".join(
            _item(chain, [_type(chain[-1], "object"), "sensitive" * chain[-1].sensitive], [])
            for chain in inner
            if not self._is_set(chain)
        )

    def _argument(self, chain: Chain) -> str:
        field = chain[-1]
        need = {"required": "Required", "server": "Optional, computed"}.get(field.mode, "Optional")
        most = field.max_items if isinstance(field, Nested) else 0
        marks = [need, _type(field, "block"), f"at most {most}" * (most > 1)]
        marks += ["sensitive" * field.sensitive, "write-only" * field.write_only]
        marks += ["beta" * field.beta, "deprecated" * field.deprecated]
        words = [limit(field)]
        if field.default not in (None, ""):
            words.append(f"Default: `{json.dumps(field.default)}`.")
        return _item(chain, marks, [*words, self._change(chain)])

    def _effects(self, chain: Chain) -> set[Effect]:
        field = chain[-1]
        if not (self._changing and self._is_set(chain)):
            return set()
        if not isinstance(field, Nested):
            return {effect(self._changing, chain)}
        return {each for inner in field.block.fields for each in self._effects((*chain, inner))}

    def _change(self, chain: Chain) -> str:
        if not self._changing:
            return ""
        field, own, inner = chain[-1], effect(self._changing, chain), self._effects(chain)
        if inner <= {own}:
            label = f"**{own.label}**"
        elif isinstance(field, Nested) and (field.max_items != 1 or field.mode == "optional"):
            label = f"see its arguments. Adding or removing a block: **{own.label}**"
        else:
            label = "see its arguments"
        return f"Change: {label}. {field.caveat}".strip()


def _inside(chain: Chain) -> type[Block] | None:
    return chain[-1].block if chain and isinstance(chain[-1], Nested) else None


def _path(chain: Chain) -> str:
    return ".".join(link.name for link in chain)


def _anchor(chain: Chain) -> str:
    return f"nested--{_path(chain).replace('.', '--')}"


def _heading(chain: Chain) -> str:
    return f'<a id="{_anchor(chain)}"></a>\n### `{_path(chain)}`'


def _item(chain: Chain, marks: list[str], words: list[str]) -> str:
    field = chain[-1]
    name = f"[`{field.name}`](#{_anchor(chain)})" if isinstance(field, Nested) else f"`{field.name}`"
    # A required variant of a field shares the description of the optional one.
    doc = field.doc.removesuffix(" Defaults to the provider's.") if field.mode == "required" else field.doc
    return f"- {name} ({', '.join(filter(None, marks))}) {' '.join(filter(None, [doc, *words]))}"


def _type(field: Field[Any], item: str) -> str:
    if isinstance(field, Leaf):
        kind = field.terraform_type
        return kind if isinstance(kind, str) else f"{kind[0]} of {kind[1]}s"
    assert isinstance(field, Nested)
    if field.max_items == 1:
        return item if item == "block" else "list of one object"
    return f"{'set' if field.unordered else 'list'} of {item}s"
