"""The lists that together show all that the emulator can hold, worked out from the methods that it serves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from gcefleet.emulator.discovery import Api, Method, load
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.links import Link
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World

VERSION = "beta"  # It shows all that v1 does, and more.

_PLACE = re.compile(r"projects/\{project\}/(global|regions/\{region\}|zones/\{zone\})/(\w+)")
_CONTENTS = {
    "listManagedInstances": "managedInstances",
    "listPerInstanceConfigs": "items",
    "listErrors": "items",
    "listInstances": "items",
    "listNetworkEndpoints": "items",
    "listRoutePolicies": "result",
}


@dataclass(frozen=True, slots=True)
class Listing:
    method: Method
    path: Link
    key: str = "items"

    @property
    def is_aggregated(self) -> bool:
        return self.method.id.endswith(".aggregatedList")

    @property
    def holds_resources(self) -> bool:
        return self.path.name not in _CONTENTS


def api() -> Api:
    return load(VERSION)


@cache
def _served() -> dict[str, Method]:
    return {method_id: api().methods[method_id] for method_id in handlers(World()) if method_id in api().methods}


def served_method(verb: str, path: str) -> Method | None:
    found = api().route(verb, path)
    return found[0] if found and found[0].id in _served() else None


def getter_of(path: str) -> str:
    """The id of the method, for a message."""
    method = served_method("GET", path)
    return method.id if method else "get"


def is_stored(method: Method) -> bool:
    """Whether the method's collection holds resources, and neither a catalog nor operations."""
    service = method.id.partition(".")[0]
    return f"{service}.delete" in _served() and not service.endswith("Operations")


def of_project(project: str, zones: list[str]) -> list[Listing]:
    """One aggregated list stands for those of all zones and regions, wherever there is one."""
    listings = {}
    for method in _served().values():
        place = _PLACE.fullmatch(method.path.rpartition("/")[0])
        if not (place and method.id.endswith(".get") and is_stored(method)):
            continue
        everywhere = Link(f"projects/{project}/aggregated/{place[2]}")
        if place[1] != "global" and (aggregated := served_method("GET", everywhere)):
            listings[everywhere] = Listing(aggregated, everywhere)
            continue
        for zone in zones:
            path = Link(place[0].format(project=project, zone=zone, region=zone.rpartition("-")[0]))
            if path not in listings and (plain := served_method("GET", path)):
                listings[path] = Listing(plain, path)
    return list(listings.values())


def within(resource: Json, is_managed: bool) -> Iterator[Listing]:
    """What a resource holds beyond its own document. `is_managed` is for the instance group of a manager."""
    link = resource["selfLink"]
    needless = {
        "listInstances": is_managed,
        "listErrors": dig(resource, "status.isStable"),
        "listPerInstanceConfigs": dig(resource, "status.stateful.hasStatefulConfig") is False,
    }
    for name, verb in _inner_lists().get(link.parent.name, {}).items():
        if not needless.get(name) and (method := served_method(verb, link / name)):
            yield Listing(method, link / name, _CONTENTS.get(name, "items"))


@cache
def _inner_lists() -> dict[str, dict[str, str]]:
    """By the collection of the owner: the last segment of each list, with its HTTP verb."""
    found: dict[str, dict[str, str]] = {}
    for method in _served().values():
        place, name = _PLACE.match(method.path), method.path.rpartition("/")[2]
        nested = method.id.endswith(".list") and is_stored(method)
        if place and place.end() < len(method.path) and (nested or name in _CONTENTS):
            found.setdefault(place[2], {})[name] = method.verb
    return found
