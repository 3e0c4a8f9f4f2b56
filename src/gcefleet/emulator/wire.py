"""The wire format: requests checked against the discovery digest, and stored documents as a version shows them."""

import logging
import re
from collections import deque
from collections.abc import Container
from functools import cache
from typing import Any, TypeAlias

import msgspec

from gcefleet.emulator.discovery import Api, Enum, ListOf, MapOf, Method, Object, Scalar, Shape, load
from gcefleet.emulator.documents import Json, camel_case
from gcefleet.emulator.errors import ApiError, invalid, required
from gcefleet.emulator.links import Link

log = logging.getLogger("gcefleet.emulator")

MAX_DEPTH = 32
MAX_VALUES = 200_000  # Checking takes microseconds for each, and a body has room for millions.
MAX_ITEMS = 10_000  # Of one list or map.
# These are copied into each of thousands of VMs.
_COPIED = ("InstanceProperties", "InstancePropertiesPatch", "StatefulPolicy")
MAX_COPIED_VALUES = 2500
MAX_COPIED_BYTES = 2**20
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_DECIMAL = re.compile(r"-?[0-9]{0,20}\.?[0-9]{1,20}")
_INTEGER_RANGES = {
    "int32": range(-(2**31), 2**31),
    "uint32": range(2**32),
    "int64": range(-(2**63), 2**63),
    "uint64": range(2**64),
}

Paths: TypeAlias = list[tuple[str, ...]]

MAX_SELECTION_LENGTH = 8192
MAX_SELECTION_DEPTH = 16
_MARKS = frozenset(",/.()")


class Reader:
    def __init__(self, api: Api, method: Method, strict: bool) -> None:
        self._api = api
        self._method = method
        self._strict = strict

    def query(self, sent: dict[str, str]) -> Json:
        for name in self._method.required:
            if not sent.get(name):
                raise required(name)
        query = {}
        for spelt, text in sent.items():
            name = self._respelt(spelt, self._method.query)
            if shape := self._method.query.get(name):
                if shape == Scalar("float") and _DECIMAL.fullmatch(text):
                    query[name] = float(text)
                elif text:
                    query[name] = self._value(text, shape, name, merging=False)
            elif name not in self._api.common_query and not self._is_unlisted(name):
                self._unknown(name, "query")
        return query

    def body(self, sent: object) -> Json:
        """In a merge patch, null and its equivalents (`""`, `[]`) become None; anywhere else they are dropped."""
        if self._method.request is None:
            return {}
        if sent is None:
            if self._method.id.endswith(".insert"):
                raise required("resource")
            return {}
        merging = self._method.verb == "PATCH" or self._method.id.partition(".")[2].startswith("patch")
        return self._object(sent, self._method.request, "resource", merging)

    def _value(self, value: object, shape: Shape, path: str, merging: bool) -> Any:
        if isinstance(value, list | dict) and len(value) > MAX_ITEMS:
            raise invalid(path, None, f"It has more than {MAX_ITEMS} items.")
        match shape:
            case Object(schema):
                if schema in _COPIED:
                    _check_copyable(value, path)
                return self._object(value, schema, path, merging)
            case ListOf(item):
                if not isinstance(value, list):
                    raise invalid(path, value, "Expected a list.")
                if item == Object("FirewallPolicyRule"):  # The official provider nests a list here, and Google copes.
                    value = [rule for each in value for rule in (each if isinstance(each, list) else [each])]
                # A list is replaced whole, except that each listed per-instance config is a patch of its own.
                merging = merging and item == Object("PerInstanceConfig")
                return [self._value(v, item, f"{path}[{i}]", merging) for i, v in enumerate(value) if v is not None]
            case MapOf(entry):
                return {
                    key: None if v is None else self._value(v, entry, f"{path}[{key}]", merging)
                    for key, v in _mapping(value, path).items()
                    if merging or v is not None
                }
            case Enum(values):
                if value not in values:
                    raise invalid(path, value, f"Must be one of: {', '.join(values)}.")
                return value
            case Scalar(format):
                return _scalar(value, format, path)

    def _object(self, sent: object, schema: str, path: str, merging: bool) -> Json:
        fields = self._api.fields(schema)
        result: Json = {}
        for spelt, value in _mapping(sent, path).items():
            name = self._respelt(spelt, fields)
            field = fields.get(name)
            if field is None:
                self._unknown(name, path, beta_only=name in load("beta").fields(schema))
                continue
            if field.output_only:
                continue
            # An empty metadata value is a value.
            unset = value is None or (value == "" and name != "value" and isinstance(field.shape, Scalar | Enum))
            checked = None if unset else self._value(value, field.shape, f"{path}.{name}", merging)
            if checked is None or checked == []:
                if merging:
                    result[name] = None
            elif checked != {} or isinstance(field.shape, Object):
                result[name] = checked
        return result

    def _respelt(self, name: str, known: Container[str]) -> str:
        """Google takes a name in snake case too. Strict mode holds a client to the documented one."""
        return camel_case(name) if name not in known and not self._strict and camel_case(name) in known else name

    def _is_unlisted(self, parameter: str) -> bool:
        """The v1 discovery document no longer has this parameter of lists, but gcloud sends it."""
        return parameter == "returnPartialSuccess" and "pageToken" in self._method.query

    def _unknown(self, name: str, path: str, beta_only: bool = False) -> None:
        problem = f"Unknown name \"{name[:100]}\" at '{path}'" + (" (only the beta API has it)" if beta_only else "")
        if self._strict:
            raise ApiError(400, "invalid", f"Invalid JSON payload received. {problem}: Cannot find field.")
        log.warning("%s: ignored: %s", self._method.id, problem)


