"""Reads and checks the fields of a request, and the kinds that many resources share: names, labels and times."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import invalid, required

NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?")
_LABEL_TEXT = re.compile(r"[-\w]{0,63}")

END_OF_TIME = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp() * 1000)  # Later dates would soon be beyond spelling.


class Fields:
    """A part of a request that knows its own path, so that a refusal can name the field and quote its value."""

    def __init__(self, document: Json, path: str = "resource") -> None:
        self.document = document
        self.path = path

    def get(self, field: str, default: Any = None) -> Any:
        return dig(self.document, field, default)

    def part(self, field: str) -> "Fields":
        return Fields(self.get(field, {}), f"{self.path}.{field}")

    def each(self, field: str) -> list["Fields"]:
        return [Fields(item, f"{self.path}.{field}[{index}]") for index, item in enumerate(self.get(field, []))]

    def need(self, field: str) -> Any:
        if self.get(field) is None:
            raise required(f"{self.path}.{field}")
        return self.get(field)

    def refuse(self, field: str, when: object, why: str) -> None:
        if when:
            value = self.get(field)
            raise invalid(f"{self.path}.{field}", None if isinstance(value, dict | list) else value, why)

    def between(self, field: str, low: int, high: int) -> None:
        value = int(self.get(field, low))
        self.refuse(field, value < low, f"Must be greater than or equal to {low}")
        self.refuse(field, value > high, f"Must be less than or equal to {high}")

    def one_of(self, field: str, allowed: Collection[object], why: str) -> None:
        self.refuse(field, self.get(field) not in allowed, why)

    def keep(self, old: Json, *fields: str) -> None:
        for field in sorted(fields):
            self.refuse(field, self.get(field) != dig(old, field), "It cannot be changed.")

    def seconds(self, field: str) -> float | None:
        """The length of a Duration."""
        duration = self.get(field)
        return int(duration.get("seconds", 0)) + duration.get("nanos", 0) / 1e9 if duration else None


def check_name(name: str | None, field: str) -> str:
    if name is None:
        raise required(field)
    if not NAME.fullmatch(name):
        raise invalid(field, name, f"Must be a match of regex '(?:{NAME.pattern})'")
    return name


def check_labels(owner: Fields) -> None:
    labels = owner.get("labels", {})
    owner.refuse("labels", len(labels) > 64, "At most 64 labels are allowed.")
    for key, value in labels.items():
        valid_key = key[:1].isalpha() and _is_label_text(key)
        owner.refuse("labels", not valid_key, f"Label key '{key}' violates format constraints.")
        owner.refuse("labels", not _is_label_text(value), f"Label value '{value}' violates format constraints.")


def _is_label_text(text: str) -> bool:
    return bool(_LABEL_TEXT.fullmatch(text)) and text == text.lower()


def millis_of(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def text_of(millis: int) -> str:
    moment = datetime.fromtimestamp(millis / 1000, UTC)
    return moment.isoformat(timespec="milliseconds" if millis % 1000 else "seconds").replace("+00:00", "Z")


def parse_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else None


def read_moment(owner: Fields, field: str) -> int:
    moment = parse_time(owner.need(field))
    millis = int(moment.timestamp() * 1000) if moment else END_OF_TIME
    owner.refuse(field, millis >= END_OF_TIME, "Must be an RFC 3339 timestamp before the year 9000.")
    return millis


def settle_end(owner: Fields, field: str, duration: str, start: int) -> None:
    """Turn a duration from `start` into the moment in `field`, which is all that the service keeps."""
    if seconds := owner.seconds(duration):
        owner.refuse(field, owner.get(field), f"It cannot be combined with {duration}.")
        owner.refuse(duration, not 0 < seconds * 1000 < END_OF_TIME - start, "It is out of range.")
        owner.document[field] = text_of(start + int(seconds * 1000))
    owner.document.pop(duration, None)
    if owner.get(field):
        owner.refuse(field, read_moment(owner, field) <= start, f"Must be later than {text_of(start)}.")
