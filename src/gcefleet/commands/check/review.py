"""Holding each change of a saved plan against the rules and the preview."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar

from gcefleet.commands.check import other_types
from gcefleet.commands.check.fleets import Fleets
from gcefleet.commands.check.report import Disrupted, Found, Report
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.disruption import Disruption, anything, total
from gcefleet.compute.rules.check import Finding, findings
from gcefleet.compute.rules.preview import preview
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import Constants
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import Key, Path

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
    others = [Disrupted(each, one) for each in plan.resources for one in other_types.disruptions(each)]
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
        found = preview(fleets.alone(resource)) if resource.type in RESOURCES else other_types.disruptions(resource)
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
