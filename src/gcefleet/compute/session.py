"""What a resource works with during one read or apply."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gcefleet.client.batching import Shared
from gcefleet.client.compute import Compute, Params
from gcefleet.client.errors import ApiError, OperationError
from gcefleet.client.listings import Listings
from gcefleet.compute.journal import Journal, Write
from gcefleet.model import Defaults, Json
from gcefleet.model.private import Private
from gcefleet.terraform.values import Diagnostic, Path, warning


class Verb(NamedTuple):
    """A call on one resource, beyond insert, get, list and delete. Tests hold each against the discovery document."""

    collection: str
    name: str
    method: str = "POST"
    takes_request_id: bool = True


class Guarded(NamedTuple):
    links: set[str]
    is_complete: bool  # Not if the state cannot be read.


@dataclass(frozen=True)
class Session:
    compute: Compute
    defaults: Defaults
    private: Private
    journal: Journal
    diagnostics: list[Diagnostic] = field(default_factory=list)
    shared: Shared = field(default_factory=Shared)
    phase: Literal["refresh", "import", "apply"] = "apply"
    listed: list[str] | None = None  # With a list, `find` may answer from listings, and adds those paths to it.

    @property
    def refreshing(self) -> bool:
        """Nothing is being written, so one listing may serve all readers."""
        return self.phase != "apply"

    @property
    def importing(self) -> bool:
        return self.phase == "import"

    def warn(self, summary: str, detail: str, path: Path = ()) -> None:
        self.diagnostics.append(warning(summary, detail, path))

    async def guarded(self, links: Collection[str]) -> Guarded:
        """Those that a delete must spare, as each is a resource that answers for itself."""
        if not links:
            return Guarded(set(), is_complete=True)
        held, former = await self.journal.in_state(), self.journal.once_in_state()
        found = {link for link in links if link in (held or ())}
        # One that has left the state since the plan was either let go or deleted.
        left = [link for link in links if link not in found and link in former]
        found.update([link for link in left if await self.compute.find(link)])
        return Guarded(found, is_complete=held is not None)

    async def find(self, path: str, params: Params | None = None) -> Json | None:
        """None only when a read of that very resource says so."""
        return await self.look_in_listings(path, params) or await self.compute.find(path, params)

    async def look_in_listings(self, path: str, params: Params | None = None) -> Json | None:
        if self.listed is None or self.compute.is_recorded:  # A cassette must not hold other people's resources.
            return None
        listings = await self.shared.remembered(Listings, self._no_listings)
        if body := await listings.find(path, params or {}, self.compute):
            self.listed.append(path)
        return body

    async def _no_listings(self) -> Listings:
        """They count as an answer, so that they go with every write and with age."""
        return Listings(self.shared.one("failed lists", Counter))

    async def make(
        self, write: Write, path: str, body: Json, params: Params, is_taken: Callable[[ApiError], bool]
    ) -> None:
        """Sends a write that makes something, and keeps on it how far it is known to have got."""
        try:
            operation = await self.compute.start("POST", path, body, {**params, "requestId": write.request})
            write.accept(operation)
            await self.compute.finish(operation)
        except OperationError as failure:
            write.outcome = "refused" if is_taken(failure) else "failed"
            raise
        except ApiError as failure:
            write.outcome = "refused" if failure.status < 500 else ""
            raise
        write.outcome = "done"

    async def start(self, verb: Verb, path: str, body: Json | None = None, params: Params | None = None) -> Json:
        target = f"{path}/{verb.name}" if verb.name else path
        return await self.compute.start(verb.method, target, body, params, idempotent=verb.takes_request_id)

    async def call(self, verb: Verb, path: str, body: Json | None = None, params: Params | None = None) -> None:
        await self.compute.finish(await self.start(verb, path, body, params))
