"""Reserved capacity, and places in the queue for it, that a plan gives up."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from gcefleet.compute.capacity.future_reservation import FutureReservation
from gcefleet.compute.capacity.reservation import Reservation
from gcefleet.compute.change import Change
from gcefleet.compute.disruption import Disruption
from gcefleet.compute.groups.resize_request import ResizeRequest
from gcefleet.model import NotYetKnownError
from gcefleet.terraform.values import Path

# What a fulfilled one has delivered is a reservation of its own.
_HOLDS_NOTHING = ("DRAFTING", "CANCELLED", "DECLINED", "FAILED", "FULFILLED")


def disruptions(change: Change[Any]) -> Iterator[Disruption]:
    before, after = change.before, change.after
    if isinstance(before, ResizeRequest):
        if change.action != "update" and before[ResizeRequest.state] not in ("SUCCEEDED", "FAILED", "CANCELLED"):
            cause = f"the resize request is {'replaced' if after else 'destroyed'}, and loses its place in the queue"
            yield Disruption("REPLACE", "cancel", before.resize_by or None, (), cause, unit="queued VM")
        return
    if before is None or (isinstance(before, FutureReservation) and not _is_claim(before)):
        return
    release = partial(Disruption, "REPLACE", "release", names=(), unit="reserved VM")
    held, path = _held(before)
    if after is None or change.action == "replace":
        yield release(held, cause=f"the reservation is {'replaced' if after else 'destroyed'}")
        return
    if isinstance(after, FutureReservation) and after[FutureReservation.planning_status] == "DRAFT":
        yield release(held, cause="planning_status goes back to DRAFT", path=("planning_status",), certain=False)
        return
    try:
        kept, _ = _held(after)
    except NotYetKnownError:
        yield release(None, cause=f"{path[-1]} is not known yet", path=path, certain=False)
        return
    if held is not None and kept is not None and kept < held:
        yield release(held - kept, cause=f"{path[-1]} is lowered", path=path)
    elif (held is None) != (kept is None):
        yield release(None, cause=f"{path[-1]} may be lowered", path=path, certain=False)


def _is_claim(future: FutureReservation) -> bool:
    status = future.status.procurement_status if future.status else ""
    return future.planning_status != "DRAFT" and status not in _HOLDS_NOTHING


def _held(reserved: Reservation | FutureReservation) -> tuple[int | None, Path]:
    if isinstance(reserved, Reservation):
        vms = reserved.specific_reservation
        return vms.count if vms else None, ("specific_reservation", 0, "count")
    count = reserved.specific_sku_properties.total_count if reserved.specific_sku_properties else ""
    return int(count) if count.isdecimal() else None, ("specific_sku_properties", 0, "total_count")
