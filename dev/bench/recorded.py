"""The emulator, with one more control request: it hands over the calls that have come since the last such request."""

from gcefleet.emulator.api import Emulator, LoggedCall
from gcefleet.emulator.documents import Json
from gcefleet.emulator.http import endpoint_of, listen, serve_until_signalled

CALLS = "/control/bench/calls"


class _Recorded(Emulator):
    """While nothing changes, it builds a listing of configs only once.

    The official provider asks for the whole listing once for each config. Google would not build those on the
    provider's own cores, so that work must not be charged to it.
    """

    def __init__(self) -> None:
        super().__init__(record=True)
        self._listings: dict[object, tuple[LoggedCall, Json]] = {}

    def handle(
        self, http_method: str, path: str, query: dict[str, str], payload: bytes, held: bool = False
    ) -> tuple[int, Json]:
        if path == CALLS:
            calls, self.calls = self.calls, []
            return 200, {"calls": [(call.method_id.rpartition(".")[2] or call.path, call.body) for call in calls]}
        if not path.endswith("/listPerInstanceConfigs") or self.world.clock.next_due() is not None:
            self._listings.clear()
            return super().handle(http_method, path, query, payload, held)

        key = (http_method, path, payload, *query.items())
        if key in self._listings:
            call, answer = self._listings[key]
            self.calls.append(call)
            return call.status, answer
        status, answer = super().handle(http_method, path, query, payload, held)
        self._listings[key] = self.calls[-1], answer
        return status, answer


def main() -> None:
    listener = listen("127.0.0.1", 0)
    serve_until_signalled(_Recorded(), listener, lambda: print(endpoint_of(listener), flush=True))
