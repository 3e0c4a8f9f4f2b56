"""The plan and the life cycle of a VM."""

from asyncio import gather
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import zip_longest
from typing import ClassVar, Self

from gcefleet.client.compute import Params
from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute import images
from gcefleet.compute.consent import has_consent, needs_consent
from gcefleet.compute.data_source import BARE_NAME, Lookup
from gcefleet.compute.disks.calls import SET_AUTO_DELETE, refuse_shrinking
from gcefleet.compute.instances import boot_disk, interface_plan, interfaces, power
from gcefleet.compute.instances.fields import (
    BootDisk,
    NewDisk,
    PersistentDisk,
    ReplacedVm,
    Vm,
    VmPrivate,
    kind_of,
    state_of,
)
from gcefleet.compute.instances.updates import (
    LAST,
    WHILE_RUNNING,
    WHILE_STOPPED,
    refuse_conflicts,
)
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.operations import is_later
from gcefleet.compute.properties import (
    Accelerator,
    AccessConfig,
    Metadata,
    Scheduling,
    ServiceAccount,
    cannot_migrate,
    comes_with_gpus,
    comes_with_local_ssd,
    default_maintenance,
)
from gcefleet.compute.resource import Managed, Zonal
from gcefleet.compute.session import Session
from gcefleet.compute.updates import UpdateStep, changed_since_plan
from gcefleet.model import Json, NotYetKnownError, Place, Plan
from gcefleet.model.checks import at_least_one
from gcefleet.model.diff import Difference
from gcefleet.model.effects import stop_causes
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, Path, error, is_known, show, warning

_IMAGE = ("boot_disk", 0, "initialize_params", 0, "image")


