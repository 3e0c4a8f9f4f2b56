"""What the plans of one command do to groups and their members, where one resource undoes another.

Terraform applies unrelated resources in any order, and no apply sees another's plan. So the later plan refuses.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gcefleet.compute.groups.bulk import BulkConfigs
from gcefleet.compute.groups.configs import Configs, PartOfGroup
from gcefleet.compute.groups.group import Group
from gcefleet.compute.groups.members import member_keys, some
from gcefleet.compute.groups.per_instance_config import PerInstanceConfig
from gcefleet.compute.groups.private import ConfigsPrivate
from gcefleet.compute.groups.size import POOLS
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Managed
from gcefleet.model import Defaults, NotYetKnownError
from gcefleet.model.private import Private
from gcefleet.terraform.values import Diagnostic, DiagnosticError, error

Roles = Iterator[tuple[str, set[str]]]  # What a resource does, and to which members, disks, addresses or groups.


class _Clash(NamedTuple):
    roles: tuple[str, str]
    summary: str
    detail: str


_MOVE = (
    "One resource gives up {} and another names it, and the VM cannot be handed over in an apply. If the resource "
    'only has a new address, add a `moved` block. To keep the VM, drop the name under deletion_policy = "ABANDON", '
    "and import the other resource in the same apply, after `terraform state rm` if it is in state: an imported bulk "
    "resource keeps just the members that it names. For a new VM, drop the name in one apply and add it in the next."
)
_CLASHES = (
    _Clash(("drops", "names"), "A member moves between resources", _MOVE),
    _Clash(("leaves", "adds"), "A member moves between resources", _MOVE),
    _Clash(
        ("deletes", "holds"),
        "A disk or address that is still named would be deleted",
        '{} goes with a member that one resource deletes, while another resource names it. First apply "NEVER" as '
        "its delete_rule or auto_delete, or add a `moved` block, so that one resource has both names.",
    ),
    _Clash(
        ("strands", "takes"),
        "A disk or address stays on its old VM",
        "A new member names {}, which stays on the VM of a member that this plan gives up. First apply "
        "remove_instance_on_destroy or remove_instance_state_on_destroy to the old config, or take it out of that.",
    ),
    _Clash(
        ("remakes", "stays in"),
        "The group is replaced under its members",
        "The group {} is replaced, which deletes its configs and resize requests, and one of those does not refer to "
        "the group's resource. Name the group by that resource's `name`, or add it to `depends_on`.",
    ),
    _Clash(
        ("shrinks", "is exposed in"),
        "A size could take a named member",
        "The group {} shrinks, and has named members without a config whose names look like its own. Leave its sizes "
        "unset for one apply that edits the resource of those members, which stores their configs. A new `timeouts` "
        "block is edit enough.",
    ),
)


class Conflicts:
    def __init__(self, defaults: Defaults) -> None:
        self._defaults = defaults
        self._roles: defaultdict[str, set[str]] = defaultdict(set)

    def enter(self, before: Managed | None, after: Managed | None, private: Private, *, kept: bool) -> list[Diagnostic]:
        """`kept` says that `after` is the very resource that `before` is, and no replacement."""
        own: dict[str, set[str]] = {}
        # What is unknown gets its turn in the plan during the apply, and a bad link has an error of its own.
        with suppress(NotYetKnownError, DiagnosticError):
            for role, keys in self._roles_of(before, after, private, kept):
                own[role] = keys
                self._roles[role] |= keys
        found = []
        for (one, other), summary, detail in _CLASHES:
            if keys := (own.get(one, set()) & self._roles[other]) | (own.get(other, set()) & self._roles[one]):
                found.append(error(summary, detail.format(some(set(map(name_of, keys))))))
        return found

    def _roles_of(self, before: Managed | None, after: Managed | None, private: Private, kept: bool) -> Roles:
        if isinstance(before, Group) and after:
            if not kept:
                yield "remakes", {before.path()}
            elif any(_is_less(after.raw[pool.attribute], before.raw[pool.attribute]) for pool in POOLS):
                yield "shrinks", {before.path()}
        if kept and isinstance(before, PartOfGroup):
            yield "stays in", {before.group_path()}
            yield (
                "is exposed in",
                {before.group_path()} if isinstance(private, ConfigsPrivate) and private.exposed else set(),
            )
        if isinstance(before, Configs | None) and isinstance(after, Configs | None):
            yield from self._of_configs(before, after, private, kept)

    def _of_configs(self, before: Configs | None, after: Configs | None, private: Private, kept: bool) -> Roles:
        old, new = _members(before), _members(after)
        had = before.holdings(self._defaults) if before else []
        has = after.holdings(self._defaults) if after else []
        held = {each.link for _, each in has if each.link}
        yield from {"names": new, "adds": new - old, "holds": held}.items()
        known = set(map(name_of, old & new))
        yield "takes", {each.link for name, each in has if name not in known}
        if before is None or not (dropped := old - new):
            return
        names = set(map(name_of, dropped))
        theirs = [each for name, each in had if name in names]
        is_left = before.deletion_policy == "ABANDON"
        if kept and isinstance(after, BulkConfigs):
            is_left = after.leaves_dropped(private)
        yield "leaves" if is_left else "drops", dropped
        is_single = isinstance(before, PerInstanceConfig)
        if not is_left and (not is_single or before[PerInstanceConfig.remove_instance_on_destroy]):
            yield "deletes", {each.link for each in theirs if each.goes_with_member} - held
        elif is_left or not (before[PerInstanceConfig.remove_instance_state_on_destroy] or _rolls_out(private)):
            yield "strands", {each.link for each in theirs if not each.is_shared}


def _members(configs: Configs | None) -> set[str]:
    return set(member_keys(configs.group_path(), configs.member_names())) if configs else set()


def _is_less(planned: object, current: int | None) -> bool:
    return isinstance(planned, int) and planned < (current or 0)


def _rolls_out(private: Private) -> bool:
    """A PROACTIVE group takes the state of a deleted config off its VM."""
    return ConfigsPrivate.of(private).vms.rollout is not None
