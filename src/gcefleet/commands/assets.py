"""A saved plan as Cloud Asset Inventory assets."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from gcefleet.commands.planned import Converter, provider_place
from gcefleet.commands.secrets import HIDDEN, Secrets
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.images import DiskImage, ImageName, candidates
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.instances.from_template import InstanceFromTemplate, all_disks
from gcefleet.compute.labels import Labels
from gcefleet.compute.links import Link, name_of
from gcefleet.compute.pools.pool import InstancePool
from gcefleet.compute.resource import Collected, Located
from gcefleet.compute.wording import abridged
from gcefleet.model import Block, Defaults, Enum, Field, Json, Map, Place
from gcefleet.model.blocks import Nested
from gcefleet.model.diff import chains
from gcefleet.model.fields import Scalar
from gcefleet.provider.request import version_for
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import Constants, Links, inside
from gcefleet.terraform.values import UNKNOWN, Path

# A request is built twice, with different stand-ins for those values, and only what both have in common is kept. So a
# link made from such a value goes too, as does a default that it may override, and no mapping needs to know.


B = TypeVar("B", bound=Block)


class StandIns(NamedTuple):
    text: str  # Passes for JSON, and for a zone with a region.
    number: int
    present: bool  # The value of a flag, and whether a collection has an item.


BOTH = (StandIns("1e-1", 1, False), StandIns("2e-2", 2, True))


def _is_gap(value: Any) -> bool:
    return value is UNKNOWN or (isinstance(value, str) and HIDDEN in value)


class Filler:
    """Copies a block with no gaps. `refer` gives the link that an unknown at a path will be, or None."""

    def __init__(self, stand_ins: StandIns, project: str, refer: Callable[[Path, str], str | None]) -> None:
        self._stand_ins, self._project, self._refer = stand_ins, project, refer

    def fill(self, block: B, path: Path | None = ()) -> B:
        """`path` is None where the configuration may have the blocks in another order."""
        raw = dict(block.raw)
        for field in block.fields:
            if value := raw[field.name]:
                raw[field.name] = self._value(field, value, None if path is None else (*path, field.name))
        return type(block)(raw)

    def _value(self, field: Field[Any], value: Any, path: Path | None) -> Any:
        text, number, present = self._stand_ins
        if isinstance(field, Scalar):
            if field.python_type is str:
                return text if field.sensitive else self._text(field, value, path)
            return value if value is not UNKNOWN else present if field.python_type is bool else number
        if isinstance(field, Map):
            if value is UNKNOWN or HIDDEN in value:
                return {text: text} if present else None
            return {key: text if _is_gap(item) else item for key, item in value.items()}
        if isinstance(field, Nested):
            if value is UNKNOWN:
                blank = field.block({each.name: UNKNOWN for each in field.block.fields})
                return [self.fill(blank, None).raw] if present else []
            path = None if field.unordered else path
            return [self.fill(item, path and (*path, at)).raw for at, item in enumerate(field.items(value))]
        if value is UNKNOWN:
            return [text] if present else None
        return [self._text(field, item, path and (*path, at)) for at, item in enumerate(value)]

    def _text(self, field: Field[Any], value: Any, path: Path | None) -> Any:
        if value is UNKNOWN and path and isinstance(field.wire, Link):
            return self._refer(path, field.wire.collection) or self._stand_ins.text
        if _is_gap(value):
            return self._stand_ins.text
        if isinstance(field.wire, DiskImage | ImageName) and len(paths := candidates(value, self._project)) == 1:
            return paths[0]  # Any other spelling takes a look-up, and stays as it is written.
        return value


def common(one: Json, other: Json) -> Json:
    shared = {key: _common(value, other[key]) for key, value in one.items() if key in other}
    return {key: value for key, value in shared.items() if value is not None}


def _common(one: Any, other: Any) -> Any:
    if one == other:
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        return common(one, other) or None
    if not (isinstance(one, list) and isinstance(other, list)):
        return None
    if len(one) != len(other):
        return [item for item in one if item in other] or None
    # An object of which nothing is known keeps its place: nic1 must not pass for nic0.
    items = (common(a, b) if isinstance(a, dict) else _common(a, b) for a, b in zip(one, other, strict=True))
    return [item for item in items if item is not None] or None


class Entry(NamedTuple):
    resource: Collected  # As it will be, with its secrets hidden.
    naming: dict[str, str]  # Project, region or zone, and name. Each is empty if it is unknown or secret.

    def path(self, filler: str) -> str:
        return type(self.resource)({name: part or filler for name, part in self.naming.items()}).path()

    def certain_path(self) -> str | None:
        return self.path("") if all(self.naming.values()) else None


def _will_exist(each: Planned) -> bool:
    return each.values.after is not None and not each.is_deposed and each.values.actions != ["read"]


def _is_asset(each: Planned) -> bool:
    return each.type in RESOURCES and bool(RESOURCES[each.type].asset_type)


def _commonplace() -> Iterator[str]:
    """Policies test for these words. One of them in a sensitive map must not erase it from the whole plan."""
    yield from ("default", "global", "true", "True", "TRUE", "false", "False", "FALSE")
    for kind in RESOURCES.values():
        for *_, field in chains(kind):
            if isinstance(field, Enum):
                yield from field.choices


class Inventory:
    def __init__(self, plan: SavedPlan, project: str) -> None:
        self._plan, self._project = plan, project
        self._constants, self._secrets = Constants(plan), Secrets(plan, _commonplace())
        # Without the .tf files, so that the output depends on the plan alone.
        self._converter = Converter(plan, self._constants, None, partial_maps=True)
        self._links = cache(self._links_to)
        self.entry = cache(self._entry)

    def provider_region(self, each: Planned) -> str:
        """Empty if it is unknown, or tells of a secret."""
        place = provider_place(self._constants, each)
        return "" if any(_is_gap(self._secrets.hide(part)) for part in (place.region, place.zone)) else place.region

    def target(self, holder: Planned, path: Path, collection: str) -> Planned | None:
        """The resource that the unknown at `path` will link to, if there can be no other."""
        marks = holder.values.after_sensitive
        if any(inside(marks, cast(tuple[str, ...], path[:depth])) is True for depth in range(len(path) + 1)):
            return None
        return self._links(collection).target(holder, path)

    def link(self, holder: Planned, path: Path, collection: str) -> str | None:
        target = self.target(holder, path, collection)
        return self.entry(target).certain_path() if target else None

    @cached_property
    def templates(self) -> dict[str | None, Planned]:
        """By path. A resource goes before a data source, which shows the template as it was."""
        found = [each for each in self._plan.resources if self._is_in(each, "instanceTemplates")]
        found.sort(key=lambda each: (not each.is_data, each.address))
        return {self.entry(each).certain_path(): each for each in found}

    def _is_in(self, each: Planned, collection: str) -> bool:
        return _is_asset(each) and RESOURCES[each.type].collection == collection and _will_exist(each)

    def _links_to(self, collection: str) -> Links:
        return Links(
            self._plan, self._constants, lambda each: each if self._is_in(each, collection) else None, strict=True
        )

    def _entry(self, each: Planned) -> Entry:
        values = self._secrets.masked(each)[1] if self._secrets else each.values.after
        resource = cast(Collected, self._converter.after(each, values or {}, self._secrets.hide))
        project = resource[Located.project]
        # An unknown project that the configuration sets is some other one. With no configuration, nothing sets it.
        if not project or (project is UNKNOWN and each.block is None):
            resource.project = self._secrets.hide(provider_place(self._constants, each).project) or self._project
        parts = {field.name: resource[field] for field in (*resource.location_defaults(Defaults()), Collected.name)}
        return Entry(resource, {name: "" if _is_gap(part) else name_of(part or "") for name, part in parts.items()})


_SOURCE = InstanceFromTemplate.source_instance_template.name
_TEMPLATES = Link("instanceTemplates")
_ACCELERATORS = Link("acceleratorTypes", "zones")


class Body(NamedTuple):
    data: Json
    version: str


class _Filled(NamedTuple):
    """All that a body is built from."""

    resource: Collected
    place: Place
    location: Json  # A request has this in its URL, and policies look for it in the data.
    template: Body | None

    def is_like(self, other: "_Filled") -> bool:
        return self.resource.raw == other.resource.raw and self[1:] == other[1:]

    def body(self) -> Body:
        data, version = self.resource.insert_body(self.place), version_for(self.resource)
        if self.template:
            data = _over_template(data, self.template.data["properties"], self.place)
            version = "beta" if self.template.version == "beta" else version
        return Body(data | self.location, version)


def _takes_from_template(each: Planned) -> bool:
    """Once the VM exists, its state holds what the template gave it."""
    return each.type == InstanceFromTemplate.terraform and each.action in ("create", "replace")


class Bodies:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._of_template = cache(lambda each, stand_ins: self._filled(each, stand_ins).body())

    def of(self, each: Planned) -> Body:
        one, other = (self._filled(each, stand_ins) for stand_ins in BOTH)
        bodies = [one.body()] if one.is_like(other) else [one.body(), other.body()]
        # The stand-in for a whole block sets its beta fields too.
        version = "beta" if all(body.version == "beta" for body in bodies) else "v1"
        return Body(common(bodies[0].data, bodies[-1].data), version)

    def template_of(self, each: Planned) -> Planned | None:
        resource, naming = self._inventory.entry(each)
        link = resource.raw[_SOURCE]
        if link is UNKNOWN:
            return self._inventory.target(each, (_SOURCE,), _TEMPLATES.collection)
        if not link or _is_gap(link):
            return None
        path = _TEMPLATES.encode(link.partition("?")[0], Place(naming["project"] or "?"))
        return self._inventory.templates.get(path)

    def _filled(self, each: Planned, stand_ins: StandIns) -> _Filled:
        shaped, known = self._inventory.entry(each)
        naming = {name: part or stand_ins.text for name, part in known.items()}
        resource = Filler(stand_ins, naming["project"], partial(self._inventory.link, each)).fill(shaped)
        resource.raw |= naming
        if labels := Labels.of(resource):  # Providers before 5.0 have only `labels`.
            labels.terraform_labels = labels.labels | labels.terraform_labels
        place = resource.place(Defaults("", self._inventory.provider_region(each) or stand_ins.text, stand_ins.text))
        location: Json = {name: naming[name] for name in ("zone", "region") if name in naming}
        template = self.template_of(each) if _takes_from_template(each) else None
        return _Filled(resource, place, location, self._of_template(template, stand_ins) if template else None)


def _over_template(own: Json, properties: Json, place: Place) -> Json:
    """A template has names where a VM has links."""
    placed = dict(properties)
    for field in (Vm.machine_type, Vm.resource_policies):
        if value := properties.get(field.api[0]):
            placed[field.api[0]] = field.encode(value, place)
    if cards := properties.get("guestAccelerators"):
        placed["guestAccelerators"] = [
            card | {"acceleratorType": _ACCELERATORS.encode(card["acceleratorType"], place)} for card in cards
        ]
    disks = deepcopy(properties.get("disks", []))  # Placing one writes to it, and other VMs share the template.
    return _merged(placed, own) | {"disks": all_disks(own.get("disks", []), disks, place) or None}


def _merged(base: Json, over: Json) -> Json:
    """Objects merge, and lists replace."""
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and key in base else value
        for key, value in over.items()
    }


_SERVICE = "compute.googleapis.com"
_MOST_NAMED = 5


@dataclass
class Export:
    assets: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # The name and the JSON of each.
    failed: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def json(self) -> str:
        return msgspec.json.format(f"[{','.join(text for _, text in sorted(self.assets))}]", indent=2) + "\n"

    def note(self, text: str, subjects: Sequence[str]) -> None:
        if subjects:
            self.notes.append(f"{text}: {abridged(sorted(subjects)[:_MOST_NAMED], len(subjects))}")


def export(plan: SavedPlan, project: str, ancestry: Sequence[str], include_unchanged: bool) -> Export:
    """`ancestry` is what is above each project, nearest first."""
    inventory = Inventory(plan, project)
    bodies, result = Bodies(inventory), Export()
    managed = [each for each in plan.resources if not each.is_data]
    wanted = [each for each in managed if _will_exist(each) and (include_unchanged or each.action != "none")]
    homeless, partial = [], []
    for each in filter(_is_asset, wanted):
        try:
            entry = inventory.entry(each)
            asset = _asset(entry, bodies.of(each), _placeholder(each), ancestry)
            result.assets.append((asset["name"], json.dumps(asset, sort_keys=True, allow_nan=False)))
        except Exception:  # Its text may hold a secret, and the other resources can still be converted.
            result.failed.append(each.address)
            continue
        if not entry.naming["project"]:
            homeless.append(each.address)
        if _takes_from_template(each) and not bodies.template_of(each):
            partial.append(each.address)
    result.notes += _skipped(wanted)
    result.note("The project is unknown or sensitive, so a placeholder stands for it (see --project)", homeless)
    result.note("The plan does not show the template, so only the VM's own settings are given", partial)
    names = Counter(name for name, _ in result.assets)
    result.note("Several resources have one name", [name for name, count in names.items() if count > 1])
    if not plan.document.complete:
        result.notes.append("The plan is partial, as with -target. It may lack changes.")
    result.note("Error: left out, for values that the provider could not send", result.failed)
    return result


def _skipped(wanted: Sequence[Planned]) -> Iterator[str]:
    for kind, count in sorted(Counter(each.type for each in wanted if not _is_asset(each)).items()):
        reason = "Cloud Asset Inventory has no asset for it" if kind in RESOURCES else "not a type of gcefleet's"
        if kind == InstancePool.terraform:
            reason = "its VMs are assets, but only the apply chooses their zones and templates. Check the templates"
        yield f"Skipped {count} {kind}: {reason}."


def _placeholder(each: Planned) -> str:
    return f"placeholder-{hashlib.sha256(each.address.encode()).hexdigest()[:12]}"


def _asset(entry: Entry, body: Body, placeholder: str, ancestry: Sequence[str]) -> Json:
    naming, kind = entry.naming, entry.resource.asset_type
    project = f"projects/{naming['project'] or placeholder}"
    location = naming.get("zone", naming.get("region", "global"))
    return {
        "name": f"//{_SERVICE}/{entry.path(placeholder)}",
        "asset_type": f"{_SERVICE}/{kind}",
        "ancestors": [project, *ancestry],
        "resource": {
            "version": body.version,
            "discovery_document_uri": f"https://www.googleapis.com/discovery/v1/apis/compute/{body.version}/rest",
            "discovery_name": kind,
            "parent": f"//cloudresourcemanager.googleapis.com/{project}",
            **({"location": location} if location else {}),
            "data": body.data,
        },
    }
