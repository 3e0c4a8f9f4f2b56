"""Many named members of a group as one resource."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Self

from gcefleet.declare import Block, NotYetKnownError, One, Plan, SetOf, Str, StrList
from gcefleet.resources.groups.configs import Configs, InRegionalGroup, InZonalGroup
from gcefleet.resources.groups.members import REMOVED_CONFIG, batches, is_bulk, is_leaving, some
from gcefleet.resources.groups.preserved_state import PreservedState
from gcefleet.resources.links import RESOURCE_NAME
from gcefleet.resources.session import IMPORTED, Session
from gcefleet.resources.steps import Run
from gcefleet.values.diagnostics import Diagnostic, DiagnosticError, error, warning
from gcefleet.values.value import UNKNOWN

_INSTANCES = ("instances",)


class Member(Block):
    name = Str("Name of the member and of its VM.", mode="required", check=RESOURCE_NAME)
    preserved_state = One(PreservedState, "What the member keeps when its VM is recreated.")


def _names_are_distinct(bulk: "BulkConfigs") -> Iterator[Diagnostic]:
    if repeated := [name for name, count in Counter(member.name for member in bulk.instances).items() if count > 1]:
        yield error("Duplicate member", f"More than one instances block is named {some(repeated)}.", _INSTANCES)


class BulkConfigs(Configs):
    """The names in state are the members that this resource owns. It touches no other."""

    instances = SetOf(Member, "The members.", match=[lambda member: member.name])
    # One edit can reach thousands of VMs, so replacing them has to be asked for.
    most_disruptive_allowed_action = Configs.most_disruptive_allowed_action.but(default="REFRESH")
    unapplied = StrList("Members whose VMs do not have their config yet.", mode="output", api=None)

    rules = (_names_are_distinct,)

    def by_name(self) -> dict[str, Member]:
        return {member.name: member for member in self.instances}

    def edited_since(self, prior: Self) -> list[str]:
        before = prior.by_name()
        return [
            name for name, new in self.by_name().items() if name in before and before[name].essence() != new.essence()
        ]

    async def change_members(self, prior: Self, session: Session) -> None:
        members, before, after = self.members(session), prior.by_name(), self.by_name()
        added = [member for name, member in after.items() if name not in before]
        stale = list(dict.fromkeys([*self.edited_since(prior), *self.within_limit(after, session.notes)]))
        configs = [after[name].to_api(self.place(session.defaults)) for name in stale]
        await self._refuse_taken_names(added, session)
        await self.refuse_rollout_beyond_limit(configs, session)
        await members.delete([name for name in before if name not in after])
        await members.put_configs(configs)
        await self._add(added, prior, session)
        await self.apply_to_vms(stale, session)

    updates = (Run(change_members, instances, unapplied),)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if (prior := plan.prior) is None:
            return
        try:
            names = self.by_name().keys()
        except NotYetKnownError:
            self[BulkConfigs.unapplied] = UNKNOWN
            if plan.notes.get("bulk_mode"):
                # An update cannot turn into a replacement during the apply, so assume that a name is new.
                self._plan_growth_in_bulk_mode(["a name that is not known yet"], prior.by_name(), plan)
            return
        edited = self.edited_since(prior)
        if self.plan_retries(names - edited, plan) or edited or not names >= set(prior.unapplied):
            self[BulkConfigs.unapplied] = UNKNOWN
        owned = prior.by_name().keys()
        if plan.notes.get("bulk_mode") and names - owned:
            self._plan_growth_in_bulk_mode(names - owned, names & owned, plan)
        if plan.notes.get(IMPORTED) and owned - names:
            detail = f"The import took every named member of the group. This plan deletes {some(owned - names)}."
            plan.diagnostics.append(warning("Imported members will be deleted", detail, _INSTANCES))

    def _plan_growth_in_bulk_mode(self, added: Collection[str], kept: Collection[str], plan: Plan[Self]) -> None:
        reason = f'A group with target_size_policy.mode = "BULK" can grow only from empty, so adding {some(added)}'
        if others := plan.notes.get("other_members"):
            detail = f"{reason} is impossible while it has {others} members that this resource does not own."
            plan.diagnostics.append(error("The group cannot grow", detail, _INSTANCES))
        elif kept and plan.prior and plan.prior.deletion_policy in ("PREVENT", "ABANDON"):
            detail = f"{reason} means deleting its VMs first, which deletion_policy forbids."
            plan.diagnostics.append(error("The group cannot grow", detail, _INSTANCES))
        elif kept:
            detail = f"{reason} deletes and recreates {some(kept)}."
            plan.diagnostics.append(warning("Every member will be recreated", detail, _INSTANCES))
            plan.replacing.append(_INSTANCES)

    async def create(self, session: Session) -> None:
        wanted, self.instances = self.instances, []
        await self._refuse_taken_names(wanted, session)
        await self._add(wanted, self, session)
        self.id = self.own_id()

    async def _refuse_taken_names(self, added: list[Member], session: Session) -> None:
        members = self.members(session)
        present = await members.instances([member.name for member in added])
        if taken := [name for name, member in present.items() if not is_leaving(member)]:
            detail = f"{members.path} already has {some(taken)}, which this resource did not make. Nothing was changed."
            raise DiagnosticError("The member already exists", detail, _INSTANCES)
        await members.delete(present)  # They are all leaving, so this only waits for their names.

    async def _add(self, added: list[Member], record: Self, session: Session) -> None:
        """Each call is entered in `record`, so that a failure loses none of its members."""
        members, place = self.members(session), self.place(session.defaults)
        calls = list(batches(added))
        if len(calls) > 1 and is_bulk(await members.group()):
            calls = [added]  # After a first call the group would no longer be empty.
        for batch in calls:
            await members.create([member.to_api(place) for member in batch], record._claim_on(batch))

    def _claim_on(self, batch: Sequence[Member]) -> Callable[[bool], None]:
        before = self.id, self.instances

        def claim(ours: bool) -> None:
            self.id, self.instances = (self.own_id(), [*before[1], *batch]) if ours else before

        return claim

    async def read(self, session: Session) -> Self | None:
        members = self.members(session)
        if (group := await session.compute.find(members.path)) is None:
            return None
        present = {name for name, member in (await members.instances()).items() if not is_leaving(member)}
        configs = await members.configs()
        configs = {name: config for name, config in configs.items() if config.get("status") not in REMOVED_CONFIG}
        owned = sorted(present.intersection(configs if session.importing else self.by_name()))
        if self.instances and not owned:
            return None
        # Without its config a member is no longer a named one, and a resize could take it.
        configs = {name: configs.get(name, {"name": name, "status": "UNAPPLIED"}) for name in owned}
        found = self.from_api({"instances": list(configs.values())}, self)
        found.unapplied = await self.note_unapplied(configs, session)
        session.notes |= {"bulk_mode": is_bulk(group), "other_members": len(present) - len(owned)}
        return found

    async def delete(self, session: Session) -> None:
        members = self.members(session)
        if await session.compute.find(members.path) is not None:
            await members.delete(self.by_name())


class ZonalBulkConfigs(InZonalGroup, BulkConfigs):
    """Many named members of a zonal group, made with one call."""

    terraform = "google_compute_bulk_per_instance_config"
    id_forms = (
        "projects/{project}/zones/{zone}/instanceGroupManagers/{instance_group_manager}",
        "{project}/{zone}/{instance_group_manager}",
        "{zone}/{instance_group_manager}",
        "{instance_group_manager}",
    )
    identity = (InZonalGroup.instance_group_manager, InZonalGroup.zone, Configs.project)


class RegionalBulkConfigs(InRegionalGroup, BulkConfigs):
    """Many named members of a regional group, made with one call."""

    terraform = "google_compute_region_bulk_per_instance_config"
    id_forms = (
        "projects/{project}/regions/{region}/instanceGroupManagers/{region_instance_group_manager}",
        "{project}/{region}/{region_instance_group_manager}",
        "{region}/{region_instance_group_manager}",
        "{region_instance_group_manager}",
    )
    identity = (InRegionalGroup.region_instance_group_manager, InRegionalGroup.region, Configs.project)
