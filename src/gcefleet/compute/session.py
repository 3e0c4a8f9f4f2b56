"""What a resource works with during one read or apply."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from gcefleet.client.compute import Compute, Params
from gcefleet.client.errors import ApiError, OperationError
from gcefleet.client.sharing import Shared
from gcefleet.compute import operations
from gcefleet.compute.journal import Journal, Write
from gcefleet.model import Defaults, Json
from gcefleet.terraform.values import Diagnostic, Path, warning

IMPORTED = "imported"  # A note that stands from an import until the first update.
UNFINISHED = "unfinished"  # One that stands from a create interrupted before its last step until the first update.
RESUMABLE = "resumable"  # One on what a create left sound though it failed. It stands while that is tainted.


class Verb(NamedTuple):
    """A call on one resource, beyond insert, get, list and delete. Tests hold each against the discovery document."""

    collection: str
    name: str
    method: str = "POST"
    takes_request_id: bool = True


@dataclass
class Session:
    compute: Compute
    defaults: Defaults
    notes: Json  # Kept in Terraform's private state, for the next plan.
    journal: Journal
    diagnostics: list[Diagnostic] = field(default_factory=list)
    importing: bool = False
    shared: Shared = field(default_factory=Shared)
    refreshing: bool = False  # Nothing is being written, so one listing may serve all readers.
    last_insert: Write | None = None  # While we do not know how it ended.
    unseen_settings: str = ""  # Those of a create that no read gives back.
    inserted: bool = False  # The resource is there, so a create takes only its later steps.
    adopted: bool = False  # It was there before this create.

    def warn(self, summary: str, detail: str, path: Path = ()) -> None:
        self.diagnostics.append(warning(summary, detail, path))

    async def insert(
        self, key: str, scope_path: str, path: str, body: Json, params: Params, claim: Callable[[bool], None]
    ) -> None:
        """The write that makes `key`. `claim` hears when that may be ours, and when it cannot be."""
        self.last_insert = write = self.journal.intend([key], scope_path, self.unseen_settings)
        try:
            await self.make(write, path, body, params, operations.is_name_taken)
        finally:
            claim(write.receipt is not None and write.outcome != "refused")
            self.last_insert = None if write.outcome else write
        self.inserted = True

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
