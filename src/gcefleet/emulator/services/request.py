"""A call, as a service sees it: routed and checked against the API's types."""

import re
from dataclasses import dataclass, field

from gcefleet.emulator.catalog.offer import Catalog
from gcefleet.emulator.discovery import Method
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError, invalid, not_found
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.services.operation_types import operation_type
from gcefleet.emulator.world.group import Group

PROJECT = re.compile(r"([-a-z0-9.]{1,200}:)?[a-z0-9][-a-z0-9]{0,62}")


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
