"""What was passing or under way. It is told from the recording alone, so that a wrong answer cannot excuse itself."""

import re
from collections import defaultdict
from typing import Any

from gcefleet.commands.verify.recording import Step, links_in, objects_in
from gcefleet.emulator.documents import Json

_PASSING = re.compile(r"rate_?limit|internal_?error|backend_?error|service_?unavailable", re.IGNORECASE)
_MOVING = {
    *("PROVISIONING", "STAGING", "STOPPING", "PENDING_STOP", "SUSPENDING", "REPAIRING", "DEPROVISIONING", "PENDING"),
    *("CREATING", "RESTORING", "UPLOADING", "UPDATING", "RESERVING", "APPLYING", "DELETING"),
}
_OF_MEMBERS = re.compile(r"/(instances|disks|addresses|instanceGroups)(/|$)")
_FOLLOWS_ITS_USERS = re.compile(r"/(disks|addresses|reservations|networks)/")
MOVING_IN_A_GROUP = ("currentActions", "status")


def reasons(answer: Json) -> list[str]:
    """Of a refusal, or of a failed operation."""
    entries = [entry for entry in objects_in(answer.get("error")) if "message" in entry or "reason" in entry]
    named = (entry.get("reason") or entry.get("code") for entry in entries if "@type" not in entry)
    return sorted({each for each in named if isinstance(each, str)})


def is_passing(status: int, causes: list[str]) -> bool:
    return status in (401, 408, 429) or (status >= 500 and status != 501) or any(map(_PASSING.search, causes))


def is_moving(document: Any) -> bool:
    return any(map(_says_so, objects_in(document)))


def _says_so(part: Json) -> bool:
    if "operationType" in part:
        return part.get("status") != "DONE"
    return (
        str(part.get("status")) in _MOVING
        or part.get("state") in ("CREATING", "ACCEPTED")
        or False in (part.get("isStable"), part.get("isReached"))
        or (part.get("currentAction", "NONE") != "NONE" and not part.get("lastAttempt"))  # One that failed is stuck.
    )


class Flux:
    """Follows the recording step by step."""

    def __init__(self, steps: list[Step]) -> None:
        self._open: dict[str, str] = {}  # Targets, by operation.
        self._unwatched: set[str] = set()  # Targets of operations that were never seen to end.
        self._busy_groups: set[str] = set()
        self._superseded: set[int] = set()  # Lines whose answer changed with no write in between.
        self._written = {step.target for step in steps if step.method.endswith(".insert")}
        latest: dict[str, list[Step]] = defaultdict(list)
        for step in steps:
            if is_passing(step.status, reasons(step.response)):
                continue
            earlier = latest[step.question]
            if earlier and (earlier[-1].status, earlier[-1].response) != (step.status, step.response):
                self._superseded.update(each.line for each in earlier if not each.is_write or each.status != 200)
                earlier.clear()
            earlier.append(step)
            if step.is_write and step.status == 200:
                latest.clear()

    def follow(self, step: Step) -> None:
        if step.status != 200:
            if step.status == 404 and not step.is_write:
                self._busy_groups.discard(step.target)
            return
        is_group = "/instanceGroupManagers/" in step.target
        if step.operation and step.response.get("status") == "DONE":
            target = self._open.pop(step.operation, "")
            if step.response.get("operationType") in ("delete", "compute.instanceGroupManagers.delete"):
                self._busy_groups.discard(target)
        elif step.is_write and step.outcome.get("status") == "DONE":  # One that nobody polls would never close.
            self._open[step.operation] = step.target
        elif step.is_write:
            self._unwatched.add(step.target)
        if is_group and (step.is_write or is_moving(step.response)):
            self._busy_groups.add(step.target)
        elif is_group and step.method.endswith(("Managers.get", ".listManagedInstances")):
            self._busy_groups.discard(step.target)

    def covers(self, link: str) -> bool:
        """Whether a write that was under way may have been changing it."""
        if link in self._open.values():
            return True
        is_implied = _OF_MEMBERS.search(link) and link not in self._written
        if self._open and (is_implied or _FOLLOWS_ITS_USERS.search(link)):
            return any(re.search(r"/(instance(?!Templates)|subnetworks)", each) for each in self._open.values())
        return bool(self._busy_groups and is_implied)

    def blurs(self, step: Step) -> bool:
        """Whether the answer to a read depended on its moment."""
        if step.line in self._superseded and any(each.startswith(step.target) for each in self._unwatched):
            return True
        return bool(links_in(step.path)) and self.covers(step.target)

    def came_too_early(self, write: Step) -> bool:
        """Whether it was refused only because something else had yet to end."""
        causes = " ".join(reasons(write.outcome)).lower().replace("_", "")
        if "notready" in causes:
            return True
        users = [link for link in links_in(write.outcome.get("error")) if link != write.target]
        return "inuse" in causes and (write.line in self._superseded or any(map(self.covers, users)))