def decode(payload: bytes) -> object:
    if not payload.strip():
        return None
    try:
        value = msgspec.json.decode(payload)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ApiError(400, "parseError", f"Invalid JSON payload received. {error}") from None
    level, count = [value], 0
    for _ in range(MAX_DEPTH):
        containers = [node.values() if isinstance(node, dict) else node for node in level if _is_container(node)]
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise ApiError(413, "requestTooLarge", f"The request body holds more than {MAX_VALUES} values.")
        level = [child for node in containers for child in node]
        if not level:
            return value
    raise ApiError(400, "parseError", f"Invalid JSON payload received. It nests deeper than {MAX_DEPTH} levels.")


def _check_copyable(value: object, path: str) -> None:
    if _count_values(value) > MAX_COPIED_VALUES or len(msgspec.json.encode(value)) > MAX_COPIED_BYTES:
        raise invalid(path, None, f"It may hold {MAX_COPIED_VALUES} values and {MAX_COPIED_BYTES} bytes at most.")


def _count_values(node: object) -> int:
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return 1 + sum(map(_count_values, children))


def _is_container(node: object) -> bool:
    return not isinstance(node, str | int | float | None)


def _mapping(value: object, path: str) -> Json:
    if not isinstance(value, dict):
        raise invalid(path, value, "Expected an object.")
    return value


def _scalar(value: object, format: str, path: str) -> object:
    if format in _INTEGER_RANGES:
        text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        if not _INTEGER.fullmatch(text) or int(text) not in _INTEGER_RANGES[format]:
            raise invalid(path, value, f"Expected an integer ({format}).")
        return str(int(text)) if format.endswith("64") else int(text)
    if format == "boolean":
        if str(value) not in ("True", "False", "true", "false"):
            raise invalid(path, value, "Expected a boolean.")
        return str(value).lower() == "true"
    if format in ("float", "double"):
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise invalid(path, value, "Expected a number.")
    elif format not in ("any", "google.protobuf.Value") and not isinstance(value, str):
        raise invalid(path, value, "Expected a string.")
    return value


def render(api: Api, value: Any, shape: Shape) -> Any:
    """Spell links out, and leave out unset values, empty collections and fields that this version lacks."""
    if isinstance(value, Link):
        return value.url(api.version)
    match shape:
        case Object(schema):
            return _render_object(api, value, schema)
        case ListOf(item_shape):
            return [render(api, item, item_shape) for item in value]
        case MapOf(value_shape):
            return {key: render(api, item, value_shape) for key, item in value.items()}
        case _:
            return value


def _render_object(api: Api, document: Json, schema: str) -> Json:
    """Most of a read's time is spent here, so plain values cost no call."""
    shapes, shown = _shapes(api, schema), {}
    for name, value in document.items():
        if value is None or name not in shapes:
            continue
        if type(value) is Link:
            value = value.url(api.version)
        elif (shape := shapes[name]) is not None:
            if not value and not isinstance(shape, Object):
                continue
            value = render(api, value, shape)
        shown[name] = value
    return shown


@cache
def _shapes(api: Api, schema: str) -> dict[str, Shape | None]:
    """None stands for any plain value."""
    fields = api.fields(schema).items()
    return {name: field.shape if isinstance(field.shape, Object | ListOf | MapOf) else None for name, field in fields}


def parse_fields(text: str, api: Api, shape: Shape) -> Paths:
    """The paths that are selected, checked against the response's schema. The empty path selects everything."""
    if not text.strip():
        return [()]
    if len(text) > MAX_SELECTION_LENGTH:
        raise _bad_selection(f"of more than {MAX_SELECTION_LENGTH} characters")
    tokens = deque(re.findall(r"[,/.()]|[^,/.()\s]+", text))
    paths = _selections(tokens, (), text)
    if tokens:
        raise _bad_selection(text)
    for path in paths:
        _check_selection(api, shape, path)
    return list(dict.fromkeys(paths))


def select(value: Any, paths: Paths) -> Any:
    """What the paths select of a rendered document; None where a path goes on below a scalar."""
    if () in paths:
        return value
    if isinstance(value, list):
        return [kept for item in value if (kept := select(item, paths)) is not None]
    if not isinstance(value, dict):
        return None
    below = {key: [path[1:] for path in paths if path[0] in (key, "*")] for key in value}
    selected = {key: select(value[key], rest) for key, rest in below.items() if rest}
    return {key: item for key, item in selected.items() if item is not None}


def _selections(tokens: deque[str], prefix: tuple[str, ...], text: str) -> Paths:
    paths: Paths = []
    while True:
        path = prefix
        while path is prefix or _take(tokens, "/") or _take(tokens, "."):
            if not tokens or tokens[0] in _MARKS or len(path) == MAX_SELECTION_DEPTH:
                raise _bad_selection(text)
            path = (*path, tokens.popleft())
        if _take(tokens, "("):
            paths += _selections(tokens, path, text)
            if not _take(tokens, ")"):
                raise _bad_selection(text)
        else:
            paths.append(path)
        if not _take(tokens, ","):
            return paths


def _take(tokens: deque[str], mark: str) -> bool:
    return bool(tokens and tokens[0] == mark and tokens.popleft())


def _check_selection(api: Api, shape: Shape, path: tuple[str, ...]) -> None:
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
            raise _bad_selection(name)


def _bad_selection(what: str) -> ApiError:
    return ApiError(400, "invalidParameter", f"Invalid field selection {what[:300]}")
