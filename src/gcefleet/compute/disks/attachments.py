"""Resources that join two others: a disk to a VM, and a policy to a disk."""

from collections.abc import Iterable
from typing import ClassVar, Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.calls import ATTACH_DISK, DETACH_DISK
from gcefleet.compute.disks.users import attachment_of, detach
from gcefleet.compute.links import Link, Name, name_of, region_of, relative, segment
from gcefleet.compute.operations import is_later, is_target
from gcefleet.compute.resource import Insertion, Managed, Regional, Zonal, import_advice
from gcefleet.compute.session import Session, Verb
from gcefleet.model import Defaults, Enum, Field, Json, Place, Plan, Str
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, DiagnosticError, Unknown


def _place_of(path: str) -> Place:
    zone = segment(path, "zones")
    return Place(segment(path, "projects"), segment(path, "regions") or region_of(zone), zone)


class Attachment(Managed):
    """Made by a call on its parent, and found by reading that."""

    attach: ClassVar[Verb]
    detach: ClassVar[Verb]

    def parent_path(self) -> str:
        raise NotImplementedError

    def remade_with(self) -> tuple[str, ...]:
        """The paths of those whose replacement ends it. A replaced disk is put back as it was."""
        return ()

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        # A VM that is given by name looks the same before and after.
        if plan.prior and any(path in plan.created for path in plan.prior.remade_with()):
            self[Attachment.id] = UNKNOWN
            plan.replacing.append((Attachment.id.name,))

    def journal_keys(self) -> Iterable[str]:
        return (f"{self.parent_path()}/{self.attach.name}/{name_of(self.own_id())}",)

    async def insertion(self, session: Session) -> Insertion:
        path = self.parent_path()
        return Insertion(path.rsplit("/", 2)[0], f"{path}/{self.attach.name}", self.to_api(_place_of(path)), {})

    async def insert_failed(self, failure: ApiError, session: Session) -> None:
        self.id = ""  # If the two are joined even so, somebody else did it.
        if failure.status in (400, 409) and await self.read(session):
            raise DiagnosticError("Attached already", f"{failure}\n\n{import_advice(self)}") from None

    async def is_result_of(self, operation: Json, session: Session) -> bool:
        parent = await session.compute.find(path := self.parent_path())
        if parent is None or not is_target(parent, operation) or await self.read(session) is None:
            return False
        # It has no id of its own, so a later parting and joining of anything on the parent may have remade it.
        params = {"filter": f'targetId = "{parent["id"]}"'}
        history = await session.compute.list(f"{path.rsplit('/', 2)[0]}/operations", params=params)
        parted = _times(history, self.detach, after=operation.get("insertTime"))
        return not any(_times(history, self.attach, after=time) for time in parted)


def _times(operations: list[Json], verb: Verb, after: str | None) -> list[str]:
    done = (each for each in operations if each.get("operationType", "").endswith(verb.name) and "error" not in each)
    return [each["insertTime"] for each in done if is_later(each.get("insertTime"), after)]


class AttachedDiskPrivate(Private):
    interface: str | None = None  # As Google has it. State holds only what was written.


