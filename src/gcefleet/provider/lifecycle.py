"""Create, read, update and delete of any resource, such that no failure loses what exists."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from gcefleet.client.compute import Version
from gcefleet.client.errors import ClientError
from gcefleet.compute.data_source import DataSource
from gcefleet.compute.labels import Labels
from gcefleet.compute.resource import Managed
from gcefleet.model import NotYetKnownError, Resource
from gcefleet.model.diff import Difference, chains, differences
from gcefleet.model.resource import allowed_seconds
from gcefleet.provider.create import Creation
from gcefleet.provider.request import READ_SECONDS, Request, copy_of, explain, keep_doubts, settle_doubts
from gcefleet.terraform.values import DiagnosticError

M = TypeVar("M", bound=Managed)

_SET_BY_ITS_VM = ("users", "last_attach_timestamp")  # A disk or an address is stored before its VM is made.


class Lifecycle(Request):
    """One request from Terraform. Errors end up in `session.diagnostics`, beside the truest state that we have."""

    async def read(self, resource: M, *, may_list: bool = False) -> M | None:
        self.session = replace(self.session, phase="refresh")
        self.begin(self.version_for(resource), READ_SECONDS)
        try:
            in_doubt = self.session.private.in_doubt
            if may_list and not in_doubt:
                return await self._refreshed(resource)
            if (found := await self.proven(resource)) is None and in_doubt:
                self.session.warn("The create failed", f"Google did not finish making {resource.id}.")
            return found
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "read", resource)
            return resource

    async def import_(self, stub: M) -> M | None:
        self.session = replace(self.session, phase="import")
        self.session.private.imported = True
        self.begin(_fullest_version(stub), READ_SECONDS)
        try:
            stub.locate_now(self.session.defaults)
            stub.id = stub.own_id()
            if (found := await self.current(stub)) is None:
                raise DiagnosticError("Nothing to import", f"{stub.id} does not exist.")
            if labels := Labels.of(found):
                labels.guess_managed(self.session.defaults)
            return found
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "import", stub)
            return None

    async def look_up(self, config: DataSource) -> DataSource | None:
        self.begin(_fullest_version(config), READ_SECONDS)
        try:
            config.locate_now(self.session.defaults)
            found = await config.look_up(self.session)
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "read", config)
            return None
        for field in config.arguments:
            found[field] = found[field] or config[field]
        found.id = found.own_id()
        return found

    async def look_before_create(self, config: Managed) -> None:
        self.session = replace(self.session, phase="refresh")
        self.begin("v1", READ_SECONDS)
        # The plan then says less, and the apply reports the cause.
        with suppress(ClientError, DiagnosticError, NotYetKnownError, asyncio.CancelledError):
            await config.look_before_create(self.session)

    async def create(self, planned: M, config: M, kept: M | None = None) -> M | None:
        self.session.private.resumable = False
        return await Creation(self, planned, config, kept).run()

    async def update(self, prior: M, planned: M) -> M | None:
        progress, resource = copy_of(prior), copy_of(planned)
        self.begin(self.version_for(prior, resource), allowed_seconds(resource, "update"))
        try:
            with self.session.journal.working_on(resource.journal_keys()):
                await resource.update(progress, self.session)
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "update", resource)
            # A tightened limit on disruption or deletion holds even though the rest failed.
            for field in resource.fields:
                if field.local and not (self.session.private.unfinished and field in resource.after_insert):
                    progress[field] = resource[field]
            if isinstance(failure, asyncio.CancelledError):
                keep_doubts(progress, self.session)
                return progress
            return await self.salvage(progress) or progress
        private = self.session.private
        private.imported = private.resumable = private.unfinished = False
        private.resetting = []
        self.session.journal.hand_over(resource.journal_keys())
        try:
            return await self.read_back(resource)
        except Exception as failure:
            self.report(failure, "read back", resource)
            return resource

    async def delete(self, resource: M, *, is_foreign: bool = False) -> M | None:
        """If the official provider is to delete it, this gives it back once the guards have let it pass."""
        self.begin(self.version_for(resource), allowed_seconds(resource, "delete"))
        policy = resource.on_destroy
        try:
            if policy == "PREVENT":
                detail = f'{resource.id} has deletion_policy = "PREVENT". Apply "DELETE" first.'
                raise DiagnosticError("Destroy is not allowed", detail, ("deletion_policy",))
            if policy == "ABANDON":
                await self._abandon(resource)
            elif ours := await self._own_part(resource):
                if is_foreign:
                    await ours.before_foreign_delete(self.session)
                    return resource
                await ours.delete(self.session)
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "delete", resource)
            return resource
        return None

    async def before_foreign_update(self, prior: M, planned: M) -> M:
        self.begin(self.version_for(prior, planned), allowed_seconds(planned, "update"))
        try:
            await planned.before_foreign_update(prior, self.session)
        except (Exception, asyncio.CancelledError) as failure:
            self.report(failure, "update", planned)
        return prior

    async def after_foreign_create(self, resource: M) -> M:
        self.begin(self.version_for(resource), allowed_seconds(resource, "create"))
        try:
            await resource.after_foreign_create(self.session)
        except (Exception, asyncio.CancelledError) as failure:  # An error would taint it.
            self.session.diagnostics.append(explain(failure, "finish", resource)._replace(severity="warning"))
        return resource

    async def _refreshed(self, stored: M) -> M | None:
        """Google does not promise that a list shows the latest write. So it can only say that nothing changed."""
        plain, private = self.session, self.session.private.copy()
        self.session = replace(plain, listed=[])
        found = await self.current(stored)
        if not self.session.listed or (found and all(map(_only_fills_in, differences(stored, found)))):
            return found
        self.session = plain
        plain.private.restore(private)
        plain.diagnostics.clear()
        return await self.current(stored)

    async def _abandon(self, resource: M) -> None:
        self.session.journal.let_go([resource.id])
        try:
            await resource.abandon(self.session)
        except ClientError as failure:
            self.session.diagnostics.append(explain(failure, "let go of", resource)._replace(severity="warning"))

    async def _own_part(self, resource: M) -> M | None:
        if not self.session.private.in_doubt:
            return resource
        ours = await settle_doubts(resource, self.session, self.session.compute.seconds_left)
        if self.session.private.in_doubt:
            raise DiagnosticError("It is still being created", f"Google has yet to say whether it made {resource.id}.")
        return ours


def _only_fills_in(change: Difference) -> bool:
    """Whether no write of the resource can have left the stored value. A zero may be a setting that we cleared."""
    field, stored = change.field, change.old[change.field]
    is_new_to_state = field.computed and stored is None  # As in a state of the official provider.
    return field.local or is_new_to_state or (field.name in _SET_BY_ITS_VM and not stored)


def _fullest_version(resource: Resource) -> Version:
    """For something that we did not write, and that may have beta settings."""
    return "beta" if any(chain[-1].beta for chain in chains(type(resource))) else "v1"
