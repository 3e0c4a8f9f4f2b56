"""What a check found, for people, for programs and as SARIF 2.1.0. Nothing in it is sensitive."""

import json
import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gcefleet import __version__
from gcefleet.compute.disruption import ACTIONS, Disruption, Total, describe, describe_total
from gcefleet.compute.rules.check import Finding
from gcefleet.compute.wording import abridged
from gcefleet.model import Json
from gcefleet.terraform.plans.plan import Planned, without_keys
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import show
from gcefleet.text import inert


class Found(NamedTuple):
    resource: Planned
    finding: Finding


class Disrupted(NamedTuple):
    resource: Planned
    disruption: Disruption


@dataclass
class Report:
    limit: str | None  # The worst disruption that is allowed.
    skipped: Counter[str]
    checked: int = 0
    findings: list[Found] = field(default_factory=list)
    disruptions: list[Disrupted] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # Addresses whose values a rule or the preview failed on.
    notes: list[str] = field(default_factory=list)

    def count(self, severity: str) -> int:
        return sum(each.finding.severity == severity for each in self.findings)

    @property
    def worst(self) -> str:
        return max((each.disruption.action for each in self.disruptions), key=ACTIONS.index, default="NONE")

    def exceeds_limit(self, action: str) -> bool:
        return self.limit is not None and ACTIONS.index(action) > ACTIONS.index(self.limit)

    @property
    def exit_code(self) -> int:
        if self.count("error") or self.exceeds_limit(self.worst):
            return 1
        return 2 if self.unchecked else 0


_SHOWN = 3  # Of the instances of one block that have the same thing to say.
_WIDTH = 100


def as_text(report: Report) -> str:
    return "".join(f"{inert(line)}\n" for line in (*_findings(report), *_disruptions(report), *_summary(report)))


def _findings(report: Report) -> Iterator[str]:
    groups: defaultdict[Hashable, list[Found]] = defaultdict(list)
    for each in sorted(report.findings, key=lambda each: each.finding.severity):
        groups[each.finding.severity, each.finding.rule.id, without_keys(each.resource.address)].append(each)
    for group in groups.values():
        first = group[0].finding
        yield f"{first.severity.capitalize()}: {first.rule.title.removesuffix('.')} [{first.rule.id}]"
        by_advice: defaultdict[str, list[Found]] = defaultdict(list)
        for each in group:
            by_advice[each.finding.advice].append(each)
        for advice, alike in list(by_advice.items())[:_SHOWN]:
            for resource, finding in alike[:_SHOWN]:
                yield f"  {resource.address}" + (f": {show(finding.path)}" if finding.path else "")
            if len(alike) > _SHOWN:
                yield f"  and {len(alike) - _SHOWN:,} more in {without_keys(alike[0].resource.address)}"
            yield from _wrapped(advice)
        if rest := sum(map(len, list(by_advice.values())[_SHOWN:])):
            yield f"  and {rest:,} more in {without_keys(group[0].resource.address)}, which --format json lists"
        yield ""


def _disruptions(report: Report) -> Iterator[str]:
    groups: defaultdict[Hashable, list[Disrupted]] = defaultdict(list)
    for each in sorted(report.disruptions, key=lambda each: -ACTIONS.index(each.disruption.action)):
        one = each.disruption
        groups[one.action, one.verb, one.unit, one.certain, without_keys(each.resource.address)].append(each)
    if groups:
        yield "Disruption:"
    for group in groups.values():
        by_cause: defaultdict[str, list[Disrupted]] = defaultdict(list)
        for each in group:
            by_cause[each.disruption.cause].append(each)
        block = without_keys(group[0].resource.address)
        for alike in list(by_cause.values())[:_SHOWN]:
            whose = alike[0].resource.address if len(alike) == 1 else f"{block} ({len(alike):,} instances)"
            yield f"  {alike[0].disruption.action}  {whose}"
            yield from _wrapped(describe([_together([each.disruption for each in alike])]))
        if rest := sum(map(len, list(by_cause.values())[_SHOWN:])):
            yield f"  and {rest:,} more in {block}, which --format json lists"
    if groups:
        yield ""
    yield describe_total(report.totals)
    if report.exceeds_limit(report.worst):
        yield f"Error: {report.worst} goes beyond --max-disruption {report.limit}."


def _together(alike: Sequence[Disruption]) -> Disruption:
    counts = [each.count for each in alike]
    names = tuple(name for each in alike for name in each.names)
    return alike[0]._replace(count=None if None in counts else sum(filter(None, counts)), names=names)


def _summary(report: Report) -> Iterator[str]:
    yield from report.notes
    if report.unchecked:
        amount = _amount(len(report.unchecked), "resource")
        yield f"Error: could not check {amount}, whose values gcefleet did not expect: {_some(report.unchecked)}."
    if report.skipped:
        types = _some([name for name, _ in report.skipped.most_common()])
        yield f"Skipped {_amount(report.skipped.total(), 'change')} to other types: {types}."
    errors, warnings = (_amount(report.count(severity), severity) for severity in ("error", "warning"))
    yield f"Checked {_amount(report.checked, 'change')}: {errors}, {warnings}."


