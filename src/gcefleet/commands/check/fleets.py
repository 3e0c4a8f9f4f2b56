"""The changes of a saved plan as the rules see them: once with their true values, and once without any secret."""

from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import Any

from gcefleet.commands.planned import Converter, undeclared
from gcefleet.commands.secrets import Secrets
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.change import Change, Fleet, references
from gcefleet.compute.groups.per_instance_config import PerInstanceConfig
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Managed
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import Constants, Links
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import UNKNOWN, Path

_NAMING = ("name", "name_prefix", "description")


class Fleets:
    def __init__(self, plan: SavedPlan, constants: Constants, sources: Sources) -> None:
        self._plan, self._constants = plan, constants
        self._converter = Converter(plan, constants, sources)
        self._members = list(_members(plan))
        self._links = cache(self._links_to)
        self._likeness = cache(self._likeness_of)
        self.true = self._fleet(None)

    @cached_property
    def public(self) -> dict[Planned, Change[Any]]:
        secrets = Secrets(self._plan)
        return self._fleet(secrets) if secrets else self.true

    def alone(self, resource: Planned) -> Change[Any]:
        """A change that is no part of the fleet, and so sees no neighbour."""
        return self._change(resource, None)

    def _fleet(self, secrets: Secrets | None) -> dict[Planned, Change[Any]]:
        changes = {each: self._change(each, secrets) for each in self._members}
        holders = {change: each for each, change in changes.items()}

        def hints(change: Change[Any], path: Path) -> Iterator[Change[Any]]:
            for reference in references(change.resource):
                if reference.path == path and change in holders:
                    target, sure = (
                        self._links(reference.collection, strict).target(holders[change], path)
                        for strict in (False, True)
                    )
                    if target in changes:
                        change.guessed |= set() if sure else {path}
                        yield changes[target]

        Fleet(changes.values(), hints)
        return changes

    def _change(self, each: Planned, secrets: Secrets | None) -> Change[Any]:
        old, new = secrets.masked(each) if secrets else (each.values.before, each.values.after)
        before = None if old is None or each.action == "create" else self._converter.before(each, old)
        if each.action == "none":
            after = before
        elif each.action == "delete":
            after = None
        else:
            after = self._converter.after(each, new or {}, secrets.hide if secrets else str)
        is_rehearsal = self._constants.provider_argument(each, "compute_custom_endpoint") is not None
        now = None if is_rehearsal else self._plan.document.timestamp
        change = Change(each.action, before, after, address=each.address, creates_first=each.creates_first, now=now)
        change.is_saved, change.is_stale = True, not (each.is_listed or each.is_data)
        change.is_official = each.address not in self._plan.served and _is_official(each, change.resource)
        if isinstance(before, PerInstanceConfig) and each.address in self._plan.served:
            before.status = before.status or "EFFECTIVE"
        for name, value in self._plan.hidden.get(each.address, {}).items() if before else ():
            if value and before and name in before.raw:
                before.raw[name] = value
            elif after:
                _make_unknown(after.raw, name.split("."))
        if each.action == "update" or change.resource.collection == "instanceTemplates":
            kind, values = type(change.resource), each.values
            was = undeclared(kind, values.before)
            change.undeclared = (
                was,
                was if each.action == "none" else undeclared(kind, values.after, values.after_unknown),
            )
        return change

    def _links_to(self, collection: str, strict: bool) -> Links:
        def likeness(each: Planned) -> Hashable:
            is_wanted = each in self.true and self.true[each].resource.collection == collection
            return self._likeness(each) if is_wanted else None

        return Links(self._plan, self._constants, likeness, strict=strict)

    def _likeness_of(self, each: Planned) -> Hashable:
        """What holds for a group on one template holds on its twin. Of other types it matters which is used."""
        change = self.true[each]
        if change.resource.collection != "instanceTemplates":
            return each
        sides = [side.raw for side in (change.before, change.after) if side]
        declared = [{k: v for k, v in raw.items() if k not in _NAMING} for raw in sides]
        return each.type, each.action, repr([declared, change.undeclared])


def _make_unknown(raw: Any, path: list[str]) -> None:
    if isinstance(raw, list):
        for item in raw:
            _make_unknown(item, path)
    elif isinstance(raw, dict) and path[0] in raw:
        if path[1:]:
            _make_unknown(raw[path[0]], path[1:])
        else:
            raw[path[0]] = UNKNOWN


def _is_official(each: Planned, resource: Managed) -> bool:
    """Ours may be installed under any name, but its plans list every attribute of its schema."""
    values = each.values
    listed = [
        *(values.after or values.before or ()),
        *(values.after_unknown if isinstance(values.after_unknown, dict) else ()),
    ]
    if isinstance(resource, Vm):
        return Vm.local_ssd_on_stop.name not in listed
    return isinstance(resource, PerInstanceConfig) and PerInstanceConfig.status.name not in listed


def _members(plan: SavedPlan) -> Iterator[Planned]:
    """Each resource that we know. A data source stands in for what no resource of the plan manages."""
    known = [each for each in plan.resources if each.type in RESOURCES]
    seen = {_identity(each) for each in known if not each.is_data}
    for each in known:
        if not each.is_data:
            if each.action != "none" or each.values.before is not None:
                yield each
        elif each.values.actions != ["read"] and each.values.before and _identity(each) not in seen:
            seen.add(_identity(each))
            yield each


def _identity(resource: Planned) -> tuple[str, ...]:
    values = resource.values.before or {}
    place = "zone" if values.get("zone") else "region" if "region" in resource.type or "policy" in resource.type else ""
    return resource.type, *(name_of(str(values.get(name))) for name in ("project", place, "name"))
