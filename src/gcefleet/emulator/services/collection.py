"""The methods that all collections of stored resources share, and updates by whole resource or by field mask."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from typing import ClassVar, TypeVar

from gcefleet.emulator import errors
from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.documents import Json, camel_case, dig, fingerprint, merge_patch, overwrite, pick
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.fields import Fields, check_labels, check_name
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.lists import page, page_by_scope
from gcefleet.emulator.services.service import Request, Service
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import task
from gcefleet.emulator.world.operations import OPERATION_SECONDS

T = TypeVar("T")

STANDARD_VERBS = ("insert", "get", "list", "aggregatedList", "delete")
_DELETERS: dict[str, type["Collection"]] = {}  # By the API's name for the service, which a task can keep.

_IDENTITY = ("kind", "id", "selfLink", "creationTimestamp", "zone", "region")


class Collection(Service):
    """An insert takes effect when it is accepted, a delete when its operation ends."""

    verbs: ClassVar[tuple[str, ...]] = STANDARD_VERBS
    kind: str
    scopes: tuple[str, ...]  # Which of global, regions and zones an aggregated list covers.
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
        link = self.new_link(request)
        check_labels(request.fields)
        self.create(request, link)
        return self.acknowledge(request, self.store.get(link))

    def get(self, request: Request) -> Json:
        resource = self.store.get(request.target)
        self.polled(request, resource)
        return self.view(resource)

    def list(self, request: Request) -> Json:
        items, token = page(request, self._by_name(request.path), self.view)
        for item in items:
            self.polled(request, item)
        return list_response(request, list_kind(request, self.kind), items, token)

    def aggregated_list(self, request: Request) -> Json:
        answer = aggregate(request, self.world.catalog, self.kind, self.scopes, self._by_name, self.view)
        for scoped in answer["items"].values():
            for item in scoped.get(request.path.name, []):
                self.polled(request, item)
        return answer

    def delete(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        self.begin_delete(resource)
        self.world.being_deleted.add(resource["selfLink"])
        finish = _end_delete(request.method.id.partition(".")[0], resource)
        return self.world.operations.start(request.operation_type, resource["selfLink"], finish, self.delete_seconds)

    def set_labels(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        if request.body.get("labelFingerprint") != fingerprint(resource.get("labels")):
            message = "Labels fingerprint either invalid or resource labels have changed"
            raise errors.ApiError(412, "conditionNotMet", message)
        check_labels(request.fields)
        resource["labels"] = request.body.get("labels", {})
        return self.acknowledge(request, resource)

    def new_link(self, request: Request) -> Link:
        link = request.path / check_name(request.body.get("name"), "resource.name")
        if self.store.find(link):
            raise errors.already_exists(link)
        return link

    def _by_name(self, collection: Link) -> dict[str, Json]:
        return {resource["name"]: resource for resource in self.store.all(collection)}


@task("resource.delete")
def _end_delete(world: World, service: str, resource: Json) -> None:
    world.being_deleted.discard(resource["selfLink"])
    # A disk or a VM may have gone with its owner in the meantime.
    if world.store.find(resource["selfLink"]) is resource:
        _DELETERS[service](world).finish_delete(resource)


def list_kind(request: Request, kind: str) -> str:
    """A few regional lists have a kind of their own."""
    own = request.method.id.partition(".")[0] in ("regionAutoscalers", "regionDiskTypes", "regionInstanceGroups")
    return f"region{kind[0].upper()}{kind[1:]}List" if own else f"{kind}List"


def list_response(request: Request, kind: str, items: object, token: str | None) -> Json:
    path = request.path
    return {"kind": f"compute#{kind}", "id": str(path), "items": items, "nextPageToken": token, "selfLink": path}


def aggregate(
    request: Request,
    catalog: Catalog,
    kind: str,
    scope_kinds: tuple[str, ...],
    contents: Callable[[Link], Mapping[str, T]],
    view: Callable[[T], Json],
) -> Json:
    """One page of an aggregated list. `contents` gives the items of the collection in one place, by name."""
    collection, project = request.path.name, Link(f"projects/{request.project}")
    places = {
        "global": ["global"],
        "regions": [f"regions/{region}" for region in sorted(catalog.regions)],
        "zones": [f"zones/{zone}" for zone in catalog.zones],
    }
    scopes = [scope for scope_kind in scope_kinds for scope in places[scope_kind]]
    shown, token = page_by_scope(request, scopes, lambda scope: contents(project / scope / collection), view)
    if request.query.get("includeAllScopes"):
        scopes = [scope for some in places.values() for scope in some]
    keys = (collection, "resources")  # Each schema has one of the two, and the other is dropped on the way out.
    grouped = {scope: dict.fromkeys(keys, shown[scope]) if scope in shown else _no_results(scope) for scope in scopes}
    return list_response(request, f"{kind}AggregatedList", grouped, token)


def with_label_fingerprint(resource: Json) -> Json:
    return resource | {"labelFingerprint": fingerprint(resource.get("labels"))}


def metadata_view(items: list[Json] | None) -> Json:
    return {"kind": "compute#metadata", "fingerprint": fingerprint(items), "items": items}


def _no_results(scope: str) -> Json:
    message = f"No results for the scope '{scope}'."
    return {"warning": {"code": "NO_RESULTS_ON_PAGE", "message": message, "data": [{"key": "scope", "value": scope}]}}


class Editable(Collection, ABC):
    verbs: ClassVar[tuple[str, ...]] = (*STANDARD_VERBS, "patch", "update")
    fixed: ClassVar[tuple[str, ...]] = ("name",)

    @abstractmethod
    def complete(self, resource: Json, link: Link) -> list[Link]:
        """Check a resource and fill in its defaults. Returns what it uses."""

    def stored(self, resource: Json) -> None:
        """The resource has been made or changed."""

    def edited(self, request: Request) -> Json:
        """The resource that a `patch` or an `update` is about."""
        return self.world.lookup(request.target)

    def create(self, request: Request, link: Link) -> None:
        self.stored(self.store.add(link, self.kind, request.body, self.complete(request.body, link)))

    def patch(self, request: Request) -> Json:
        resource = self.edited(request)
        return self.replace(request, resource, merge_patch(resource, request.body))

    def update(self, request: Request) -> Json:
        resource = self.edited(request)
        return self.replace(request, resource, pick(resource, "name") | request.body)

    def replace(self, request: Request, resource: Json, successor: Json) -> Json:
        link = resource["selfLink"]
        used = self.complete(successor, link)
        Fields(successor).keep(resource, *self.fixed)
        overwrite(resource, successor | pick(resource, *_IDENTITY))
        self.store.set_uses(link, used)
        self.stored(resource)
        return self.acknowledge(request, resource)


def paths_of(mask: str) -> list[str]:
    """Clients spell a path in snake case or in camel case."""
    paths = (path.strip() for path in mask.split(","))
    return [camel_case(path) for path in paths if path]


def apply_mask(resource: Json, body: Json, paths: list[str], maskable: Container[str]) -> Json:
    """Each masked field takes the body's value whole, or is cleared if the body has none. Returns a copy."""
    resource = merge_patch(resource, {})
    for path in paths:
        keys = path.split(".")
        if keys[0] not in maskable or not all(_is_object(resource, body, keys[:n]) for n in range(1, len(keys))):
            raise invalid("updateMask", ",".join(paths), f"'{path}' is not a field that can be updated.")
        for value in (None, dig(body, path)):
            resource = merge_patch(resource, _nested(keys, value))
    return resource


def _nested(keys: list[str], value: object) -> Json:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}


def _is_object(resource: Json, body: Json, keys: list[str]) -> bool:
    return any(isinstance(dig(document, ".".join(keys)), dict) for document in (resource, body))
