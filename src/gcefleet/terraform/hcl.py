"""Reads HCL and its JSON form as blocks and attributes, and writes them back. Nothing is evaluated.

tree-sitter does the parsing, and is imported on first use.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcefleet.terraform import UnreadableError
from gcefleet.text import decode

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Parser, Query

LARGEST_SETTINGS = 1 << 20

# How many labels each block has, which JSON does not show.
_SETTINGS_LABELS = dict.fromkeys(("credentials", "credentials_helper", "host", "oci_credentials"), 1)
_MODULE_LABELS = {"resource": 2, "data": 2, "module": 1, "provider": 1}

_LITERAL = re.compile(
    r"""(?:\#|//)[^\n]* | /\*.*?\*/
    | (?P<literal> <<-?(?P<end>\w+)\n.*?^[ \t]*(?P=end)\n | "(?:\$\{[^{}\n]*\}|[^"\\\n]|\\.)*+" | [\w.+-]+ )
    | (?P<unclosed> ["/<] )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# HCL 1 allows a comma after an item, and an equals sign before a block. Those inside a list stay.
_OPTIONAL = re.compile(r"(\[[^][]*\]) | =(?=\s*\{) | ,(?=\s*+(?:\}|\Z|(?:_\d+\s*)++[={]))", re.VERBOSE)
_WORD = re.compile(rb"[\w-]+")
_BARE_EXPONENT = re.compile(r"(?<![\w.])(?<![\w-]-)(\d+)(?=[eE][+-]?\d+\b)")  # The grammar takes 1.0e3, but not 1e3.


@dataclass(frozen=True, slots=True)
class Item:
    """An attribute, or a block with its labels. A value that is not a block stays as it was written."""

    keys: tuple[str, ...]
    value: "str | list[Item]"
    line: int = field(default=1, compare=False)

    @property
    def body(self) -> "list[Item]":
        return [] if isinstance(self.value, str) else self.value

    def walk(self) -> "Iterator[Item]":
        """It, and all that is inside it."""
        yield self
        for item in self.body:
            yield from item.walk()


def read_settings(path: Path) -> list[Item]:
    """A CLI configuration or a lock file, which has no expressions."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_SETTINGS + 1)
        if len(data) > LARGEST_SETTINGS:
            raise ValueError("it is larger than 1 MiB")
        text = decode(data, "strict")
        return _from_json(_JSON.decode(text), _SETTINGS_LABELS) if text.lstrip().startswith("{") else _parse_hcl1(text)
    except OSError as failure:
        raise UnreadableError(f"Cannot read {path}: {failure.strerror}.") from None
    except RecursionError:
        raise UnreadableError(f"Cannot read {path}: it is nested too deeply.") from None
    except ValueError as failure:
        raise UnreadableError(f"Cannot read {path}: {failure}.") from None


def parse_module(path: Path, text: str, *, code_only: bool = False) -> list[Item]:
    """One file of a module. `code_only` blanks comments and the plain text in strings, unless that is one word."""
    try:
        if path.suffix == ".json":
            return _from_json(dict(_JSON.decode(text)), _MODULE_LABELS)
        return _parse(_BARE_EXPONENT.sub(r"\1.0", text), code_only=code_only)
    except (ValueError, TypeError, RecursionError):
        raise UnreadableError(f"Cannot read {path}: it is not valid HCL.") from None


def blocks(items: list[Item], *keys: str) -> list[Item]:
    return [item for item in items if item.keys == keys and not isinstance(item.value, str)]


def strings(items: list[Item], name: str) -> list[str]:
    """The string, or the strings, of an attribute in a file of settings."""
    values = [item.value for item in items if item.keys == (name,) and isinstance(item.value, str)]
    return [_unquoted(each[0]) for value in values for each in _LITERAL.finditer(value) if each[0].startswith('"')]


def write(items: list[Item]) -> str:
    lines = []
    for item in items:
        keys = " ".join(map(literal, item.keys))
        lines.append(
            f"{keys} = {item.value}\n" if isinstance(item.value, str) else f"{keys} {{\n{write(item.body)}}}\n"
        )
    return "".join(lines)


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@cache
def _language() -> "Language":
    import tree_sitter_hcl
    from tree_sitter import Language

    return Language(tree_sitter_hcl.language())


@cache
def _parser() -> "Parser":
    from tree_sitter import Parser

    return Parser(_language())


def _parse(text: str, restore: Callable[[str], str] = str, *, code_only: bool = False) -> list[Item]:
    source = bytearray(f"{text}\n".encode())

    def written(node: "Node") -> str:
        return restore(source[node.start_byte : node.end_byte].decode())

    def items(parent: "Node") -> Iterator[Item]:
        for node in parent.named_children:
            if node.type == "body":
                yield from items(node)
            elif node.type in ("block", "attribute"):
                parts = node.named_children
                keys = tuple(_unquoted(written(each)) for each in parts if each.type in ("identifier", "string_lit"))
                value = list(items(node)) if node.type == "block" else written(parts[-1])
                yield Item(keys, value, node.start_point[0] + 1)

    root = _parser().parse(bytes(source)).root_node
    if root.has_error or any(each.type == "object" for each in root.children):
        raise ValueError("it is not valid HCL")
    for node in _prose(root) if code_only else ():
        if not _WORD.fullmatch(source, node.start_byte, node.end_byte):
            source[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
    return list(items(root))


def _prose(root: "Node") -> "list[Node]":
    from tree_sitter import QueryCursor

    return QueryCursor(_prose_query()).captures(root).get("prose", [])


@cache
def _prose_query() -> "Query":
    from tree_sitter import Query

    return Query(_language(), "[(comment) (template_literal)] @prose")


def _parse_hcl1(text: str) -> list[Item]:
    """Terraform reads its CLI configuration as HCL 1, where any key may be quoted and no string is a template.

    Maintained parsers know only HCL 2. With a plain name in the place of each literal, the two are alike.
    """
    literals: list[str] = []

    def mask(found: re.Match[str]) -> str:
        if found["unclosed"]:
            raise ValueError("it is not valid HCL")
        literals.append(found[0])
        return f" _{len(literals) - 1} " if found["literal"] else " "

    masked = _OPTIONAL.sub(lambda found: found[1] or " ", _LITERAL.sub(mask, f"{text}\n"))
    return _parse(masked, lambda part: re.sub(r"_(\d+)", lambda found: literals[int(found[1])], part))


def _with_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Terraform reads every block under a key that is repeated."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and isinstance(value, dict | list):
            value = [each for part in (found[key], value) for each in (part if isinstance(part, list) else [part])]
        found[key] = value
    return found


_JSON = json.JSONDecoder(object_pairs_hook=_with_repeats)


def _from_json(document: dict[str, object], labels: Mapping[str, int], keys: tuple[str, ...] = ()) -> list[Item]:
    """`keys` are the type and the labels so far of the block that `document` lists."""
    items = []
    for key, value in document.items():
        path = (*keys, key)
        bodies = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
        for body in bodies:
            is_label = len(path) <= labels.get(path[0], 0)
            items += _from_json(body, labels, path) if is_label else [Item(path, _from_json(body, {}))]
        if not bodies and value is not None:
            items.append(Item(path, literal(value)))
    return items


def _unquoted(token: str) -> str:
    try:
        return str(json.loads(token)) if token.startswith('"') else token
    except ValueError:  # HCL has escapes that JSON lacks.
        return token[1:-1]
