"""Puts numbered placeholders in the place of secrets. Nothing of a secret, not even a digest, is in its placeholder."""

import json
import re
from collections.abc import Callable
from os.path import commonprefix
from typing import Any

from gcefleet.client.traffic_log import HIDDEN, SHORTEST_UNQUOTED, without_refused_value

PLACEHOLDER = r"gcefleet\+hidden\+secret\+\d{19}A="  # Also 32 bytes in base64, so it passes for an encryption key.

_TELLING = 12  # So many characters of a line are no coincidence.
_WORD = re.compile(r"[\w+/.~-]{12,}")
_QUOTED = re.compile(r"""(?<=')[^']+(?=')|(?<=")[^"]+(?=")""")
# Providers read the links in a message.
_KEPT = re.compile(rf"({PLACEHOLDER}|projects/[\w.:-]+/(?:global|(?:zones|regions)/[\w-]+)/\w+/[a-z0-9-]+)")

_FIELD = re.compile(
    r"(raw|encrypted|private|secret|authentication|access|pairing)Key$|password|secret(?!.*Version)|(?<!page)token$"
    r"|^(keyValue|contents|variableValue|headerValue|customRequestHeaders)$|MetadataValue$"
    r"|^(fingerprint|sha256)$",  # Digests, against which a guess could be tried.
    re.IGNORECASE,
)
_METADATA = ("metadata", "metadatas", "partnerMetadata", "commonInstanceMetadata")
_REPORTS = ("error", "errors", "warning", "warnings")
_CODES = ("code", "reason", "status", "domain", "@type")
_GOOGLES_KEYS = ("created-by", "instance-template")  # On the members of a group.
_GOOGLES_LINK = re.compile(r"projects/[\w.:-]+/(global|(zones|regions)/[\w-]+)/instance(GroupManager|Template)s/[\w-]+")
_ANYWHERE = re.compile(
    r"PRIVATE KEY|\bya29\.[\w-]{8}|\bAIza[\w-]{30}|\b(gh[pousr]|github_pat|hf)_\w{16}|\b(xox[a-z]|glpat)-[\w-]{10}"
    r"|\bAKIA[A-Z0-9]{16}|\beyJ[\w-]{8,200}\.eyJ|://[^/\s:@]{0,200}:[^/\s@]{1,200}@"
)
_ASSIGNED = re.compile(r"(password|secret|token|api.?key)[\"']?\s?[:=]\s?\S", re.IGNORECASE)
_PROSE = re.compile(r"message$|^(details?|value|)$", re.IGNORECASE)


class Quotes:
    """Finds secrets in the API's messages, which may quote one whole, in part or cut short, long after it was sent."""

    def __init__(self) -> None:
        self.public: set[str] = set()  # Names, which the cassette shows anyway.
        self._whole: dict[str, str] = {}
        self._parts: set[str] = set()

    def remember(self, secret: str, stand_in: str = HIDDEN) -> None:
        if secret and secret not in self._whole:
            self._whole[secret] = stand_in
            words = (word for word in _WORD.findall(secret) if not word.islower() or any(map(str.isdigit, word)))
            forms = (json.dumps(secret)[1:-1], *map(str.strip, secret.splitlines()), *words)
            self._parts.update(each for each in forms if len(each) >= SHORTEST_UNQUOTED)

    def hide(self, message: str) -> str:
        pieces = _KEPT.split(without_refused_value(message))
        pieces[::2] = map(self._hide_whole, pieces[::2])
        pieces = _KEPT.split("".join(pieces))
        pieces[::2] = map(self._hide_parts, pieces[::2])
        return "".join(pieces)

    def _hide_whole(self, text: str) -> str:
        """By its placeholder, so that a replay can put it back."""
        found = sorted((each for each in self._whole if each in text and each not in self.public), key=len)
        forms = (
            re.escape(each) if len(each) >= SHORTEST_UNQUOTED else rf"""(?<=['"]){re.escape(each)}(?=['"])"""
            for each in reversed(found)
        )
        return re.sub("|".join(forms), lambda quote: self._whole[quote[0]], text) if found else text

    def _hide_parts(self, text: str) -> str:
        text = _QUOTED.sub(lambda quote: HIDDEN if self._is_excerpt(quote[0].strip(".…")) else quote[0], text)
        begun = (each for each in self._parts if each[:_TELLING] in text)
        for part in sorted(begun, key=lambda each: (-len(each), each)):
            starts = [found.start() for found in re.finditer(re.escape(part[:_TELLING]), text)]
            for start in reversed(starts):
                quote = commonprefix([part, text[start:]])  # noqa: RUF071 (It is text, not a path.)
                if quote not in self.public:
                    text = text[:start] + HIDDEN + text[start + len(quote) :]
        return text

    def _is_excerpt(self, quote: str) -> bool:
        is_telling = len(quote) >= SHORTEST_UNQUOTED and quote not in self.public
        return is_telling and any(quote in secret for secret in self._whole)