class Instance(Vm):
    """A VM outside any managed group."""

    terraform = "google_compute_instance"
    schema_version = 6
    has_beta_outputs = True
    # The steps name each field of scheduling, which does not cover a block that is unknown as a whole.
    updates = (*WHILE_RUNNING, *WHILE_STOPPED, *LAST, UpdateStep(Vm.desired_status, Vm.scheduling))
    makes_data_disks: ClassVar[bool] = False  # If not, every data disk is somebody else's and outlives a replacement.

    def new_disk(self) -> NewDisk | None:
        return self.boot_disk.initialize_params if self.boot_disk else None

    def queueing_seconds(self) -> int:
        wait = self.params and self.params.request_valid_for_duration
        return wait.seconds if wait else 0

    def derive(self, plan: Plan[Self]) -> None:
        """All that its plan adds to the values of its fields, in order."""
        super().derive(plan)
        Metadata(self.raw).plan(plan)
        for part in (
            _keep_image,
            _plan_accelerators,
            _keep_built_in_ssds,
            _plan_service_account,
            interface_plan.plan_dynamic_interfaces,
            interface_plan.replace_for_a_new_address,
            _follow_with_maintenance,
            boot_disk.follow_replaced_disk,
            boot_disk.plan_boot_disk,
            _plan_restart,
            tell_the_delete,
        ):
            with suppress(NotYetKnownError):
                part(self, plan)

    def review(self, prior: Self, changes: Sequence[Difference]) -> Iterator[Diagnostic]:
        yield from _review_disk_size(changes)
        yield from _review_stop(self, prior)

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        ask_consent(plan, causes, self._lost_data_disks(plan.private, plan.config))
        return ()

    def review_destroy(self, private: Private, successor: Self | None) -> Iterable[Diagnostic]:
        verb = "replace" if successor else "destroy"
        return review_destroy(self, self._lost_data_disks(private, successor), verb)

    def takes_along(self, private: Private) -> Iterable[str]:
        boot = [relative(self.boot_disk.source)] if self.boot_disk and self.boot_disk.auto_delete else []
        links = {name_of(disk.source): relative(disk.source) for disk in self.attached_disk if "/" in disk.source}
        return [*boot, *(links.get(name, f"{self.scope_path()}/disks/{name}") for name in auto_deleted(private, None))]

    def may_take_along(self, private: Private, in_state: Iterable[Managed]) -> Iterable[str]:
        """State does not show the auto-delete of an attached disk."""
        sources = (disk.source for disk in self.attached_disk)
        attached = (relative(each) if "/" in each else f"{self.scope_path()}/disks/{each}" for each in sources)
        return [*self.takes_along(private), *attached]

    def _lost_data_disks(self, private: Private, successor: Vm | None) -> list[str]:
        return auto_deleted(private, successor) if self.makes_data_disks or not successor else []

    def insert_body(self, place: Place) -> Json:
        body = super().insert_body(place)
        default_maintenance(body, self.machine_type, self[Vm.guest_accelerator], self.scheduling)
        return body

    async def insert_request(self, session: Session) -> Json:
        if (disk := self.new_disk()) and disk.image:
            project = self.place(session.defaults).project
            disk.image = await images.resolve_image(disk.image, project, session.compute, _IMAGE)
        return await super().insert_request(session)

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        await power.settled(self, session)
        await interfaces.guard_new_vm(self, session)
        if self.desired_status not in ("", "RUNNING"):
            # A VM that has only just booted has nothing on its Local SSD.
            consent = self.local_ssd_on_stop or ("" if adopted else "DISCARD")
            fresh = type(self)(self.raw | {Vm.local_ssd_on_stop.name: consent})
            await power.bring_to(self.desired_status, fresh, session)

    async def read(self, session: Session) -> Self | None:
        private = VmPrivate.of(session.private)
        private.on_replace = None
        if (vm := await super().read(session)) is not None:
            # A plan cannot forget this: if its apply failed, the removal would never be tried again.
            private.declares_gpus &= bool(Vm.guest_accelerator.meant(vm[Vm.guest_accelerator]))
            if disk := vm.new_disk():
                await private.learn_family(disk.image, session)
        return vm

    async def fetch(self, session: Session) -> Json | None:
        known = relative(self.boot_disk.source) if self.boot_disk and self.boot_disk.source else ""
        if session.listed is not None and known:  # The two listings go side by side.
            body, listed = await gather(super().fetch(session), session.look_in_listings(known))
        else:
            body, listed = await super().fetch(session), None
        if body is not None:
            await power.review_debt(self, body, session, warn=session.refreshing)
            going = (disk for disk in body.get("disks", []) if kind_of(disk) == "attached" and disk.get("autoDelete"))
            VmPrivate.of(session.private).auto_deleted = [name_of(disk["source"]) for disk in going]
        for disk in (body or {}).get("disks", []):
            if kind_of(disk) == "boot":
                path = relative(disk["source"])
                if actual := (listed if path == known else None) or await session.find(path):
                    disk["initializeParams"] = NewDisk.as_if_requested(actual)
        return body

    async def update(self, prior: Self, session: Session) -> None:
        VmPrivate.of(session.private).on_replace = None
        needs_stop = bool(stop_causes(prior, self))
        before, may_stop = "", needs_stop or self.desired_status in ("TERMINATED", "SUSPENDED")
        if may_stop or any(step.changed(prior, self) for step in WHILE_RUNNING):
            actual = await (power.settled(self, session) if may_stop else session.compute.get(self.path()))
            refuse_conflicts(self, prior, actual, self.place(session.defaults))
            before = actual["status"] if needs_stop else ""
            if may_stop:
                self._refuse_unplanned_stop(prior, actual["status"], needs_stop=needs_stop)
            if before == "TERMINATED" != prior.current_status:  # No refresh has seen it down.
                await power.review_debt(prior, actual, session, warn=True)
        goal = self.desired_status or VmPrivate.of(session.private).owed_status or before
        await boot_disk.refuse_unfit_disk(self, prior, session)
        await interfaces.refuse_missing_networks(self, prior, session)
        if self.boot_disk and not prior.boot_disk:
            await boot_disk.attach_if_none(self.boot_disk, self, session)
        await self.run_steps(WHILE_RUNNING, prior, session)
        # Google adds an interface to "an active instance". Where there is a choice, it follows the moves of the others.
        if goal != "RUNNING":
            await interfaces.add_dynamic(self, prior, session)
        if needs_stop:
            await self._update_stopped(prior, goal, session)
        else:
            await self.run_steps(LAST, prior, session)
        if goal in ("RUNNING", "SUSPENDED", "TERMINATED"):
            try:
                await power.bring_to(goal, self, session)
            except ApiError:
                if needs_stop and goal == before == "RUNNING":
                    detail = f"{self.name} was stopped and changed, and did not start. The next apply tries again."
                    session.warn("The VM is down", detail)
                raise
        power.clear_debt(self, session)
        if goal == "RUNNING":
            await interfaces.add_dynamic(self, prior, session)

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
            request_id = power.owe_status(goal, self, session)
        await power.bring_to("TERMINATED", self, session, request_id)
        try:
            await self.run_steps((*WHILE_STOPPED, *LAST), prior, session)
        except (ClientError, DiagnosticError):
            # A refused change must not cost the VM its uptime too.
            with suppress(ClientError, DiagnosticError):
                await power.bring_to(goal, self, session, former=prior)
            raise

    async def delete(self, session: Session) -> None:
        if await self._may_delete(session):
            await super().delete(session)
        power.clear_debt(self, session)

    async def before_foreign_delete(self, session: Session) -> None:
        await self._may_delete(session)

    async def _may_delete(self, session: Session) -> bool:
        """False if it is gone."""
        private = VmPrivate.of(session.private)
        told, private.on_replace = private.on_replace, None
        if self.deletion_protection:
            detail = f"{self.name} has deletion_protection. Apply deletion_protection = false first."
            raise DiagnosticError("Destroy is not allowed", detail, (Vm.deletion_protection.name,))
        if (actual := await session.compute.find(self.path())) is not None:
            self.refuse_namesake(actual)
            _refuse_unplanned_boot_loss(self, actual)
            await _spare_disks(self, actual, told, self.makes_data_disks, session)
        return actual is not None


