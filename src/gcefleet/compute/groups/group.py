"""Managed instance groups, zonal and regional, and their data sources."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from gcefleet.client.errors import ApiError, DeadlineError, OperationError
from gcefleet.compute.consent import has_consent, needs_consent
from gcefleet.compute.data_source import BARE_NAME, Lookup
from gcefleet.compute.groups import auto_delete, fields, inventory, preserved, size
from gcefleet.compute.groups.actions import rollout_of
from gcefleet.compute.groups.fields import RegionUpdatePolicy, StatefulDisk, StatefulIp, Status
from gcefleet.compute.groups.flexibility import FlexibilityPolicy
from gcefleet.compute.groups.members import GROUPS, Members, is_in_force, member_keys, some
from gcefleet.compute.groups.private import GroupPrivate, ReplacedGroup
from gcefleet.compute.groups.waiting import wait_for_members
from gcefleet.compute.links import Link, Url, name_of
from gcefleet.compute.resource import Collected, Managed, Regional, TagParams, Zonal, usual_ids
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import Patch, Run, changed_since_plan, merged_list
from gcefleet.model import KEPT, Bool, Effect, Enum, Field, Int, Json, Many, One, Place, Plan, SetOf, Str, StrSet
from gcefleet.model.checks import at_least_one
from gcefleet.model.codec import Wrapped, dig
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, Path, error, is_known, warning

SET_NAMED_PORTS = Verb("instanceGroups", "setNamedPorts")
_PRESERVED = "statefulPolicy.preservedState"


class GroupParams(TagParams):
    resource_manager_tags = TagParams.resource_manager_tags.but(pinned=True)


class Group(Collected):
    collection = GROUPS
    asset_type = "InstanceGroupManager"
    is_read_alone = True
    private_type = GroupPrivate
    timeouts: ClassVar = {"create": 15, "update": 15, "delete": 15}

    base_instance_name = Str("Start of the names of the members that the group names itself.", mode="required")
    description = Str("Free text.")
    version = Many(
        fields.Version, "Templates that the members run.", mode="required", api="versions", effect=Effect.ROLLOUT
    )
    target_size = Int(
        "Number of running members, named ones included. Unset, it is left to whoever moves it.",
        reset=KEPT,
        mode="server",
        send_zero=True,
        caveat="A lower size deletes VMs.",
    )
    target_stopped_size = Int(
        "Number of stopped members.",
        mode="server",
        reset=KEPT,
        send_zero=True,
        caveat="A lower size deletes stopped VMs.",
    )
    target_suspended_size = Int(
        "Number of suspended members.",
        mode="server",
        reset=KEPT,
        send_zero=True,
        caveat="A lower size deletes suspended VMs.",
    )
    target_size_policy = One(fields.SizePolicy, "How the group grows.", mode="server").unbounded()
    target_pools = StrSet("Target pools that new members join.", wire=Link("targetPools", "regions"))
    named_port = SetOf(fields.NamedPort, "Ports that load balancers use.", api="namedPorts")
    list_managed_instances_results = Enum(
        "PAGINATED lists members in pages, and allows a larger group.", ("PAGELESS", "PAGINATED"), default="PAGELESS"
    )
    update_policy = One(
        fields.UpdatePolicy,
        "How changes reach the members.",
        mode="server",
        reset=fields.without_rollouts,
        effect=Effect.ROLLOUT,
    )
    auto_healing_policies = Many(fields.AutoHealing, "When unhealthy members are recreated.", max_items=1)
    instance_lifecycle_policy = One(fields.LifecyclePolicy, "How members are repaired.", mode="server", reset=[{}])
    standby_policy = One(fields.StandbyPolicy, "How stopped and suspended members are used.", mode="server", reset=[{}])
    all_instances_config = One(
        fields.AllInstancesConfig, "Settings of every member, over the template's.", effect=Effect.ROLLOUT
    )
    resource_policies = One(
        fields.GroupPolicies,
        "Policies of the group as a whole.",
        caveat="Taking its `workload_policy` away replaces the group.",
    )
    stateful_disk = SetOf(
        StatefulDisk, "Disks that outlive a VM.", keyed_by=StatefulDisk.device_name, api=f"{_PRESERVED}.disks"
    )
    stateful_internal_ip = Many(
        StatefulIp,
        "Internal addresses that outlive a VM.",
        keyed_by=StatefulIp.interface_name,
        api=f"{_PRESERVED}.internalIPs",
    )
    stateful_external_ip = Many(
        StatefulIp,
        "External addresses that outlive a VM.",
        keyed_by=StatefulIp.interface_name,
        api=f"{_PRESERVED}.externalIPs",
    )
    params = One(GroupParams, "Settings that count only at creation.", input_only=True, beta=True, pinned=True)
    wait_for_instances = Bool("End an apply only when the members are ready.", default=False, local=True)
    wait_for_instances_status = Enum(
        "UPDATED also waits for every member to be up to date.", ("STABLE", "UPDATED"), default="STABLE", local=True
    )

    creation_timestamp = Str("When it was created.", mode="output")
    fingerprint = Str("Fingerprint of its settings.", mode="output")
    instance_group = Str("URL of the instance group that it manages.", mode="output", wire=Url())
    instance_group_manager_id = Int("Its numeric id.", mode="output", api="id")
    status = One(Status, "Its progress at the last read.", mode="output")

    after_insert = (wait_for_instances,)

    def members(self, session: Session) -> Members:
        return Members(session, self.path())

    async def set_named_ports(self, prior: Self, session: Session) -> None:
        """The call takes the whole list, so the edit is made on what the group has now."""

        def ports(group: Self) -> list[Json]:
            return Group.named_port.encode(group[Group.named_port], Place()) or []

        path = f"{self.scope_path()}/{SET_NAMED_PORTS.collection}/{self.name}"
        before, after, found = ports(prior), ports(self), await session.compute.get(path)
        merged = merged_list(before, after, found.get("namedPorts", []))
        await session.call(SET_NAMED_PORTS, path, {"namedPorts": merged, "fingerprint": found.get("fingerprint")})

    def size_moves(self, prior: Self) -> list[size.Move]:
        sizes = ((pool, prior.raw[pool.attribute] or 0, self.raw[pool.attribute]) for pool in size.POOLS)
        return [size.Move(pool, before, after) for pool, before, after in sizes if after not in (None, before)]

    async def resize(self, prior: Self, session: Session) -> None:
        await size.resize(self.members(session), self.size_moves(prior))

    patched: ClassVar[tuple[Field[Any], ...]] = (
        description,
        version,
        target_pools,
        list_managed_instances_results,
        update_policy,
        auto_healing_policies,
        instance_lifecycle_policy,
        standby_policy,
        all_instances_config,
        resource_policies,
        stateful_disk,
        stateful_internal_ip,
        stateful_external_ip,
    )
    updates = (
        Patch(*patched, fingerprint=True),
        Run(set_named_ports, named_port),
        Run(resize, target_size, target_stopped_size, target_suspended_size),
    )

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior and self._changes_members(plan.prior):
            plan.so_far.edited_groups.add(plan.prior.path())
        for pool in size.POOLS:
            if isinstance(wanted := plan.config.raw[name := pool.attribute], int):
                current = (plan.prior and plan.prior.raw[name]) or 0
                self.raw[name] = pool.planned_size(wanted, current, GroupPrivate.of(plan.private))
                if self.raw[name] != wanted:
                    detail = (
                        f"{name} is {wanted}, but named members keep it at {self.raw[name]}. Leave {name} unset in "
                        "a group that has named members."
                    )
                    plan.diagnostics.append(warning("Named members are kept", detail, (name,)))
        if plan.prior and not has_consent(plan.config) and (devices := self.no_longer_stateful(plan.prior)):
            detail = (
                f"This edit takes {some(devices)} out of the stateful disks of {plan.prior.name}. The next update or "
                "repair of a member erases such a disk, unless a per-instance config preserves it. To go ahead, write "
                'deletion_policy = "DELETE" in this resource.'
            )
            plan.unless_replaced.append(error("The change would erase a disk", detail, (Group.stateful_disk.name,)))

    def no_longer_stateful(self, prior: Self) -> list[str]:
        """The device names that this plan is sure to take out of the stateful policy of a group with members."""
        if not (prior.total_size() and is_known(self[Group.stateful_disk])):
            return []
        kept = {disk.device_name for disk in self.stateful_disk}
        return sorted(disk.device_name for disk in prior.stateful_disk if disk.device_name not in kept)

    def insert_body(self, place: Place) -> Json:
        return {"targetSize": 0} | super().insert_body(place)

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        await self._wait_if_asked(session)

    async def fetch(self, session: Session) -> Json | None:
        if (body := await super().fetch(session)) is not None:
            GroupPrivate.of(session.private).inventory = await inventory.of_group(self.members(session), body)
        return body

    async def read(self, session: Session) -> Self | None:
        if (body := await self.fetch(session)) is None:
            return None
        if session.refreshing:
            changes = self.members(session).changes
            changes.deleted, changes.has_new_version = set(), False
        session.private.on_replace = None
        named = await size.count_named(self.members(session), body, self.target_size)
        # A named member that came between those two reads would seem to have taken the place of an unnamed one.
        is_short = size.lacks_unnamed(GroupPrivate.of(session.private), body, named)
        if is_short and (body := await self.fetch(session)) is None:
            return None
        for pool in size.POOLS:
            last_seen, current = self.raw[pool.attribute] or 0, body.get(pool.key, 0)
            pool.recount(
                GroupPrivate.of(session.private), last_seen=last_seen, current=current, named=named[pool.status]
            )
        return self.from_api(body, self)

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        assert plan.prior
        private = GroupPrivate.of(plan.private)
        private.on_replace = ReplacedGroup(private.all_named)
        is_asked_for = has_consent(plan.config) or (Group.name.name,) in causes
        if plan.prior.disks_going() and plan.prior.total_size() and not is_asked_for:
            loss = f"replaces {plan.prior.name}, and deletes the stateful disks of its members"
            plan.unless_named.append(needs_consent(causes[0], loss))
        return ()

    def disks_going(self) -> bool:
        return any(disk.delete_rule == fields.DELETE_RULES[1] for disk in self.stateful_disk)

    async def delete(self, session: Session) -> None:
        if group := await self._prepare_delete(session):
            await delete_group(self.members(session), group)

    def may_take_along(self, private: Private, in_state: Iterable[Managed]) -> Iterable[str]:
        from gcefleet.compute.groups.configs import Configs

        in_state = list(in_state)
        own = [each for each in in_state if isinstance(each, Configs) and each.group_path() == self.path()]
        named = {name for each in own for name in each.member_names()}
        start = self.base_instance_name.partition("-#")[0] + "-"  # Hashes stand for a number.
        templates = (each for each in in_state if each.collection == "instanceTemplates")
        attached = {
            name_of(disk["source"] or "") for each in templates for disk in each.raw["disk"] if disk["auto_delete"]
        }
        disks = (each for each in in_state if each.collection == "disks")
        of_members = [
            disk.id
            for disk in disks
            if self.disks_going() or name_of(disk.id) in attached
            if any(vm in named or vm.startswith(start) for vm in map(name_of, disk.raw["users"] or ()))
        ]
        return [*(link for each in own for link in each.going_with_members()), *of_members]

    async def before_foreign_delete(self, session: Session) -> None:
        await self._prepare_delete(session)

    async def before_foreign_update(self, prior: Self, session: Session) -> None:
        members = self.members(session)
        if any(move.after < move.before for move in self.size_moves(prior)):
            await size.spare_unnamed(members)
        if self._changes_members(prior) and rollout_of(self.update_policy):
            await auto_delete.before_recreate(members, await members.instances())

    def _changes_members(self, prior: Self) -> bool:
        return any(field.effect is Effect.ROLLOUT and field.differs(prior, self) for field in self.fields)

    async def _prepare_delete(self, session: Session) -> Json | None:
        members, private = self.members(session), GroupPrivate.of(session.private)
        named, private.on_replace = private.on_replace.named if private.on_replace else private.all_named, None
        if (group := await session.compute.find(self.path())) is None:
            return None
        self.refuse_namesake(group)
        await size.refuse_newcomers(members, group, self.total_size(), named)
        if _member_count(group) and dig(group, ("status", "stateful", "hasStatefulConfig")):
            await _heed_guards(members)
        elif _member_count(group):
            await auto_delete.before_delete(members)
        return group

    async def update(self, prior: Self, session: Session) -> None:
        members = self.members(session)
        if self._changes_members(prior):
            await self._prepare_rollout(prior, members)
        members.changes.has_new_version |= Group.version.differs(prior, self)
        await super().update(prior, session)
        await self._wait_if_asked(session)

    async def _prepare_rollout(self, prior: Self, members: Members) -> None:
        group = await members.group()
        seen, planned, actual = (rollout_of(each.update_policy) for each in (prior, self, self.from_api(group, prior)))
        if actual and actual not in (seen, planned):
            raise changed_since_plan(f"the update policy of {self.name}", (Group.update_policy.name,))
        if planned:
            await size.refuse_newcomers(members, group, prior.total_size(), None)
            await auto_delete.before_recreate(members, await members.instances())

    def total_size(self, otherwise: "Group | None" = None) -> int:
        """Its members, be they running, queued, stopped or suspended. `otherwise` stands in for an unknown size."""
        sides = ((otherwise if otherwise and self[size] is UNKNOWN else self, size) for size in SIZES)
        return sum(size.__get__(side, Group) for side, size in sides)

    async def _wait_if_asked(self, session: Session) -> None:
        if self.wait_for_instances:
            await wait_for_members(self.members(session), updated=self.wait_for_instances_status == "UPDATED")


SIZES = (Group.target_size, Group.target_stopped_size, Group.target_suspended_size)


class ZonalGroup(Zonal, Group):
    """A managed instance group in one zone."""

    terraform = "google_compute_instance_group_manager"
    id_forms = (
        "projects/{project}/zones/{zone}/instanceGroupManagers/{name}",
        "{project}/{zone}/{name}",
        "{project}/{name}",
        "{name}",
    )

    operation = Str("Unused. The official provider keeps an interrupted create here.", mode="output", api=None)


class _RegionalPatch(Patch):
    async def body(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> Json:
        """As the official provider does, a new size goes together with a new flexibility policy."""
        body = await super().body(prior, planned, changed, session)
        # Google may replace a selection or merge into it, so each goes whole, with a null for what it loses.
        path = ("instanceFlexibilityPolicy", "instanceSelections")
        for name, edit in (dig(body, path) or {}).items():
            if edit is not None:
                edit |= dig(planned.to_api(planned.place(session.defaults)), (*path, name))
        if "instanceFlexibilityPolicy" in body and (moves := planned.size_moves(prior)):
            body |= (await size.prepare(planned.members(session), moves)).sizes
        return body


class RegionalGroup(Regional, Group):
    """A managed instance group over the zones of a region."""

    terraform = "google_compute_region_instance_group_manager"
    id_forms = usual_ids("instanceGroupManagers", "region")

    update_policy = Group.update_policy.holding(RegionUpdatePolicy)
    distribution_policy_zones = StrSet(
        "Zones that it uses.",
        mode="server",
        api="distributionPolicy.zones",
        wire=Wrapped("zone", Link("zones", "project", stored="name")),
    )
    distribution_policy_target_shape = Str(
        "EVEN, BALANCED, ANY or ANY_SINGLE_ZONE.", mode="server", api="distributionPolicy.targetShape"
    )
    instance_flexibility_policy = One(FlexibilityPolicy, "Machine types to use instead of the template's.")

    updates = (
        _RegionalPatch(*Group.patched, distribution_policy_target_shape, instance_flexibility_policy, fingerprint=True),
        *Group.updates[1:],
    )

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        shape, kind = RegionalGroup.distribution_policy_target_shape, RegionUpdatePolicy.instance_redistribution_type
        if plan.prior is None or (before := plan.prior.update_policy) is None or self[shape] == "EVEN":
            return
        # Only an EVEN group redistributes, so for any other shape Google answers an unset type with NONE.
        for policy in RegionalGroup.update_policy.items(self[RegionalGroup.update_policy]):
            if not policy[kind] and before[kind] == "NONE":
                policy[kind] = UNKNOWN if self[shape] is UNKNOWN else "NONE"


PATIENCE_SECONDS = 40


async def delete_group(members: Members, group: Json) -> None:
    """Each further timeout is granted as long as the group lost members during the last."""
    path, compute, seconds = members.path, members.session.compute, members.session.compute.seconds_left
    refusal: ApiError | None = None

    async def accepted() -> Json | None:
        nonlocal refusal
        try:
            return await compute.start("DELETE", path)
        except ApiError as failure:
            if failure.status == 404 and await compute.find(path) is None:
                return {"status": "DONE"}
            if failure.status not in (400, 409, 412):
                raise
            refusal = failure
            return None

    try:
        operation = await compute.within(PATIENCE_SECONDS).poll(accepted, f"{path} to be deleted")
    except DeadlineError as timeout:
        raise refusal or timeout from None
    left = _member_count(group)
    while True:
        try:
            await compute.finish(operation)
            return
        except OperationError as failure:
            if failure.status != 404 or await compute.find(path) is not None:
                raise
            return
        except DeadlineError:
            compute = compute.renewed(seconds)
            if (shrunk := await compute.find(path)) is None:
                return
            if (now := _member_count(shrunk)) >= left:
                raise
            left = now


async def _heed_guards(members: Members) -> None:
    """Those of other resources, which -target may have left out of the plan."""
    present, held = await members.instances(), await members.session.journal.in_state()
    if held is None and (named := [name for name, each in (await members.configs()).items() if is_in_force(each)]):
        detail = (
            f"Deleting the group deletes {some(named)}. The state cannot be read, so nothing shows whether a "
            "deletion_policy forbids that. Remove their per-instance configs first."
        )
        raise DiagnosticError("Destroy is not allowed", detail)
    for name, key in zip(present, member_keys(members.path, present), strict=True):
        if held and key in held and held[key].resource.deletion_policy == "PREVENT":
            detail = f'Deleting the group deletes {name}, and {held[key].address} has deletion_policy = "PREVENT".'
            raise DiagnosticError("Destroy is not allowed", detail)
    await preserved.spare(members, present, ())


def _member_count(group: Json) -> int:
    """Its target size falls to zero at once, while its members go one by one."""
    return sum(group.get("currentActions", {}).values())


class GroupLookup(Lookup):
    name = Group.name.but(mode="optional", check=BARE_NAME)
    self_link = Group.self_link.but(mode="optional")
    project = Group.project.but(mode="optional")

    rules = (at_least_one(name, self_link),)


class ZonalGroupLookup(Zonal, GroupLookup, shows=ZonalGroup):
    """A zonal managed instance group, found by name or by self link."""

    zone = ZonalGroup.zone.but(mode="optional")

    arguments = (GroupLookup.name, GroupLookup.self_link, GroupLookup.project, zone)


class RegionalGroupLookup(Regional, GroupLookup, shows=RegionalGroup):
    """A regional managed instance group, found by name or by self link."""

    region = RegionalGroup.region.but(mode="optional")

    arguments = (GroupLookup.name, GroupLookup.self_link, GroupLookup.project, region)
