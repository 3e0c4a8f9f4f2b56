"""What plans foretell, beside what then happens to the emulator's VMs."""

import re
from collections import Counter

from gcefleet.provider.review import DISRUPTIVE, LOSSY
from tests.support.driver import Step

SENTENCE = re.compile(
    r"This apply (will|may) (.+?) (\d+|an unknown number of) (?:reserved )?VMs?(?: \((.*?)\))?, because"
)
FATES = {"recreate": "gone", "delete": "gone", "restart": "restarted", "stop": "halted", "suspend": "halted"}


def said(*steps):
    found = [[each.detail for each in step.warnings if each.summary.startswith((DISRUPTIVE, LOSSY))] for step in steps]
    assert all(len(details) <= 1 for details in found), found
    return "\n".join(detail.rpartition("\n\n")[2] for details in found for detail in details)


def destroy_plan(resource):
    resource.refresh()
    resource.driver.about_to("plan", resource)
    return Step("delete", resource._call("plan", resource.stored, None, None).diagnostics)


def fates(before, cloud):
    found, now = {}, cloud.vms()
    for name, was in before.items():
        if name not in now or (now[name]["id"], now[name]["creationTimestamp"]) != (
            was["id"],
            was["creationTimestamp"],
        ):
            found[name] = "gone"
        elif now[name]["status"] not in ("RUNNING", was["status"]):
            found[name] = "halted"
        elif now[name]["lastStartTimestamp"] != was["lastStartTimestamp"]:
            found[name] = "restarted"
    return found


def check_foretold(text, happened, expected):
    sentences = SENTENCE.findall(text)
    assert len(sentences) == len(text.splitlines())
    foretold = Counter()
    for mood, verb, count, names in sentences:
        assert mood == "will", text
        foretold[FATES[verb]] += int(count)
        for name in filter(None, names.partition(" and ")[0].split(", ")):
            assert happened.get(name) == FATES[verb], text
    assert dict(foretold) == dict(Counter(happened.values())) == expected, text


def witness(cloud, expected, *edits):
    """Plans every (resource, changes) as one command would, and then applies them. No changes is a destroy."""
    before = cloud.vms()
    plans = [
        destroy_plan(resource) if changes is None else resource.plan(resource.config | changes, check=False)
        for resource, changes in edits
    ]
    for resource, changes in edits:
        resource.destroy(check=False) if changes is None else resource.edit(check=False, **changes)
    check_foretold(said(*plans), fates(before, cloud), expected)
    return said(*plans)
