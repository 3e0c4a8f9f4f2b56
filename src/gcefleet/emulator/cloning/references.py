"""What a copied resource refers to."""

import re
from collections.abc import Iterator
from typing import Any

from gcefleet.emulator.cloning import listings
from gcefleet.emulator.cloning.snapshot import USER_TEXT, Snapshot
from gcefleet.emulator.discovery import Object, Shape
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet.images import is_family
from gcefleet.emulator.links import Link, zone_scope

_REFERENCE = re.compile(
    r"(?:https://[^/]+/compute/\w+/)?(?P<path>projects/[-\w.:]+/(?:global|(?:regions|zones)/[-\w]+)"
    r"/(?:images/family|\w+)/[-\w]+)(?:/.*)?"
)
_SHARED_RESERVATION = re.compile(r"projects/([-\w.:]+)/reservations/([-\w]+)(?:/.*)?")
# These lists are made at different moments, so one may name what was too new for another.
_NEEDING_THEIR_PARTS = ("instances", "instanceGroupManagers", "autoscalers")


def link_in(text: str) -> Link | None:
    """The resource that a full or partial URL names, or lies within."""
    found = _REFERENCE.fullmatch(text)
    return Link(found["path"]) if found else None


def can_hold(link: Link) -> bool:
    method = listings.served_method("GET", link)
    return method is not None and listings.is_stored(method)


def lacking(snapshot: Snapshot, resource: Json) -> set[Link]:
    """What the resource needs and the snapshot has not got."""
    link = resource["selfLink"]
    if link.project in snapshot.whole:
        found = set(_named_in(resource))
    elif link.parent.name in ("images", "snapshots"):  # What it was made from is of no use.
        found = {link.parent / "family" / resource["family"]} if "family" in resource else set()
    else:
        found = set(settable_links(resource)) | set(_named_in(resource.get("properties")))
        found.update(resource.get("subnetworks", ()) if resource.get("autoCreateSubnetworks") else ())
        found.update([resource["instanceGroup"]] if "instanceGroup" in resource else ())
    for name in ("listManagedInstances", "listInstances"):
        for member in snapshot.contents.get(link / name, ()):
            found.update(
                _named_in(member if "instanceStatus" in member or "status" in member else member.get("version"))
            )
    found.update(named_reservations(snapshot, resource))
    racing = link.parent.name in _NEEDING_THEIR_PARTS
    return {
        each
        for each in found
        if each not in snapshot.resources and (each.project not in snapshot.whole or (racing and not is_family(each)))
    }


def named_reservations(snapshot: Snapshot, resource: Json) -> Iterator[Link]:
    """The shared reservations that a VM, or a group through its templates, asks for."""
    templates = (
        snapshot.resources.get(version.get("instanceTemplate"), {}) for version in resource.get("versions", ())
    )
    for properties in (resource, *(template.get("properties", {}) for template in templates)):
        for value in dig(properties, "reservationAffinity.values", ()):
            if named := _SHARED_RESERVATION.fullmatch(value):
                yield from (zone_scope(named[1], zone) / "reservations" / named[2] for zone in zones_of(resource))


def zones_of(resource: Json) -> list[str]:
    spread = [entry["zone"].name for entry in dig(resource, "distributionPolicy.zones", ())]
    return [zone] if (zone := resource["selfLink"].zone) else spread


def settable_links(resource: Json) -> Iterator[Link]:
    """The links in the fields that a client sets, which leaves out a resource's users and its history."""
    method = listings.served_method("GET", resource["selfLink"])
    links = _settable(resource, Object(method.response or "") if method else None)
    return (link for link in links if link != resource["selfLink"])


def _settable(value: Any, shape: Shape | None) -> Iterator[Link]:
    if isinstance(value, str):
        if link := link_in(value):
            yield link
    elif isinstance(value, list):
        for item in value:
            yield from _settable(item, getattr(shape, "item", None))
    elif isinstance(value, dict) and isinstance(shape, Object):
        for name, field in listings.api().fields(shape.schema).items():
            if name in value and not field.output_only and name not in USER_TEXT:
                yield from _settable(value[name], field.shape)
    elif isinstance(value, dict):
        for item in value.values():
            yield from _settable(item, getattr(shape, "value", None))


def _named_in(value: Any) -> Iterator[Link]:
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in USER_TEXT:
                yield from _named_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from _named_in(item)
    elif isinstance(value, str) and "/" in value and (link := link_in(value)):
        yield link
