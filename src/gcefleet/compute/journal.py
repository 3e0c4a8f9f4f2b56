"""Which writes of an earlier apply a create may take up, and the file that remembers them.

The mark in an operation is the proof, so that needs no folder. The journal adds what Google cannot tell: the names
in a shared call, which writes are this command's, and which ones a state recorded and later let go of.
"""

import fcntl
import json
import logging
import os
import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec

from gcefleet.client.compute import Compute, Params
from gcefleet.client.retry import same_write
from gcefleet.compute import operations
from gcefleet.compute.operations import Mark, Purpose, request_of
from gcefleet.model import Json
from gcefleet.terraform.values import Diagnostic, warning
from gcefleet.text import decode

VERSION = 1
KEEP_SECONDS = 30 * 86400  # Google keeps the operation that would prove it for 14 days at most.

log = logging.getLogger(__name__)


class Intent(msgspec.Struct, tag="intent", omit_defaults=True):
    request: str
    scope: str
    keys: list[str]
    run: str  # The Terraform command that wrote or last claimed it.
    state: str  # Tells apart the states that share a workspace's name.
    at: int
    purpose: str = ""
    delivered: bool = False  # Terraform got the result, and later ended the plugin in good order.
    marked: bool = False  # The request id says whose it is. Otherwise this entry is the only proof.


class Amendment(msgspec.Struct, tag="amend", omit_defaults=True):
    request: str
    run: str
    delivered: bool = False


class Forgetting(msgspec.Struct, tag="forget", omit_defaults=True):
    keys: list[str]
    request: str = ""  # Or every request.


Entry = Intent | Amendment | Forgetting


@dataclass
class JournalFile:
    """A header line, then a line for each record. Several processes append to it."""

    path: Path | None  # None once it is off: records then last as long as the process.
    by_key: dict[str, dict[str, Intent]] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    _intents: dict[str, Intent] = field(default_factory=dict)
    _header: bytes = b""
    _offset: int = 0
    _damaged: bool = False
    _written: bool = False

    def intent(self, request_id: str) -> Intent | None:
        return self._intents.get(same_write(request_id))

    def catch_up(self) -> None:
        """Takes in what was appended since the last look."""
        if self.path is None:
            return
        try:
            with self.path.open("rb") as file:
                if (header := file.readline()) != self._header:
                    self._start_over(header)
                file.seek(self._offset)
                content = file.read()
        except (FileNotFoundError, NotADirectoryError):
            self._start_over(b"")
            return
        except OSError as failure:
            self._switch_off(failure)
            return
        if self._is_resaved and content:
            self._offset += len(content)
            content = decode(content).encode()
        else:
            content = content[: content.rfind(b"\n") + 1]  # A last line with no end may be half written.
            self._offset += len(content)
        for line in filter(bytes.strip, content.split(b"\n")):
            self._take(line)

    @contextmanager
    def appending(self) -> Iterator[list[Entry]]:
        """Appends what is put in the list. No other process writes meanwhile."""
        records: list[Entry] = []
        with self._locked():
            yield records
            if records and self.path:
                try:
                    self._append(self.path, b"".join(msgspec.json.encode(each) + b"\n" for each in records))
                except OSError as failure:
                    self._switch_off(failure)
                self.catch_up()
            for record in () if self.path else records:
                self._apply(record)

    def compact(self) -> None:
        if not self._written:
            return
        with self._locked(), suppress(OSError):
            if (path := self.path) is None or not self._header:
                return
            if self._damaged or path.stat().st_size != self._offset:
                os.link(path, path.with_suffix(f".damaged-{uuid.uuid4().hex[:8]}"))
            lines = []
            for intent in self._intents.values():
                keys = [key for key in intent.keys if intent.request in self.by_key.get(key, ())]
                # With no keys left it still says that its mark is no ground to take anything up.
                if (keys or intent.marked) and time.time() - intent.at < KEEP_SECONDS:
                    lines.append(msgspec.json.encode(msgspec.structs.replace(intent, keys=keys)) + b"\n")
            if lines:
                path.with_suffix(".new").write_bytes(_new_header() + b"".join(lines))
                path.with_suffix(".new").replace(path)
            else:
                path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = None
        try:
            try:
                if self.path:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    lock = os.open(self.path.parent / "lock", os.O_RDWR | os.O_CREAT, 0o666)
                    fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError as failure:
                self._switch_off(failure)
            self.catch_up()
            yield
        finally:
            if lock is not None:
                os.close(lock)

    def _append(self, path: Path, lines: bytes) -> None:
        if self._is_resaved:
            path.with_suffix(".new").write_bytes(decode(path.read_bytes()).rstrip("\n").encode() + b"\n")
            path.with_suffix(".new").replace(path)
            self.catch_up()
        with path.open("ab") as file:
            torn = file.tell() != self._offset
            file.write((b"\n" if torn else b"" if file.tell() else _new_header()) + lines)
        self._written = True

    @property
    def _is_resaved(self) -> bool:
        """By an editor, in a form to which we cannot append."""
        return not self._header.startswith(b'{"') and decode(self._header[:4]).startswith("{")

    def _start_over(self, header: bytes) -> None:
        self.by_key, self._intents, self._header, self._offset, self._damaged = {}, {}, header, 0, False

    def _take(self, line: bytes) -> None:
        if self.path is None:
            return
        try:
            document = json.loads(line)
            if isinstance(document, dict) and isinstance(version := document.get("gcefleet_journal"), int):
                if version > VERSION:
                    self._warn("The journal is too new", f"is of a later gcefleet (version {version}), and is not used")
                    self._switch_off(f"version {version}")
                return
            self._apply(msgspec.convert(document, Entry))
        except (ValueError, RecursionError, msgspec.ValidationError):
            if not self._damaged:
                self._warn("The journal is damaged", "has lines that cannot be read. They are kept, and not used")
            self._damaged = True

    def _apply(self, record: Entry) -> None:
        if isinstance(record, Intent):
            self._intents[same_write(record.request)] = record
            for key in record.keys:
                self.by_key.setdefault(key, {})[record.request] = record
        elif isinstance(record, Forgetting):
            for key in record.keys:
                self.by_key.get(key, {}).pop(record.request, None)
                if not (record.request and self.by_key.get(key)):
                    self.by_key.pop(key, None)
        elif intent := self.intent(record.request):
            intent.run, intent.delivered = record.run, record.delivered

    def _warn(self, summary: str, fault: str) -> None:
        detail = f"{self.path} {fault}. Some of what a killed apply made may have to be imported."
        self.warnings.append(warning(summary, detail))

    def _switch_off(self, cause: object) -> None:
        log.warning("The journal %s is off: %s", self.path, cause)
        self.path = None
        self._start_over(b"")


