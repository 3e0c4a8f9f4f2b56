"""Order, pages and filter of a list. A filter is comparisons, or `eq` or `ne` with a regular expression."""

import base64
import operator
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import re2

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import bad_request, invalid
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.service import Request

T = TypeVar("T")

MAX_RESULTS = 500
_TOKEN_MARK = "after:"
_BACKWARDS = str.maketrans("0123456789", "9876543210")  # Makes later timestamps sort first.

Predicate: TypeAlias = Callable[[Json], bool]

MAX_FILTER_LENGTH = 8192
MAX_NESTING = 16
MAX_CPU_SECONDS = 2
MAX_PATTERN_BYTES = 2**18  # Compiled.
MAX_MATCH_STEPS = 50_000_000  # One match cannot be interrupted, so its worst case is bounded beforehand.
_TOO_COSTLY = "The filter takes too long to evaluate."
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf"\s*(?:(?P<field>[\w.-]+)\s*(?P<operator>!=|<=|>=|[=<>:])\s*(?P<value>{_QUOTED}|[^\s()\"']+)"
    r"|(?P<word>[()]|(?:AND|OR|NOT)\b))"
)
_REGEX_TERM = re.compile(r"([\w.-]+)\s+(eq|ne)\s+(.+)")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def page(
    request: Request, items: Mapping[str, T], view: Callable[[T], Json], pageless: bool = False
) -> tuple[list[Json], str | None]:
    """One page of `items`, whose keys give their order by name, and the token of the next page."""
    if "orderBy" in request.query and "filter" in request.query:
        raise bad_request("A list cannot have both a filter and a sort order.")
    shown, token = page_by_scope(request, [""], lambda _: items, view, pageless)
    return shown.get("", []), token


def page_by_scope(
    request: Request,
    scopes: Iterable[str],
    contents: Callable[[str], Mapping[str, T]],
    view: Callable[[T], Json],
    pageless: bool = False,
) -> tuple[dict[str, list[Json]], str | None]:
    """A page that runs through several scopes in turn, each in the order that was asked for.

    A token holds the last key served, so items that come or go between pages do not shift the others.
    """
    query = request.query
    size = query.get("maxResults") or MAX_RESULTS
    if size > MAX_RESULTS:
        raise invalid("maxResults", size, f"Must be less than or equal to {MAX_RESULTS}")
    newest_first = _is_newest_first(query)
    resumed = _read_token(query["pageToken"]) if "pageToken" in query and not pageless else ""
    first_scope, _, last_key = resumed.partition("|")
    matches = parse_filter(query.get("filter", ""), request.version)

    shown: dict[str, list[Json]] = {}
    count, position = 0, ""
    for scope in sorted(scope for scope in scopes if scope >= first_scope):
        items = contents(scope)
        if newest_first:
            items = {f"{_created(view(item)).translate(_BACKWARDS)} {key}": item for key, item in items.items()}
        for key in sorted(key for key in items if scope > first_scope or key > last_key):
            if matches(document := view(items[key])):
                if count == size and not pageless:
                    return shown, base64.urlsafe_b64encode(f"{_TOKEN_MARK}{position}".encode()).decode().rstrip("=")
                shown.setdefault(scope, []).append(document)
                count, position = count + 1, f"{scope}|{key}"
    return shown, None


def _is_newest_first(query: Json) -> bool:
    order = " ".join(query.get("orderBy", "name").split())
    if order not in ("name", "name asc", "creationTimestamp desc"):
        raise invalid("orderBy", order, "Only 'name' and 'creationTimestamp desc' are supported.")
    return order == "creationTimestamp desc"


def _created(document: Json) -> str:
    return str(document.get("creationTimestamp") or document.get("insertTime"))


def _read_token(token: str) -> str:
    try:
        text = base64.urlsafe_b64decode(token + "==").decode()
    except ValueError:
        text = ""
    if not text.startswith(_TOKEN_MARK):
        raise invalid("pageToken", token, "The page token is not valid.")
    return text.removeprefix(_TOKEN_MARK)


class _MalformedError(Exception):
    pass


def parse_filter(text: str, version: str) -> Predicate:
    text = text.strip()
    try:
        if len(text) > MAX_FILTER_LENGTH:
            raise _MalformedError(f"It is longer than {MAX_FILTER_LENGTH} characters.")
        if not text:
            return lambda _: True
        budget = _Budget(text)
        if _REGEX_TERM.match(text.lstrip("( ")):
            terms = re.split(r"\)\s*\(", text[1:-1]) if text[0] + text[-1] == "()" else [text]
            return _every([budget.charged(_regex_term(term.strip(), version)) for term in terms])
        return budget.charged(_Comparisons(text, version).parse())
    except _MalformedError as error:
        raise invalid("filter", text, f"Invalid list filter expression. {error}".strip()) from None


