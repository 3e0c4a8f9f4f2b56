"""One named member of a group."""

from typing import Self

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.declare import Bool, One, Plan, Str
from gcefleet.resources.groups.configs import Configs, InRegionalGroup, InZonalGroup
from gcefleet.resources.groups.members import REMOVED_CONFIG, is_leaving, is_too_disruptive
from gcefleet.resources.groups.preserved_state import PreservedState
from gcefleet.resources.links import RESOURCE_NAME
from gcefleet.resources.session import Session
from gcefleet.resources.steps import Run
from gcefleet.values.diagnostics import DiagnosticError
from gcefleet.values.value import UNKNOWN


class PerInstanceConfig(Configs):
    name = Str("Name of the member and of its VM.", mode="required", check=RESOURCE_NAME)
    preserved_state = One(PreservedState, "What the member keeps when its VM is recreated.")
    remove_instance_on_destroy = Bool("On destroy, delete the VM too.", default=False, local=True)
    remove_instance_state_on_destroy = Bool(
        "On destroy, take the preserved state off the VM at once.", default=False, local=True
    )
    status = Str("EFFECTIVE once the VM has this config.", mode="output")

    async def put_and_apply(self, prior: Self | None, session: Session) -> None:
        await self._put(session)
        await self.apply_to_vms([self.name], session)

    async def _put(self, session: Session) -> None:
        configs = [self.to_api(self.place(session.defaults))]
        await self.refuse_rollout_beyond_limit(configs, session)
        await self.members(session).put_configs(configs)

    updates = (Run(put_and_apply, preserved_state, status),)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        prior = plan.prior
        if prior and (PerInstanceConfig.preserved_state.differs(prior, self) or self.plan_retries([prior.name], plan)):
            self[PerInstanceConfig.status] = UNKNOWN

    async def create(self, session: Session) -> None:
        members = self.members(session)
        member = (await members.instances([self.name])).get(self.name)
        if member is not None and not is_leaving(member):
            await self._give_back(session)
            return
        if member is not None:
            await members.delete([self.name])  # It is leaving, so this only waits for its name.

        def claim(ours: bool) -> None:
            self.id = self.own_id() if ours else ""

        await members.create([self.to_api(self.place(session.defaults))], claim)

    async def _give_back(self, session: Session) -> None:
        """A destroyed config leaves its VM in the group, which may have one again."""
        if self.name in await self.members(session).named():
            detail = f'{self.name} already has a per-instance config. To manage it here, import "{self.own_id()}".'
            raise DiagnosticError("The member already exists", detail, ("name",))
        await self._put(session)
        self.id = self.own_id()
        try:
            await self.apply_to_vms([self.name], session)
        except (ClientError, DiagnosticError) as failure:
            # An error would taint the resource, and replacing it may delete a VM that was there before us.
            session.warn("Per-instance config is not applied", str(failure), ("preserved_state",))

    async def read(self, session: Session) -> Self | None:
        members = self.members(session)
        try:
            config = (await members.configs([self.name])).get(self.name)
        except ApiError as failure:
            if failure.status == 404:
                return None
            raise
        # A destroy that has yet to take the state off the VM is not over.
        if config is None or (config.get("status") in REMOVED_CONFIG and not self.remove_instance_state_on_destroy):
            return None
        await self.note_unapplied({self.name: config}, session)
        return self.from_api(config, self)

    async def delete(self, session: Session) -> None:
        members = self.members(session)
        if self.remove_instance_on_destroy:
            if await session.compute.find(members.path) is not None:
                await members.delete([self.name])
            return
        if (current := await self.read(session)) is None:
            return
        if current.status not in REMOVED_CONFIG:
            await self.refuse_rollout_beyond_limit([{"name": self.name}], session)
            await members.delete_configs([self.name])
        if self.remove_instance_state_on_destroy:
            try:
                await members.apply_updates([self.name], minimal="NONE", allowed=self.allowed_action())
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
