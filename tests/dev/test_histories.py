"""Seeded histories of edits, outsiders and faults keep every invariant, and break one when a safeguard is taken out."""

import pytest

from dev.histories.core import hosted
from dev.histories.history import play
from dev.histories.shrinking import violation
from dev.histories.steps import history
from gcefleet.compute import labels
from gcefleet.compute.disks import disk, disruption
from gcefleet.compute.groups import per_instance_config, preserved, size
from gcefleet.model import unknowns
from gcefleet.provider import create

STEPS = 8


async def nothing(*_):
    return None


async def all_ours(_group, names, **_):
    return set(names)


# What is undone and how, the first seed that notices, and the invariant that it then breaks.
UNDONE = {
    "any member of the name is ours": (per_instance_config, "made_by_us", all_ours, 12, "others' work stays"),
    "labels come from the plan": (labels, "merged_map", lambda _, new, *__: dict(new), 43, "others' work stays"),
    "a named disk goes with its member": (preserved, "spare", nothing, 17, "announced by the plan"),
    "a lost disk is not counted": (disruption, "disruptions", lambda _: iter(()), 1, "announced by check"),
    "an unknown replaces": (unknowns, "taken_as_unchanged", lambda _, config, *__: (config, []), 0, "has a cause"),
    "a killed create is not looked for": (create, "_find_named", nothing, 0, "applies"),
    "a replaced disk stays detached": (disk, "restore", nothing, 69, "converges"),
    "a size takes named members": (size, "_told_apart", lambda _, __, members: ({}, members), 0, "converges"),
}


@pytest.fixture
def host():
    with hosted() as found:
        yield found


@pytest.mark.parametrize("first", [0, 10, *(pytest.param(each, marks=pytest.mark.long) for each in range(20, 400, 10))])
def test_every_history_keeps_the_invariants(host, first):
    """`python -m dev.histories SEED --explain` shrinks one that fails, and prints its plans."""
    found = {seed: violation(host, history(seed, STEPS)) for seed in range(first, first + 10)}
    assert {seed: each for seed, each in found.items() if each} == {}


@pytest.mark.parametrize("fault", UNDONE)
def test_a_history_notices_a_safeguard_that_is_gone(host, monkeypatch, fault):
    module, name, stand_in, seed, invariant = UNDONE[fault]
    play(host, history(seed, STEPS))

    monkeypatch.setattr(module, name, stand_in)

    assert violation(host, history(seed, STEPS)).invariant == invariant
