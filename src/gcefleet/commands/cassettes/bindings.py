"""What differs from run to run, and which recorded value stands for which live one.

Generated names are paired one to one. Timestamps and secrets are paired for each resource, since two that were equal
in one run need not be in the next.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from gcefleet.commands.cassettes.scrubbing import PLACEHOLDER

_GENERATED = re.compile(
    r"20\d{16}[0-9a-f]{8}(?![0-9a-z])"  # After a name_prefix.
    r"|(?<=[a-z0-9-]{38})\d\d[01]\d[0-3]\d[0-9a-f]{3}(?![0-9a-z-])"  # After a long one.
    r"|(?<=-)20\d{6}-\d{6}(?!\d)"  # Of a snapshot that a destroy takes.
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_ID = re.compile(r"(?:(?<=uniqueId=)|(?<=instanceTemplates/))\d+")
_PAIRED = re.compile(rf"{_GENERATED.pattern}|(?<![\w-])\d{{10,20}}(?![\w-])")
_LOOSE = re.compile(rf"{PLACEHOLDER}|\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")


def timeless(text: str) -> str:
    return _LOOSE.sub("*", text)


def outline(text: str) -> str:
    """What is the same in every run."""
    return _ID.sub("*", _GENERATED.sub("*", timeless(text)))


def generated(text: str) -> list[str]:
    return _GENERATED.findall(timeless(text))


def ids(text: str) -> list[str]:
    return _ID.findall(text)


class Names:
    def __init__(self, live: Mapping[str, str] | None = None) -> None:
        self.live = dict(live or {})
        self.recorded = {live: recorded for recorded, live in self.live.items()}

    def pair(self, recorded: str, live: str) -> None:
        self.live[recorded], self.recorded[live] = live, recorded

    def swap(self, one: str, other: str, *, unpaired_stay: bool = False) -> None:
        held = [self.live.pop(each, each if unpaired_stay else None) for each in (one, other)]
        for recorded, live in zip((other, one), held, strict=True):
            if live:
                self.pair(recorded, live)

    def as_recorded(self, text: str) -> str:
        return _PAIRED.sub(lambda found: self.recorded.get(found[0], found[0]), text)

    def as_live(self, text: str) -> str:
        return _PAIRED.sub(lambda found: self.live.get(found[0], found[0]), text)


class Values:
    def __init__(self, live_secrets: Mapping[str, Any]) -> None:
        self._live_secrets = live_secrets
        self._by_subject: dict[str, dict[object, Any]] = defaultdict(dict)
        self._secrets: dict[object, Any] = {}  # These also show in other resources, as a template's do in its VMs.

    def learn(self, subject: str, recorded: str, live: str) -> None:
        for old, new in zip(_LOOSE.findall(recorded), _LOOSE.findall(live), strict=True):
            if new in self._live_secrets:
                self._secrets[old] = self._by_subject[subject][old] = self._live_secrets[new]
            else:
                self._by_subject[subject][_meaning(old)] = new

    def restore(self, body: Any, subject: str) -> Any:
        return with_values(body, ChainMap(self._by_subject.get(subject, {}), self._secrets))


def with_values(body: Any, live: Mapping[Any, Any]) -> Any:
    """A copy with the live secrets and times. A secret in partner metadata need not be text."""
    if isinstance(body, dict):
        return {key: with_values(each, live) for key, each in body.items()}
    if isinstance(body, list):
        return [with_values(each, live) for each in body]
    if not isinstance(body, str):
        return body
    return live[body] if body in live else _LOOSE.sub(lambda found: str(live.get(_meaning(found[0]), found[0])), body)


def _meaning(token: str) -> object:
    """Google gives a time back in its own time zone."""
    try:
        return datetime.fromisoformat(token)
    except ValueError:
        return token
