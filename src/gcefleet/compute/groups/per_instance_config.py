"""One named member of a group."""

from collections.abc import Collection, Iterator
from typing import Self

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute.groups import inventory, preserved
from gcefleet.compute.groups.actions import exceeds
from gcefleet.compute.groups.configs import Configs, InRegionalGroup, InZonalGroup
from gcefleet.compute.groups.fields import PreservedState
from gcefleet.compute.groups.members import (
    REMOVED_CONFIG,
    UNAPPLIED,
    Members,
    is_in_force,
    is_leaving,
    is_taken,
    is_too_disruptive,
    looks_generated,
)
from gcefleet.compute.groups.ownership import made_by_us
from gcefleet.compute.groups.private import ConfigsPrivate
from gcefleet.compute.links import RESOURCE_NAME
from gcefleet.compute.resource import import_block
from gcefleet.compute.session import Session
from gcefleet.compute.updates import Run
from gcefleet.model import Bool, Effect, Json, One, Plan, Str
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, error, warning

_REMOVE = ("remove_instance_on_destroy",)
_DISK_MISSING = "DISK_MISSING"


class PerInstanceConfig(Configs):
    name = Str("Name of the member and of its VM.", mode="required", check=RESOURCE_NAME)
    preserved_state = One(PreservedState, "What the member keeps when its VM is recreated.", effect=Effect.APPLIED)
    remove_instance_on_destroy = Bool("On destroy, delete the VM too.", default=False, local=True)
    remove_instance_state_on_destroy = Bool(
        "On destroy, take the preserved state off the VM at once.", default=False, local=True
    )
    status = Str("EFFECTIVE once the VM has this config, and DISK_MISSING if it has lost a disk of it.", mode="output")

    def member_names(self) -> Collection[str]:
        return [self.name]

    def states(self) -> dict[str, PreservedState]:
        return {self.name: self.preserved_state} if self.preserved_state else {}

    def counts(self, config: Json) -> bool:
        # A destroy that has yet to take the state off the VM is not over.
        return is_in_force(config) or (self.remove_instance_state_on_destroy and self.status in REMOVED_CONFIG)

    async def put_and_apply(self, prior: Self, session: Session) -> None:
        edited = [self.name] if PerInstanceConfig.preserved_state.differs(prior, self) else []
        async with self.members(session).in_step():
            if edited or self.within_limit([self.name], session.private):
                await self._overwrite(prior, session)
                await self.apply_to_vms([self.name], session, edited=edited)
            await self.reattach_disks(prior, session)

    async def _overwrite(self, prior: Self, session: Session) -> None:
        members, config = self.members(session), self.to_api(self.place(session.defaults))
        await self.refuse_rollout_beyond_limit([config], session)
        if fingerprint := ConfigsPrivate.of(session.private).fingerprint:
            try:
                await members.put_configs([config | {"fingerprint": fingerprint}])
                return
            except ApiError as failure:
                if failure.status != 412:  # It may have changed with the status alone.
                    raise
        # A removal that the plan saw under way may have ended, which is no change by somebody else.
        is_gone = prior.status in REMOVED_CONFIG and not await members.configs([self.name])
        await members.put_configs([config] if is_gone else await self.onto_stored([config], prior, session))

    updates = (Run(put_and_apply, preserved_state, status),)

    async def update(self, prior: Self, session: Session) -> None:
        await super().update(prior, session)
        await self.mark_as_named(() if self._keeps_state() else ConfigsPrivate.of(session.private).exposed, session)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if (prior := plan.prior) is None:
            return
        if edited := PerInstanceConfig.preserved_state.differs(prior, self):
            ConfigsPrivate.of(plan.private).joining = False  # The plan of an edit says what it does to the VM.
            ConfigsPrivate.of(plan.private).inherited = []
            self.warn_of_lag([prior.name], plan)
        if edited or self.plan_retries([prior.name], plan):
            self[PerInstanceConfig.status] = UNKNOWN
        flag = self[PerInstanceConfig.remove_instance_on_destroy]
        if flag and not prior.remove_instance_on_destroy and self[PerInstanceConfig.name] == prior.name:
            detail = f"After this apply, a destroy of this resource will delete the VM {prior.name}, whoever made it."
            plan.diagnostics.append(warning(f"A destroy will delete the VM {prior.name}", detail, _REMOVE))

    def review_destroy(self, private: Private, successor: Self | None) -> Iterator[Diagnostic]:
        private = ConfigsPrivate.of(private)
        minimal, _ = private.vms.rollout or (None, None)
        if not (minimal and successor) or self.remove_instance_on_destroy or not self._keeps_state():
            return
        is_same = successor[PerInstanceConfig.name] == self.name and not private.group_goes
        if is_same and (exceeds(minimal, "REFRESH") or (self.preserved_state and self.preserved_state.internal_ip)):
            detail = (
                f"The group's PROACTIVE policy would disrupt {self.name} as its config goes, and again as the new one "
                "comes, which taking up a member may not do. Edit the config instead, or untaint it. For a new VM, "
                "first apply remove_instance_on_destroy = true."
            )
            yield error("The replacement would be refused", detail)

    async def create(self, session: Session) -> None:
        members = self.members(session)
        async with members.in_step():
            try:
                await self._join(members, proven=False)
            except ApiError as failure:
                if not is_taken(failure):
                    raise
                await self._join(members, proven=True)

    async def _join(self, members: Members, *, proven: bool) -> None:
        def claim(made: bool) -> None:
            self.id = self.own_id() if made else ""

        member = (await members.instances([self.name], proven=proven)).get(self.name)
        if member is not None and not is_leaving(member):
            # To delete the VM one day, we must have made the VM and not just its config.
            ours = await made_by_us(members, [self.name], created=self.remove_instance_on_destroy)
            await self._configure_existing(members, ours=bool(ours))
            return
        if member is not None:
            await members.delete({self.name: member})  # It is leaving, so this only waits for its name.
        await members.create([self.to_api(self.place(members.session.defaults))], claim)
        await self.mark_as_named(() if self._keeps_state() else [self.name], members.session)

    def _keeps_state(self) -> bool:
        return PerInstanceConfig.preserved_state.essence(self[PerInstanceConfig.preserved_state]) is not None

    async def _configure_existing(self, members: Members, *, ours: bool) -> None:
        """A destroyed config leaves its VM in the group, which may have one again. So does a crash."""
        session = members.session
        config = (await members.configs([self.name])).get(self.name)
        stored = self.from_api(config, self) if config and is_in_force(config) else None
        if stored and not ours:
            detail = f"{self.name} already has a per-instance config. To manage it here:\n\n{import_block(self)}"
            raise DiagnosticError("The member already exists", detail, ("name",))
        if self.remove_instance_on_destroy and not ours:
            detail = (
                f"{members.path} already has {self.name}, which this resource did not make, and a destroy would delete "
                "it. Nothing was changed. To take it up, apply without remove_instance_on_destroy, and set that in a "
                "later apply."
            )
            raise DiagnosticError("The member already exists", detail, _REMOVE)
        ConfigsPrivate.of(session.private).joining = True
        if stored and not PerInstanceConfig.preserved_state.differs(stored, self):
            if stored.status not in UNAPPLIED:
                self.id = self.own_id()
                return  # As after any create, its VM may still be on its way.
        else:
            configs = [self.to_api(self.place(session.defaults))]
            if stored and config and not self.may_overwrite(config, configs[0], session):
                self.id = self.own_id()
                return
            await self.refuse_rollout_beyond_limit(configs, session)
            await members.put_configs(configs, new=True)
        self.id = self.own_id()
        if not ours:
            detail = f"{self.name} was a member of {members.path} already. It now has this config, and keeps its VM."
            session.warn(f"Took up the existing member {self.name}", detail, ("name",))
        try:
            await self.apply_to_vms([self.name], session)
        except (ClientError, DiagnosticError) as failure:
            # An error would taint the resource, and replacing it may delete a VM that was there before us.
            session.warn("Per-instance config is not applied", str(failure), ("preserved_state",))

    async def read(self, session: Session) -> Self | None:
        members = self.members(session)
        await members.catch_up()
        try:
            config = (await members.configs([self.name])).get(self.name)
        except ApiError as failure:
            if failure.status == 404:
                return None
            raise
        private = ConfigsPrivate.of(session.private)
        private.fingerprint, private.exposed = (config or {}).get("fingerprint", ""), []
        if config is None:
            config = await self._without_config(members)
        # A destroy that has yet to take the state off the VM is not over.
        if config is None or not (is_in_force(config) or self.remove_instance_state_on_destroy):
            return None
        await self.learn_unapplied({self.name: config}, session)
        private.joining &= config.get("status") in UNAPPLIED
        if private.joining and await members.behind(await members.instances([self.name])):
            private.needs = {self.name: "REPLACE"}  # The update would bring the newest template, and be refused.
        private.inventory = await inventory.of_members(members, [self.name])
        return self.from_api(config | ({"status": _DISK_MISSING} if private.lacking else {}), self)

    async def _without_config(self, members: Members) -> Json | None:
        """For a member that keeps nothing, Google may store no config."""
        member = None if self._keeps_state() else (await members.instances([self.name])).get(self.name)
        if member is None or is_leaving(member):
            return None
        if looks_generated(self.name, await members.group()):
            ConfigsPrivate.of(members.session.private).exposed = [self.name]
        return {"name": self.name, "status": "EFFECTIVE"}

    async def delete(self, session: Session) -> None:
        members = self.members(session)
        async with members.in_step():
            if self.remove_instance_on_destroy:
                await self.delete_all_members(session)
                return
            if (successor := ConfigsPrivate.of(session.private).successor) and members.path in successor.groups_going:
                await preserved.spare(members, await members.instances([self.name]), successor.links)
            await self._delete_config(members)

    async def _delete_config(self, members: Members) -> None:
        session = members.session
        try:
            if self.status not in REMOVED_CONFIG:
                await self.refuse_rollout_beyond_limit([{"name": self.name}], session)
                await members.delete_configs([self.name])
        except ApiError:
            if await session.compute.find(members.path) and is_in_force((await members.configs()).get(self.name)):
                raise
            return
        if self.remove_instance_state_on_destroy:
            try:
                vms = await members.instances([self.name])
                await members.apply_updates(vms, minimal="NONE", allowed=self.allowed_action())
                await members.until_applied([self.name])
            except ApiError as failure:
                if not is_too_disruptive(failure):
                    raise
                detail = f"{failure}\n\nThe config is deleted. {self.name} keeps its state until it is next updated."
                session.warn("Preserved state stays on the VM", detail, ("most_disruptive_allowed_action",))


class ZonalPerInstanceConfig(InZonalGroup, PerInstanceConfig):
    """A named member of a zonal group, with the state that it keeps."""

    terraform = "google_compute_per_instance_config"
    id_forms = (
        "{project}/{zone}/{instance_group_manager}/{name}",
        "projects/{project}/zones/{zone}/instanceGroupManagers/{instance_group_manager}/{name}",
        "{zone}/{instance_group_manager}/{name}",
        "{instance_group_manager}/{name}",
    )
    identity = (PerInstanceConfig.name, InZonalGroup.instance_group_manager, InZonalGroup.zone, Configs.project)


class RegionalPerInstanceConfig(InRegionalGroup, PerInstanceConfig):
    """A named member of a regional group, with the state that it keeps."""

    terraform = "google_compute_region_per_instance_config"
    id_forms = (
        "{project}/{region}/{region_instance_group_manager}/{name}",
        "projects/{project}/regions/{region}/instanceGroupManagers/{region_instance_group_manager}/{name}",
        "{region}/{region_instance_group_manager}/{name}",
        "{region_instance_group_manager}/{name}",
    )
    identity = (
        PerInstanceConfig.name,
        InRegionalGroup.region_instance_group_manager,
        InRegionalGroup.region,
        Configs.project,
    )