def _keep_image(vm: Instance, plan: Plan[Instance]) -> None:
    new, configured = vm.new_disk(), plan.config.new_disk()
    old = (plan.prior and plan.prior.new_disk()) or NewDisk()
    private = VmPrivate.of(plan.private)
    if new and configured and configured.image and private.is_as_before(configured.image, old.image):
        new.image = old.image or new.image


def _plan_accelerators(vm: Vm, plan: Plan[Vm]) -> None:
    field, prior = Vm.guest_accelerator, plan.prior
    configured = plan.config[field]
    if field.essence(configured) is not None:
        VmPrivate.of(plan.private).declares_gpus = True
        if prior and any(card[Accelerator.count] is UNKNOWN for card in field.items(configured)):
            vm[field] = UNKNOWN  # A count of 0 would change the number of blocks.
        return
    if prior is None:
        return
    if vm[Vm.machine_type] is UNKNOWN:
        vm[field] = UNKNOWN
    elif comes_with_gpus(prior.machine_type) or comes_with_gpus(vm.machine_type):
        vm[field] = prior[field] if vm.machine_type == prior.machine_type else UNKNOWN
    elif VmPrivate.of(plan.private).declares_gpus:
        vm[field] = []
    else:
        # The official provider ignores this edit, so a configuration that has settled under it may look like this.
        vm[field] = prior[field]
        if configured and field.meant(prior[field]):
            detail = (
                "count = 0 removes only GPUs that were declared in an apply by gcefleet. "
                "Declare them, apply any change to this VM, and then set count = 0."
            )
            plan.diagnostics.append(warning("The VM keeps its GPUs", detail, (field.name,)))


def _keep_built_in_ssds(vm: Vm, plan: Plan[Vm]) -> None:
    if plan.prior and not plan.config[Vm.scratch_disk] and comes_with_local_ssd(plan.prior.machine_type):
        vm[Vm.scratch_disk] = plan.prior[Vm.scratch_disk]


def _plan_service_account(vm: Vm, plan: Plan[Vm]) -> None:
    """Under the official provider, an empty block is how an account is taken off a VM."""
    blocks = plan.config.service_account
    empty = blocks and not (blocks[0].scopes or blocks[0][ServiceAccount.email])
    # At creation the same block gives the default account with no scopes, which must not be drift.
    if empty and plan.prior and all(account.scopes for account in plan.prior.service_account):
        vm.service_account = []


def _follow_with_maintenance(vm: Vm, plan: Plan[Vm]) -> None:
    """An unset on_host_maintenance follows an edit that makes the VM able or unable to migrate."""
    prior, configured = plan.prior, plan.config.scheduling
    if not (prior and vm.scheduling) or (configured and configured[Scheduling.on_host_maintenance]):
        return
    causes = [vm[Vm.machine_type], plan.config[Vm.guest_accelerator]]
    causes += [configured[Scheduling.preemptible], configured[Scheduling.provisioning_model]] if configured else []
    if not is_known(causes):
        # The plan during apply must not contradict this one.
        vm[Vm.scheduling] = [vm.scheduling.raw | {Scheduling.on_host_maintenance.name: UNKNOWN}]
        return
    was, now = (cannot_migrate(each.machine_type, each[Vm.guest_accelerator], each.scheduling) for each in (prior, vm))
    if was != now:
        wanted = "TERMINATE" if now else "MIGRATE"
        vm[Vm.scheduling] = [vm.scheduling.raw | {Scheduling.on_host_maintenance.name: wanted}]


