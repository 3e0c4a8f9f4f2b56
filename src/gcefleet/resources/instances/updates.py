"""What changes on a running VM, and what only on a stopped one."""

from collections.abc import Sequence
from typing import Any

from gcefleet.declare import Field, Json
from gcefleet.declare.codec import bury, dig
from gcefleet.resources.instances import disk_updates, network_updates
from gcefleet.resources.instances.blocks import InstanceInterface, Params
from gcefleet.resources.instances.declaration import Vm
from gcefleet.resources.instances.disks import BootDisk, NewDisk
from gcefleet.resources.labels import set_labels
from gcefleet.resources.links import relative
from gcefleet.resources.session import Session, Verb
from gcefleet.resources.steps import Run, UpdateStep
from gcefleet.resources.vm.scheduling import Scheduling

UPDATE = Verb("instances", "", "PUT")
SET_LABELS = Verb("instances", "setLabels")
SET_METADATA = Verb("instances", "setMetadata")
SET_TAGS = Verb("instances", "setTags")
SET_SCHEDULING = Verb("instances", "setScheduling")
SET_PROTECTION = Verb("instances", "setDeletionProtection")
ADD_POLICIES = Verb("instances", "addResourcePolicies")
REMOVE_POLICIES = Verb("instances", "removeResourcePolicies")


class Put(UpdateStep):
    """The whole VM, read and written back with the changed fields.

    One call lets fields that depend on each other, such as GPUs and maintenance, change together.
    """

    async def run(self, prior: Vm, planned: Vm, changed: Sequence[Field[Any]], session: Session) -> None:
        place = planned.place(session.defaults)
        before, after = prior.to_api(place), planned.to_api(place)
        body = await session.compute.get(planned.path(), planned.read_params(session))
        for field in changed:
            bury(body, field.api, _changed(*(dig(each, field.api) for each in (body, before, after))))
        await session.call(UPDATE, planned.path(), _without_nulls(body))


def _changed(actual: Any, before: Any, after: Any) -> Any:
    """`after`, with whatever the VM has that we do not declare."""
    if isinstance(actual, dict) and isinstance(after, dict):
        return {key: value for key, value in actual.items() if key not in (before or {})} | after
    return after


def _without_nulls(body: Json) -> Json:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in body.items()
        if value is not None
    }


async def _set_labels(vm: Vm, prior: Vm, session: Session) -> None:
    await set_labels(SET_LABELS, vm.path(), vm.effective_labels, session)


async def _set_items(verb: Verb, key: str, vm: Vm, session: Session) -> None:
    items = dig(vm.to_api(vm.place(session.defaults)), (key, "items")) or []
    fingerprint = dig(await session.compute.get(vm.path()), (key, "fingerprint"))
    await session.call(verb, vm.path(), {"items": items, "fingerprint": fingerprint})


async def _set_metadata(vm: Vm, prior: Vm, session: Session) -> None:
    if vm.all_metadata() != prior.all_metadata():
        await _set_items(SET_METADATA, "metadata", vm, session)


async def _set_tags(vm: Vm, prior: Vm, session: Session) -> None:
    await _set_items(SET_TAGS, "tags", vm, session)


async def _set_protection(vm: Vm, prior: Vm, session: Session) -> None:
    await session.call(SET_PROTECTION, vm.path(), params={"deletionProtection": vm.deletion_protection})


async def _set_scheduling(vm: Vm, prior: Vm, session: Session) -> None:
    # Where there is a stop, the whole block goes with it: half of it may not be valid alone.
    if not STOPPED_PUT.changed(prior, vm):
        await session.call(SET_SCHEDULING, vm.path(), vm.to_api(vm.place(session.defaults))["scheduling"])


async def _set_policies(vm: Vm, prior: Vm, session: Session) -> None:
    actual = [relative(url) for url in (await session.compute.get(vm.path())).get("resourcePolicies", [])]
    wanted = Vm.resource_policies.encode(vm.resource_policies, vm.place(session.defaults)) or []
    for verb, these, those in ((REMOVE_POLICIES, actual, wanted), (ADD_POLICIES, wanted, actual)):
        if policies := [policy for policy in these if policy not in those]:
            await session.call(verb, vm.path(), {"resourcePolicies": policies})


async def _bind_tags(vm: Vm, prior: Vm, session: Session) -> None:
    before, after = ((each.params or Params()).resource_manager_tags for each in (prior, vm))
    if before != after:
        body = await session.compute.get(vm.path(), vm.read_params(session))
        await session.call(UPDATE, vm.path(), body | {"params": {"resourceManagerTags": after}})


class _StoppedPut(Put):
    async def run(self, prior: Vm, planned: Vm, changed: Sequence[Field[Any]], session: Session) -> None:
        await super().run(prior, planned, [*changed, Vm.scheduling], session)


_LIVE_SCHEDULING = (
    Scheduling.automatic_restart,
    Scheduling.on_host_maintenance,
    Scheduling.instance_termination_action,
    Scheduling.availability_domain,
    Scheduling.host_error_timeout_seconds,
    Scheduling.skip_guest_os_shutdown,
)
STOPPED_PUT = _StoppedPut(
    Vm.machine_type,
    Vm.min_cpu_platform,
    Vm.guest_accelerator,
    Vm.service_account,
    Vm.enable_display,
    Vm.shielded_instance_config,
    Vm.advanced_machine_features,
    Vm.network_performance_config,
    Vm.reservation_affinity,
    *(field for field in Scheduling.fields if field not in _LIVE_SCHEDULING),
)
WHILE_STOPPED = (STOPPED_PUT, Run(network_updates.move_interfaces, *network_updates.PLACEMENT))
WHILE_RUNNING = (
    Put(Vm.description, Vm.can_ip_forward, Vm.partner_metadata),
    Run(_bind_tags, Vm.params),
    Run(_set_labels, Vm.effective_labels),
    Run(_set_metadata, Vm.metadata),
    Run(_set_tags, Vm.tags),
    Run(_set_protection, Vm.deletion_protection),
    Run(_set_scheduling, *_LIVE_SCHEDULING),
    Run(_set_policies, Vm.resource_policies),
    Run(disk_updates.set_auto_delete, BootDisk.auto_delete),
    Run(
        disk_updates.change_boot_disk,
        NewDisk.size,
        NewDisk.labels,
        NewDisk.resource_policies,
        NewDisk.provisioned_iops,
        NewDisk.provisioned_throughput,
    ),
    Run(disk_updates.change_attached_disks, Vm.attached_disk),
    Run(network_updates.change_settings, *network_updates.SETTINGS),
    Run(network_updates.change_aliases, InstanceInterface.alias_ip_range),
    Run(network_updates.change_access, InstanceInterface.access_config),
)
