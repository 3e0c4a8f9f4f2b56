"""Marks our writes, and says which earlier ones a create may take up.

The mark in an operation is the proof, so that needs no folder. The journal adds what Google cannot tell: the names
in a shared call, which writes are this command's, and which ones a state recorded and later let go of.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from gcefleet.client.compute import Compute, Params
from gcefleet.declare import Json
from gcefleet.resources.journal import marks, proof
from gcefleet.resources.journal.file import Amendment, Forgetting, Intent, JournalFile
from gcefleet.resources.journal.marks import Mark, Purpose, request_of
from gcefleet.values.diagnostics import Diagnostic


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

    async def in_state(self) -> Mapping[str, Any] | None:
        return await self._origin.holders()

    def request_id(self, purpose: Purpose, keys: Iterable[str], settings: str = "") -> str:
        return Mark(self._origin.marks[0], purpose, marks.subject(keys, settings)).request_id()

    def mark_of(self, operation: Json) -> Mark | None:
        """None unless it is this state's."""
        mark = Mark.of(request_of(operation))
        return mark if mark and mark.state in self._origin.marks else None

    def filter(self, *purposes: Purpose, key: str = "") -> Params:
        """For a listing of this state's operations."""
        return {"filter": f'clientOperationId eq "{marks.pattern(self._origin.marks, purposes, key)}"'}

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
        found = [(await proof.unmarked_operation(each.request, each.scope, compute), each) for each in intents]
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
