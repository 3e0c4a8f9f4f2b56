"""The life cycle of a VM."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar, Self

from gcefleet.client.errors import ClientError
from gcefleet.declare import Json, NotYetKnownError, Place, Plan
from gcefleet.declare.walk import Difference
from gcefleet.resources import disk_image, image_names
from gcefleet.resources.instances import disk_updates, owed_status, planning, power, replacement
from gcefleet.resources.instances.declaration import Vm, state_of
from gcefleet.resources.instances.disks import NewDisk, kind_of
from gcefleet.resources.instances.updates import LAST, WHILE_RUNNING, WHILE_STOPPED, refuse_conflicts
from gcefleet.resources.links import relative
from gcefleet.resources.replacing import ON_REPLACE
from gcefleet.resources.session import Session
from gcefleet.resources.steps import UpdateStep
from gcefleet.resources.vm.scheduling import default_maintenance
from gcefleet.values.diagnostics import Diagnostic, DiagnosticError
from gcefleet.values.path import Path

_IMAGE = ("boot_disk", 0, "initialize_params", 0, "image")


class ManagedVm(Vm):
    # The steps name each field of scheduling, which does not cover a block that is unknown as a whole.
    updates = (*WHILE_RUNNING, *WHILE_STOPPED, *LAST, UpdateStep(Vm.desired_status, Vm.scheduling))
    makes_data_disks: ClassVar[bool] = False  # If not, every data disk is somebody else's and outlives a replacement.

    def new_disk(self) -> NewDisk | None:
        return self.boot_disk.initialize_params if self.boot_disk else None

    def queueing_seconds(self) -> int:
        wait = self.params and self.params.request_valid_for_duration
        return wait.seconds if wait else 0

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        for part in (
            _keep_image,
            planning.plan_accelerators,
            planning.keep_built_in_ssds,
            planning.plan_service_account,
            planning.replace_for_a_new_address,
            planning.follow_with_maintenance,
            planning.plan_restart,
            replacement.follow_boot_disk,
            replacement.tell_the_delete,
        ):
            with suppress(NotYetKnownError):
                part(self, plan)

    def review(self, prior: Self, changes: Sequence[Difference]) -> Iterator[Diagnostic]:
        yield from planning.review_disk_size(changes)
        yield from planning.review_stop(self, prior, changes)

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        replacement.ask_consent(plan, causes, self._lost_data_disks(plan.notes, plan.config))
        return ()

    def review_destroy(self, notes: Json, successor: Self | None) -> Iterable[Diagnostic]:
        verb = "replace" if successor else "destroy"
        return replacement.review_destroy(self, self._lost_data_disks(notes, successor), verb)

    def takes_along(self, notes: Json) -> Iterable[str]:
        boot = [relative(self.boot_disk.source)] if self.boot_disk and self.boot_disk.auto_delete else []
        return [*boot, *(f"{self.scope_path()}/disks/{name}" for name in replacement.auto_deleted(notes, None))]

    def _lost_data_disks(self, notes: Json, successor: Vm | None) -> list[str]:
        return replacement.auto_deleted(notes, successor) if self.makes_data_disks or not successor else []

    async def insert_request(self, session: Session) -> Json:
        if (disk := self.new_disk()) and disk.image:
            project = self.place(session.defaults).project
            disk.image = await image_names.resolve(disk.image, project, session.compute, _IMAGE)
        return await super().insert_request(session)

    async def create(self, session: Session) -> None:
        await super().create(session)
        await power.settled(self, session)
        if self.desired_status not in ("", "RUNNING"):
            # A VM that has only just booted has nothing on its Local SSD.
            consent = self.local_ssd_on_stop or ("" if session.adopted else "DISCARD")
            fresh = type(self)(self.raw | {Vm.local_ssd_on_stop.name: consent})
            await power.bring_to(self.desired_status, fresh, session)

    async def read(self, session: Session) -> Self | None:
        session.notes.pop(ON_REPLACE, None)
        if (vm := await super().read(session)) is not None:
            planning.forget_removed_gpus(vm, session.notes)
            if disk := vm.new_disk():
                await disk_image.note_family(disk.image, session)
        return vm

    async def fetch(self, session: Session) -> Json | None:
        if (body := await super().fetch(session)) is not None:
            await owed_status.review(self, body, session, warn=session.refreshing)
            replacement.note_auto_deleted(body, session.notes)
        for disk in (body or {}).get("disks", []):
            if kind_of(disk) == "boot" and (actual := await session.compute.find(relative(disk["source"]))):
                disk["initializeParams"] = NewDisk.as_if_requested(actual)
        return body

    async def update(self, prior: Self, session: Session) -> None:
        needs_stop = any(step.changed(prior, self) for step in WHILE_STOPPED)
        before, may_stop = "", needs_stop or self.desired_status in ("TERMINATED", "SUSPENDED")
        if may_stop or any(step.changed(prior, self) for step in WHILE_RUNNING):
            actual = await (power.settled(self, session) if may_stop else session.compute.get(self.path()))
            refuse_conflicts(self, prior, actual, self.place(session.defaults))
            before = actual["status"] if needs_stop else ""
            if may_stop:
                self._refuse_unplanned_stop(prior, actual["status"], needs_stop=needs_stop)
            if before == "TERMINATED" != prior.current_status:  # No refresh has seen it down.
                await owed_status.review(prior, actual, session, warn=True)
        goal = self.desired_status or session.notes.get(owed_status.NOTE) or before
        if self.boot_disk and not prior.boot_disk:
            await disk_updates.attach_boot_disk(self, session)
        await self.run_steps(WHILE_RUNNING, prior, session)
        if needs_stop:
            await self._update_stopped(prior, goal, session)
        else:
            await self.run_steps(LAST, prior, session)
        if goal in ("RUNNING", "SUSPENDED", "TERMINATED"):
            await power.bring_to(goal, self, session)
        owed_status.settle(self, session)

    def _refuse_unplanned_stop(self, prior: Self, status: str, *, needs_stop: bool) -> None:
        was = state_of(prior.current_status)
        is_allowed = not needs_stop or self.allow_stopping_for_update or self.desired_status == "TERMINATED"
        is_unplanned = was == "TERMINATED" if needs_stop else was == self.desired_status != status
        if status != "TERMINATED" and (is_unplanned or not is_allowed):
            detail = f"{self.name} was started after the plan was made. Nothing was changed. Plan again."
            raise DiagnosticError("The change needs a stop", detail, (Vm.allow_stopping_for_update.name,))

    async def _update_stopped(self, prior: Self, goal: str, session: Session) -> None:
        request_id = ""
        if goal != "TERMINATED":
            goal = goal if goal == "SUSPENDED" else "RUNNING"
            request_id = owed_status.incur(goal, self, session)
        await power.bring_to("TERMINATED", self, session, request_id)
        try:
            await self.run_steps((*WHILE_STOPPED, *LAST), prior, session)
        except (ClientError, DiagnosticError):
            # A refused change must not cost the VM its uptime too.
            with suppress(ClientError, DiagnosticError):
                await power.bring_to(goal, self, session)
            raise

    async def delete(self, session: Session) -> None:
        told = session.notes.pop(ON_REPLACE, None)
        if self.deletion_protection:
            detail = f"{self.name} has deletion_protection. Apply deletion_protection = false first."
            raise DiagnosticError("Destroy is not allowed", detail, (Vm.deletion_protection.name,))
        if (actual := await session.compute.find(self.path())) is not None:
            self.refuse_namesake(actual)
            await replacement.spare_disks(self, actual, told, self.makes_data_disks, session)
            await super().delete(session)
        owed_status.settle(self, session)


def _keep_image(vm: ManagedVm, plan: Plan[ManagedVm]) -> None:
    new, configured = vm.new_disk(), plan.config.new_disk()
    old = (plan.prior and plan.prior.new_disk()) or NewDisk()
    if new and configured and configured.image and disk_image.is_as_before(configured.image, old.image, plan.notes):
        new.image = old.image or new.image


class Instance(ManagedVm):
    """A VM outside any managed group."""

    terraform = "google_compute_instance"
    schema_version = 6

    def insert_body(self, place: Place) -> Json:
        body = super().insert_body(place)
        default_maintenance(body, self.machine_type, self[Vm.guest_accelerator], self.scheduling)
        return body