class AttachedDisk(Zonal, Attachment):
    """A disk's attachment to a VM that does not list it."""

    terraform = "google_compute_attached_disk"
    attach, detach = ATTACH_DISK, DETACH_DISK
    timeouts: ClassVar = {"create": 5, "delete": 5}
    private_type = AttachedDiskPrivate
    id_forms = ("projects/{project}/zones/{zone}/instances/{instance}/{disk}", "{project}/{zone}/{instance}/{disk}")

    instance = Str(
        "Name or link of the VM. A link also gives the project and the zone.",
        mode="required",
        api=None,
        wire=Link("instances", "zones"),
    )
    disk = Str("Name or link of the disk.", mode="required", api="source", wire=Link("disks", "zones", stored="path"))
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="server")
    interface = Enum("How the guest sees it.", ("SCSI", "NVME"), input_only=True)
    mode = Enum("How it is attached.", ("READ_WRITE", "READ_ONLY"), default="READ_WRITE")

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        link = self[AttachedDisk.instance]
        return {
            field: UNKNOWN if link is UNKNOWN else segment(link, f"{field.name}s") or default
            for field, default in super().location_defaults(defaults).items()
        }

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if (link := plan.config[AttachedDisk.instance]) is not UNKNOWN and (zone := segment(link, "zones")):
            self.zone = zone
        if plan.prior and self[AttachedDisk.interface] in (None, "", AttachedDiskPrivate.of(plan.private).interface):
            plan.in_place.add(AttachedDisk.interface)

    def remade_with(self) -> tuple[str, ...]:
        return (self.parent_path(),)

    def parent_path(self) -> str:
        return str(AttachedDisk.instance.encode(self.instance, self.place(Defaults())))

    def own_id(self) -> str:
        return f"{self.parent_path()}/{name_of(self.disk)}"

    def _disk(self) -> str:
        return str(
            AttachedDisk.disk.encode(self.disk, _place_of(self.parent_path())) if "/" in self.disk else self.disk
        )

    async def read(self, session: Session) -> Self | None:
        if (body := attachment_of(self._disk(), await session.find(self.parent_path()))) is None:
            return None
        AttachedDiskPrivate.of(session.private).interface = body.get("interface", "")
        found = self.from_api(body, self)
        found.instance = self.parent_path()
        return found

    async def delete(self, session: Session) -> None:
        await detach(self._disk(), self.parent_path(), session)


class PolicyAttachment(Attachment):
    attach, detach = calls.ADD_POLICIES, calls.REMOVE_POLICIES
    timeouts: ClassVar = {"create": 20, "delete": 20}

    name = Str("Name of the policy.", mode="required", api=None, wire=Name())
    disk = Str("Name of the disk.", mode="required", api=None, wire=Link("disks", "zones"))

    def parent_path(self) -> str:
        return str(type(self).disk.encode(self.disk, self.place(Defaults())))

    def _policy(self, place: Place) -> str:
        return Link("resourcePolicies", "regions").encode(self.name, place)

    def to_api(self, place: Place) -> Json:
        return {"resourcePolicies": [self._policy(place)]}

    async def read(self, session: Session) -> Self | None:
        path = self.parent_path()
        policies = (await session.find(path) or {}).get("resourcePolicies", [])
        return self.from_api({}, self) if self._policy(_place_of(path)) in map(relative, policies) else None

    async def delete(self, session: Session) -> None:
        if await self.read(session):
            path = self.parent_path()
            await session.call(calls.REMOVE_POLICIES, path, self.to_api(_place_of(path)))


def _policy_ids(scope: str) -> tuple[str, ...]:
    end = f"{{{scope}}}/{{disk}}/{{name}}"
    return (
        f"{{project}}/{end}",
        f"projects/{{project}}/{scope}s/{{{scope}}}/disks/{{disk}}/{{name}}",
        end,
        "{disk}/{name}",
    )


class DiskPolicyAttachment(Zonal, PolicyAttachment):
    """A resource policy, such as a snapshot schedule, on a zonal disk."""

    terraform = "google_compute_disk_resource_policy_attachment"
    id_forms = _policy_ids("zone")
    identity = (PolicyAttachment.name, PolicyAttachment.disk, Zonal.zone, Zonal.project)

    def remade_with(self) -> tuple[str, ...]:
        return (f"{self.scope_path()}/instances/{name_of(self.disk)}",)  # A VM gives its name to its boot disk.


class RegionDiskPolicyAttachment(Regional, PolicyAttachment):
    """A resource policy, such as a snapshot schedule, on a regional disk."""

    terraform = "google_compute_region_disk_resource_policy_attachment"
    id_forms = _policy_ids("region")

    disk = PolicyAttachment.disk.but(wire=Link("disks", "regions"))

    identity = (PolicyAttachment.name, disk, Regional.region, Regional.project)

    def place(self, defaults: Defaults) -> Place:
        """The official provider keeps a region that it took from its own block only in the id."""
        place = super().place(defaults)
        return place._replace(region=self.id.split("/")[1]) if not self.region and self.id else place

    def own_id(self) -> str:
        place = self.place(Defaults())
        return "/".join((place.project, place.region, name_of(self.disk), name_of(self.name)))

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        self.region = self.place(Defaults()).region
