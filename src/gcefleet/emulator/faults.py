"""Failures injected on request."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from gcefleet.discovery import Method
from gcefleet.emulator.errors import ApiError

Moment: TypeAlias = Literal["before", "after", "operation"]


@dataclass(slots=True)
class Fault:
    method_id: str | None
    error: ApiError
    when: Moment
    times: int
    skip: int

    def matches(self, method: Method) -> bool:
        starts_operation = method.response == "Operation" and "Operations." not in method.id
        return self.method_id in (None, method.id) and (self.when != "operation" or starts_operation)


class Faults:
    def __init__(self) -> None:
        self._armed: list[Fault] = []

    def arm(self, fault: Fault) -> None:
        self._armed.append(fault)

    def strike(self, method: Method) -> Fault | None:
        """The fault that this call suffers, if any. The earliest armed goes first."""
        for fault in self._armed:
            if fault.times <= 0 or not fault.matches(method):
                continue
            if fault.skip > 0:
                fault.skip -= 1
                continue
            fault.times -= 1
            return fault
        return None
