"""Reads and writes the plain HCL of CLI configuration and lock files, which has no expressions."""

import codecs
import json
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gcefleet.standin import RunError

MAX_BYTES = 1 << 20
_LABELLED = ("credentials", "credentials_helper", "host", "oci_credentials")
_TOKEN = re.compile(
    r"""\s+ | (?:\#|//)[^\n]* | /\*.*?\*/
    | (?P<token> <<-?(?P<end>\w+)\n.*?^[ \t]*(?P=end)\n | "(?:\$\{[^{}\n]*\}|[^"\\\n]|\\.)*+"
    | [\w.+-]+ | [][{}=,] )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


class Item(NamedTuple):
    """An attribute or a block. A value that is not a block stays as it was written."""

    keys: tuple[str, ...]
    value: "str | list[Item]"

    @property
    def body(self) -> "list[Item]":
        return [] if isinstance(self.value, str) else self.value


def read(path: Path) -> list[Item]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError("it is larger than 1 MiB")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
        if text.lstrip().startswith("{"):
            return _from_json(json.loads(text), _LABELLED)
        return _body(deque([*_tokens(text + "\n"), ""]), "")
    except OSError as failure:
        raise RunError(f"Cannot read {path}: {failure.strerror}.") from None
    except (IndexError, RecursionError):
        raise RunError(f"Cannot read {path}: a block or a list does not end.") from None
    except ValueError as failure:
        raise RunError(f"Cannot read {path}: {failure}.") from None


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


def strings(items: list[Item], name: str) -> list[str]:
    """The string, or the strings, of an attribute."""
    values = [item.value for item in items if item.keys == (name,) and isinstance(item.value, str)]
    return [_unquoted(token) for value in values for token in _tokens(value) if token.startswith('"')]


def _tokens(text: str) -> Iterator[str]:
    position = 0
    while position < len(text):
        if not (match := _TOKEN.match(text, position)):
            line = text.count("\n", 0, position) + 1
            raise ValueError(f"line {line} is not HCL")  # The line itself may hold a token.
        position = match.end()
        if match["token"]:
            yield match["token"]


def _body(tokens: deque[str], end: str) -> list[Item]:
    items = []
    while tokens[0] != end:
        keys = []
        while tokens[0] not in ("=", "{", "}", "[", "]", ",", ""):
            keys.append(_unquoted(tokens.popleft()))
        if not keys or tokens[0] not in ("=", "{"):
            raise ValueError("a name, a value or a brace is missing")
        if tokens[0] == "=":
            tokens.popleft()
        items.append(Item(tuple(keys), _value(tokens)))
        if tokens[0] == ",":
            tokens.popleft()
    tokens.popleft()
    return items


def _value(tokens: deque[str]) -> str | list[Item]:
    parts = [tokens.popleft()]
    if parts[0] == "{":
        return _body(tokens, "}")
    depth = int(parts[0] == "[")
    while depth:
        parts.append(tokens.popleft())
        depth += (parts[-1] == "[") - (parts[-1] == "]")
    return " ".join(parts)


def _unquoted(token: str) -> str:
    try:
        return str(json.loads(token)) if token.startswith('"') else token
    except ValueError:
        return token[1:-1]


def _from_json(document: dict[str, object], labelled: tuple[str, ...] = ()) -> list[Item]:
    items = []
    for key, value in document.items():
        blocks = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
        for body in map(_from_json, blocks):
            items += [Item((key, *each.keys), each.value) for each in body] if key in labelled else [Item((key,), body)]
        if not blocks and value is not None:
            items.append(Item((key,), literal(value)))
    return items
