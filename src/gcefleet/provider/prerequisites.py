"""What a replacement is made from. Terraform deletes the old resource first, so a missing image would cost a VM."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from gcefleet.client.errors import ClientError
from gcefleet.compute import images
from gcefleet.compute.links import name_of, region_of, relative, segment
from gcefleet.compute.resource import Collected, Managed
from gcefleet.compute.session import Session
from gcefleet.model import Block, Json, NotYetKnownError, SoFar
from gcefleet.model.blocks import Nested
from gcefleet.model.diff import attribute_at
from gcefleet.model.private import FirstPlan
from gcefleet.provider.clashes import WOULD_FAIL, Fates
from gcefleet.provider.context import PlanContext
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Path, error, is_known, warning

B = TypeVar("B", bound=Block)

LOOK_SECONDS = 15

# By collection: a word in the name of each resource type that can make one. Only Google makes those with none.
_MAKERS = {
    "images": "image",
    "snapshots": "snapshot",
    "instantSnapshots": "snapshot",
    "disks": "disk",
    "instanceTemplates": "template",
    "networks": "network",
    "subnetworks": "network",
    "resourcePolicies": "resource_policy",
    "healthChecks": "health_check",
    "machineTypes": "",
    "diskTypes": "",
    "acceleratorTypes": "",
}
_PATH = re.compile(rf"projects/[^/]+/(?:global|regions/[^/]+|zones/[^/]+)/({'|'.join(_MAKERS)})/[-\w]+")
_PLACE = ("project", "region", "zone")
_MADE_FROM_SOURCES = ("instances", "instanceGroupManagers")
_FREE_TEXT = ("metadata", "partnerMetadata", "description")
_UNCATALOGUED = re.compile(r"/machineTypes/.*custom-|/regions/[^/]+/diskTypes/")  # A 404 would prove nothing.


class _Need(NamedTuple):
    field: str  # Of the request.
    attribute: Path
    collection: str
    paths: list[str]  # The first that exists is used.
    holder: Json  # The part of the request that names it.


class Prerequisites:
    def __init__(self, old: str, session: Session, context: PlanContext, so_far: SoFar, fates: Fates) -> None:
        """`old` is the id of what is replaced."""
        self._old, self._session, self._context, self._so_far, self._fates = old, session, context, so_far, fates

    async def review(self, config: Managed, first: FirstPlan | None) -> list[Diagnostic]:
        """Only the first plan's warnings are shown, and only the second gets the values that ignore_changes hides."""
        if config.disposable or (sent := _as_sent(config, self._session)) is None:
            return []
        needs = list(_needs(sent, self._session))
        found, for_second = await self._obstacles(needs, sent, config), self._session.private.first_plan
        if first or for_second or name_of(self._old) == sent.name:  # Or the old one is only a guess.
            found += _moved(self._old, sent, config)
        warnings = [each for each in found if each.severity == "warning"]
        paths = [each.paths[0] for each in needs if each.paths]
        upstream = [] if first else await self._of_new_sources(paths, config)
        if for_second:
            for_second.warned = [each.detail for each in warnings]
            return [*warnings, *upstream]
        unseen = [each for each in warnings if first and each.detail not in first.warned]
        advice = " ignore_changes hides this link, so make that first."
        return [
            *(error(each.summary, each.detail + advice, each.path) if each in unseen else each for each in found),
            *upstream,
            *(clash for path in paths for clash in self._fates.add(path, "needed")),
        ]

    async def _of_new_sources(self, named: list[str], config: Managed) -> list[Diagnostic]:
        """The old VM is deleted whether or not the template or the disk for its successor can be made."""
        unchecked, found = self._so_far.unchecked, []
        may_name_any = config.collection in _MADE_FROM_SOURCES and not is_known(config.raw)
        for source in [
            each for path in (list(unchecked) if may_name_any else named) for each in unchecked.pop(path, ())
        ]:
            if sent := _as_sent(source, self._session):
                found += await self._obstacles(list(_needs(sent, self._session)), sent, source)
        return [each._replace(path=()) for each in dict.fromkeys(found)]

    async def _obstacles(self, needs: list[_Need], sent: Collected, config: Managed) -> list[Diagnostic]:
        faults = [(each, why) for each in needs if (why := _out_of_reach(each, sent))]
        faults += [(each, _misspelt(each)) for each in needs if not each.paths]
        found = await self._looked_up(
            [each for each in needs if each.paths and self._so_far.created.isdisjoint(each.paths)]
        )
        found += await self._looked_up(
            [each for need, body in found if body for each in _of_template(need, body, config)]
        )
        machine = next((body for need, body in found if body and need.field == "resource.machineType"), {})
        faults += [(need, why) for need, body in found if body and (why := _unfit(need, body, machine))]
        return [
            *(_would_fail(need, self._old, why) for need, why in faults),
            *(_missing(need, self._old, self._context) for need, body in found if body is None),
        ]

    async def _looked_up(self, needs: list[_Need]) -> list[tuple[_Need, Json | None]]:
        bodies = await asyncio.gather(*(_look_up(each.paths, self._session) for each in needs))
        return list(zip(needs, bodies, strict=True))


def _as_sent(config: Managed, session: Session) -> Collected | None:
    """From the configuration, since a plan that has a prior state keeps the old image and the old zone."""
    if not isinstance(config, Collected):
        return None
    located = type(config)(dict(config.raw))
    located.locate(config, session.defaults)
    return _known_part(located) if is_known([located.raw.get(part) for part in _PLACE]) else None


