"""What a plan tells its reader, what `gcefleet check` does, and whether that covers the harm that followed."""

import json
import math
import re
from dataclasses import dataclass

from click.testing import CliRunner

from dev.histories.blocks import type_of
from dev.histories.fleet import is_member
from gcefleet.cli.check import check
from tests.support.driver import PREFIX

_SENTENCE = re.compile(
    r"This apply (?:will|may) (.+?) (\d+|an unknown number of) (VM|disk|address)(?:e?s)?(?: \((.*?)\))?, because"
)
_LEVELS = {"recreate": "REPLACE", "delete": "REPLACE", "release": "REPLACE", "refresh": "REFRESH"}
_UNITS = {f"{PREFIX}instance": "VM", f"{PREFIX}disk": "disk", f"{PREFIX}address": "address"}


@dataclass
class Notice:
    address: str
    level: str
    unit: str
    names: list
    others: float  # How many more it counts than it names.

    def is_grave_enough(self, harm):
        return self.unit == harm.unit and self.level in ("REPLACE", "RESTART" if harm.deed != "delete" else "")

    def may_mean(self, harm):
        """A resource speaks for its own kind of VM."""
        return bool(re.search("group|config", type_of(self.address))) == is_member(harm.vm or harm.name)


def _notice(address, level, unit, names, count):
    return Notice(address, level, unit, list(names), math.inf if count is None else count - len(names))


def in_plan(plan):
    """Its actions count only where the resource is the thing itself: a config that goes says nothing of its VM."""
    found = []
    for change in plan.changes.values():
        if change.action in ("replace", "delete") and (unit := _UNITS.get(type_of(change.address))):
            found.append(_notice(change.address, "REPLACE", unit, [change.before["name"]], 1))
    for address, warning in plan.said:
        for verb, count, unit, names in _SENTENCE.findall(warning.detail):
            named = names.partition(" and ")[0].split(", ") if names else []
            level = _LEVELS.get(verb.split()[0], "RESTART")
            found.append(_notice(address, level, unit, named, int(count) if count.isdigit() else None))
    return found


def checked(document):
    """The report of the command on a plan's JSON."""
    result = CliRunner().invoke(check, ["--format", "json", "-"], json.dumps(document), catch_exceptions=False)
    assert result.stdout, result.output
    return json.loads(result.stdout)


def in_report(report):
    changes = report["disruption"]["changes"]
    return [_notice(*(each[key] for key in ("address", "action", "unit", "names", "count"))) for each in changes]


def unannounced(harms, notices, expendable, vanished):
    """A VM that is deleted lets go of its disks, and takes those with it that are `expendable`.

    One that has `vanished` since the plan leaves its place in the count to another.
    """
    deleted = {each.name for each in harms if (each.deed, each.unit) == ("delete", "VM")}
    gone = {(each.unit, each.name) for each in harms if each.deed == "delete"}
    spare, missed = [each.others + len(vanished.intersection(each.names)) for each in notices], []
    for harm in sorted(set(harms)):  # Deletions first, since a notice of one can cover a stop but not the reverse.
        if harm.deed != "delete" and (harm.unit, harm.name) in gone:
            continue
        if harm.vm in deleted and (harm.deed == "detach" or harm.name in expendable):
            continue
        fitting = [index for index, each in enumerate(notices) if each.is_grave_enough(harm)]
        if any(harm.name in notices[index].names for index in fitting):
            continue
        if counting := [index for index in fitting if spare[index] >= 1 and notices[index].may_mean(harm)]:
            spare[counting[0]] -= 1
        else:
            missed.append(harm)
    return missed
