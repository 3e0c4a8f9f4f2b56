"""Checks that many resources share."""

import re
from collections.abc import Collection
from typing import Any

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import invalid, required

NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?")
_LABEL_TEXT = re.compile(r"[-\w]{0,63}")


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
