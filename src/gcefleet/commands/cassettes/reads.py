"""Picks, of the recorded answers to a read, the one that fits the writes replayed so far."""

import json
import math
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from gcefleet.commands.cassettes.bindings import timeless
from gcefleet.commands.cassettes.calls import MEMBER_LISTINGS, Call
from gcefleet.commands.cassettes.server import error_body
from gcefleet.commands.cassettes.timeline import Answer, Timeline, Write, whole_listing

_PASSING_STATUS = re.compile(r"(?!RUNNING)[A-Z]+ING|PENDING_STOP")


class Reads:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._on: dict[str, list[Write]] = defaultdict(list)
        self._by_name: dict[str, list[Write]] = defaultdict(list)
        self._related: dict[str, list[Write]] = {}
        self._served: Counter[tuple[str, int]] = Counter()
        for write in timeline.writes:
            self._on[write.subject].append(write)
            for name in set(write.subject.split("/")[5::2] + write.subject.split("/")[-1:]):
                self._by_name[name].append(write)

    def answer(self, call: Call) -> Answer | None:
        key, own = timeless(whole_listing(call).text if call.lists_members else call.text), self._on[call.subject]
        recorded = self._timeline.reads.get(key, [])
        fitting = _fitting(recorded, own, self._related_to(key, call, recorded))
        if not fitting:
            if _is_absent(own):
                return Answer(0, 404, error_body(404, f"The resource '{call.subject}' was not found", "notFound"))
            return self._one_by_one(call)
        # What changed with no write between, such as drift, is served in its order.
        turn = key, fitting[0].at
        answer = fitting[min(self._served[turn], len(fitting) - 1)]
        self._served[turn] += 1
        return answer._replace(body=self._members(call)) if call.lists_members and answer.status == 200 else answer

    def _one_by_one(self, call: Call) -> Answer | None:
        """A listing of a few names, from the reads of each."""
        if call.method != "GET" or not (names := call.filtered_names):
            return None
        found = [each for name in names if (each := self.answer(Call("GET", f"{call.path}/{name}", {}, None)))]
        items = [each.body for each in found if each.status == 200]
        return Answer(0, 200, {"items": items}) if len(found) == len(names) else None

    def _related_to(self, key: str, call: Call, answers: Sequence[Answer]) -> list[Write]:
        """Writes on what the read names: a disk changes when its user is deleted."""
        if key not in self._related:
            words = {word for each in answers for word in re.findall(r"[\w-]+", json.dumps(each.body))}
            names = words.union(call.path.split("/")) & self._by_name.keys()
            self._related[key] = list({write for name in names for write in self._by_name[name]})
        return self._related[key]

    def _members(self, call: Call) -> dict[str, Any]:
        listings = self._timeline.listings[call.path]
        names = call.filtered_names or dict.fromkeys(name for each in listings for name in each.members)
        members = []
        for name in names:
            own = self._on[f"{call.subject}/members/{name}"]
            upcoming = next((each for each in own if not each.replayed), None)
            if upcoming and upcoming.creates:
                continue
            seen = [Answer(each.at, 200, each.members.get(name)) for each in listings if name in (each.only or [name])]
            fitting = _fitting(seen, own, self._on[call.subject])
            if not fitting and not _is_absent(own):  # Nobody looked at it at this stage.
                fitting = _closest([each for each in seen if each.body], own)
            if fitting and fitting[-1].body:
                members.append(fitting[-1].body)
        return {MEMBER_LISTINGS[call.verb]: members} if members else {}


def _fitting(answers: Sequence[Answer], own: Sequence[Write], related: Sequence[Write]) -> list[Answer]:
    since = max((each.at for each in own if each.replayed), default=-1)
    until = min((each.at for each in own if not each.replayed and each.at > since), default=math.inf)
    between = [each for each in answers if since < each.at < until]
    # An answer that would only be polled again is skipped, unless the recording got no further.
    settled = [each for each in between[:-1] if not _is_passing(each.body)] + between[-1:]
    return _closest(settled, related)


def _closest(answers: list[Answer], writes: Sequence[Write]) -> list[Answer]:
    """Those before which the recording had made most nearly the writes that the replay has."""
    done, due = (sorted(each.at for each in writes if each.replayed is flag) for flag in (True, False))
    distances = [len(done) - bisect(done, each.at) + bisect(due, each.at) for each in answers]
    least = min(distances, default=0)
    return [each for each, distance in zip(answers, distances, strict=True) if distance == least]


def _is_absent(own: Sequence[Write]) -> bool:
    done = [each for each in own if each.replayed and not each.failed]
    return done[-1].deletes if done else bool(own) and own[0].creates


def _is_passing(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    status = body.get("status")
    if isinstance(status, dict):
        target = status.get("versionTarget")
        return status.get("isStable") is False or (isinstance(target, dict) and target.get("isReached") is False)
    return body.get("currentAction", "NONE") != "NONE" or bool(_PASSING_STATUS.fullmatch(str(status)))
