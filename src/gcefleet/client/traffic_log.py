"""Requests and answers in the debug log, each on one line of printable ASCII, with their secrets hidden."""

import itertools
import json
import logging
import re
from collections.abc import Mapping
from typing import Any

LONGEST_BODY = 48_000  # Terraform splits a line at 64 KiB, and the rest would lose its level.

HIDDEN = "(hidden)"
SHORTEST_UNQUOTED = 6  # A value like "1" or "TRUE" is also part of harmless text.

_SECRET = re.compile(
    r"^(metadatas?|partnerMetadata|commonInstanceMetadata|contents?|queryValue|variableValue)$"
    r"|MetadataValue$|(raw|encrypted|private|secret|access|pairing)Key|AuthenticationKey|^(key|header)Value$|^customRequestHeaders$"
    r"|password|secret|(?<!page)token$",
    re.IGNORECASE,
)
_PROSE = re.compile(r"message$|^(details?|value|\w*reason)$", re.IGNORECASE)
_REFUSED_FIELD = re.compile(r"""(?:field|at) ['"]([\w.\[\]-]+)['"]""")

log = logging.getLogger(__name__)


class TrafficLog:
    def __init__(self) -> None:
        self._redactor = Redactor()
        self._numbers = itertools.count(1)

    def request(self, method: str, url: str, headers: Mapping[str, str], body: dict[str, Any] | None) -> int:
        """Returns the number that ties the answer to it."""
        number, shown = next(self._numbers), dict(headers)
        if "Authorization" in shown:
            self._redactor.remember(shown["Authorization"].removeprefix("Bearer "))
            shown["Authorization"] = f"Bearer {HIDDEN}"
        log.debug("Request %d: %s %s %s %s", number, method, url, json.dumps(shown), self._text(body))
        return number

    def answer(self, number: int, status: int, body: dict[str, Any] | None) -> None:
        log.debug("Response %d: HTTP %d %s", number, status, self._text(body) or "(not JSON, not shown)")

    def failure(self, number: int, failure: Exception) -> None:
        log.debug("Response %d: none. %s", number, failure)

    def _text(self, body: dict[str, Any] | None) -> str:
        text = "" if body is None else json.dumps(self._redactor.hide(body))
        return text if len(text) <= LONGEST_BODY else f"{text[:LONGEST_BODY]}... ({len(text)} characters in all)"


class Redactor:
    """Remembers what it hid, since the operation that quotes a value comes long after the request that sent it."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def remember(self, secret: str) -> None:
        lines = (line.strip() for line in secret.splitlines())
        self._secrets.update(filter(None, (secret, json.dumps(secret)[1:-1], *lines)))

    def hide(self, value: Any, name: str = "") -> Any:
        if _SECRET.search(name) and not _is_list_of_metadata(value):
            return self._hide_all(value)
        if isinstance(value, dict):
            if name == "items" and "key" in value:  # Of metadata. The body of setMetadata has no other sign of that.
                return value | {"value": self._hide_all(value.get("value"))}
            return {key: self.hide(member, key) for key, member in value.items()}
        if isinstance(value, list):
            return [self.hide(element, name) for element in value]
        return self._hide_quoted(value) if isinstance(value, str) and _PROSE.search(name) else value

    def _hide_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._hide_all(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._hide_all(element) for element in value]
        if isinstance(value, str):
            self.remember(value)
        return None if value is None else HIDDEN

    def _hide_quoted(self, text: str) -> str:
        text = without_refused_value(text)
        for secret in sorted((each for each in self._secrets if each in text), key=len, reverse=True):
            if len(secret) >= SHORTEST_UNQUOTED:
                text = text.replace(secret, HIDDEN)
            else:
                text = text.replace(f"'{secret}'", HIDDEN).replace(f'"{secret}"', HIDDEN)
        return text


def without_refused_value(text: str) -> str:
    """The API may shorten or respell the value that it refuses, so nothing after a secret field's name is kept."""
    for field in _REFUSED_FIELD.finditer(text):
        if any(_SECRET.search(part.replace("_", "")) for part in re.split(r"[.\[\]]", field[1])):
            return f"{text[: field.end()]}: {HIDDEN}"
    return text


def _is_list_of_metadata(value: Any) -> bool:
    """Its keys can be shown, as those of the map form are."""
    items = value.get("items") if isinstance(value, dict) else None
    return isinstance(items, list) and all(isinstance(item, dict) and "key" in item for item in items)
