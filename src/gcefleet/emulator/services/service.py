"""The base of all services, and a call as they see it: routed and checked against the API's types."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.discovery import Method
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError, invalid, not_found
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group

PROJECT = re.compile(r"([-a-z0-9.]{1,200}:)?[a-z0-9][-a-z0-9]{0,62}")

_PLAIN_VERBS = ("insert", "patch", "delete", "setLabels", "createSnapshot", "bulkInsert", "addPeering", "removePeering")
_ZONAL_TWINS = {"regionInstanceGroupManagers": "instanceGroupManagers", "regionInstanceGroups": "instanceGroups"}
_EXCEPTIONS = {
    "instanceGroupManagers.insert": "compute.instanceGroupManagers.insert",
    "instanceGroupManagers.delete": "compute.instanceGroupManagers.delete",
    "instanceTemplates.insert": "compute.instanceTemplates.insert",
    "regionInstanceTemplates.insert": "compute.regionInstanceTemplates.insert",
    "reservations.resize": "compute.allocations.resize",
    "reservations.update": "compute.allocations.update",
    "futureReservations.update": "update",
    "backendServices.update": "update",
    "regionBackendServices.update": "update",
    "forwardingRules.setTarget": "SetTarget",
}


@dataclass(slots=True)
class Request:
    version: str
    method: Method
    parameters: dict[str, str]
    query: Json
    body: Json
    sent: object = None  # The body before it was checked, which still tells an empty list from none.
    awaited: dict[Link, Group] = field(default_factory=dict)  # The clock jumps for these once the answer is fixed.

    @property
    def verb(self) -> str:
        return self.method.id.partition(".")[2]

    @property
    def project(self) -> str:
        return self.parameters["project"]

    @property
    def path(self) -> Link:
        return Link(self.method.path.format_map(self.parameters))

    @property
    def target(self) -> Link:
        """The resource that the call is about."""
        if self.verb == "insert":
            return self.path / str(self.body.get("name", ""))
        return self.path if self.method.path.endswith("}") else self.path.parent

    @property
    def operation_type(self) -> str:
        return operation_type(self.method.id)

    @property
    def operation_target(self) -> Link:
        """The insert of a resize request points at the group: gcloud appends the request's name to that link."""
        if self.verb == "insert" and self.path.name == "resizeRequests":
            return self.path.parent
        return self.path if self.verb == "bulkInsert" else self.target

    @property
    def fields(self) -> Fields:
        return Fields(self.body)

    def wait_for(self, group: Group) -> None:
        self.awaited[group.link] = group

    def check_location(self, catalog: Catalog) -> None:
        if not PROJECT.fullmatch(self.project):
            raise invalid("project", self.project, "Must be a project id or number.")
        for kind, known in (("zone", catalog.has_zone), ("region", catalog.regions.get)):
            if kind in self.parameters and not known(self.parameters[kind]):
                if self.method.id == f"{kind}s.get":
                    raise not_found(self.path)
                raise invalid(kind, self.parameters[kind], f"Unknown {kind}.")
        if self.project in catalog.image_families and self.method.verb != "GET":
            message = f"Required 'compute.{self.method.id}' permission for 'projects/{self.project}'"
            raise ApiError(403, "forbidden", message)


def operation_type(method_id: str) -> str:
    collection, _, verb = method_id.partition(".")
    method_id = f"{_ZONAL_TWINS.get(collection, collection)}.{verb}"
    usual = verb if collection == "instances" or verb in _PLAIN_VERBS else f"compute.{method_id}"
    return _EXCEPTIONS.get(method_id, usual)


Handler: TypeAlias = Callable[[Request], Json]


class Service:
    """Serves each of `verbs` for each of `names`: `aggregatedList` with its method `aggregated_list`, and so on.

    Zonal, regional and global twins share one class. A pair that the API lacks has no route, and so does no harm.
    """

    names: ClassVar[tuple[str, ...]]
    verbs: ClassVar[tuple[str, ...]]

    def __init__(self, world: World) -> None:
        self.world = world
        self.store = world.store

    def handlers(self) -> dict[str, Handler]:
        return {
            f"{name}.{verb}": getattr(self, re.sub(r"(?=[A-Z])", "_", verb).lower())
            for name in self.names
            for verb in self.verbs
        }

    def acknowledge(self, request: Request, resource: Json) -> Json:
        """The operation for a write that has already taken effect."""
        return self.world.operations.start(request.operation_type, resource["selfLink"])


def fail_later(world: World, request: Request, error: ApiError) -> Json:
    """The operation for a write that is accepted, and then fails without effect."""
    link = request.operation_target
    if request.verb == "insert" and link == request.target:
        # The id of what would have been made, which no namesake ever has.
        return world.operations.start_doomed(request.operation_type, link, error, world.store.new_id())
    found = world.store.find(link)
    return world.operations.start_doomed(request.operation_type, found["selfLink"] if found else link, error)
