"""Disks and static addresses that a plan gives up, and disks that it takes off their VMs."""

from collections.abc import Iterator
from typing import Any

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import Disruption, replaced
from gcefleet.compute.links import name_of
from gcefleet.compute.wording import some


def disruptions(change: Change[Any]) -> Iterator[Disruption]:
    before = change.before
    if before is None or change.action == "update":
        return
    fate = replaced(before, change.after) if change.after else "destroyed"
    place = before.raw.get("zone") or before.raw.get("region")
    scope = f"{name_of(before.project)}/{name_of(place or '')}"
    if before.collection == "addresses":
        cause = f"the address is {fate}"
        if not (change.after and change.after.raw["address"] == before.raw["address"]):
            cause += ", and Google may not give the same one again"
        if users := [name_of(each) for each in before.users]:
            cause += f". The apply fails unless {some(users)} goes, or lets go of it, first"
        yield Disruption("REPLACE", "release", 1, (before.name,), cause, unit="address", scope=scope)
    elif before.collection == "disks":
        cause = f"the disk is {fate}"
        if users := [name_of(each) for each in before.users]:
            cause += f". It is attached to {some(users)}"
        # A saved plan may be the official provider's, which goes by the old state alone.
        asks = (before,) if change.is_saved or not change.after else (before, change.after)
        is_copied = any(each.raw["create_snapshot_before_destroy"] is True for each in asks)
        cause += ". A snapshot keeps its data" if is_copied else ". Its data is lost"
        verb = "recreate" if change.after else "delete"
        yield Disruption("REPLACE", verb, 1, (before.name,), cause, unit="disk", scope=scope)
    else:
        cause = f"its attachment to {some([name_of(before.instance)])} is {fate}"
        yield Disruption("RESTART", "detach", 1, (name_of(before.disk),), cause, unit="disk", scope=scope)