def _plan_restart(vm: Vm, plan: Plan[Vm]) -> None:
    """What a stop or a start changes is unknown, so that whatever reads it follows in the same apply."""
    if (prior := plan.prior) is None:
        return
    desired, status = vm[Vm.desired_status], state_of(prior.current_status)
    moves = VmPrivate.of(plan.private).owed_status or (desired and desired != status)
    if moves:
        vm[Vm.current_status] = UNKNOWN
    if any(field.differs(prior, vm) for field in (Vm.machine_type, Vm.min_cpu_platform)):
        vm[Vm.cpu_platform] = UNKNOWN
    stops = vm[Vm.scheduling] is UNKNOWN or stop_causes(prior, vm)
    if moves or (stops and status != "TERMINATED"):
        vm[Vm.network_interface] = deepcopy(vm[Vm.network_interface])  # It may be the prior state's own list.
        for nic, configured in zip_longest(vm.network_interface, plan.config.network_interface):
            if not (configured and any(access[AccessConfig.nat_ip] for access in configured.access_config)):
                for access in nic.access_config:
                    access[AccessConfig.nat_ip] = UNKNOWN


def _review_disk_size(changes: Sequence[Difference]) -> Iterator[Diagnostic]:
    for change in changes:
        if change.field.origin is NewDisk.size:
            yield from refuse_shrinking(change.old[change.field], change.new[change.field], change.path)


def _review_stop(vm: Vm, prior: Vm) -> Iterator[Diagnostic]:
    """Whatever forbids a stop is said before anything is touched."""
    causes = stop_causes(prior, vm)
    # An unknown may turn out as it was. Terraform plans again before it applies this VM.
    certain = [change for change in causes if is_known(change.new[change.field])]
    if state_of(prior.current_status) == "TERMINATED" or UNKNOWN in (
        vm[Vm.desired_status],
        vm[Vm.allow_stopping_for_update],
    ):
        return
    if causes and not vm.allow_stopping_for_update and vm.desired_status != "TERMINATED":
        named = certain or causes
        paths = ", ".join(show(change.path) for change in named)
        allow = "To allow that, add allow_stopping_for_update = true."
        if certain:
            detail = f"Changing {paths} means stopping {prior.name} and starting it again. {allow}"
            yield error("The change needs a stop", detail, named[0].path)
        else:
            detail = (
                f"{paths} will be known only during the apply. If that turns out to be a change, it needs a stop of "
                f"{prior.name}, and the apply fails without touching the VM. {allow}"
            )
            yield warning("The change may need a stop", detail, named[0].path)
    if certain and vm.desired_status != "TERMINATED":
        yield from power.review_keys(vm)
    halting = vm.desired_status in ("TERMINATED", "SUSPENDED") and vm.desired_status != prior.current_status
    if (certain or halting) and prior.scratch_disk and not vm[Vm.local_ssd_on_stop]:
        detail = (
            f"{prior.name} has Local SSD, and this plan stops it. "
            'Add local_ssd_on_stop = "KEEP" to preserve the data, or "DISCARD" to lose it.'
        )
        yield error("The stop needs a choice for Local SSD", detail, (Vm.local_ssd_on_stop.name,))


_TEMPLATE = "source_instance_template"
# Users change these to get a new VM with a new boot disk.
_REBUILDS = ("name", "image", "snapshot", "source", _TEMPLATE, "metadata_startup_script")


def tell_the_delete(vm: Vm, plan: Plan[Vm]) -> None:
    """Which disks the new VM needs."""
    if plan.prior is None:
        private = VmPrivate.of(plan.private)
        private.on_replace = private.on_replace or ReplacedVm()
        private.on_replace.add(plan.config)


