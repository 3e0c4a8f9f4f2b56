"""Partial responses: the `fields` parameter that every method takes, as in `items(name,disks/source),kind`."""

import re
from collections import deque
from typing import Any, TypeAlias

from gcefleet.emulator.discovery import Api, ListOf, MapOf, Object, Scalar, Shape
from gcefleet.emulator.errors import ApiError

Paths: TypeAlias = list[tuple[str, ...]]

MAX_LENGTH = 8192
MAX_DEPTH = 16
_MARKS = frozenset(",/.()")


def parse_fields(text: str, api: Api, shape: Shape) -> Paths:
    """The paths that are selected, checked against the response's schema. The empty path selects everything."""
    if not text.strip():
        return [()]
    if len(text) > MAX_LENGTH:
        raise _refusal(f"of more than {MAX_LENGTH} characters")
    tokens = deque(re.findall(r"[,/.()]|[^,/.()\s]+", text))
    paths = _selections(tokens, (), text)
    if tokens:
        raise _refusal(text)
    for path in paths:
        _check(api, shape, path)
    return list(dict.fromkeys(paths))


def project(value: Any, paths: Paths) -> Any:
    """What the paths select of a rendered document; None where a path goes on below a scalar."""
    if () in paths:
        return value
    if isinstance(value, list):
        return [kept for item in value if (kept := project(item, paths)) is not None]
    if not isinstance(value, dict):
        return None
    below = {key: [path[1:] for path in paths if path[0] in (key, "*")] for key in value}
    selected = {key: project(value[key], rest) for key, rest in below.items() if rest}
    return {key: item for key, item in selected.items() if item is not None}


def _selections(tokens: deque[str], prefix: tuple[str, ...], text: str) -> Paths:
    paths: Paths = []
    while True:
        path = prefix
        while path is prefix or _take(tokens, "/") or _take(tokens, "."):
            if not tokens or tokens[0] in _MARKS or len(path) == MAX_DEPTH:
                raise _refusal(text)
            path = (*path, tokens.popleft())
        if _take(tokens, "("):
            paths += _selections(tokens, path, text)
            if not _take(tokens, ")"):
                raise _refusal(text)
        else:
            paths.append(path)
        if not _take(tokens, ","):
            return paths


def _take(tokens: deque[str], mark: str) -> bool:
    return bool(tokens and tokens[0] == mark and tokens.popleft())


def _check(api: Api, shape: Shape, path: tuple[str, ...]) -> None:
    for name in path:
        while isinstance(shape, ListOf):
            shape = shape.item
        if isinstance(shape, MapOf):
            shape = shape.value
        elif name == "*" or shape == Scalar("any"):
            return
        elif isinstance(shape, Object) and name in api.fields(shape.schema):
            shape = api.fields(shape.schema)[name].shape
        else:
            raise _refusal(name)


def _refusal(what: str) -> ApiError:
    return ApiError(400, "invalidParameter", f"Invalid field selection {what[:300]}")
