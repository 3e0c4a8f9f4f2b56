"""Turns a document into the vocabulary's types, or into one line that names the key at fault and the cause."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from gcefleet.emulator.rehearsal.durations import Duration

T = TypeVar("T")

_FAILURE = re.compile(r"(?P<cause>.*?)(?: - at `(?:key` in `)?\$\.?(?P<path>[^`]*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (?P<problem>contains unknown|missing required) field `(?P<key>.*)`", re.DOTALL)
_TYPE_WORDS = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false"}
_TYPE_WORDS |= {"object": "a table", "array": "a list", "datetime": "a time such as 2026-01-01T09:00:00Z"}


class ScenarioError(ValueError):
    """A scenario or a control request that cannot be carried out. Nothing has changed."""


def check(key: str, holds: object, why: str) -> None:
    if not holds:
        raise ScenarioError(f"{key}: {why}")


def check_known(key: str, name: str, known: Collection[str], noun: str) -> None:
    if name not in known:
        guesses = get_close_matches(name, known, n=1) or [each for each in known if name.startswith(f"{each}-")]
        hint = f"; did you mean {guesses[0]!r}?" if guesses else ""
        raise ScenarioError(f"{key}: there is no {noun} {name!r}{hint}")


def read(document: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(document, kind, dec_hook=lambda _, value: Duration.read(value))
    except msgspec.ValidationError as error:
        raise ScenarioError(_explain(error, kind)) from None
    except UnicodeError:
        raise ScenarioError("a key or a value is not valid Unicode") from None


def _explain(error: msgspec.ValidationError, kind: type) -> str:
    failure = _FAILURE.fullmatch(str(error))
    assert failure
    cause, path = failure["cause"], failure["path"] or ""
    within = f"{path}." if path else ""
    if isinstance(error.__cause__, ScenarioError):
        return within + cause
    expected = _type_at(kind, path)
    if field := _FIELD.fullmatch(cause):
        if field["problem"] == "missing required":
            return f"{within}{field['key']}: is required"
        keys = ", ".join(sorted(each.name for each in getattr(expected, "fields", ())))
        choice = f"the keys here are {keys}" if keys else "there are none here"
        return f"{within}{ascii(field['key'][:60])[1:-1]}: unknown key; {choice}"
    if cause.startswith("Invalid enum value"):
        options = getattr(expected, "types", [expected])
        words = [word for option in options for word in map(repr, getattr(option, "values", ()))]
        numbers = ["a whole number" for option in options if isinstance(option, inspect.IntType)]
        cause = f"expected {' or '.join(numbers + words)}, got {cause.removeprefix('Invalid enum value '):.60}"
    elif isinstance(expected, inspect.ListType) and cause.endswith("`object`"):
        cause = f"expected a list of tables, written [[{path}]] in TOML"
    elif error.__cause__ is None:
        cause = re.sub(r"`([\w| ]+)`", _in_words, cause[0].lower() + cause[1:])
    return f"{path}: {cause}" if path else cause


def _in_words(types: re.Match[str]) -> str:
    names = types[1].removesuffix(" | null").split(" | ")
    return " or ".join(_TYPE_WORDS.get(name, name) for name in names)


def _type_at(kind: type, path: str) -> Any:
    found: Any = inspect.type_info(kind)
    for key in re.findall(r"\w+", path):
        inner = {each.name: each.type for each in getattr(found, "fields", ())}
        found = getattr(found, "item_type", None) or inner.get(key)
        if isinstance(found, inspect.UnionType) and isinstance(found.types[0], inspect.StructType):
            found = found.types[0]
    return found
