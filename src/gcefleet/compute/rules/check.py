"""Every rule, and holding a change against them. A module is imported when a plan first needs it."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

from gcefleet.compute.change import Change
from gcefleet.compute.resource import Managed
from gcefleet.compute.rule import Fault, Rule, RuleSet
from gcefleet.model import NotYetKnownError
from gcefleet.terraform.values import Path

_VMS = ("instances", "instanceTemplates")
_GROUPS = "instanceGroupManagers"  # Also the collection of per-instance configs.
# Under gcefleet.compute, each with the API collections of the types that its rules check.
_MODULES = {
    "rules.provisioning": _VMS,
    "rules.reservations": (*_VMS, "reservations", "futureReservations"),
    "rules.machines": (*_VMS, "resourcePolicies", "reservations"),
    "rules.placement": (*_VMS, "resourcePolicies"),
    "groups.rules": (_GROUPS, "instanceTemplates"),
    "groups.capacity_rules": (_GROUPS, "resizeRequests", "autoscalers"),
    "rollouts.rules": ("rollouts", _GROUPS),
    "pools.rules": ("instancePools",),
    "rules.official": ("instances", "disks", "addresses"),
}


def rule_sets(collection: str = "") -> list[RuleSet]:
    """All, or those that may cover an API collection."""
    names = (name for name, collections in _MODULES.items() if collection in ("", *collections))
    modules = (import_module(f"gcefleet.compute.{name}") for name in names)
    return [each for module in modules for each in vars(module).values() if isinstance(each, RuleSet)]


@cache
def rules_for(resource: type[Managed]) -> list[Rule]:
    sets = rule_sets(resource.collection) if resource.collection else []
    return [rule for rules in sets for rule in rules if issubclass(resource, rule.types)]


class Finding(NamedTuple):
    rule: Rule
    severity: Literal["error", "warning"]
    path: Path
    advice: str


def findings(change: Change[Any], ignored: Collection[str] = ()) -> Iterator[Finding]:
    """Nothing is held against a destroy, nor against what was already so in a resource that Google took."""
    # A VM names a future reservation by plain text, so a provider may meet the new VM before the unchanged reservation.
    if change.action == "delete" or (change.action == "none" and change.resource.collection != "futureReservations"):
        return
    kind: type = type(change.resource)
    for rule in rules_for(kind):
        if rule.id in ignored or not (faults := _faults(rule, change)):
            continue
        standing = _faults(rule, _as_it_was(change)) if change.action == "update" else []
        for fault in faults:
            if fault not in standing:
                yield Finding(rule, rule.severity_on(kind), *fault)


def _faults(rule: Rule, change: Change[Any]) -> list[Fault]:
    found: list[Fault] = []
    with suppress(NotYetKnownError):
        for fault in rule.check(change):
            found.append(fault)
    return list(dict.fromkeys(found))


def _as_it_was(change: Change[Any]) -> Change[Any]:
    earlier = change.fleet and change.fleet.as_it_was(change)
    return earlier or replace(change, action="none", after=change.before, fleet=None)


VARIABLE = "GCEFLEET_IGNORE_RULES"


def ignored_by_environment() -> list[str]:
    return re.findall(r"[^\s,]+", os.environ.get(VARIABLE, ""))


def unknown_rules(ids: Collection[str]) -> Iterator[str]:
    """A sentence on each id that names no rule."""
    from difflib import get_close_matches

    known = [rule.id for rules in rule_sets() for rule in rules] if ids else []
    for name in sorted(set(ids).difference(known)):
        hint = "".join(f' Did you mean "{near}"?' for near in get_close_matches(name, known, 1))
        yield f"There is no rule {json.dumps(name)} to ignore.{hint}"