class _Comparisons:
    """As in all of Google's list filters, OR binds tighter than AND."""

    def __init__(self, text: str, version: str) -> None:
        self._version = version
        self._tokens: deque[re.Match[str]] = deque()
        position = 0
        while position < len(text):
            token = _TOKEN.match(text, position)
            if token is None:
                raise _MalformedError
            self._tokens.append(token)
            position = token.end()

    def parse(self) -> Predicate:
        predicate = self._conjunction(depth=0)
        if self._tokens:
            raise _MalformedError
        return predicate

    def _take(self, word: str) -> bool:
        return bool(self._tokens and self._tokens[0]["word"] == word and self._tokens.popleft())

    def _conjunction(self, depth: int) -> Predicate:
        terms = [self._disjunction(depth)]
        while self._tokens and self._tokens[0]["word"] != ")":
            self._take("AND")
            terms.append(self._disjunction(depth))
        return _every(terms)

    def _disjunction(self, depth: int) -> Predicate:
        terms = [self._term(depth)]
        while self._take("OR"):
            terms.append(self._term(depth))
        return lambda document: any(term(document) for term in terms)

    def _term(self, depth: int) -> Predicate:
        if depth > MAX_NESTING:
            raise _MalformedError(f"It nests deeper than {MAX_NESTING} levels.")
        if self._take("NOT"):
            negated = self._term(depth + 1)
            return lambda document: not negated(document)
        if self._take("("):
            inner = self._conjunction(depth + 1)
            if not self._take(")"):
                raise _MalformedError
            return inner
        if not self._tokens or self._tokens[0]["word"]:
            raise _MalformedError
        field, sign, literal = self._tokens.popleft().group("field", "operator", "value")
        path, wanted = field.split("."), re.sub(r"\\(.)", r"\1", _unquote(literal))
        return lambda document: (
            (sign == "!=") != any(_holds(value, sign, wanted) for value in _values(document, path, self._version))
        )


def _every(terms: list[Predicate]) -> Predicate:
    return lambda document: all(term(document) for term in terms)


def _unquote(literal: str) -> str:
    return literal[1:-1] if len(literal) > 1 and literal[0] == literal[-1] and literal[0] in "\"'" else literal


def _values(node: Any, path: list[str], version: str) -> Iterator[str]:
    """The values at a path, as text. A list on the way yields each of its items."""
    if isinstance(node, list):
        for item in node:
            yield from _values(item, path, version)
    elif path:
        if isinstance(node, dict):
            yield from _values(node.get(path[0]), path[1:], version)
    elif isinstance(node, Link):
        yield node.url(version)
    elif isinstance(node, dict):
        yield from node
    elif node is not None:
        yield str(node).lower() if isinstance(node, bool) else str(node)


def _holds(value: str, sign: str, wanted: str) -> bool:
    if sign in _ORDERINGS:
        numeric = _NUMBER.fullmatch(value) and _NUMBER.fullmatch(wanted)
        return bool(_ORDERINGS[sign](float(value), float(wanted)) if numeric else _ORDERINGS[sign](value, wanted))
    return value.startswith(wanted[:-1]) if wanted.endswith("*") else value == wanted


def _regex_term(text: str, version: str) -> Predicate:
    term = _REGEX_TERM.fullmatch(text)
    if term is None:
        raise _MalformedError("The two dialects cannot be mixed.")
    path, matches = term[1].split("."), _compile(_unquote(term[3]))
    return lambda document: (term[2] == "ne") != any(map(matches, _values(document, path, version)))


def _compile(pattern: str) -> Callable[[str], bool]:
    """RE2 is Google's own dialect, and takes linear time where Python's `re` could backtrack for hours."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, MAX_PATTERN_BYTES
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise _MalformedError(error.args[0].decode(errors="replace")) from None

    def matches(value: str) -> bool:
        if len(value) * compiled.programsize > MAX_MATCH_STEPS:
            raise invalid("filter", pattern, _TOO_COSTLY)
        return compiled.fullmatch(value) is not None

    return matches


class _Budget:
    """Every term runs on every item, so a short filter can still be hours of work on a long list."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._seconds_left: float = MAX_CPU_SECONDS

    def charged(self, term: Predicate) -> Predicate:
        def run(document: Json) -> bool:
            start = time.thread_time()
            holds = term(document)
            self._seconds_left -= time.thread_time() - start
            if self._seconds_left < 0:
                raise invalid("filter", self._text, _TOO_COSTLY)
            return holds

        return run