def _new_header() -> bytes:
    """Its id tells a reader that the file was rewritten."""
    return msgspec.json.encode({"gcefleet_journal": VERSION, "id": uuid.uuid4().hex}) + b"\n"


class Origin(Protocol):
    """The Terraform command that we work for, and its state."""

    @property
    def run(self) -> str: ...

    @property
    def name(self) -> str:
        """Tells apart the states that share a journal, for entries that are not marked."""

    @property
    def marks(self) -> Sequence[str]:
        """The state's mark, and then those that it had earlier."""

    @property
    def saves_at_once(self) -> bool:
        """Whether Terraform writes the state after each resource."""

    async def holders(self) -> Mapping[str, Any] | None:
        """What the state holds, by key, each with its `resource`. None if it cannot be read."""

    def let_go(self, keys: Iterable[str]) -> None: ...

    def former(self) -> Collection[str]:
        """It has each disk and address that this apply may have let go of."""


@dataclass
class Write:
    """One that makes something."""

    request: str
    scope: str
    receipt: Json | None = None  # Once Google has accepted it.
    outcome: Literal["", "done", "failed", "refused"] = ""  # One that failed may have got half way.

    def accept(self, operation: Json) -> None:
        self.receipt = {key: operation[key] for key in ("targetId", "targetLink", "insertTime") if key in operation}