def ask_consent(plan: Plan[Vm], causes: Sequence[Path], data_disks: Sequence[str]) -> None:
    """`data_disks` are those that the replacement would delete."""
    prior = plan.prior
    assert prior
    [boot] = Vm.boot_disk.items(plan.config[Vm.boot_disk]) or [BootDisk()]
    is_kept_too_late = boot[BootDisk.auto_delete] is False and not boot[BootDisk.source]
    if is_kept_too_late and prior.boot_disk and prior.boot_disk.auto_delete and not has_consent(plan.config):
        loss = f"replaces {prior.name}, and deletes its boot disk before auto_delete = false is applied"
        plan.unless_named.append(needs_consent(causes[0], loss, " To keep it, apply that setting by itself."))
        return
    # A template is replaced for any edit of it, even of a label, and that is no word about this VM's data.
    is_side_effect = data_disks and plan.config.raw.get(_TEMPLATE) is UNKNOWN
    asked = [path for path in causes if path[-1] in _REBUILDS and not (is_side_effect and path == (_TEMPLATE,))]
    if has_consent(plan.config) or asked:
        return
    of_the_disk = [path for path in causes if path[0] == Vm.boot_disk.name]
    is_named = any(disk[BootDisk.source] for disk in Vm.boot_disk.items(plan.config[Vm.boot_disk]))
    if of_the_disk and not prior.boot_disk and not is_named:
        detail = (
            f"{prior.name} has no boot disk, as after a swap that was cut short. Name the disk that it had in "
            "boot_disk.source, in place of initialize_params. To get a new VM with a new disk, use -replace."
        )
        plan.unless_named.append(error("The VM has no boot disk", detail, of_the_disk[0]))
    elif of_the_disk and prior.boot_disk and prior.boot_disk.auto_delete and not is_named:
        loss = f"replaces {prior.name}, and deletes its boot disk with all that is on it"
        plan.unless_named.append(needs_consent(of_the_disk[0], loss))
    elif data_disks:
        loss = f"replaces {prior.name}, and deletes its data disks with it ({', '.join(data_disks)})"
        plan.unless_named.append(needs_consent(causes[0], loss))


def auto_deleted(private: Private, successor: Vm | None) -> list[str]:
    disks = Vm.attached_disk.items(successor[Vm.attached_disk]) if successor else []
    named = {name_of(source) for disk in disks if isinstance(source := disk[PersistentDisk.source], str)}
    return [name for name in VmPrivate.of(private).auto_deleted if name not in named]


def review_destroy(vm: Vm, data_disks: Sequence[str], verb: str) -> Iterator[Diagnostic]:
    if vm.deletion_protection:
        detail = (
            f"This plan would {verb} {vm.name}, which has deletion_protection. To allow that, first apply "
            "deletion_protection = false by itself. If the resource is tainted, untaint it for that apply."
        )
        yield error("Destroy is not allowed", detail, (Vm.deletion_protection.name,))
    elif data_disks:
        detail = f"These disks are set to be deleted with their VM, and their data is lost: {', '.join(data_disks)}."
        yield warning(f"Data disks go with {vm.name}", detail)


def _refuse_unplanned_boot_loss(vm: Vm, actual: Json) -> None:
    """Sparing that disk would leave it in the way of a replacement's own, and so leave no VM."""
    if not ((planned := vm.boot_disk) and planned.source):
        return
    for disk in actual.get("disks", []):
        is_planned = planned.auto_delete and name_of(planned.source) == name_of(disk.get("source", ""))
        if kind_of(disk) == "boot" and disk.get("autoDelete") and not is_planned:
            raise changed_since_plan(f"the boot disk of {vm.name}")


async def _spare_disks(vm: Vm, actual: Json, told: ReplacedVm | None, own_data: bool, session: Session) -> None:
    """Keeps from going with the VM each disk whose loss no plan has shown. `told` is set in a replacement."""
    going = [each for each in actual.get("disks", []) if each.get("autoDelete") and "source" in each]
    # One that is a resource of its own may be guarded, or have a snapshot to take.
    guarded = await session.guarded([relative(disk["source"]) for disk in going])
    for disk in going:
        name, kind = name_of(disk["source"]), kind_of(disk)
        if told is None:
            is_unplanned = kind == "attached" and name not in VmPrivate.of(session.private).auto_deleted
        else:
            is_unplanned = kind in told.kinds or (kind == "attached" and not own_data)
        is_named = name in (told.named if told else ()) or relative(disk["source"]) in guarded.links
        if not (guarded.is_complete or is_named or is_unplanned):  # Any older disk may be such a resource.
            found = await session.compute.find(relative(disk["source"])) or {}
            is_unplanned = is_later(actual.get("creationTimestamp"), found.get("creationTimestamp"))
        if is_named or is_unplanned:
            params: Params = {"deviceName": disk["deviceName"], "autoDelete": False}
            await session.call(SET_AUTO_DELETE, vm.path(), params=params)
            if not is_named:
                detail = f"It was set to be deleted with {vm.name}, which no plan showed. Delete it if it is unused."
                session.warn(f"The disk {name} was kept", detail)


class InstanceLookup(Zonal, Lookup, shows=Instance):
    """A VM, found by name or by self link."""

    name = Vm.name.but(mode="optional", check=BARE_NAME)
    self_link = Vm.self_link.but(mode="optional")
    project = Vm.project.but(mode="optional")
    zone = Vm.zone.but(mode="optional")

    rules = (at_least_one(name, self_link),)
    arguments = (name, self_link, project, zone)
