"""Unmanaged instance groups, which only list VMs that exist by themselves, and single memberships of them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar, Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.change import Change
from gcefleet.compute.disks.attachments import Attachment
from gcefleet.compute.disruption import Disruption
from gcefleet.compute.groups.fields import NamedPort
from gcefleet.compute.links import Link, as_v1, name_of, relative, segment
from gcefleet.compute.resource import Collected, Zonal, usual_ids
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.shared_list import Listing, SharedList
from gcefleet.compute.updates import Run, merged_list, until_current
from gcefleet.compute.wording import some
from gcefleet.model import KEPT, Defaults, Field, Int, Json, Many, NotYetKnownError, Place, Plan, Str, StrSet
from gcefleet.model.diff import differences
from gcefleet.model.private import Private
from gcefleet.model.resource import TIMEOUTS
from gcefleet.terraform.values import UNKNOWN, Unknown, is_known

ADD = Verb("instanceGroups", "addInstances")
REMOVE = Verb("instanceGroups", "removeInstances")
LIST = Verb("instanceGroups", "listInstances", takes_request_id=False)
SET_NAMED_PORTS = Verb("instanceGroups", "setNamedPorts")

MOST_IN_A_CALL = 500
_VM = Link("instances", "zones", stored="path")


async def _members(group: str, session: Session) -> dict[str, str]:
    """The URL of each, by its path. A group that is gone has none."""

    async def fetch() -> dict[str, str]:
        try:
            listed = await session.compute.list(f"{group}/{LIST.name}", method=LIST.method)
        except ApiError as failure:
            if failure.status != 404:
                raise
            return {}
        return {relative(each["instance"]): as_v1(each["instance"]) for each in listed}

    return await (session.shared.remembered((group, LIST), fetch) if session.refreshing else fetch())


def _naming(vms: Sequence[str]) -> Json:
    return {"instances": [{"instance": vm} for vm in vms]}


async def _move(verb: Verb, group: str, vms: Collection[str], session: Session) -> None:
    """Google refuses a whole call for one VM that has joined, left or been deleted meanwhile."""

    async def waiting() -> list[str]:
        present = await _members(group, session)
        return sorted(vm for vm in vms if (vm in present) == (verb is REMOVE))

    left = await waiting() if vms else []
    while left:
        try:
            await session.call(verb, group, _naming(left[:MOST_IN_A_CALL]))
            left = left[MOST_IN_A_CALL:]
        except ApiError as failure:
            if failure.status not in (400, 404, 409) or len(still := await waiting()) >= len(left):
                raise
            left = still


class UnmanagedPrivate(Private):
    members: Listing | None = None
    rejoining: tuple[str, ...] = ()  # From a plan to its apply: the paths of members that are made anew.


class UnmanagedGroup(Zonal, Collected):
    """A list of existing VMs in one zone, as for a load balancer. It never creates or deletes a VM."""

    terraform = "google_compute_instance_group"
    collection = "instanceGroups"
    asset_type = "InstanceGroup"
    is_read_alone = True
    schema_version = 2
    private_type = UnmanagedPrivate
    timeouts: ClassVar = {"create": 6, "update": 6, "delete": 6}
    id_forms = usual_ids("instanceGroups", "zone")

    description = Str("Free text.")
    instances = StrSet(
        "Names or links of the member VMs. Members that it never listed are left alone.",
        mode="server",
        reset=KEPT,
        api=None,
    )
    named_port = Many(
        NamedPort, "Ports that load balancers use.", api="namedPorts", match=(lambda each: (each.name, each.port),)
    )
    network = Str("Network of the members. Defaults to that of the first.", mode="server", wire=Link("networks"))
    size = Int("Number of members.", mode="output")

    def member_paths(self) -> set[str]:
        """Of those that are known."""
        links, place = self[UnmanagedGroup.instances], self.place(Defaults())
        return set() if links is UNKNOWN else {_VM.encode(link, place) for link in links or () if link is not UNKNOWN}

    async def _set_members(self, prior: Self, session: Session) -> None:
        """The new ones come first, so that the group is never empty in between."""
        before, after = prior.member_paths(), self.member_paths()
        joining, leaving = (after - before).union(UnmanagedPrivate.of(session.private).rejoining), before - after
        try:
            await _move(ADD, self.path(), joining, session)
        except ApiError as failure:
            if failure.status != 400 or not before or before & after or not await self._moves_away(joining, session):
                raise
            await _move(REMOVE, self.path(), leaving, session)
            await _move(ADD, self.path(), joining, session)
        else:
            await _move(REMOVE, self.path(), leaving, session)

    async def _moves_away(self, joining: Collection[str], session: Session) -> bool:
        """Whether they are in another subnetwork, which Google allows only once the group is empty."""
        home = (await session.compute.get(self.path())).get("subnetwork")
        nic = (await session.compute.get(min(joining)))["networkInterfaces"][0]
        is_here = all(vm.startswith(f"{self.scope_path()}/") for vm in joining)
        return bool(home) and is_here and nic.get("subnetwork") != home

    async def _set_named_ports(self, prior: Self, session: Session) -> None:
        before, after = (each.to_api(each.place(session.defaults)).get("namedPorts", []) for each in (prior, self))

        async def write() -> None:
            found = await session.compute.get(self.path())
            ports = merged_list(before, after, found.get("namedPorts", []))
            await session.call(
                SET_NAMED_PORTS, self.path(), {"namedPorts": ports, "fingerprint": found.get("fingerprint")}
            )

        await until_current(write, session)

    # A member that is made anew keeps its link, so only the size shows that there is something to do.
    updates = (Run(_set_members, instances, size), Run(_set_named_ports, named_port))

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        private, prior = UnmanagedPrivate.of(plan.private), plan.prior
        private.members = _MEMBERS.plan(self, plan, private.members)
        if prior is None:
            return
        place = prior.place(plan.defaults)
        if plan.config[UnmanagedGroup.network] and prior.network:
            self.go_with(UnmanagedGroup.network.encode(prior.network, place), plan)
        if plan.config[UnmanagedGroup.instances] is not None:
            staying = type(self)(prior.raw | {UnmanagedGroup.instances.name: self[UnmanagedGroup.instances]})
            remade = (path for path in staying.member_paths() if path in plan.created)
            own = (private.members or Listing()).own  # A membership resource sees to its own VM.
            private.rejoining = tuple(sorted(path for path in remade if name_of(path) in own))
            # In every update, since the plan during the apply may be the first to learn of a new VM.
            if private.rejoining or any(differences(prior, self)) or prior.raw.get(TIMEOUTS) != self.raw.get(TIMEOUTS):
                self[UnmanagedGroup.size] = UNKNOWN

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        if not adopted:  # Otherwise an update has just done this.
            await _move(ADD, self.path(), self.member_paths(), session)

    async def read(self, session: Session) -> Self | None:
        if group := await super().read(session):
            group.instances = sorted((await _members(self.path(), session)).values())
            group.network = group.network or self.network  # The API promises one only through the members.
            private = UnmanagedPrivate.of(session.private)
            private.members, private.rejoining = await _MEMBERS.refresh(self, group, private.members, session), ()
        return group


_MEMBERS = SharedList(UnmanagedGroup.instances, _VM, ADD)


class Membership(Zonal, Attachment):
    """One VM's place in an unmanaged group that does not list it."""

    terraform = "google_compute_instance_group_membership"
    attach, detach = ADD, REMOVE
    timeouts: ClassVar = {"create": 20, "delete": 20}
    id_forms = (
        "{project}/{zone}/{instance_group}/{instance}",
        "projects/{project}/zones/{zone}/instanceGroups/{instance_group}/{instance}",
        "{zone}/{instance_group}/{instance}",
        "{instance_group}/{instance}",
    )

    instance = Str("Name or link of the VM.", mode="required", api=None, wire=_VM)
    instance_group = Str("Name or link of the group.", mode="required", api=None, wire=Link("instanceGroups", "zones"))
    # The official provider would replace it if state held a zone that is not configured, so the VM's link keeps that.
    zone = Str("Zone of both. Defaults to that in a link, or else the provider's.", api=None, wire=Zonal.zone.wire)

    identity = (instance, instance_group, zone, Zonal.project)

    @classmethod
    def plain_id(cls, text: str) -> str:
        """The official id ends in the VM as it was written, which may be a link."""
        return re.sub(r"(?<=[^/])/(https://\S+?/)?projects/[^/]+/zones/[^/]+/instances/", "/", text)

    def _zone(self) -> str:
        return name_of(self.zone) or segment(self.instance, "zones") or segment(self.instance_group, "zones")

    def scope_path(self) -> str:
        return f"projects/{name_of(self.project)}/zones/{self._zone()}"

    def parent_path(self) -> str:
        return f"{self.scope_path()}/instanceGroups/{name_of(self.instance_group)}"

    def _vm(self) -> str:
        return _VM.encode(self.instance, Place(name_of(self.project), zone=self._zone()))

    def own_id(self) -> str:
        return "/".join(map(name_of, (self.project, self._zone(), self.instance_group, self.instance)))

    def remade_with(self) -> tuple[str, ...]:
        return self._vm(), self.parent_path()

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        try:
            zone = self._zone() or defaults.zone
        except NotYetKnownError:
            zone = UNKNOWN
        return {Zonal.project: defaults.project, Membership.zone: zone}

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and name_of(config.zone) in ("", prior._zone()):
            self[Membership.zone] = prior[Membership.zone]

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior is None:
            link: str | Unknown = UNKNOWN
            with suppress(NotYetKnownError):
                link = self.instance if segment(self.instance, "zones") else self._vm()
            self[Membership.instance], self[Membership.zone] = link, plan.config[Membership.zone]

    def to_api(self, place: Place) -> Json:
        return _naming([_VM.encode(self.instance, place)])

    async def read(self, session: Session) -> Self | None:
        if self._vm() not in await _members(self.parent_path(), session):
            return None
        found = self.from_api({}, self)
        found.instance, found.instance_group = self._vm(), name_of(self.instance_group)
        return found

    async def delete(self, session: Session) -> None:
        await _move(REMOVE, self.parent_path(), [self._vm()], session)


