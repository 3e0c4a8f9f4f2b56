"""The plan that Terraform makes again during apply agrees with the first."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.vm_site import T4, boot, stoppable

SPOT = {"preemptible": True, "automatic_restart": False}


def contradictions(first, second, path=()):
    if isinstance(first, dict) and isinstance(second, dict):
        for key, value in first.items():
            yield from contradictions(value, second[key], (*path, key))
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        for index, pair in enumerate(zip(first, second, strict=True)):
            yield from contradictions(*pair, (*path, index))
    elif first is not UNKNOWN and first != second:
        yield path


@pytest.mark.parametrize(
    ("start", "name", "unknown", "known"),
    [
        ({"boot_disk": boot(type="pd-balanced")}, "machine_type", UNKNOWN, "g2-standard-4"),
        ({}, "guest_accelerator", UNKNOWN, [T4]),
        ({"guest_accelerator": [T4]}, "guest_accelerator", [T4 | {"count": UNKNOWN}], [T4 | {"count": 0}]),
        ({}, "scheduling", UNKNOWN, [SPOT]),
        ({}, "scheduling", [SPOT | {"preemptible": UNKNOWN}], [SPOT]),
    ],
)
def test_what_follows_from_an_unknown_is_unknown(driver, start, name, unknown, known):
    solo = driver.create("instance", **stoppable(machine_type="n1-standard-8", **start))

    first, second = (solo.plan(solo.config | {name: value}) for value in (unknown, known))

    assert (first.action, second.action) == ("update", "update")
    assert list(contradictions(first.state, second.state)) == []
