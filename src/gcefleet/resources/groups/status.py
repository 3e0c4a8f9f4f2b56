"""What a group reports about its progress, and waiting on it."""

from collections import Counter

from gcefleet.declare import Block, Bool, Json, One, Str
from gcefleet.resources import shortage
from gcefleet.resources.groups.members import Members, last_errors
from gcefleet.values.diagnostics import DiagnosticError

# Errors of a member's last attempt that the group's endless retries will not get past.
_PERMANENT = ("INVALID_", "NOT_FOUND", "RESOURCE_NOT_FOUND", "QUOTA_EXCEEDED", "UNSUPPORTED_OPERATION")


class VersionTarget(Block):
    is_reached = Bool("Every member runs the version that it should.", mode="output")


class AllInstancesStatus(Block):
    effective = Bool("Every member has the all-instances config.", mode="output")
    current_revision = Str("Revision of that config.", mode="output")


class ConfigsStatus(Block):
    all_effective = Bool("Every per-instance config is applied.", mode="output")


class StatefulStatus(Block):
    has_stateful_config = Bool("The group preserves something.", mode="output")
    per_instance_configs = One(ConfigsStatus, "State of the per-instance configs.", mode="output")


class Status(Block):
    is_stable = Bool("No member is being changed.", mode="output")
    version_target = One(VersionTarget, "Progress of a rollout.", mode="output")
    all_instances_config = One(AllInstancesStatus, "Progress of the all-instances config.", mode="output")
    stateful = One(StatefulStatus, "Progress of the preserved state.", mode="output")

    def is_updated(self) -> bool:
        stateful = self.stateful
        configs = stateful.per_instance_configs if stateful and stateful.has_stateful_config else None
        return (
            (self.version_target is None or self.version_target.is_reached)
            and (self.all_instances_config is None or self.all_instances_config.effective)
            and (configs is None or configs.all_effective)
        )


def _is_stuck(member: Json) -> bool:
    if member.get("instanceStatus") == "PENDING":
        return False  # A Flex-start VM queues for quota as it does for capacity.
    return any(error.get("code", "").startswith(_PERMANENT) for error in last_errors(member))


async def wait_for_members(members: Members, *, updated: bool) -> None:
    """Until the group is stable and, if asked, up to date. Giving up names what holds the members back."""
    errors: list[Json] = []

    def summary() -> str:
        counts = Counter(f"{error.get('message')} ({error.get('code')})" for error in errors)
        lines = "".join(f"\n{count} of its members: {message}" for message, count in counts.most_common(5))
        return lines + "".join(dict.fromkeys(shortage.advice(error.get("code", "")) for error in errors))

    async def settled() -> bool | None:
        status = Status.from_api((await members.group()).get("status", {}))
        if status.is_stable and (not updated or status.is_updated()):
            return True
        listed = (await members.instances()).values()
        errors[:] = [error for member in listed for error in last_errors(member)]
        if any(map(_is_stuck, listed)):
            raise DiagnosticError("The group cannot create its VMs", members.path + summary(), ("wait_for_instances",))
        return None

    goal = "up to date" if updated else "stable"
    await members.session.compute.poll(settled, lambda: f"{members.path} to be {goal}{summary()}")
