"""The data source that lists a managed group's members, each with what its VM says."""

import json
import re
from typing import Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.capacity.reservation import UpcomingMaintenance
from gcefleet.compute.data_source import DataSource
from gcefleet.compute.groups.members import GROUPS, Roster
from gcefleet.compute.instances.listing import vms_at
from gcefleet.compute.instances.summary import SUMMARY_FIELDS, VmSummary, ipv6_address_of, nat_ip_of, natural_order
from gcefleet.compute.links import GROUP_LINK, Url, name_of, relative, segment
from gcefleet.compute.session import Session
from gcefleet.model import Block, Defaults, Json, Many, One, Str
from gcefleet.model.checks import at_most_one
from gcefleet.model.codec import dig
from gcefleet.terraform.values import DiagnosticError, Unknown


def _names_a_group(text: str) -> str | None:
    is_valid = GROUP_LINK.fullmatch(text) or re.fullmatch(r"[a-z0-9][-a-z0-9]*", text)
    return None if is_valid else "must be the id, self link or name of a managed group"


class Interface(Block):
    name = Str("Its name, such as nic0.", mode="output")
    network = Str("URL of its network.", mode="output", wire=Url())
    subnetwork = Str("URL of its subnetwork.", mode="output", wire=Url())
    network_ip = Str("Its internal IPv4 address.", mode="output", api="networkIP")
    nat_ip = Str("Its external IPv4 address, if it has one.", mode="output", api=None)
    ipv6_address = Str("Its IPv6 address, internal or external, if it has one.", mode="output", api=None)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        self.nat_ip, self.ipv6_address = nat_ip_of(body), ipv6_address_of(body)


class Member(VmSummary):
    """Read from a VM's JSON, laid over the group's entry for it."""

    current_action = Str("What the group is doing to it, such as CREATING, or NONE.", mode="output")
    health = Str(
        "HEALTHY, UNHEALTHY, DRAINING, TIMEOUT or UNKNOWN. Empty if the group has no health check.",
        mode="output",
        api=None,
    )
    version_name = Str("Name of the group's version that it is meant to run.", mode="output", api="version.name")
    instance_template = Str(
        "URL of that version's template.", mode="output", api="version.instanceTemplate", wire=Url()
    )
    network_interfaces = Many(Interface, "All its interfaces, in their order.", mode="output")
    upcoming_maintenance = One(
        UpcomingMaintenance,
        "Maintenance that Google has announced.",
        mode="output",
        api="resourceStatus.upcomingMaintenance",
    )

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        # A group has at most one health check.
        self.health = next((each.get("detailedHealthState", "") for each in body.get("instanceHealth") or ()), "")


class GroupMembers(DataSource):
    """The members of a managed group, with their addresses, health, versions and hosts."""

    terraform = "google_compute_instance_group_members"

    instance_group_manager = Str(
        "The zonal or regional group: its `id`, `self_link`, `instance_group` or name. Without `zone` or `region`, "
        "a name is looked for in the provider's zone, and then in its region.",
        mode="required",
        local=True,
        check=_names_a_group,
    )
    zone = Str("Zone of a zonal group that is given by name.", mode="server", api=None)
    region = Str("Region of a regional group that is given by name.", mode="server", api=None)
    instances = Many(
        Member,
        "The members by name, with node-2 before node-10. One that has no VM yet has an empty `instance_id`.",
        mode="output",
        api="items",
    )

    rules = (at_most_one(zone, region),)

    def locate_now(self, defaults: Defaults) -> None:
        if link := GROUP_LINK.fullmatch(self.instance_group_manager):
            self._follow(link)
        super().locate_now(defaults)

    def _follow(self, link: re.Match[str]) -> None:
        for field in (GroupMembers.zone, GroupMembers.region, *([GroupMembers.project] if link["project"] else [])):
            if self[field] and name_of(self[field]) != link[field.name]:
                given = json.dumps(self[field])
                detail = f"The link is to {relative(link[0])}, but {field.name} is {given}. Remove {field.name}."
                raise DiagnosticError("The group is somewhere else", detail, (field.name,))
            self[field] = self[field] or link[field.name]

    def own_id(self) -> str:
        return self.id

    async def look_up(self, session: Session) -> Self:
        self.id, entries = await self._entries(session)
        self.zone, self.region = self.zone or segment(self.id, "zones"), self.region or segment(self.id, "regions")
        paths = {name: relative(entry["instance"]) for name, entry in entries.items() if _has_vm(entry)}
        vms = await vms_at(session.compute, paths.values(), SUMMARY_FIELDS)
        self.instances = [
            Member.from_api(_as_vm(name, entries[name]) | vms.get(paths.get(name, ""), {}))
            for name in sorted(entries, key=natural_order)
        ]
        return self

    async def _entries(self, session: Session) -> tuple[str, dict[str, Json]]:
        """The group's path, and its own list of its members."""
        project, name = name_of(self.project), name_of(self.instance_group_manager)
        paths = [f"projects/{project}/{scope}/{GROUPS}/{name}" for scope in self._scopes(session.defaults)]
        for path in paths:
            try:
                return path, await Roster(session, path).instances()
            except ApiError as failure:
                if failure.status == 400 and (self.zone or self.region):
                    raise self._blame_place(failure) from None
                if failure.status != 404:
                    raise
        detail = f"There is no managed group {' or '.join(paths)}."
        if "/instanceGroups/" in self.instance_group_manager:
            detail += " An unmanaged group is not supported: its `instances` argument has its members."
        raise DiagnosticError(f"Could not read {self.terraform}", detail, ("instance_group_manager",))

    def _blame_place(self, failure: ApiError) -> DiagnosticError:
        by_name = "zone" if self.zone else "region"
        argument = "instance_group_manager" if "/" in self.instance_group_manager else by_name
        return DiagnosticError(f"Could not read {self.terraform}", str(failure), (argument,))

    def _scopes(self, defaults: Defaults) -> list[str]:
        zone, region = (self.zone, self.region) if self.zone or self.region else (defaults.zone, defaults.region)
        if isinstance(zone, Unknown) or isinstance(region, Unknown) or not (zone or region):
            detail = "Set zone or region, or give the group's id in instance_group_manager."
            raise DiagnosticError("Nothing says where the group is", detail, ("instance_group_manager",))
        return [f"{kind}/{name_of(place)}" for kind, place in (("zones", zone), ("regions", region)) if place]


def _has_vm(entry: Json) -> bool:
    """A VM of the same name may be a stranger's, and the very reason why the group cannot make this one."""
    return bool(entry.get("instance") and (entry.get("id") or entry.get("instanceStatus")))


def _as_vm(name: str, entry: Json) -> Json:
    """What the group knows, under a VM's keys. It stands where the VM is not made yet, or has just gone."""
    link = entry.get("instance", "")
    return {key: value for key, value in entry.items() if key != "scheduling"} | {
        "name": name,
        "zone": segment(link, "zones"),
        "selfLink": link,
        "status": entry.get("instanceStatus"),
        "machineType": dig(entry, ("propertiesFromFlexibilityPolicy", "machineType")),
    }