def _known_part(block: B) -> B:
    known = type(block)({name: value if is_known(value) else None for name, value in block.raw.items()})
    for field in block.fields:
        if isinstance(field, Nested) and (items := field.items(block[field])):
            # The links of an interface depend on the values beside them, so it counts only if all of it is known.
            usable = (each for each in items if field.name != "network_interface" or is_known(each.raw))
            known[field] = [_known_part(each).raw for each in usable]
    return known


def _moved(old: str, sent: Collected, config: Managed) -> Iterator[Diagnostic]:
    for part in _PLACE:
        was, now = segment(old, f"{part}s"), name_of(sent.raw.get(part) or "")
        if was and now not in ("", was) and not config.raw.get(part):
            detail = f"{old} names no {part}, so its replacement goes to {now}."
            if part == "project":  # As with another GOOGLE_PROJECT in the shell, which changes no other plan.
                yield error("The replacement is in another project", f"{detail} If you mean that, set project here.")
            else:
                yield warning(f"The replacement is in another {part}", detail)


def _needs(sent: Collected, session: Session) -> Iterator[_Need]:
    with suppress(DiagnosticError, NotYetKnownError):
        place = sent.place(session.defaults)
        request = {**sent.insert_body(place), **sent.insert_params(session)}
        for field, text, holder in _strings(request, "resource", request):
            if field.endswith(".sourceImage"):
                yield _Need(
                    field, attribute_at(type(sent), field)[:1], "images", images.candidates(text, place.project), holder
                )
            elif (link := _PATH.fullmatch(relative(text))) and not _UNCATALOGUED.search(text):
                yield _Need(field, attribute_at(type(sent), field)[:1], link[1], [link[0]], holder)


def _of_template(need: _Need, template: Json, config: Managed) -> Iterator[_Need]:
    """A template outlives its images."""
    for disk in template.get("properties", {}).get("disks", ()) if need.collection == "instanceTemplates" else ():
        image = disk.get("initializeParams", {}).get("sourceImage", "")
        is_overridden = config.raw.get("boot_disk" if disk.get("boot") else "attached_disk")
        if not is_overridden and (paths := images.candidates(image, segment(need.paths[0], "projects"))):
            yield _Need(need.field, need.attribute, "images", paths, {})


def _strings(value: Any, field: str, holder: Json) -> Iterator[tuple[str, str, Json]]:
    if isinstance(value, dict):
        for key in (each for each in value if each not in _FREE_TEXT):
            yield from _strings(value[key], f"{field}.{key}", value)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, f"{field}[{index}]", holder)
    elif isinstance(value, str) and value:
        yield field, value, holder


async def _look_up(paths: list[str], session: Session) -> Json | None:
    """Empty if Google does not say. Using a shared image or network takes no right to read it."""

    async def look() -> Json | None:
        try:
            for path in paths:
                if (body := await session.compute.within(LOOK_SECONDS).find(path)) is not None:
                    return body
        except ClientError:
            return {}
        return None

    return await session.shared.remembered(("needed", *paths), look)


def _out_of_reach(need: _Need, sent: Collected) -> str:
    """As when the provider's zone has changed, and a replacement follows it while its disks stay."""
    if sent.collection != "instances" or not need.field.endswith(("].source", "].subnetwork")):
        return ""
    zone, [path] = name_of(sent.raw["zone"]), need.paths
    is_near = segment(path, "zones") in ("", zone) and segment(path, "regions") in ("", region_of(zone))
    return "" if is_near else f"would be in {zone}, from where it cannot use {path}."


def _misspelt(need: _Need) -> str:
    return f"needs the image {json.dumps(need.holder['sourceImage'])}, which is no name of an image and no link to one."


def _unfit(need: _Need, source: Json, machine: Json) -> str:
    if need.collection not in ("images", "snapshots"):
        return ""
    size, least = need.holder.get("diskSizeGb") or need.holder.get("sizeGb"), source.get("diskSizeGb")
    if size and least and int(size) < int(least):
        return f"has a disk of {size} GB, and {source['name']} needs {least} GB."
    is_boot = need.field.startswith("resource.disks[0].") and "architecture" not in need.holder
    if is_boot and {source.get("architecture"), machine.get("architecture")} == {"X86_64", "ARM64"}:
        return f"would boot {source['name']}, which is for {source['architecture']}, on {machine['name']}."
    return ""


def _missing(need: _Need, old: str, context: PlanContext) -> Diagnostic:
    why = f"needs {' or '.join(need.paths)}, which does not exist."
    is_elsewhere = segment(need.paths[0], "projects") != segment(old, "projects")
    makers = [word for word in (_MAKERS[need.collection], r"project\b" * is_elsewhere) if word]
    if makers and context.may_make("|".join(makers)):
        why += " Unless this apply makes it, the create fails, and the old one may be deleted by then."
        return _would_fail(need, old, why)._replace(severity="warning", summary="The replacement may fail")
    return _would_fail(need, old, f"{why} Correct the link, or make that first.")


def _would_fail(need: _Need, old: str, why: str) -> Diagnostic:
    return error(WOULD_FAIL, f"The replacement of {old} {why}", need.attribute)
