"""The action that a change of preserved state takes."""

import pytest

from gcefleet.compute.groups.actions import gap_between_states
from gcefleet.compute.groups.fields import PreservedState


def address(link):
    return {"internalIPs": {"nic0": {"ipAddress": {"address": link}} if link else {}}}


def disk(link, device="boot"):
    return {"disks": {device: {"source": link}}}


@pytest.mark.parametrize(
    ("was", "now", "least", "most"),
    [
        (
            address("projects/p/regions/r/addresses/a"),
            address("projects/q/regions/r/addresses/a"),
            "REPLACE",
            "REPLACE",
        ),
        (address("projects/p/regions/r/addresses/a"), address("a"), "REFRESH", "REFRESH"),
        (address(None), {}, "REFRESH", "REPLACE"),
        (disk("projects/p/zones/z/disks/d"), disk("projects/p/regions/r/disks/d"), "REPLACE", "REPLACE"),
        (disk("projects/p/zones/z/disks/d", "data"), disk("projects/p/zones/z/disks/e", "data"), "REFRESH", "REFRESH"),
    ],
)
def test_only_another_address_or_boot_disk_takes_a_new_vm(was, now, least, most):
    gap = gap_between_states(PreservedState.from_api(was), PreservedState.from_api(now), ["boot"])
    assert (gap.least, gap.most) == (least, most)
