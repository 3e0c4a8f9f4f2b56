"""The methods that all collections of stored resources share."""

import builtins
from collections import defaultdict
from typing import ClassVar

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fingerprint
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import check_labels, check_name
from gcefleet.emulator.services.paging import page
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.services.service import Service
from gcefleet.emulator.world import World
from gcefleet.emulator.world.operations import OPERATION_SECONDS
from gcefleet.emulator.world.tasks import task

STANDARD_VERBS = ("insert", "get", "list", "aggregatedList", "delete")
_DELETERS: dict[str, type["Collection"]] = {}  # By the API's name for the service, which a task can keep.


class Collection(Service):
    """An insert takes effect when it is accepted, a delete when its operation ends."""

    verbs: ClassVar[tuple[str, ...]] = STANDARD_VERBS
    kind: ClassVar[str]
    scopes: ClassVar[tuple[str, ...]]  # Which of global, regions and zones an aggregated list covers.
    delete_seconds: ClassVar[float] = OPERATION_SECONDS

    def __init_subclass__(cls) -> None:
        if "delete" in cls.verbs:
            _DELETERS.update(dict.fromkeys(getattr(cls, "names", ()), cls))

    # What a collection may override.

    def create(self, request: Request, link: Link) -> None:
        """Check the body, complete it and store it."""
        self.store.add(link, self.kind, request.body)

    def view(self, resource: Json) -> Json:
        """The resource together with the fields that are worked out when it is read."""
        return resource

    def polled(self, request: Request, resource: Json) -> None:
        """A client is reading the resource, and so may be waiting for it."""

    def begin_delete(self, resource: Json) -> None:
        """Refuse to delete the resource, or start on it."""
        self.store.check_unused(resource["selfLink"])

    def finish_delete(self, resource: Json) -> None:
        self.store.remove(resource["selfLink"])

    # The methods.

    def insert(self, request: Request) -> Json:
        link = request.path / check_name(request.body.get("name"), "resource.name")
        if self.store.find(link):
            raise errors.already_exists(link)
        check_labels(request.fields)
        self.create(request, link)
        return self.acknowledge(request, self.store.get(link))

    def get(self, request: Request) -> Json:
        resource = self.store.get(request.target)
        self.polled(request, resource)
        return self.view(resource)

    def list(self, request: Request) -> Json:
        items, token = self._page(request, self.store.all(request.path))
        return list_response(request, f"{self.kind}List", items, token)

    def aggregated_list(self, request: Request) -> Json:
        collection = request.path.name
        catalog = self.world.catalog
        places = {"global": [""], "regions": sorted(catalog.regions), "zones": catalog.zones}
        scopes = [f"{kind}/{name}".rstrip("/") for kind in self.scopes for name in places[kind]]
        project = Link(f"projects/{request.project}")
        items, token = self._page(request, [r for s in scopes for r in self.store.all(project / s / collection)])
        by_scope = defaultdict(list)
        for item in items:
            by_scope[item["selfLink"].scope.removeprefix(f"{project}/")].append(item)
        grouped = {
            scope: {collection: by_scope[scope]} if scope in by_scope else _no_results(scope) for scope in scopes
        }
        return list_response(request, f"{self.kind}AggregatedList", grouped, token)

    def delete(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        self.begin_delete(resource)
        self.world.being_deleted.add(resource["selfLink"])
        finish = _end_delete(request.method.id.partition(".")[0], resource)
        return self.world.operations.start("delete", resource["selfLink"], finish, self.delete_seconds)

    def set_labels(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        if request.body.get("labelFingerprint") != fingerprint(resource.get("labels")):
            message = "Labels fingerprint either invalid or resource labels have changed"
            raise errors.ApiError(412, "conditionNotMet", message)
        check_labels(request.fields)
        resource["labels"] = request.body.get("labels", {})
        return self.acknowledge(request, resource)

    def _page(self, request: Request, resources: builtins.list[Json]) -> tuple[builtins.list[Json], str | None]:
        items, token = page(request, {resource["selfLink"]: resource for resource in resources}, self.view)
        for item in items:
            self.polled(request, item)
        return items, token


@task("resource.delete")
def _end_delete(world: World, service: str, resource: Json) -> None:
    world.being_deleted.discard(resource["selfLink"])
    # A disk or a VM may have gone with its owner in the meantime.
    if world.store.find(resource["selfLink"]) is resource:
        _DELETERS[service](world).finish_delete(resource)


def list_response(request: Request, kind: str, items: object, token: str | None) -> Json:
    path = request.path
    return {"kind": f"compute#{kind}", "id": str(path), "items": items, "nextPageToken": token, "selfLink": path}


def with_label_fingerprint(resource: Json) -> Json:
    return resource | {"labelFingerprint": fingerprint(resource.get("labels"))}


def _no_results(scope: str) -> Json:
    message = f"There are no results for scope '{scope}' on this page."
    return {"warning": {"code": "NO_RESULTS_ON_PAGE", "message": message, "data": [{"key": "scope", "value": scope}]}}
