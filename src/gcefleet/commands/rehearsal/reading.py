"""Reads from the source all that a state needs: its projects whole, and from others what is referred to."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.commands.rehearsal.source import Source, explain, is_disabled
from gcefleet.commands.rehearsal.wanted import Wanted
from gcefleet.compute.operations import is_kind
from gcefleet.compute.pools import stops
from gcefleet.compute.pools.roster import pool_of
from gcefleet.emulator.cloning import catalog, listings, references
from gcefleet.emulator.cloning.listings import Listing
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.documents import Json
from gcefleet.emulator.fleet.images import is_family
from gcefleet.emulator.links import Link, zone_scope
from gcefleet.standin import RunError

_OF_EVERY_FLEET = (
    *("networks", "subnetworks", "addresses", "disks", "instances", "instanceTemplates", "instanceGroups"),
    *("instanceGroupManagers", "autoscalers", "reservations", "listManagedInstances", "listPerInstanceConfigs"),
    *("listInstances", "listNetworkEndpoints"),
)


class Reader:
    def __init__(self, source: Source, wanted: Wanted, on_progress: Callable[[int], None]) -> None:
        self.snapshot = Snapshot()
        self.left_out: dict[str, str] = {}  # A note for each method, however many regions refuse it.
        self._source = source
        self._wanted = wanted
        self._on_progress = on_progress
        self._asked: set[Link] = set()

    async def read(self) -> None:
        snapshot, wanted = self.snapshot, self._wanted
        for project in sorted(wanted.whole):  # One call first, so that a wrong setting fails once.
            snapshot.whole.add(await self._project(project))
        await _together(self._contents_of(project) for project in sorted(snapshot.whole))
        await _together(self._project_if_allowed(project) for project in sorted(wanted.mentioned))
        await self._follow({link for link in wanted.used if link.project not in snapshot.whole})
        await _together(
            self._partner_metadata(link) for link in wanted.with_partner_metadata & snapshot.resources.keys()
        )
        await _together(self._policy(link) for link in wanted.with_policy & snapshot.resources.keys())
        await self._types()
        down = [vm for vm in snapshot.all("instances") if pool_of(vm) and vm["status"] in stops.DOWN]
        await _together(self._stops(zone, down) for zone in sorted({vm["selfLink"].scope for vm in down}))

    async def _project(self, project: str) -> str:
        """Returns its id, since a state may name it by its number."""
        with _explained("projects.get", f"projects/{project}"):
            document = await self._source.get(f"projects/{project}")
        name: str = document.get("name", project)
        self.snapshot.projects[name] = document
        with _explained("projects.getXpnHost", f"projects/{name}", unless=(403, 404)):
            if host := await self._source.get(f"projects/{name}/getXpnHost"):
                self.snapshot.hosts[name] = host["name"]
                self.snapshot.projects.setdefault(host["name"], host)
        return name

    async def _project_if_allowed(self, project: str) -> None:
        try:
            await self._project(project)
        except RunError as failure:
            if not isinstance(failure.__cause__, ApiError) or failure.__cause__.status not in (403, 404):
                raise

    async def _contents_of(self, project: str) -> None:
        zones = await self._offered(Link(f"projects/{project}/zones"))
        await _together(self._list(listing) for listing in listings.of_project(project, zones))

    async def _offered(self, path: Link) -> list[str]:
        with _explained(f"{path.name}.list", path):
            items = {each["name"]: each for each in await self._source.list("GET", path, "items")}
        self.snapshot.offered.setdefault(path.name, {}).update(items)
        return sorted(items)

    async def _types(self) -> None:
        """Those of the zones in use. All zones together offer too many to list."""
        own = (each for link, each in self.snapshot.resources.items() if link.project in self.snapshot.whole)
        places = {zone: resource["selfLink"].project for resource in own for zone in references.zones_of(resource)}
        scopes = [zone_scope(project, zone) for zone, project in sorted(places.items())]
        await _together(self._offered(scope / kind) for scope in scopes for kind in catalog.TYPES)

    async def _list(self, listing: Listing) -> None:
        path = listing.path
        with _explained(listing.method.id, path):
            try:
                if listing.holds_resources:
                    await self._list_resources(listing)
                else:
                    self.snapshot.add_contents(path, await self._source.list(listing.method.verb, path, listing.key))
            except ApiError as failure:
                if failure.status == 404 and await self._is_gone(path.parent):
                    self.snapshot.resources.pop(path.parent, None)
                elif self._can_do_without(listing, failure):
                    note = f"Left out {path}, which the source does not offer: {failure}"
                    self.left_out.setdefault(listing.method.id, note)
                else:
                    raise

    async def _is_gone(self, owner: Link) -> bool:
        """Whether it is a resource, and was deleted after it was listed."""
        if not references.can_hold(owner):
            return False
        with _explained(listings.getter_of(owner), owner, unless=(404,)):
            await self._source.get(owner)
            return False
        return True

    def _can_do_without(self, listing: Listing, failure: ApiError) -> bool:
        """A project may be barred from a region, or from a collection that is in preview."""
        barred = failure.status in (400, 404, 501) or "LOCATION_POLICY_VIOLATED" in failure.causes
        path, in_state = listing.path, {link.parent for link in self._wanted.read}
        names = {*_OF_EVERY_FLEET, *(collection.name for collection in in_state)}
        needed = path.name in names if listing.is_aggregated else path in in_state or path.name in _OF_EVERY_FLEET
        return barred and not needed

    async def _list_resources(self, listing: Listing) -> None:
        path = listing.path
        async for page in self._source.pages(path, {"view": "FULL"} if "view" in listing.method.query else {}):
            if listing.is_aggregated:
                project = path.parent.parent
                places = {project / scope / path.name: _items(part) for scope, part in page.get("items", {}).items()}
            else:
                places = {path: page.get("items", [])}
            for collection, items in places.items():
                for item in items:
                    self.snapshot.add(collection, item)
            self._on_progress(len(self.snapshot.resources))

    async def _follow(self, links: set[Link]) -> None:
        """Look into each resource, and get what it lacks, until nothing new turns up."""
        snapshot, seen = self.snapshot, set[Link]()
        while True:
            fresh = [
                link for link in sorted(links - self._asked - snapshot.resources.keys()) if references.can_hold(link)
            ]
            self._asked |= links
            await _together(self._get(link) for link in fresh)
            if not (new := [resource for link, resource in snapshot.resources.items() if link not in seen]):
                return
            seen.update(snapshot.resources)
            inner = (listings.within(resource, snapshot.is_managed(resource["selfLink"])) for resource in new)
            await _together(self._list(listing) for some in inner for listing in some)
            links = {link for resource in new for link in references.lacking(snapshot, resource)}

    async def _get(self, link: Link) -> None:
        snapshot, family = self.snapshot, is_family(link)
        with _explained(listings.getter_of(link), link):
            try:
                document = await self._source.get(link)
            except ApiError as failure:
                if failure.status == 403 and link not in self._wanted.read:
                    snapshot.denied.add(link)
                elif failure.status != 404:
                    raise
                elif family:
                    snapshot.families[link] = None
                return
        resource = snapshot.add(link.parent.parent if family else link.parent, document)
        if family:
            snapshot.families[link] = resource["selfLink"]
        self._on_progress(len(snapshot.resources))

    async def _partner_metadata(self, link: Link) -> None:
        """An aggregated list never shows it."""
        with _explained(listings.getter_of(link), link, unless=(404,)):
            self.snapshot.add(link.parent, await self._source.get(link, {"view": "FULL"}))

    async def _stops(self, zone: Link, vms: list[Json]) -> None:
        """A pool starts a member again only if an operation shows that Google stopped it."""
        path = zone / "operations"
        with _explained("zoneOperations.list", path):
            try:
                listed = await self._source.list("GET", path, "items", stops.search(stops.ANY_MEMBER))
            except ApiError as failure:
                if failure.status != 403:
                    raise
                self.left_out.setdefault("zoneOperations.list", f"Left out why members of pools are down: {failure}")
                return
        # The copy does not go on with a delete, and a pool would wait for its end.
        events = stops.by_vm([each for each in listed if not is_kind(each, *stops.DELETES)], vms)
        self.snapshot.stops |= {vm["selfLink"]: events[vm["id"]] for vm in vms if vm["id"] in events}

    async def _policy(self, link: Link) -> None:
        path = link / "getIamPolicy"
        if listings.served_method("GET", path):
            with _explained(listings.getter_of(path), path, unless=(404,)):
                self.snapshot.policies[link] = await self._source.get(path, {"optionsRequestedPolicyVersion": 3})


def _items(scoped: Json) -> list[Json]:
    """The key is not always the name of the collection."""
    return next((items for items in scoped.values() if isinstance(items, list)), [])


@contextmanager
def _explained(method_id: str, path: str, unless: tuple[int, ...] = ()) -> Iterator[None]:
    try:
        yield
    except ClientError as failure:
        if not isinstance(failure, ApiError) or failure.status not in unless or is_disabled(failure):
            raise RunError(explain(failure, method_id, path)) from failure


async def _together(calls: Iterable[Coroutine[object, object, object]]) -> None:
    """The first failure ends the rest."""
    try:
        async with asyncio.TaskGroup() as group:
            for call in calls:
                group.create_task(call)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
