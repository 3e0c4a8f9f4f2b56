"""Turns a TOML file or a control request into types, or into one line that names the key at fault and the cause."""

import json
import re
import tomllib
from collections.abc import Collection
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import inspect

from gcefleet.emulator.documents import Json

T = TypeVar("T")

_FAILURE = re.compile(r"(?P<cause>.*?)(?: - at `(?:key` in `)?\$\.?(?P<path>[^`]*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (?P<problem>contains unknown|missing required) field `(?P<key>.*)`", re.DOTALL)
_TYPE_WORDS = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false"}
_TYPE_WORDS |= {"object": "a table", "array": "a list", "datetime": "a time such as 2026-01-01T09:00:00Z"}

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d) ?")
_WHOLE = re.compile(f"(?:{_PART.pattern}){{1,5}}")
_MAX_DAYS = 3650

MAX_FILE_BYTES = 2**20
MAX_KEY_PARTS = 16  # The parser's work grows with the square of their number.

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_KEY_PARTS}}}")


class ScenarioError(ValueError):
    """A scenario or a control request that cannot be carried out. Nothing has changed."""


def check(key: str, holds: object, why: str) -> None:
    if not holds:
        raise ScenarioError(f"{key}: {why}")


def check_version(found: int, version: int) -> None:
    check("version", found <= version, f"format {found} needs a newer gcefleet")
    check("version", found == version, f"must be {version}")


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


class Duration:
    def __init__(self, seconds: float) -> None:
        self.millis = round(seconds * 1000)
        self.seconds = self.millis / 1000

    @classmethod
    def read(cls, value: object) -> Self:
        seconds: float
        if isinstance(value, timedelta):
            seconds = value.total_seconds()
        elif isinstance(value, int | float) and not isinstance(value, bool):
            seconds = value
        elif isinstance(value, str) and _WHOLE.fullmatch(value):
            seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(value))
        else:
            raise ValueError(f'expected seconds, or text such as "50ms", "90s", "1h30m" or "2d", got {value!r:.60}')
        if not 0 <= seconds <= _MAX_DAYS * _UNITS["d"]:
            raise ValueError(f"must be between 0 and {_MAX_DAYS} days")
        return cls(seconds)


def load_toml(path: Path, version: int) -> Json:
    """`version` is the format that this gcefleet reads."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ScenarioError(error.strerror) from None
    if len(data) > MAX_FILE_BYTES:
        raise ScenarioError(f"the file may have at most {MAX_FILE_BYTES} bytes")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ScenarioError(f"byte {error.start} is not {error.encoding.upper()}; save the file as UTF-8") from None
    if key := _LONG_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ScenarioError(f"line {line}: a dotted name may have at most {MAX_KEY_PARTS} parts")
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise ScenarioError("it is nested too deeply") from None
    except ValueError as error:
        raise ScenarioError(f"not valid TOML: {error}") from None
    check("version", "version" in document, f"is required; begin the file with version = {version}")
    if isinstance(found := document["version"], int):  # First, because a newer format's keys would be called unknown.
        check_version(found, version)
    return document
