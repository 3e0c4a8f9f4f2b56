"""What we keep in Terraform's private state: {"gcefleet": {"version": 1, ...}}, beside the official provider's keys.

A plan makes no calls, so a read leaves here what the next plan must know of the world, and a plan what its apply must.
"""

import json
from typing import Any, Self

import msgspec

from gcefleet.model.codec import Json
from gcefleet.terraform.values import DiagnosticError

VERSION = 1
KEY = "gcefleet"


class Record(msgspec.Struct, omit_defaults=True):
    """Only what differs from its default is stored: Terraform's time grows with what each resource holds."""

    def is_empty(self) -> bool:
        return self == type(self)()


class Doubt(msgspec.Struct):
    """A write whose end we did not see."""

    scope: str
    request: str
    receipt: Json | None  # What Google said when it accepted the write.
    keys: list[str]


class FirstPlan(msgspec.Struct):
    """What the first plan of a replacement tells the second, which has no prior state."""

    old: str  # An id.
    warned: list[str] = []


class Private(Record):
    """What any resource may keep. A type that keeps more names a subclass as its `private_type`."""

    # Attributes that are Google's to choose, and that an apply of ours has set. See removals.py.
    declared: list[str] = []
    repeated: list[str] = []  # Declared just as they were, which is also how ignore_changes looks. Never reset.
    resetting: list[str] = []  # Until an update succeeds, so that one which fails is tried again.

    imported: bool = False  # Until the first update.
    unfinished: bool = False  # Its create was interrupted before the last step. Until the first update.
    resumable: bool = False  # Its create failed and left it sound. For as long as it is tainted.
    unproven: list[Doubt] = []
    pending_insert: tuple[str, str] | None = None  # The first form of a doubt: a scope and a request id.

    first_plan: FirstPlan | None = None

    # From a plan to its apply. A delete gets the old state, but the private state of its successor's plan.
    on_replace: Any = None  # For that delete alone. It is None in a plain destroy.
    keep: Json | None = None  # The private state of a tainted resource, which that delete is to leave alone.
    drift: Json = {}  # The attributes that the plan of a destroy found changed.

    @classmethod
    def of(cls, private: "Private") -> Self:
        assert isinstance(private, cls), private
        return private

    @classmethod
    def read(cls, stored: bytes) -> Self:
        ours = parsed(stored).get(KEY, {})
        if (version := ours.get("version", VERSION)) > VERSION:
            detail = f"A later gcefleet wrote this resource's private state (version {version}). Upgrade gcefleet."
            raise DiagnosticError("State is too new", detail)
        return cls.from_json(ours)

    @classmethod
    def from_json(cls, *layers: Json) -> Self:
        """A later layer overrides an earlier one."""
        return msgspec.convert({key: value for layer in layers for key, value in layer.items()}, cls)

    def to_json(self) -> Json:
        return dict(msgspec.to_builtins(self))

    def write(self, stored: bytes) -> bytes:
        whole = {key: value for key, value in parsed(stored).items() if key != KEY}
        if ours := self.to_json():
            whole[KEY] = {"version": VERSION} | ours
        return dumped(whole)

    def copy(self) -> Self:
        return self.from_json(self.to_json())

    def for_successor(self) -> Self:
        """The second plan of a replacement is given the old resource's private state."""
        return type(self)(first_plan=self.first_plan, on_replace=self.on_replace)

    def restore(self, earlier: Self) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(earlier, name))

    @property
    def in_doubt(self) -> bool:
        return bool(self.unproven or self.pending_insert)

    def created(self, *, as_planned: bool) -> None:
        """Hears that a create has ended. Unless `as_planned`, it leaves what it found from an earlier one."""


def parsed(stored: bytes) -> Json:
    return (json.loads(stored) if stored else None) or {}


def dumped(whole: Json) -> bytes:
    return json.dumps(whole, sort_keys=True, separators=(",", ":")).encode() if whole else b""
