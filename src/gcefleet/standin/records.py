"""The record of a resource whose private data has none, from the state as it is stored.

Terraform drops what the schema lacks before a provider sees it. The first release kept additions only as attributes, so
a setting such as `deletion_policy` would be gone just when its resource leaves the configuration. Terraform also gives
no private data for the delete of a tainted resource.
"""

import asyncio
import base64
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import msgspec

from gcefleet.compute.catalog import RESOURCES
from gcefleet.standin.private import VERSION, Private, Record
from gcefleet.standin.routing import Route
from gcefleet.terraform.command import Command
from gcefleet.terraform.state import StoredState
from gcefleet.terraform.values import DiagnosticError, Object

_POLICY = "deletion_policy"


class _Block(msgspec.Struct):
    mode: str
    type: str
    instances: msgspec.Raw


class StoredRecords:
    def __init__(self, command: Command) -> None:
        self._command = command
        self._reading: asyncio.Task[dict[str, list[bytes]] | None] | None = None
        self._unread: set[tuple[str, Hashable]] = set()
        self._by_type: dict[str, dict[Hashable, list[Record]]] = {}

    async def of(self, route: Route, state: Object) -> Record:
        if not any(member.settable for level in route.fit.levels() for member in level.hidden.values()):
            return Record(VERSION)
        self._reading = self._reading or asyncio.create_task(asyncio.to_thread(self._instances))
        if (stored := await asyncio.shield(self._reading)) is None:
            self._unread.add((route.name, _key(state)))
            return Record(VERSION)
        if route.name not in self._by_type:
            self._by_type[route.name] = _records(route, stored.get(route.name, []))
            stored.pop(route.name, None)
        first, *others = self._by_type[route.name].get(_key(state), [Record(VERSION)])
        if differing := [each for each in others if each.additions != first.additions]:
            names = ", ".join(sorted({name for each in (first, *differing) for name in each.additions}))
            detail = (
                f"Several {route.name} resources in the state differ only in {names}, which the configuration no "
                "longer has. Apply once with them still in the configuration, and then remove them."
            )
            raise DiagnosticError("The state is ambiguous", detail)
        return first

    def refuse_blind_destroy(self, route: Route, state: Object) -> None:
        if _POLICY in route.fit.hidden and (route.name, _key(state)) in self._unread:
            detail = (
                f"gcefleet cannot read the state, so it cannot tell whether {state['id']} has a {_POLICY} there. "
                "Try again. If that does not help, apply once with the resource in the configuration, and then "
                "remove it."
            )
            raise DiagnosticError("The deletion policy is not known", detail)

    def _instances(self) -> dict[str, list[bytes]] | None:
        """By type, and copied out of the state, so that each type's memory goes once its records are made."""
        if self._command.name not in ("plan", "apply", "destroy", "refresh"):  # `test` keeps its state in memory.
            return {}
        with suppress(msgspec.DecodeError):
            if (stored := StoredState(self._command).resources()) is not None:
                found: defaultdict[str, list[bytes]] = defaultdict(list)
                for block in (msgspec.json.decode(each, type=_Block) for each in stored):
                    if block.mode == "managed" and block.type in RESOURCES.names:
                        found[block.type].append(msgspec.json.format(block.instances, indent=-1))
                return found
        return None


def _records(route: Route, blocks: list[bytes]) -> dict[Hashable, list[Record]]:
    found: defaultdict[Hashable, list[Record]] = defaultdict(list)
    for block in blocks:
        for instance in map(msgspec.json.decode, msgspec.json.decode(block, type=list[msgspec.Raw])):
            record = Private.read(base64.b64decode(instance.get("private", ""))).record
            stored = route.fit.without_unknown(instance.get("attributes") or {})
            if not record.version:
                record = Record(VERSION, route.fit.additions(stored), route.fit.additions_set(stored))
            found[_key(stored)].append(record)
    return found


def _key(state: dict[str, Any]) -> Hashable:
    """The bulk resources of one group share their id."""
    instances = state.get("instances")
    names = [each.get("name") for each in instances if isinstance(each, dict)] if isinstance(instances, list) else []
    return state.get("id"), frozenset(names)
