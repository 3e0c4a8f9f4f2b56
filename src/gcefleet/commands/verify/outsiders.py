"""Resources that the emulator cannot have as they were recorded, so that one cause is reported once."""

import re
from datetime import datetime
from typing import Any

from gcefleet.commands.verify.recording import Step, links_in, objects_in
from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link
from gcefleet.emulator.world import World

OLDER = "they involve something that existed before the recording"
SEQUEL = "they follow from a difference above"
_CATALOGUE = re.compile(r"/(machineTypes|acceleratorTypes|diskTypes)/")
_BORN_WITH_A_PROJECT = re.compile(r"/(networks|subnetworks)/default$|/routes/default-route-")
_IMPLIED = re.compile(r"/(instances|disks|instanceGroups|addresses|subnetworks|routes|operations)/")


def moment(text: Any) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None


class Outsiders:
    def __init__(self, steps: list[Step], world: World) -> None:
        self._world = world
        self.older: dict[str, int] = {}  # Each with the line that first shows it.
        self._barred: dict[str, str] = {}  # Each with its reason.
        self._stems: dict[str, str] = {}  # The same for names that start those of members and disks.
        self._made: set[str] = set()
        self._has_written = False
        starts = (moment(step.response.get("insertTime")) for step in steps if step.is_write)
        self.start = next(filter(None, starts), None)

    def follow(self, step: Step) -> None:
        if step.is_write and (step.status == 200 or step.status >= 500):
            self._has_written = True
            if step.method.endswith(".insert") and (step.status >= 500 or "error" not in step.outcome):
                self._made.add(step.target)
                self._barred.pop(step.target, None)

    def reason(self, *values: Any) -> str:
        """Why an exchange that mentions these cannot be compared, if so."""
        return next(filter(None, map(self._reason, links_in(values))), "")

    def _reason(self, link: str) -> str:
        if link in self._barred or link in self._made or not _IMPLIED.search(link):
            return self._barred.get(link, "")
        name = link.rpartition("/")[2]
        return next((why for stem, why in self._stems.items() if f"{name}-".startswith(f"{stem}-")), "")

    def bar(self, write: Step, reason: str) -> None:
        """What it made or changed is not so in the emulator."""
        self._barred[write.target] = reason
        names = [part.get(key) for part in objects_in(write.request) for key in ("baseInstanceName", "name")]
        self._stems |= dict.fromkeys([write.target.rpartition("/")[2], *map(str, filter(None, names))], reason)

    def notice(self, link: str, line: int, document: Json | None = None) -> bool:
        """Takes a resource that the recording shows to exist, and says whether it is older."""
        if link in self.older and link not in self._made:
            return True
        if link in self._made or not links_in(link) or self._reason(link) or self._is_catalogued(link):
            return False
        created = moment((document or {}).get("creationTimestamp") or (document or {}).get("insertTime"))
        if self._world.store.find(Link(link)) or _BORN_WITH_A_PROJECT.search(link):
            return False
        was_there = created < self.start - 1 if created and self.start else not _IMPLIED.search(link) or not document
        if was_there or not self._has_written:
            self.older[link], self._barred[link] = line, OLDER
        return link in self.older

    def is_standard(self, link: str) -> bool:
        """Whether it comes with a new project, which an old one may have changed or deleted."""
        return bool(_BORN_WITH_A_PROJECT.search(link)) and link not in self._made

    def _is_catalogued(self, link: str) -> bool:
        return bool(_CATALOGUE.search(link)) or Link(link).project in self._world.catalog.image_families
