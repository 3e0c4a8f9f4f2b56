"""The `filter` parameter of lists, in both dialects: comparisons, and `eq` or `ne` with a regular expression."""

import operator
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.links import Link

Predicate: TypeAlias = Callable[[Json], bool]

MAX_LENGTH = 8192
MAX_NESTING = 16
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf"\s*(?:(?P<field>[\w.-]+)\s*(?P<operator>!=|<=|>=|[=<>:])\s*(?P<value>{_QUOTED}|[^\s()\"']+)"
    r"|(?P<word>[()]|(?:AND|OR|NOT)\b))"
)
_REGEX_TERM = re.compile(r"([\w.-]+)\s+(eq|ne)\s+(.+)")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class _MalformedError(Exception):
    pass


def parse_filter(text: str, version: str) -> Predicate:
    text = text.strip()
    try:
        if len(text) > MAX_LENGTH:
            raise _MalformedError(f"It is longer than {MAX_LENGTH} characters.")
        if not text:
            return lambda _: True
        if _REGEX_TERM.match(text.lstrip("( ")):
            terms = re.split(r"\)\s*\(", text[1:-1]) if text[0] + text[-1] == "()" else [text]
            return _every([_regex_term(term.strip(), version) for term in terms])
        return _Comparisons(text, version).parse()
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
    path, pattern = term[1].split("."), _compile(_unquote(term[3]))
    return lambda document: (term[2] == "ne") != any(map(pattern.fullmatch, _values(document, path, version)))


def _compile(pattern: str) -> re.Pattern[str]:
    """Google matches in linear time and Python backtracks, so patterns that could take long are refused."""
    bare = re.sub(r"\\[^0-9]", "x", pattern)
    repeats, choices = len(re.findall(r"[*+{]", bare)), bare.count("?") + bare.count("(")
    if re.search(r"\)[*+{]|\\[0-9]|\(\?(?!:|i\))", bare) or repeats > 3 or choices > 6 or bare.count("|") > 32:
        raise _MalformedError("The regular expression is too complex for the emulator.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise _MalformedError(str(error)) from None
