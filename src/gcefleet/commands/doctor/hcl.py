"""Reads CLI configurations and lock files: blocks, strings and lists, or the same as JSON. They hold no expressions."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

LARGEST_FILE = 1_000_000
_TOKEN = re.compile(
    r"""(?:\s+|\#[^\n]*|//[^\n]*|/\*.*?\*/|[=:,])
    |("(?:[^"\\\n]|\\.)*"|<<-?(\w+)\r?\n.*?\n[ \t]*\2\b|[{}\[\]]|[\w.+-]+)
    |(.)""",
    re.DOTALL | re.VERBOSE,
)

Body = dict[str, list[Any]]  # Every value that a name was given. A labelled block is a body within a body.


class UnreadableError(Exception):
    """Never quotes the file, which may hold a token."""


def read(file: Path) -> Body:
    try:
        if not file.is_file():
            raise UnreadableError(f"{file} is not a file.")
        if file.stat().st_size > LARGEST_FILE:
            raise UnreadableError(f"{file} is larger than 1 MB.")
        content = file.read_bytes()
        tokens = _tokens(content.decode(json.detect_encoding(content), errors="replace"))
        stream = iter(tokens[1:] if tokens[:1] == ["{"] else [*tokens, "}"])
        body = _body(stream)
        if next(stream, None):
            raise ValueError
        return body
    except OSError as failure:
        raise UnreadableError(f"Cannot read {file}: {failure.strerror}.") from None
    except (ValueError, StopIteration, RecursionError):
        raise UnreadableError(f"{file} is not valid HCL.") from None


def blocks(body: Body, name: str) -> list[Body]:
    return [value for value in body.get(name, ()) if isinstance(value, dict)]


def strings(body: Body, name: str) -> list[str]:
    return [value for value in body.get(name, ()) if isinstance(value, str)]


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    for found in _TOKEN.finditer(text):
        if found[3]:
            raise ValueError
        # A label is told from a value by the = or : that comes before a value.
        tokens += [found[1]] if found[1] else ["="] if found[0] in ("=", ":") else []
    return tokens


def _body(tokens: Iterator[str]) -> Body:
    body: Body = {}
    while (name := next(tokens)) != "}":
        body.setdefault(_text(name), []).extend(_after_name(tokens))
    return body


def _after_name(tokens: Iterator[str]) -> list[Any]:
    token = next(tokens)
    if token in ("=", "{"):
        return _values(next(tokens) if token == "=" else token, tokens)
    return [{_text(token): _after_name(tokens)}]


def _values(token: str, tokens: Iterator[str]) -> list[Any]:
    if token != "[":
        return [_body(tokens) if token == "{" else _text(token)]
    values = []
    while (token := next(tokens)) != "]":
        values += _values(token, tokens)
    return values


def _text(token: str) -> str:
    if token in ("{", "}", "[", "]", "="):
        raise ValueError
    if token.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(token))
    return token.strip('"')