class Journal:
    """A key names one thing that a write makes."""

    def __init__(self, path: Path | None, origin: Origin) -> None:
        self._file, self._origin = JournalFile(path), origin
        self._own: set[str] = set()  # Requests that this process wrote or claimed.
        self._writes: dict[str, Write] = {}  # The latest for each key.
        self._working: Counter[str] = Counter()
        self._busy: dict[str, set[str]] = {}  # For each key, the requests that a running create answers for.
        self._handed: set[str] = set()

    @property
    def saves_at_once(self) -> bool:
        return self._origin.saves_at_once

    @property
    def marks(self) -> Sequence[str]:
        return self._origin.marks

    async def in_state(self) -> Mapping[str, Any] | None:
        return await self._origin.holders()

    def let_go(self, keys: Iterable[str]) -> None:
        self._origin.let_go(keys)

    def once_in_state(self) -> Collection[str]:
        return self._origin.former()

    def request_id(self, purpose: Purpose, keys: Iterable[str], settings: str = "") -> str:
        return Mark(self._origin.marks[0], purpose, operations.subject(keys, settings)).request_id()

    def mark_of(self, operation: Json) -> Mark | None:
        """None unless it is this state's."""
        mark = Mark.of(request_of(operation))
        return mark if mark and mark.state in self._origin.marks else None

    def filter(self, *purposes: Purpose, key: str = "") -> Params:
        """For a listing of this state's operations."""
        return {"filter": f'clientOperationId eq "{operations.pattern(self._origin.marks, purposes, key)}"'}

    def intend(self, keys: Iterable[str], scope_path: str, settings: str = "") -> Write:
        """To be called before the write."""
        made = list(keys)
        write = Write(self.request_id(Purpose.MAKE, made, settings), scope_path)
        intent = self._new_intent(write.request, scope_path, made)
        with self._file.appending() as records:
            records.append(intent)
        self._hold(intent, made)
        self._writes |= dict.fromkeys(made, write)
        return write

    def doubts(self, keys: Iterable[str]) -> list[tuple[Write, list[str]]]:
        """The writes of this process that may or may not have made those keys, each with its own."""
        found: dict[str, tuple[Write, list[str]]] = {}
        for key in keys:
            if (write := self._writes.get(key)) and write.outcome in ("", "failed"):
                found.setdefault(write.request, (write, []))[1].append(key)
        return list(found.values())

    async def unmarked(self, keys: Iterable[str], compute: Compute) -> list[tuple[Json, Intent]]:
        """The operations for those keys of which an entry is the only proof."""
        intents = {each.request: each for _, each in self.unresolved(keys) if not each.marked}.values()
        found = [(await operations.unmarked_operation(each.request, each.scope, compute), each) for each in intents]
        return [(operation, intent) for operation, intent in found if operation]

    def intent_of(self, operation: Json) -> Intent | None:
        self._file.catch_up()
        intent = self._file.intent(request_of(operation))
        return intent if intent and self._is_this_states(intent) else None

    async def unrecorded(self, keys: Iterable[str], intent: Intent | None) -> set[str]:
        """Of the keys that one write of ours made, those that no resource answers for, or ever did."""
        left = set(keys)
        if intent:
            left = {key for key, each in self.unresolved(left) if each.request == intent.request}
        if not left:
            return left
        held = await self._origin.holders()
        if held is None:
            return left if intent else set()
        return {key for key in left if key not in held}

    def claim(self, keys: Iterable[str], request_id: str, scope_path: str, made: Iterable[str] = ()) -> set[str]:
        """Those of the keys that no twin took first, in this process or another. `made` are all of that write's."""
        wanted = set(keys)
        with self._file.appending() as records:
            if intent := self._file.intent(request_id):
                wanted = {key for key, each in self.unresolved(wanted) if each.request == intent.request}
                if wanted and intent.request not in self._own:
                    records.append(Amendment(intent.request, self._origin.run))
            else:
                records.append(intent := self._new_intent(request_id, scope_path, sorted(wanted.union(made))))
        if wanted:
            self._hold(intent, wanted)
        for key in wanted:
            self._writes.pop(key, None)
        return wanted

    def forget(self, keys: Iterable[str]) -> None:
        self._file.catch_up()
        if known := self._file.by_key and [key for key in keys if key in self._file.by_key]:
            with self._file.appending() as records:
                records.append(Forgetting(known))
            self._handed.difference_update(known)

    def recorded(self, keys: Iterable[str] | None = None) -> list[tuple[str, Intent]]:
        """The intents for those keys, or for all. A key's latest comes first."""
        self._file.catch_up()
        by_key = self._file.by_key
        pairs = ((key, each) for key in (by_key if keys is None else keys) for each in by_key.get(key, {}).values())
        return [(key, intent) for key, intent in pairs if self._is_this_states(intent)][::-1]

    def unresolved(self, keys: Iterable[str] | None = None) -> list[tuple[str, Intent]]:
        """The same, without those that another resource of this run answers for."""
        return [(key, intent) for key, intent in self.recorded(keys) if self._is_free(key, intent)]

    @contextmanager
    def working_on(self, keys: Iterable[str]) -> Iterator[None]:
        """Meanwhile, what is intended or claimed for those keys is not given out again."""
        self._working.update(held := set(keys))
        try:
            yield
        finally:
            self._working.subtract(held)
            self.release(held)

    def release(self, keys: Iterable[str]) -> None:
        for key in keys:
            if not self._working[key]:
                del self._working[key]
                self._busy.pop(key, None)

    def hand_over(self, keys: Iterable[str]) -> None:
        """Terraform is getting their state, which it may not live to save."""
        self._handed.update(key for key in keys if key in self._file.by_key)

    def close(self, *, orderly: bool) -> None:
        if orderly and self._handed:
            with self._file.appending() as records:
                own = {each.request for _, each in self.recorded(self._handed) if each.request in self._own}
                records += [Amendment(request, self._origin.run, True) for request in own]
        self._file.compact()

    def take_warnings(self) -> list[Diagnostic]:
        taken, self._file.warnings = self._file.warnings, []
        return taken

    def _new_intent(self, request_id: str, scope_path: str, keys: list[str]) -> Intent:
        return Intent(request_id, scope_path, keys, self._origin.run, self._origin.name, int(time.time()), marked=True)

    def _is_this_states(self, intent: Intent) -> bool:
        """A folder may be copied, or be given another state."""
        if intent.marked:
            return self.mark_of({"clientOperationId": intent.request}) is not None
        return intent.state == self._origin.name

    def _hold(self, intent: Intent, keys: Iterable[str]) -> None:
        self._own.add(intent.request)
        for key in keys:
            self._busy.setdefault(key, set()).add(intent.request)

    def _is_free(self, key: str, intent: Intent) -> bool:
        if key in self._handed or intent.request in self._busy.get(key, ()):
            return False
        return intent.request in self._own or intent.run != self._origin.run