def is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(PLACEHOLDER, value))


class Scrubber:
    def __init__(self, is_shown: Callable[[str, Any], bool] = lambda _key, _value: False) -> None:
        """`is_shown` gets the metadata key, or a dot and the field's name, and the value that is about to be hidden."""
        self.secrets: dict[str, Any] = {}  # By placeholder.
        self.quotes = Quotes()
        self._is_shown = is_shown
        self._placeholders: dict[tuple[str, str], str] = {}

    def scrub(self, body: Any) -> Any:
        if isinstance(body, str) and "{" in body:  # Damaged or too deep to parse, so its secrets cannot be found.
            return self._hide(".", body)
        return self._scrub(body, "", in_report=False)

    def _scrub(self, value: Any, name: str, in_report: bool) -> Any:
        if isinstance(value, list):
            return [self._scrub(each, name, in_report) for each in value]
        if isinstance(value, dict):
            return self._object(value, name, in_report or name in _REPORTS)
        if not isinstance(value, str) or not value:
            return value
        if name == "name":
            self.quotes.public.add(value)
        if _PROSE.search(name) or (in_report and name not in _CODES):
            value = self.quotes.hide(value)
        is_secret = (
            _FIELD.search(name)
            or _ANYWHERE.search(value)
            or (name == "description" and _ASSIGNED.search(value))
            or (name == "filter" and "metadata" in value.lower())
        )
        return self._hide(f".{name}", value) if is_secret else value

    def _object(self, value: dict[str, Any], name: str, in_report: bool) -> dict[str, Any]:
        if name == "md5AuthenticationKeys" and "key" in value:
            return value | {"key": self._hide(f".{name}", value["key"])}
        if name == "items" and "value" in value:  # Also of guest attributes, and in the body of setMetadata.
            return value | {"value": self._metadata(str(value.get("key")), value["value"])}
        if name in _METADATA and not in_report and not _is_wrapper(value):
            return {key: self._metadata(key, each) for key, each in value.items()}
        if name in _METADATA and isinstance(value.get("items"), dict):  # Of instance settings.
            return value | {"items": self._object(value["items"], name, in_report)}
        return {key: self._scrub(each, key, in_report) for key, each in value.items()}

    def _metadata(self, key: str, value: Any) -> Any:
        """Partner metadata is any JSON under a namespace, which counts as its key."""
        if isinstance(value, dict):
            return {name: self._metadata(key, each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._metadata(key, each) for each in value]
        if value in (None, "") or (key in _GOOGLES_KEYS and _GOOGLES_LINK.fullmatch(str(value))):
            return value
        return self._hide(key, value)

    def _hide(self, key: str, secret: Any) -> Any:
        """Each key has placeholders of its own, or a value that is easy to guess would give its equals away."""
        if self._is_shown(key, secret):
            return secret
        if (slot := (key, json.dumps(secret))) not in self._placeholders:
            placeholder = self._placeholders[slot] = f"gcefleet+hidden+secret+{len(self._placeholders) + 1:019}A="
            self.secrets[placeholder] = secret
            self.quotes.remember(str(secret), placeholder)
        return self._placeholders[slot]


def _is_wrapper(metadata: dict[str, Any]) -> bool:
    """Whether it is the form with items and a fingerprint. In a plain map, those words are keys like any other."""
    if isinstance(metadata.get("items"), list | dict):
        return metadata.keys() <= {"items", "kind", "fingerprint"}
    return metadata.keys() <= {"kind", "fingerprint"} and str(metadata.get("kind", "compute#")).startswith("compute#")