def _leaving(vms: Collection[str], group: str, cause: str) -> Disruption:
    """It keeps running, and gets no more of the group's traffic."""
    names, scope = tuple(sorted(map(name_of, vms))), "/".join(group.split("/")[1::2])
    return Disruption("RESTART", "detach", len(names), names, cause, unit="group member", scope=scope)


def of_group(change: Change[UnmanagedGroup]) -> Iterator[Disruption]:
    before, after, field = change.before, change.after, UnmanagedGroup.instances
    if before is None:
        return
    if after is None or change.action == "replace":
        cause = f"the unmanaged group {some([before.name])} is {'replaced' if after else 'destroyed'}"
        yield _leaving(before.member_paths(), before.path(), f"{cause}. That deletes no VM")
        return
    certain = is_known(after[field])
    cause = f"instances of {some([before.name])} {'changes' if certain else 'is not known yet'}. That deletes no VM"
    leaving = _leaving(before.member_paths() - after.member_paths(), before.path(), cause)
    yield leaving._replace(path=(field.name,), certain=certain)


def of_membership(change: Change[Membership]) -> Iterator[Disruption]:
    if (before := change.before) and change.action != "update":
        fate = "replaced" if change.after else "destroyed"
        cause = f"its membership of {some([name_of(before.instance_group)])} is {fate}. That deletes no VM"
        yield _leaving([before.instance], before.parent_path(), cause)
