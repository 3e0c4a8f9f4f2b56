"""Holding each change of a saved plan against the rules and the preview."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import takewhile
from typing import Any, TypeVar

from gcefleet.commands.check.report import Disrupted, Found, Report
from gcefleet.commands.planned import Converter, undeclared
from gcefleet.commands.secrets import Secrets
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.change import Change, Fleet, references
from gcefleet.compute.disruption import Disruption, anything, is_spared, total
from gcefleet.compute.groups.per_instance_config import PerInstanceConfig
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Managed
from gcefleet.compute.rules.check import Finding, findings
from gcefleet.compute.rules.preview import preview
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import Constants, Links
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import UNKNOWN, Key, Path

# Each with what it holds one of.
_HOLD_ONE = {
    "google_compute_instance_from_machine_image": "VM",
    "google_compute_global_address": "address",
    "google_compute_snapshot": "snapshot",
    "google_compute_region_snapshot": "snapshot",
    "google_compute_instant_snapshot": "snapshot",
    "google_compute_region_instant_snapshot": "snapshot",
    "google_compute_image": "image",
    "google_compute_machine_image": "image",
    "google_compute_storage_pool": "storage pool",
}
_HOLD_VMS = (
    "google_compute_node_group",
    "google_container_cluster",
    "google_container_node_pool",
    "google_dataproc_cluster",
    "google_notebooks_instance",
    "google_tpu_node",
    "google_tpu_v2_queued_resource",
    "google_tpu_v2_vm",
    "google_workbench_instance",
)
_PROJECT = "google_project"
_LABELS = {"labels", "effective_labels", "terraform_labels", "label_fingerprint"}
_HARMLESS = _LABELS | {"description", "deletion_policy", "deletion_protection", "timeouts", "allow_stopping_for_update"}
_HARMLESS_TO_ONE_VM = _HARMLESS | {"metadata", "metadata_fingerprint", "tags", "tags_fingerprint"}


def disruptions(resource: Planned) -> list[Disruption]:
    """No value is quoted, so none that is sensitive."""
    kind, before, unit = resource.type, resource.values.before or {}, _HOLD_ONE.get(resource.type)
    if resource.is_data or resource.action in ("none", "create") or not (unit or kind in (*_HOLD_VMS, _PROJECT)):
        return []
    if resource.action != "update":
        if is_spared(before) or before.get("skip_delete") is True:
            return []
        cause = f"the {kind} is {'replaced' if resource.action == 'replace' else 'destroyed'}"
        verb = "release" if unit == "address" else "delete"
        return [Disruption("REPLACE", verb, 1 if unit else None, (), cause, certain=bool(unit), unit=unit or "VM")]
    cause = f"gcefleet does not know what this edit of a {kind} does"
    if unit == "VM" and _edited(resource) - _HARMLESS_TO_ONE_VM:
        return [Disruption("RESTART", "restart or stop", 1, (), cause, certain=False)]
    if kind in _HOLD_VMS and _edited(resource) - _HARMLESS:
        return [Disruption("REPLACE", "recreate or delete", None, (), cause, certain=False)]
    return []


def _edited(resource: Planned) -> set[str]:
    before, after, unknown = resource.values.before or {}, resource.values.after or {}, resource.values.after_unknown
    names = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    return names | ({name for name, mark in unknown.items() if mark is True} if isinstance(unknown, dict) else set())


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


# The verdict comes from the true values. Words and numbers are kept only if a second run, which sees no secret, gives
# the same: so no rule can print a secret, or anything that it worked out from one.


T = TypeVar("T")

_WITHHELD = "The details are left out, since they depend on a sensitive value."
_WITHHELD_CAUSE = "of a change that involves a sensitive value"
_UNCHECKED = anything("gcefleet could not check this resource")


def check(plan: SavedPlan, sources: Sources, ignored: Collection[str] = (), limit: str | None = None) -> Report:
    constants = Constants(plan)
    fleets = Fleets(plan, constants, sources)
    report = Report(limit, plan.skipped(RESOURCES))
    countable: list[Disruption] = []
    for resource, change in fleets.true.items():
        if resource.action == "none":
            continue
        report.checked += 1
        listed = constants.provider_argument(resource, "ignore_rules")
        off = [*ignored, *listed] if isinstance(listed, list) else ignored
        try:
            report.findings += _findings(fleets, resource, off)
            found = _disruptions(fleets, resource, preview(change))
        except Exception:  # Its text may hold a secret, and the other resources can still be checked.
            report.unchecked.append(resource.address)
            found = [(_UNCHECKED, _UNCHECKED)]
        for true, shown in found:
            report.disruptions.append(Disrupted(resource, shown))
            countable.append(true._replace(count=shown.count))
    others = [Disrupted(each, one) for each in plan.resources for one in disruptions(each)]
    others += [Disrupted(each, one) for each in plan.deferred() for one in _deferred(fleets, each)]
    report.disruptions += others
    countable += [each.disruption for each in others]
    report.totals = total(countable)
    if plan.document.configuration is None and report.checked:
        report.notes.append("The plan has no configuration section, so rules that read an unknown value were deferred.")
    if not plan.document.complete:
        report.notes.append("The plan is partial, as with -target. What it leaves out was not checked.")
    return report


def _deferred(fleets: Fleets, resource: Planned) -> list[Disruption]:
    """Only the level is told, which gives no secret away."""
    try:
        found = preview(fleets.alone(resource)) if resource.type in RESOURCES else disruptions(resource)
    except Exception:
        found = [_UNCHECKED]
    cause = "Terraform has deferred a change that would"
    return [Disruption(each.action, each.verb, None, (), cause, certain=False, unit=each.unit) for each in found]


def _findings(fleets: Fleets, resource: Planned, ignored: Collection[str]) -> list[Found]:
    change = fleets.true[resource]
    found = list(findings(change, ignored))
    if found and (public := fleets.public[resource]) is not change:
        harmless = _attempt(lambda: findings(public, ignored))
        found = list(dict.fromkeys(each if each in harmless else _withheld(each) for each in found))
    return [Found(resource, each) for each in found]


def _withheld(finding: Finding) -> Finding:
    return finding._replace(path=_keyless(finding.path), advice=f"{finding.rule.title} {_WITHHELD}")


def _disruptions(fleets: Fleets, resource: Planned, found: list[Disruption]) -> list[tuple[Disruption, Disruption]]:
    """Each as it is, and as it may be shown."""
    if not found or (public := fleets.public[resource]) is fleets.true[resource]:
        return [(each, each) for each in found]
    harmless = _attempt(lambda: preview(public))
    return [(each, _shown(each, harmless)) for each in found]


def _shown(true: Disruption, harmless: list[Disruption]) -> Disruption:
    twins = [each for each in harmless if (each.action, each.unit) == (true.action, true.unit)]
    return true._replace(
        count=true.count if any(each.count == true.count for each in twins) else None,
        names=true.names if any(each.names == true.names for each in twins) else (),
        cause=true.cause if any(each.cause == true.cause for each in twins) else _WITHHELD_CAUSE,
        path=true.path if any(each.path == true.path for each in twins) else _keyless(true.path),
        scope="",
    )


def _attempt(run: Callable[[], Iterable[T]]) -> list[T]:
    """A stand-in for a secret need not be a value that the code can work with."""
    with suppress(Exception):
        return list(run())
    return []


def _keyless(path: Path) -> Path:
    return tuple(takewhile(lambda step: not isinstance(step, Key), path))
