"""What single and bulk per-instance configs share: their group, and the limit on disruption."""

from collections.abc import Collection, Mapping
from typing import Self

from gcefleet.client.errors import ApiError
from gcefleet.declare import Enum, Json, Plan, Str
from gcefleet.declare.codec import dig
from gcefleet.resources.base import Guarded, Regional, Zonal
from gcefleet.resources.groups.members import GROUPS, Members, is_too_disruptive, some
from gcefleet.resources.groups.policies import ACTIONS
from gcefleet.resources.links import Name, name_of, relative
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import DiagnosticError, warning
from gcefleet.values.value import UNKNOWN

UNAPPLIED = ("UNAPPLIED", "UNAPPLIED_DELETION")
_ALLOWED = ("most_disruptive_allowed_action",)


class Configs(Guarded):
    collection = GROUPS

    minimal_action = Enum("Least that a changed config does to its VM.", ACTIONS, default="NONE", local=True)
    most_disruptive_allowed_action = Enum(
        "Most that a changed or destroyed config may do to its VM.", ACTIONS, default="REPLACE", local=True
    )

    def group_link(self) -> str:
        raise NotImplementedError

    def members(self, session: Session) -> Members:
        link = self.group_link()
        path = f"{self.scope_path()}/{GROUPS}/{name_of(link)}"
        if "/" in link and not f"/{path}".endswith(f"/{relative(link)}"):
            detail = f"The link is to {relative(link)}, but project and location say {path}. Set them to match."
            raise DiagnosticError("The group is somewhere else", detail)
        return Members(session, path)

    def allowed_action(self) -> str:
        return self.most_disruptive_allowed_action or str(type(self).most_disruptive_allowed_action.default)

    async def apply_to_vms(self, names: Collection[str], session: Session) -> None:
        allowed = self.allowed_action()
        try:
            await self.members(session).apply_updates(names, minimal=self.minimal_action or "NONE", allowed=allowed)
        except ApiError as failure:
            if not is_too_disruptive(failure):
                raise
            detail = f"{failure}\n\nThe config of {some(names)} is stored, but not applied under {allowed}."
            raise DiagnosticError("The update needs more than the allowed action", detail, _ALLOWED) from failure

    async def note_unapplied(self, configs: Mapping[str, Json], session: Session) -> list[str]:
        """Record the action that each unapplied config needs, for the plan to weigh."""
        waiting = [name for name, config in configs.items() if config.get("status") in UNAPPLIED]
        members = await self.members(session).instances(waiting)
        needs = {name: await _needed_action(configs[name], member, session) for name, member in members.items()}
        session.notes["needs"] = needs
        return sorted(needs)

    def within_limit(self, names: Collection[str], notes: Json) -> list[str]:
        """Of the unapplied configs among the names, those that the allowed action lets us apply."""
        unknown = self[Configs.most_disruptive_allowed_action] is UNKNOWN
        limit = ACTIONS.index("REPLACE" if unknown else self.allowed_action())
        return [name for name, need in notes.get("needs", {}).items() if name in names and ACTIONS.index(need) <= limit]

    def plan_retries(self, names: Collection[str], plan: Plan[Self]) -> bool:
        """Whether an apply should retry some unapplied config. Warns of those that it may not."""
        retried = self.within_limit(names, plan.notes)
        needs = plan.notes.get("needs", {})
        if held := needs.keys() & set(names) - set(retried):
            need = max((needs[name] for name in held), key=ACTIONS.index)
            detail = (
                f"The config of {some(held)} is stored but not applied: that takes {need}, and "
                f"most_disruptive_allowed_action is {self.allowed_action()}. Raise it to let the next apply finish."
            )
            plan.diagnostics.append(warning("Per-instance config is not applied", detail, _ALLOWED))
        return bool(retried)


class InZonalGroup(Zonal, Configs):
    instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.instance_group_manager


class InRegionalGroup(Regional, Configs):
    region_instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.region_instance_group_manager


async def _needed_action(config: Json, member: Json, session: Session) -> str:
    """A new internal address or boot disk takes a new VM. The rest of a config is applied while it runs."""
    wanted = config.get("preservedState", {})

    def moved(kind: str, *path: str) -> set[str]:
        have = {**member.get("preservedStateFromPolicy", {}).get(kind, {})}
        have |= member.get("preservedStateFromConfig", {}).get(kind, {})
        targets = {key: dig(entry, path) for key, entry in wanted.get(kind, {}).items()}
        return {key for key, to in targets.items() if to and relative(to) != relative(dig(have.get(key), path) or "")}

    if moved("internalIPs", "ipAddress", "address"):
        return "REPLACE"
    if (disks := moved("disks", "source")) and "instance" in member:
        vm = await session.compute.find(relative(member["instance"])) or {}
        if any(disk.get("boot") and disk.get("deviceName") in disks for disk in vm.get("disks", [])):
            return "REPLACE"
    return "REFRESH"
