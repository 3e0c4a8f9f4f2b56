"""What there is to say about a plan beyond its values: the rules that it breaks, and the VMs that it disrupts."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any

from gcefleet.compute.change import Change, FleetSoFar, Hints
from gcefleet.compute.disruption import Disruption, deed, describe, total, verb_for
from gcefleet.compute.resource import Managed
from gcefleet.compute.rules.check import VARIABLE, Finding, findings, ignored_by_environment, unknown_rules
from gcefleet.compute.wording import amount, plural
from gcefleet.model.plan import Planned, with_defaults
from gcefleet.model.private import Private
from gcefleet.terraform.values import Action, Diagnostic, Unknown, is_known, warning

# Of the warnings that share a summary Terraform shows one, and a provider never knows which resource is the last. So
# the first few get a summary of their own, and later ones share a summary that bounds the count so far: the highest of
# those covers the whole plan.
_NAMED = 10
# Terraform cannot fold warnings on blocks that have left the files, so past this many a destroy is only counted.
_DESTROYS_SAID = 20
_ONE_OF_MANY = (
    "More resources are affected than Terraform can show. The highest count in these headings covers all of this "
    "provider's so far, and `gcefleet check` gives the exact total. For this one resource alone:"
)


class Announcer:
    def __init__(self) -> None:
        self._resources = 0
        self._summaries: set[str] = set()
        self._named: dict[str, Sequence[Disruption]] = {}  # By summary.
        self._counts: Counter[tuple[str, str]] = Counter()  # By verb and unit.
        self._uncounted: set[tuple[str, str]] = set()

    def warning(self, heading: str, found: Sequence[Disruption], *, is_destroy: bool) -> list[Diagnostic]:
        place = f" in {found[0].scope}" if found[0].scope else ""
        summary, detail = f"{heading}: {', '.join(map(deed, found))}{place}", describe(found)
        # A group and its configs lose the same VMs, which must not count twice.
        if (earlier := self._named.get(summary)) and total([*earlier, *found]) == total(earlier):
            return [warning(summary, detail, found[0].path)]
        self._resources += 1
        kinds = list(dict.fromkeys(map(self._count, found)))
        if self._resources > _NAMED or summary in self._summaries:
            summary = f"{heading}: counted so far, this apply may {' and '.join(map(self._bound, kinds))}"
            detail = f"{_ONE_OF_MANY}\n\n{detail}"
            if is_destroy and self._resources > _DESTROYS_SAID and summary in self._summaries:
                return []
        elif all(each.count is not None for each in found):
            self._named[summary] = found
        self._summaries.add(summary)
        return [warning(summary, detail, found[0].path)]

    def _count(self, each: Disruption) -> tuple[str, str]:
        kind = verb_for(each.action, each.unit), each.unit
        if each.count is None:
            self._uncounted.add(kind)
        else:
            self._counts[kind] += each.count
        return kind

    def _bound(self, kind: tuple[str, str]) -> str:
        verb, unit = kind
        if kind in self._uncounted:
            return f"{verb} any number of {plural(unit)}"
        so_far = self._counts[kind]
        bound = next(limit for power in count(1) for step in (1, 2, 5) if (limit := step * 10**power) >= so_far)
        return f"{verb} up to {amount(bound, unit)}"


# The summary of each warning of disruption starts with one of these.
DISRUPTIVE = "Running VMs or reserved capacity are affected"
LOSSY = "Disks, addresses or idle VMs are affected"

log = logging.getLogger(__name__)


class Review:
    def __init__(
        self,
        ignored: list[str] | Unknown | None = None,
        hints: Hints | None = None,
        *,
        real_time: bool = False,
        standing_in: bool = False,
    ) -> None:
        # The official provider's block has no ignore_rules.
        self._switch = f"the environment variable {VARIABLE}" if standing_in else "the provider's ignore_rules"
        self._real_time = real_time  # Another endpoint may be an emulator, whose clock is virtual.
        self._deferred = not is_known(ignored)  # Terraform plans again before it applies.
        listed = ignored if isinstance(ignored, list) and not self._deferred else []
        self._ignored = {*listed, *ignored_by_environment()}
        self._fleet = FleetSoFar(hints=hints)
        self._announcer = Announcer()

    def misspelt_rules(self) -> Iterator[Diagnostic]:
        """No error, since a configuration may name a rule of a later release."""
        for problem in unknown_rules(self._ignored):
            yield warning("Unknown rule", problem)

    def of(
        self, change: Change[Any], so_far: Sequence[Diagnostic] = (), *, is_announced: bool = False
    ) -> list[Diagnostic]:
        """The guards against loss come in `so_far`. Neither ignore_rules nor a failure here drops one of them."""
        found = list(so_far)
        try:
            found += self._broken_rules(change)
        except Exception as failure:  # Advice that fails must not stop a plan.
            found.append(_bug(failure, "The plan was not reviewed", "The rules went unchecked."))
        if is_announced or any(each.severity == "error" for each in found):
            return found
        return found + self.disruptions(change)

    def disruptions(self, change: Change[Any]) -> list[Diagnostic]:
        try:
            return self._disruptions(change)
        except Exception as failure:
            summary = f"{DISRUPTIVE}: each resource with this warning may recreate or delete any number of VMs"
            return [_bug(failure, summary, "What the apply does to VMs and disks could not be worked out.")]

    def _broken_rules(self, change: Change[Any]) -> list[Diagnostic]:
        change.now = datetime.now(UTC) if self._real_time else None
        self._fleet.add(change)
        # A replacement cannot wait: it is planned again only after the old resource is gone.
        if self._deferred and change.action != "replace":
            return []
        return [_diagnostic(each, self._switch) for each in findings(change, self._ignored)]

    def _disruptions(self, change: Change[Any]) -> list[Diagnostic]:
        if change.action == "none" or (change.action == "create" and not change.resource.disrupts_when_new):
            return []
        from gcefleet.compute.rules.preview import preview

        # A refresh is worth a warning only in a rollout, whose plan has no other way to name the members.
        if not (found := [each for each in preview(change) if each.verb != "refresh" or change.resource.rolls_out]):
            return []
        is_live = any(each.running and each.unit in ("VM", "reserved VM", "group member") for each in found)
        return self._announcer.warning(DISRUPTIVE if is_live else LOSSY, found, is_destroy=change.action == "delete")


def change_of(before: Managed | None, config: Managed, planned: Planned, private: Private) -> Change[Managed]:
    if before and not planned.replacing:
        action: Action = "none" if planned.state is before.raw else "update"
        return Change(action, before, type(config)(planned.state), private)
    after = with_defaults(config)
    for place in ("project", "region", "zone"):
        if place in after.raw and not after.raw[place] and is_known(planned.state[place]):
            after.raw[place] = planned.state[place]
    return Change("replace" if before else "create", before, after, private)


def _bug(failure: Exception, summary: str, outcome: str) -> Diagnostic:
    log.error("Could not review a plan", exc_info=failure)
    return warning(summary, f"This is a bug in gcefleet ({type(failure).__name__}). {outcome}")


def _diagnostic(finding: Finding, switch: str) -> Diagnostic:
    rule = finding.rule
    detail = f'{finding.advice}\n\nIf this rule is wrong for you, add "{rule.id}" to {switch}.'
    return Diagnostic(finding.severity, rule.title.removesuffix("."), detail, finding.path)
