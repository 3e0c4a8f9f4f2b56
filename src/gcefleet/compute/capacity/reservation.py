"""Reservations of VMs in one zone, and what future reservations share with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Self

import msgspec

from gcefleet.client.errors import ApiError
from gcefleet.compute.data_source import Lookup
from gcefleet.compute.links import Link, Name
from gcefleet.compute.resource import Collected, Managed, TagParams, Zonal, usual_ids, when_unused
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import Overwrite, Run
from gcefleet.model import (
    Block,
    Bool,
    Effect,
    Enum,
    Int,
    Json,
    Many,
    Map,
    NotYetKnownError,
    One,
    Place,
    Plan,
    SetOf,
    Str,
    StrList,
)
from gcefleet.model.checks import at_least, at_least_one, at_most_one
from gcefleet.model.codec import Alike, unset_means
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, Path, error, is_known, show


def instant(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


# Google answers in its own time zone and precision.
INSTANT = Alike(lambda old, new: instant(old) is not None and instant(old) == instant(new))
_ANY_PLATFORM = Alike(lambda old, new: {old.lower(), new.lower()} <= {"", "automatic", "any cpu platform"})


class Span(Block):
    seconds = Str("Whole seconds.")
    nanos = Int("Nanoseconds on top of `seconds`.")


class Accelerators(Block):
    accelerator_type = Str("Kind of GPU, such as nvidia-l4.", mode="required", wire=Name())
    accelerator_count = Int("How many each VM has.", mode="required")


class LocalSsd(Block):
    disk_size_gb = Int("Size of the disk in GB.", mode="required")
    interface = Enum("How it is attached.", ("SCSI", "NVME"), default="SCSI")


class Shape(Block):
    machine_type = Str("Machine type of the VMs.", mode="required")
    min_cpu_platform = Str("Oldest CPU platform allowed.", mode="server", wire=_ANY_PLATFORM)
    guest_accelerators = Many(Accelerators, "GPUs of each VM.")
    local_ssds = Many(LocalSsd, "Local SSDs of each VM.")
    maintenance_interval = Enum(
        "How often the hosts are maintained.",
        ("AS_NEEDED", "PERIODIC", "RECURRENT"),
        mode="server",
        beta=True,
        wire=unset_means("AS_NEEDED"),
    )
    location_hint = Str("Places the capacity near other resources.", mode="output")


class Consumer(Block):
    id = Str("Id or number of the project.", mode="required")
    project_id = Str("Id of the project, as in `id`.")


class Sharing(Block):
    share_type = Enum("SPECIFIC_PROJECTS lets other projects use it.", ("LOCAL", "SPECIFIC_PROJECTS"), mode="server")
    project_map = SetOf(Consumer, "Projects that may use it.", keyed_by=Consumer.id)
    projects = StrList("Projects that may use it, as a plain list.", beta=True)

    def consumers(self) -> set[str]:
        return {*self.projects, *(consumer.id for consumer in self.project_map)}

    def consumers_like(self, other: "Sharing") -> set[str]:
        """google-beta stores both forms, and gives by number the one that the configuration does not use."""
        listed = self.projects if other.projects else []
        mapped = [consumer.id for consumer in self.project_map if other.project_map]
        return {*listed, *mapped} or self.consumers()


class Health(Block):
    health_status = Str("HEALTHY or DEGRADED.", mode="output")
    healthy_block_count = Int("Blocks that are healthy.", mode="output")
    degraded_block_count = Int("Blocks that are degraded.", mode="output")


class UpcomingMaintenance(Block):
    type = Str("Whether it was scheduled.", mode="output")
    maintenance_status = Str("PENDING or ONGOING.", mode="output")
    maintenance_reasons = StrList("Why it is needed.", mode="output")
    maintenance_on_shutdown = Bool("It starts when a VM stops.", mode="output")
    can_reschedule = Bool("It can be started early.", mode="output")
    window_start_time = Str("When its window opens.", mode="output")
    window_end_time = Str("When its window closes.", mode="output")
    latest_window_start_time = Str("Latest time to which it can be put off.", mode="output")


class Maintenance(Block):
    scheduling_type = Str("Whether hosts are maintained together.", mode="output")
    upcoming_group_maintenance = One(UpcomingMaintenance, "The next maintenance.", mode="output")
    maintenance_ongoing_count = Int("Hosts under maintenance.", mode="output")
    maintenance_pending_count = Int("Hosts that await maintenance.", mode="output")
    instance_maintenance_ongoing_count = Int("VMs under maintenance.", mode="output")
    instance_maintenance_pending_count = Int("VMs that await maintenance.", mode="output")
    subblock_infra_maintenance_ongoing_count = Int("Sub-blocks under maintenance.", mode="output")
    subblock_infra_maintenance_pending_count = Int("Sub-blocks that await maintenance.", mode="output")


class Allocation(Block):
    source_instance_template_id = Str("Numeric id of the template that gave the shape.", mode="output")
    utilizations = Map("VMs in use, by service.", mode="output")


class ResourceStatus(Block):
    health_info = One(Health, "Health of the blocks.", mode="output")
    reservation_block_count = Int("Number of blocks.", mode="output")
    reservation_maintenance = One(Maintenance, "Maintenance of the hosts.", mode="output")
    specific_sku_allocation = One(Allocation, "Origin and use of the capacity.", mode="output")


class Reserved(Zonal, Collected):
    irreplaceable = True
    replacement = Effect.GUARDED

    # Google gives project ids back as numbers, so state keeps what was written.
    share_settings = One(Sharing, "Other projects that may use the capacity.", mode="server", input_only=True)

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterator[Diagnostic]:
        abandoned = plan.prior is not None and plan.prior.deletion_policy == "ABANDON"
        if not abandoned and plan.config[Managed.deletion_policy] != "DELETE":
            detail = (
                f"{', '.join(map(show, causes))} cannot change in place, and Google may not have the capacity to "
                "give back once it is released. Add a second resource and remove this one afterwards, or allow "
                'the replacement by writing deletion_policy = "DELETE" in this resource.'
            )
            yield error("This would release reserved capacity", detail, causes[0])

    async def read(self, session: Session) -> Self | None:
        body = await self.fetch(session)
        return None if body is None else self._with_sharing(body) if session.importing else self.from_api(body, self)

    def _with_sharing(self, body: Json) -> Self:
        found, sharing = self.from_api(body, self), type(self).share_settings
        found[sharing] = sharing.decode(body.get("shareSettings"), None)
        return found


async def _sharing_change(old: Sharing, new: Sharing, actual: Json, session: Session) -> tuple[Json, list[str]]:
    """The settings to send, and the paths that they replace. A project with a path and no entry is removed."""
    before, after = old.consumers_like(new), new.consumers()
    kind = new.share_type or ("SPECIFIC_PROJECTS" if after else "LOCAL")
    paths = [] if kind == actual.get("shareType", "LOCAL") else ["shareSettings.shareType"]
    if kind == "LOCAL" and not after:
        return {"shareType": kind}, paths
    present = set(actual.get("projectMap", ()))

    async def keys(projects: set[str]) -> set[str]:
        return {project if project in present else await _number(project, session) for project in projects}

    added, removed = after - before, await keys(before - after)
    if removed:
        removed = (removed & present) - await keys(added)  # An id in place of its number is the same project.
    paths += [f"shareSettings.projectMap.{project}" for project in sorted(added | removed)]
    entries = {project: {"projectId": project} for project in new.projects} | new.to_api(Place()).get("projectMap", {})
    return {"shareType": kind, "projectMap": {project: entries[project] for project in added}}, paths


async def _number(project: str, session: Session) -> str:
    """Google removes a project by its number, which Compute Engine shows only in the default service account."""
    if project.isdigit():
        return project
    account = (await session.compute.get(f"projects/{project}")).get("defaultServiceAccount", "")
    if found := re.match(r"(\d+)-compute@", account):
        return found[1]
    detail = (
        f"The default service account of {project} does not show its number. Import the reservation again, "
        "which puts numbers in state, and write project_map with numbers."
    )
    raise DiagnosticError("Unknown project number", detail, ("share_settings",))


RESIZE = Verb("reservations", "resize")
UPDATE = Verb("reservations", "", "PATCH")


class ReservedVms(Block):
    count = Int("Number of VMs.", mode="required", check=at_least(1), caveat="A lower count releases capacity.")
    instance_properties = One(Shape, "Shape of the VMs.", mode="server")
    source_instance_template = Str("Template that gives the shape.", wire=Link("instanceTemplates"), pinned=True)
    assured_count = Int("VMs for which capacity is held.", mode="output")
    in_use_count = Int("VMs that consume it.", mode="output")

    rules = (at_least_one(instance_properties, source_instance_template),)
    # Google shows the shape that it took from the template, so generated configuration has both.
    creation_rules = (at_most_one(instance_properties, source_instance_template),)


class ServiceSharing(Block):
    service_share_type = Enum(
        "ALLOW_ALL lets Vertex AI use it.", ("ALLOW_ALL", "DISALLOW_ALL"), mode="server", reset="DISALLOW_ALL"
    )


class ReservationParams(TagParams):
    resource_manager_tags = TagParams.resource_manager_tags.but(pinned=True)


class ReservationPrivate(Private):
    project_ids: dict[str, str] = msgspec.field(default_factory=dict)  # By number, of the consumers at its import.


class Reservation(Reserved):
    """Capacity for VMs of one shape, held in one zone."""

    terraform = "google_compute_reservation"
    collection = "reservations"
    asset_type = "Reservation"
    is_read_alone = True
    private_type = ReservationPrivate
    id_forms = usual_ids("reservations", "zone")

    id = Reserved.id.but(mode="output")
    zone = Reserved.zone.but(mode="required")
    description = Str("Free text.", pinned=True)
    specific_reservation = One(ReservedVms, "What is reserved.", mode="required")
    specific_reservation_required = Bool("Only VMs that name it may consume it.", default=False)
    reservation_sharing_policy = One(ServiceSharing, "Use by Google's managed services.", mode="server", reset=[{}])
    enable_emergent_maintenance = Bool(
        "Allow unplanned maintenance to mend hardware.", mode="server", reset=False, send_zero=True
    )
    delete_at_time = Str("RFC 3339 time at which Google deletes it.", mode="server", reset="", wire=INSTANT)
    delete_after_duration = One(Span, "Time after which Google deletes it.", input_only=True)
    params = One(ReservationParams, "Settings that count only at creation.", input_only=True, pinned=True)

    block_names = StrList("Names of its blocks.", mode="output", api=None)
    commitment = Str("URL of the commitment that it belongs to.", mode="output")
    creation_timestamp = Str("When it was created.", mode="output")
    kind = Str("Its type in the API.", mode="output")
    linked_commitments = StrList("URLs of its commitments, if it has several.", mode="output")
    reservation_block_count = Int("Always 0: see resource_status.", mode="output", api=None, default=0)
    resource_status = One(ResourceStatus, "Its health and maintenance.", mode="output")
    satisfies_pzs = Bool("Reserved by Google.", mode="output")
    status = Str("READY once it can be used.", mode="output")

    rules = (at_most_one(delete_at_time, delete_after_duration),)

    async def resize(self, prior: Self, session: Session) -> None:
        wanted = self.specific_reservation or ReservedVms()
        await session.call(RESIZE, self.path(), {"specificSkuCount": wanted.count})

    async def share_with_projects(self, prior: Self, session: Session) -> None:
        actual = (await session.compute.get(self.path())).get("shareSettings", {})
        old, new = prior.share_settings or Sharing(), self.share_settings or Sharing()
        settings, paths = await _sharing_change(old, new, actual, session)
        if paths:
            await session.call(UPDATE, self.path(), {"name": self.name, "shareSettings": settings}, {"paths": paths})
        prior.share_settings = self.share_settings  # No read would tell, should a later step fail.

    async def share_with_services(self, prior: Self, session: Session) -> None:
        await self._patch("reservationSharingPolicy.serviceShareType", session)

    async def set_maintenance(self, prior: Self, session: Session) -> None:
        await self._patch("enableEmergentMaintenance", session)

    async def schedule_deletion(self, prior: Self, session: Session) -> None:
        # The path of a time that is not sent turns the deletion off.
        has_duration = Reservation.delete_after_duration.meant(self[Reservation.delete_after_duration])
        await self._patch("deleteAfterDuration" if has_duration else "deleteAtTime", session)
        prior.delete_after_duration = self.delete_after_duration

    async def _patch(self, path: str, session: Session) -> None:
        key = path.partition(".")[0]
        body = {name: value for name, value in self.to_api(Place(self.project)).items() if name in ("name", key)}
        await session.call(UPDATE, self.path(), body, {"paths": [path]})

    # The resize comes last: it is the one that fails in a stockout.
    updates = (
        Overwrite(schedule_deletion, delete_at_time, delete_after_duration),
        Run(share_with_projects, Reserved.share_settings),
        Run(share_with_services, reservation_sharing_policy),
        Run(set_maintenance, enable_emergent_maintenance),
        Overwrite(resize, ReservedVms.count),
    )

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        time, duration = Reservation.delete_at_time, Reservation.delete_after_duration
        moved = plan.prior is not None and duration.differs(plan.prior, self)
        if moved and not plan.config[time]:
            self[time] = UNKNOWN
        with suppress(NotYetKnownError):
            if plan.prior and self._respells_sharing(plan.prior, ReservationPrivate.of(plan.private).project_ids):
                self.share_settings = plan.prior.share_settings

    def _respells_sharing(self, prior: Self, ids: dict[str, str]) -> bool:
        """Whether it names the same projects in the other form, or by id in place of number."""
        old, new = prior.share_settings, self.share_settings
        if not (old and new and old.share_type == new.share_type and is_known(new.raw)):
            return False
        before, after = ({ids.get(each, each) for each in side} for side in (old.consumers_like(new), new.consumers()))
        return before == after and (old.consumers() != new.consumers() or old.projects != new.projects)

    async def read(self, session: Session) -> Self | None:
        found = await super().read(session)
        if session.importing and found and (sharing := found.share_settings):
            if sharing.project_map:
                sharing.projects = []  # The same projects, which would move every later call to the beta API.
            for number in sorted(sharing.consumers()):
                with suppress(ApiError):  # Without the id, the first plan shows an update that removes no project.
                    project = await session.compute.get(f"projects/{number}")
                    ReservationPrivate.of(session.private).project_ids[number] = project.get("name", number)
        return found

    async def fetch(self, session: Session) -> Json | None:
        body = await super().fetch(session)
        if body and body.get("resourceStatus", {}).get("reservationBlockCount"):
            body["blocks"] = await session.compute.list(f"{self.path()}/reservationBlocks")
        return body

    async def delete(self, session: Session) -> None:
        advice = "Stop or delete the VMs that name it, and apply again."
        if actual := await self.fetch(session):
            self.refuse_namesake(actual)
        await when_unused(partial(super().delete, session), session, noun="reservation", advice=advice)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        self.block_names = [block["name"] for block in body.get("blocks", ())]


class ReservationLookup(Zonal, Lookup, shows=Reservation):
    """A reservation, found by name."""

    project = Reservation.project.but(mode="optional")

    arguments = (Reservation.id, Reservation.name, Reservation.zone, project)
