"""What the stand-in adds to Terraform's private data: a record in state, and a note on each planned change."""

from typing import Any, NamedTuple, Self

import msgspec

from gcefleet.model.private import KEY as OUR_KEY
from gcefleet.model.private import dumped, parsed
from gcefleet.standin.fit import Fit
from gcefleet.terraform.values import DiagnosticError, Object

VERSION = 1
_KEY = "gcefleet_run"
# It is not JSON, so the official provider refuses the delete of a plan that reaches it all the same.
NOTED = b"gcefleet run planned this change.\n"


class Record(msgspec.Struct, omit_defaults=True):
    version: int = 0  # Or there is none.
    additions: dict[str, Any] = {}  # Their values, which state has no place for once they are hidden.
    declared: list[str] = []  # The additions that the configuration had at the last apply.
    is_ours: bool = False  # We wrote it last, so it sets nothing that we do not know.
    completed: int = 0  # A digest of the attributes that we do not know, once they have the official values.


class Private(NamedTuple):
    providers: dict[str, Any]  # What our provider and the official one keep.
    record: Record

    @classmethod
    def read(cls, stored: bytes) -> Self:
        whole = parsed(without_note(stored))
        record = whole.pop(_KEY, {})
        _check_version(record.get("version", VERSION))
        return cls(whole, msgspec.convert(record, Record))

    @property
    def blob(self) -> bytes:
        """As our provider gets it."""
        return dumped(self.providers)

    @property
    def their_blob(self) -> bytes:
        return dumped({key: value for key, value in self.providers.items() if key != OUR_KEY})

    def after(self, *blobs: bytes) -> Self:
        """With what the providers gave back."""
        return self._replace(providers={key: value for blob in blobs for key, value in parsed(blob).items()})

    def holding(self, fit: Fit, state: Object) -> Self:
        """After a read, which gave that state of ours. What is shown and set is the configuration's to reset."""
        declared = sorted({*self.record.declared, *fit.additions_set(state, shown_only=True)})
        return self._replace(
            record=msgspec.structs.replace(
                self.record, version=VERSION, additions=fit.additions(state), declared=declared
            )
        )

    def write(self) -> bytes:
        return dumped(self.providers | ({_KEY: msgspec.to_builtins(self.record)} if self.record.version else {}))

    def noted(self, note: "Note") -> bytes:
        return msgspec.structs.replace(note, private=self.write()).write()


class Note(msgspec.Struct):
    private: bytes = b""
    forwarded: bool = False
    hidden: dict[str, Any] = {}  # The planned values of what is hidden.
    nudged: str = ""  # An output that is unknown only to make Terraform see a change.
    likeness: dict[str, int] | None = None  # For one that is forwarded over an unknown value: see forwarding.py.
    hints: dict[str, str] = {}  # For `check`: what is hidden and changes, and the few hidden values that it needs.
    version: int = VERSION

    @classmethod
    def read(cls, planned: bytes) -> Self | None:
        if not planned.startswith(NOTED):
            return None
        _check_version(msgspec.msgpack.decode(planned.removeprefix(NOTED)).get("version"))
        return msgspec.msgpack.decode(planned.removeprefix(NOTED), type=cls)

    def write(self) -> bytes:
        return NOTED + msgspec.msgpack.encode(self)


def without_note(planned: bytes) -> bytes:
    return note.private if (note := Note.read(planned)) else planned


def _check_version(version: int) -> None:
    if version > VERSION:
        detail = f"A later `gcefleet run` wrote this resource's private data (version {version}). Upgrade gcefleet."
        raise DiagnosticError("State is too new", detail)