def _some(items: Sequence[str]) -> str:
    return abridged(items[:_SHOWN], len(items))


def _amount(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _wrapped(text: str) -> list[str]:
    lines = textwrap.wrap(inert(text), _WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return [f"    {line}" for line in lines]


VERSION = 1  # Keys may be added within a version.


def as_json(report: Report) -> str:
    document = {
        "version": VERSION,
        "passed": report.exit_code == 0,
        "checked": report.checked,
        "errors": report.count("error"),
        "warnings": report.count("warning"),
        "findings": [
            {
                "severity": finding.severity,
                "rule": finding.rule.id,
                "title": finding.rule.title,
                "address": resource.address,
                "attribute": show(finding.path),
                "advice": finding.advice,
            }
            for resource, finding in report.findings
        ],
        "disruption": {
            "worst": report.worst,
            "limit": report.limit,
            "exceeded": report.exceeds_limit(report.worst),
            "totals": [each._asdict() for each in report.totals],
            "changes": [
                {"address": resource.address, "attribute": show(one.path)}
                | {key: getattr(one, key) for key in ("action", "verb", "count", "unit", "names", "cause", "certain")}
                for resource, one in report.disruptions
            ],
        },
        "skipped": dict(sorted(report.skipped.items())),
        "unchecked": report.unchecked,
        "notes": report.notes,
    }
    return dump(document)


def dump(document: object) -> str:
    """In ASCII, so that every control character is an escape."""
    return json.dumps(document, indent=2) + "\n"


MAX_RESULTS = 25_000  # GitHub refuses a run with more.
_LEVELS = ("error", "warning", "note")


class _Result(NamedTuple):
    rule: str
    title: str
    level: str
    resource: Planned
    attribute: str
    text: str


def as_sarif(report: Report, sources: Sources, plan_file: Path) -> str:
    """GitHub needs a file for each result, so one whose .tf file is not at hand points at the plan."""
    results = sorted(_results(report), key=lambda each: _LEVELS.index(each.level))
    notes = [*report.notes, *(f"Could not check {address}." for address in report.unchecked)]
    if len(results) > MAX_RESULTS:
        notes.append(f"Left out the mildest {len(results) - MAX_RESULTS:,} results, past {MAX_RESULTS:,}.")
    rules = {each.rule: each for each in reversed(results)}
    indexes = {rule: index for index, rule in enumerate(rules)}
    root = next((each for each in (Path.cwd(), *Path.cwd().parents) if (each / ".git").exists()), Path.cwd())

    def result(each: _Result) -> Json:
        source = sources.nearest_own(each.resource)
        file, line = (source.file, source.line) if source else (plan_file, 1)
        uri = quote(os.fsencode(os.path.relpath(file, root)))
        where = ": ".join(filter(None, (each.resource.address, each.attribute)))
        location = {
            "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
            "logicalLocations": [{"fullyQualifiedName": inert(each.resource.address), "kind": "resource"}],
        }
        return {
            "ruleId": each.rule,
            "ruleIndex": indexes[each.rule],
            "level": each.level,
            "message": {"text": _plain(f"{where}: {each.text}")},
            "locations": [location],
            "partialFingerprints": {"gcefleet/v1": sha256(f"{each.rule} {where}".encode()).hexdigest()},
        }

    invocation = {
        "executionSuccessful": not report.unchecked,
        "toolExecutionNotifications": [{"level": "warning", "message": {"text": _plain(note)}} for note in notes],
    }
    run = {
        "tool": {"driver": {"name": "gcefleet", "version": __version__, "rules": list(map(_rule, rules.values()))}},
        "invocations": [invocation],
        "results": list(map(result, results[:MAX_RESULTS])),
    }
    return dump({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _results(report: Report) -> list[_Result]:
    results = [
        _Result(found.rule.id, found.rule.title, found.severity, resource, show(found.path), found.advice)
        for resource, found in report.findings
    ]
    for resource, one in report.disruptions:
        level = "error" if report.exceeds_limit(one.action) else "note" if one.action == "REFRESH" else "warning"
        rule, title = f"disruption-{one.action.lower()}", f"The apply disrupts VMs at the level {one.action}."
        results.append(_Result(rule, title, level, resource, show(one.path), describe([one])))
    return results


def _rule(example: _Result) -> Json:
    advice = "Each result says what to change." if not example.rule.startswith("disruption-") else "See the cause."
    return {
        "id": example.rule,
        "name": example.rule.title().replace("-", ""),
        "shortDescription": {"text": example.title},
        "fullDescription": {"text": example.title},
        "help": {"text": f"{example.title} {advice}"},
        "defaultConfiguration": {"level": example.level},
    }


def _plain(text: str) -> str:
    """In a message, [text](target) is a link and {0} is a placeholder."""
    return inert(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")
