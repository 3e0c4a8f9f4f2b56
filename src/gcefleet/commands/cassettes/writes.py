"""Finds the recorded write that a live one repeats, and pairs what differs between them."""

from collections import defaultdict
from collections.abc import Sequence

from gcefleet.commands.cassettes.bindings import Names, Values, generated, ids, outline, timeless
from gcefleet.commands.cassettes.calls import Call
from gcefleet.commands.cassettes.timeline import Write


class Writes:
    def __init__(self, writes: Sequence[Write], values: Values) -> None:
        self.names = Names()
        self._values = values
        self._sent: dict[Write, str] = {}
        self._alike: dict[str, list[Write]] = defaultdict(list)
        # Inserts may differ only in their generated name. Which is which shows when something first refers to one.
        self._unreferenced: dict[str, Write] = {}
        for write in writes:
            self._alike[outline(write.call.text)].append(write)
            if write.creates and generated(write.subject):
                self._unreferenced |= dict.fromkeys(filter(None, _name_and_id(write)), write)

    def find(self, call: Call) -> Write | None:
        alike = self._alike.get(outline(call.text), [])
        waiting = [each for each in alike if not each.replayed]
        wanted = timeless(self.names.as_recorded(call.text))
        exact = [each for each in alike if timeless(each.call.text) == wanted]
        found = next((each for each in exact if not each.replayed), None)
        for swapping in (False, True):
            found = found or next((each for each in waiting if self._pair(each, call.text, swapping)), None)
        found = found or next((each for each in reversed(exact) if each.failed), None)
        if found:
            self._settle(found, call)
        return found

    def _settle(self, write: Write, call: Call) -> None:
        self._learn(write, call.text)
        if "requestId" in write.call.query and "requestId" in call.query:
            self.names.pair(str(write.call.query["requestId"]), str(call.query["requestId"]))
        for name in generated(write.call.text):
            self.names.pair(name, self.names.live.get(name, name))
        for token in (*generated(write.call.text), *ids(write.call.text)):
            if (named := self._unreferenced.get(token, write)) is not write:
                for each in _name_and_id(named):
                    self._unreferenced.pop(each, None)

    def _learn(self, write: Write, text: str) -> None:
        self._sent[write] = text
        self._values.learn(write.subject, write.call.text, text)

    def _pair(self, write: Write, text: str, swapping: bool) -> bool:
        names, swapped = Names(self.names.live), []
        for tokens in (generated, ids):
            for recorded, live in zip(tokens(write.call.text), tokens(text), strict=True):
                taken = names.recorded.get(live, live if tokens is ids else None)
                if taken is None and recorded not in names.live:
                    names.pair(recorded, live)
                elif taken != recorded:
                    if not (swapping and taken and (twins := self._twins(recorded, taken))):
                        return False
                    (name, number), (other_name, other_number) = map(_name_and_id, twins)
                    names.swap(name, other_name)
                    names.swap(number, other_number, unpaired_stay=True)
                    swapped.append(twins)
        if timeless(names.as_recorded(text)) != timeless(write.call.text):
            return False
        self.names = names
        for one, other in swapped:
            one.replayed, other.replayed = other.replayed, one.replayed
            for each, sent in ((one, self._sent.pop(other, "")), (other, self._sent.pop(one, ""))):
                if sent:
                    self._learn(each, sent)
        return True

    def _twins(self, token: str, other_token: str) -> tuple[Write, Write] | None:
        one, other = self._unreferenced.get(token), self._unreferenced.get(other_token)
        return (one, other) if one and other and outline(one.call.text) == outline(other.call.text) else None


def _name_and_id(insert: Write) -> tuple[str, str]:
    operation = insert.answer.body
    return generated(insert.subject)[-1], str(operation.get("targetId", "")) if isinstance(operation, dict) else ""
