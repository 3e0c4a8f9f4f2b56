"""A fault that waits for a write, since a blind choice of call would nearly always hit a read that matters little."""

from dev.sweep.faults import WAYS, Strike, Wire, _classify


class Ambush(Wire):
    def __init__(self, world, fault, on_ending):
        super().__init__(world, on_ending=on_ending)
        name, self._writes, self._calls = fault
        self.way = WAYS[name]

    def exchange(self, http_method, path, query, payload):
        if not self.struck:
            kind = _classify(http_method, path, query).kind
            writes = [at for at, each in enumerate([*(call.kind for call in self.seen), kind]) if each == "write"]
            is_due = len(writes) > self._writes and len(self.seen) >= writes[self._writes] + self._calls * self._waits
            if is_due and (moments := self.way.moments(kind)):
                self._strike = Strike(len(self.seen), self.way, moments[-1 if self.way.ending else 0])
        return super().exchange(http_method, path, query, payload)

    @property
    def _waits(self):
        """Not if it can strike only a write, of which there may be no other."""
        return bool(self.way.moments("read") or self.way.moments("poll"))
