"""What the services of group managers share."""

from typing import ClassVar

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError, bad_request
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.groups import check_size
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.services.service import Service
from gcefleet.emulator.world.group import Group

MAX_INSTANCES_PER_CALL = 1000


class GroupService(Service):
    names: ClassVar[tuple[str, ...]] = ("instanceGroupManagers", "regionInstanceGroupManagers")

    def group_to_read(self, request: Request) -> Group:
        group = self.world.groups[self.store.get(request.target)["selfLink"]]
        request.wait_for(group)
        return group

    def group_to_change(self, request: Request) -> Group:
        return self.world.groups[self.world.lookup(request.target)["selfLink"]]


def check_resize(group: Group, manager: Json) -> None:
    """`manager` is the group's manager as it would be afterwards."""
    check_size(Fields(manager), group.link)
    old, new = group.manager["targetSize"], manager["targetSize"]
    if new != old and group.scaling_mode != "OFF" and not group.link.zone:
        raise ApiError(
            412, "conditionNotMet", "Resizing of autoscaled regional managed instance groups is not allowed."
        )
    if new != old and group.requested:
        raise bad_request("A managed instance group cannot be resized while it has an accepted resize request.")
    if group.is_bulk and new > old > 0:
        raise bad_request("A managed instance group in BULK target size mode can grow only from size 0.")
    if group.bulk_waiting and old > new > 0:
        raise bad_request("While a bulk operation is in progress, the group can shrink only to size 0.")


def check_batch(request: Request, field: str) -> None:
    too_many = len(request.fields.need(field)) > MAX_INSTANCES_PER_CALL
    request.fields.refuse(field, too_many, f"At most {MAX_INSTANCES_PER_CALL} instances are allowed in one call.")
