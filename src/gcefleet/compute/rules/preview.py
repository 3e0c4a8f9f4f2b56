"""What an apply will do to VMs, and to what they would lose. What cannot be seen counts at its worst, as a "may"."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gcefleet.compute.catalog import load
from gcefleet.compute.change import Change
from gcefleet.compute.disruption import ACTIONS, Disruption, anything, is_spared
from gcefleet.model import NotYetKnownError

# By API collection, or else by type: a generator under gcefleet.compute, which is imported on first use.
_PREVIEWS = {
    "instances": "instances.disruption:disruptions",
    "instanceGroupManagers": "groups.disruption:of_group",
    "rollouts": "rollouts.disruption:disruptions",
    "instancePools": "pools.disruption:disruptions",
    "instanceGroups": "groups.unmanaged:of_group",
    "google_compute_instance_group_membership": "groups.unmanaged:of_membership",
    "autoscalers": "groups.disruption:of_autoscaler",
    "reservations": "capacity.disruption:disruptions",
    "futureReservations": "capacity.disruption:disruptions",
    "resizeRequests": "capacity.disruption:disruptions",
    "disks": "disks.disruption:disruptions",
    "addresses": "disks.disruption:disruptions",
    "google_compute_attached_disk": "disks.disruption:disruptions",
}


def preview(change: Change[Any]) -> list[Disruption]:
    """Worst first. What the apply will refuse to do disrupts nothing."""
    place = _PREVIEWS.get(change.resource.collection or change.resource.terraform)
    if place is None or change.action == "none":
        return []
    if change.before and change.action in ("replace", "delete") and is_spared(change.before.raw):
        if change.after is None:
            return []
        change = replace(change, action="create", before=None)
    found = [each for each in _as_far_as_known(place, change) if each.count != 0]
    if found and (change.resource.rolls_out or change.resource.collection in ("instances", "instanceGroupManagers")):
        from gcefleet.compute.rules.consequences import with_aftermath

        found = with_aftermath(change, found)
    return sorted(found, key=lambda each: (-ACTIONS.index(each.action), not each.certain))


def _as_far_as_known(place: str, change: Change[Any]) -> Iterator[Disruption]:
    try:
        yield from load(place)(change)
    except NotYetKnownError as unknown:
        yield anything(f"{unknown} is not known yet")
