"""The names and values that must differ, and what each is in the emulator."""

import re
from typing import Any

from gcefleet.commands.verify.recording import Step, objects_in
from gcefleet.emulator.documents import Json
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Member

_WORD = re.compile(r"\w[-\w]*")
_SENT_BACK = re.compile(r"(fingerprint|etag|ip|address|literal)$", re.IGNORECASE)
_MEMBER = re.compile(r"zones/([-\w]+)/instances/([-\w]+)")


class Vocabulary:
    def __init__(self, steps: list[Step], world: World) -> None:
        self._world = world
        self.words: dict[str, str] = {}  # Wherever they stand in a text.
        self._values: dict[str, str] = {}  # As the whole of a field that a client sends back.
        self._vm_ids: dict[str, tuple[Any, Any]] = {}
        sent = [part for step in steps if step.is_write for part in objects_in(step.request)]
        self._bases = {str(part["baseInstanceName"]) for part in sent if "baseInstanceName" in part}
        self._bases |= {step.target.rpartition("/")[2] for step in steps if step.method.endswith("Managers.insert")}
        self._named_by_client: set[str] = set()
        seen: set[str] = set()
        for step in steps:  # A name that an answer gave first was generated, even if a request has it later.
            self._named_by_client |= {str(part.get("name")) for part in objects_in(step.request)} - seen
            seen |= {name for _, name in _MEMBER.findall(str(step.response))}

    def is_generated(self, name: str) -> bool:
        base, _, suffix = name.rpartition("-")
        return len(suffix) == 4 and base in self._bases and name not in self._named_by_client

    def pair_members(self, step: Step) -> None:
        """Members with generated names are interchangeable: one whose partner has gone takes another."""
        found = dict.fromkeys(_MEMBER.findall(f"{step.path} {step.request} {step.response}"))
        theirs = [(zone, name) for zone, name in found if self.is_generated(name)]
        if not theirs:
            return
        ours = {member.link.name: member.link.zone for member in self._members()}
        shows_them = step.status == 200 and not step.operation and "Operations." not in step.method
        if shows_them:
            self._free_those_gone({name for _, name in theirs}, set(ours))
        taken = set(self.words.values())
        free: dict[str, list[str]] = {}
        for name in ours.keys() - taken - self._named_by_client:
            free.setdefault(name.rpartition("-")[0], []).append(name)
        for same_zone in (True, False):
            for zone, name in theirs:
                if name not in self.words or (shows_them and self.words[name] not in ours):
                    candidates = free.get(name.rpartition("-")[0], [])
                    if partner := min((each for each in candidates if ours[each] == zone or not same_zone), default=""):
                        self.words[name] = partner
                        candidates.remove(partner)

    def _free_those_gone(self, present: set[str], alive: set[str]) -> None:
        bases = {name.rpartition("-")[0] for name in present if self.words.get(name) not in alive}
        if len(present) == 1:  # A read of one member says nothing of the others, so a spare partner comes first.
            bases -= {name.rpartition("-")[0] for name in alive - set(self.words.values())}
        for name in self.words.keys() - present:
            if name.rpartition("-")[0] in bases and self.is_generated(name):
                del self.words[name]

    def _members(self) -> list[Member]:
        return [member for group in self._world.groups.values() for member in group.members.values()]

    def learn(self, theirs: Json, ours: Json) -> None:
        """From the leaves of two answers to one call."""
        for path in theirs.keys() & ours.keys():
            old, new = theirs[path], ours[path]
            if not (isinstance(old, str) and isinstance(new, str)):
                continue
            if _SENT_BACK.search(path):
                self._values[old] = new
            elif path.rpartition(".")[2] in ("id", "targetId") and old.isdigit() and len(old) > 9:
                self.words[old] = new

    def recreations(self, theirs: Json, ours: Json) -> list[tuple[str, str]]:
        """The VMs that have a new id on one side alone."""
        found = []
        for path, link in theirs.items():
            stem, _, key = path.rpartition(".")
            at = f"{stem}.id".lstrip(".")
            vm = _MEMBER.search(str(link)) if key in ("selfLink", "instance") else None
            if vm and at in theirs and at in ours and vm[2] in self._named_by_client:
                now = theirs[at], ours[at]
                before = self._vm_ids.get(vm[0], now)
                self._vm_ids[vm[0]] = now
                old, new = ("the same VM" if then == id else "a new VM" for then, id in zip(before, now, strict=True))
                if old != new:
                    found.append((old, new))
        return found

    def translate(self, value: Any, sending: bool = False, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.translate(item, sending, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.translate(item, sending, name) for item in value]
        if not isinstance(value, str) or (not sending and name in ("id", "targetId")):
            return value
        if sending and _SENT_BACK.search(name) and value in self._values:
            return self._values[value]
        return _WORD.sub(lambda word: self.words.get(word[0], word[0]), value)
