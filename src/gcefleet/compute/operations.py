"""Google's operations as proof of what an apply of this state did."""

import hashlib
import json
import secrets
import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from functools import reduce
from operator import xor
from typing import NamedTuple

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError, OperationError
from gcefleet.client.retry import did_nothing
from gcefleet.model import Json

# A request id says whose write it was, and for what. Google gives it back as the operation's clientOperationId.
# Of the 30 free hex digits, 10 mark the state, 13 are a digest of the subject, and 7 are random. The digit that holds
# the UUID's variant also gives the purpose.
STATE_DIGITS = 10
SETTINGS_BITS = 24  # The low part of the subject, where a write is for one thing.
MOST_CANDIDATES = 32  # Leaves 20 of the subject's 52 bits to rule out a chance solution.


class Purpose(StrEnum):
    MAKE = "8"
    DELETE = "9"
    STOP_RUNNING = "a"
    STOP_SUSPENDED = "b"


class Mark(NamedTuple):
    state: str
    purpose: str
    subject: int

    @classmethod
    def of(cls, request_id: str) -> "Mark | None":
        digits = request_id.replace("-", "")
        try:
            return cls(digits[:10], digits[16], int(digits[10:12] + digits[13:16] + digits[17:25], 16))
        except (IndexError, ValueError):
            return None

    def request_id(self) -> str:
        return _as_uuid(f"{self.state}{self.subject:013x}{secrets.randbits(28):07x}", self.purpose)

    def is_for(self, key: str) -> bool:
        return self.subject >> SETTINGS_BITS == subject([key]) >> SETTINGS_BITS


def pattern(states: Iterable[str], purposes: Iterable[Purpose], key: str = "") -> str:
    """A regular expression for the ids of those states and purposes, and of writes for that key alone."""
    start = f"{subject([key]) >> SETTINGS_BITS:07x}" if key else ""
    return "|".join(_as_uuid(f"{state}{start}".ljust(30, "."), f"[{''.join(purposes)}]") for state in states)


def subject(keys: Iterable[str], settings: str = "") -> int:
    """A project may be given by its number, so it is left out."""
    digests = (_digest(key.split("/", 2)[-1]) for key in keys)
    return reduce(xor, digests, _digest(settings) % 2**SETTINGS_BITS if settings else 0)


class Solver:
    """Finds which of a few keys a shared write was for, by Gaussian elimination."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._basis: dict[int, tuple[int, frozenset[str]]] = {}
        for key in keys:
            rest, used = self._reduce(subject([key]), frozenset([key]))
            if rest:
                self._basis[rest.bit_length()] = rest, used

    def keys_of(self, digest: int) -> frozenset[str]:
        rest, used = self._reduce(digest, frozenset())
        return frozenset() if rest else used

    def _reduce(self, digest: int, used: frozenset[str]) -> tuple[int, frozenset[str]]:
        while row := self._basis.get(digest.bit_length()):
            digest, used = digest ^ row[0], used ^ row[1]
        return digest, used


def request_of(operation: Mapping[str, object]) -> str:
    return str(operation.get("clientOperationId", ""))


def _digest(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:13], 16)


def _as_uuid(digits: str, variant: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-{variant}{digits[15:18]}-{digits[18:]}"


_SLACK = timedelta(minutes=10)  # Between the clocks of an operation and of its resource.


def is_name_taken(failure: BaseException) -> bool:
    return isinstance(failure, ApiError) and (failure.status == 409 or "ALREADY_EXISTS" in failure.reason)


async def ended(operation: Json, compute: Compute) -> Json:
    """The operation once it is done, failed or not."""
    try:
        return await compute.finish(operation)
    except OperationError as failure:
        return operation | {"status": "DONE", "error": {"errors": [{"code": failure.reason}]}}


async def unmarked_operation(request_id: str, scope_path: str, compute: Compute) -> Json | None:
    """That of an entry in a journal of version 1, whose later attempts had ids that follow from the first."""
    operation = await compute.find_operation(scope_path, request_id)
    if operation and operation.get("error") and did_nothing(OperationError.from_operation(operation)):
        return await unmarked_operation(str(uuid.uuid5(uuid.NAMESPACE_OID, request_id)), scope_path, compute)
    return operation


async def history(target_id: str, scope_path: str, compute: Compute) -> list[Json]:
    """The operations on one resource, oldest first."""
    found = await compute.list(f"{scope_path}/operations", params={"filter": f"targetId = {json.dumps(target_id)}"})
    return in_order([each for each in found if str(each.get("targetId")) == target_id])


def in_order(operations: list[Json]) -> list[Json]:
    return sorted(operations, key=lambda each: datetime.fromisoformat(each["insertTime"]))


def is_kind(operation: Json, *verbs: str) -> bool:
    """Some collections put their own name before the verb."""
    return operation.get("operationType", "").rpartition(".")[2] in verbs


def is_target(body: Json, operation: Json) -> bool:
    """Whether this is what the operation worked on, and not a later resource of the same name."""
    if operation.get("targetId") and operation.get("targetLink", "").endswith(f"/{body.get('name')}"):
        return str(operation["targetId"]) == str(body.get("id"))
    born, end = body.get("creationTimestamp"), operation.get("endTime")
    return bool(born and end) and not operation.get("error") and not is_later(born, end)


def is_later(one: str | None, other: str | None) -> bool:
    return bool(one and other and datetime.fromisoformat(one) > datetime.fromisoformat(other))


def is_long_before(one: str | None, other: str | None) -> bool:
    return bool(one and other and datetime.fromisoformat(one) + _SLACK < datetime.fromisoformat(other))
