"""Resize requests: members that a group gets all at once, whenever there is room."""

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import bad_request, not_found
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.groups import check_queueing, check_size
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.groups.documents import is_placed
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import task
from gcefleet.emulator.world.group import Group
from gcefleet.emulator.world.operations import OPERATION_SECONDS


class ResizeRequests(Collection):
    names = ("instanceGroupManagerResizeRequests", "regionInstanceGroupManagerResizeRequests")
    verbs = ("insert", "get", "list", "delete", "cancel")
    kind = "instanceGroupManagerResizeRequest"

    def create(self, request: Request, link: Link) -> None:
        self.world.lookup(link.parent.parent)
        group, fields = self._group_of(link), request.fields
        names = _names(fields, group)
        count = len(names) or fields.get("resizeBy") or fields.get("count") or fields.need("resizeBy")
        fields.refuse("resizeBy", count < 1, "Must be greater than or equal to 1")
        if (seconds := fields.seconds("requestedRunDuration")) is not None:
            fields.refuse(
                "requestedRunDuration", not 600 <= seconds <= 604800, "Must be between 10 minutes and 7 days."
            )
        if group.autoscaler:
            raise bad_request("An autoscaled managed instance group takes no resize request.")
        check_queueing(
            Fields(group.manager), group.link, group.templates, is_placed(self.world, group.link, group.templates)
        )
        check_size(Fields(group.manager | {"targetSize": group.manager["targetSize"] + count}), group.link)

        resource = self.store.add(link, self.kind, request.body | {"state": "CREATING", "status": {}})
        resource["selfLinkWithId"] = link.parent / resource["id"]
        self.world.clock.after(OPERATION_SECONDS, group.link, _accept(resource))
        Controller(self.world, group).queue(resource, count, names)

    def acknowledge(self, request: Request, resource: Json) -> Json:
        return super().acknowledge(request, self.store.get(request.operation_target))

    def list(self, request: Request) -> Json:
        self._group_of(request.path / "-")
        return super().list(request)

    def polled(self, request: Request, resource: Json) -> None:
        request.wait_for(self._group_of(resource["selfLink"]))

    def cancel(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        group = self._group_of(resource["selfLink"])
        if resource["selfLink"] not in group.requested:
            raise bad_request("Cancelling resize request that has reached a final state is not possible.")
        if resource["state"] != "ACCEPTED":
            raise bad_request("A resize request can be cancelled only once it is accepted.")
        Controller(self.world, group).withdraw(resource["selfLink"])
        return self.acknowledge(request, resource)

    def begin_delete(self, resource: Json) -> None:
        if resource["selfLink"] in self._group_of(resource["selfLink"]).requested:
            raise bad_request("Deleting a resize request that has not reached a final state is not possible.")

    def _group_of(self, resize_request: Link) -> Group:
        link = resize_request.parent.parent
        if link not in self.world.groups:
            raise not_found(link)
        return self.world.groups[link]


@task("resize_request.accept")
def _accept(world: World, resource: Json) -> None:
    if resource["state"] == "CREATING":
        resource["state"] = "ACCEPTED"


def _names(request: Fields, group: Group) -> list[str]:
    counted = request.get("resizeBy") or request.get("count")
    request.refuse("instances", request.get("instances") and counted, "It cannot be combined with resizeBy.")
    names: dict[str, None] = {}
    for entry in request.each("instances"):
        name = check_name(entry.get("name"), f"{entry.path}.name")
        entry.refuse("name", name in group.members, f"Instance '{name}' is already a member of '{group.link}'.")
        entry.refuse("name", name in names, "The name is given twice.")
        names[name] = None
    return [*names]
