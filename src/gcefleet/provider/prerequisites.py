"""What a replacement is made from. Terraform deletes the old resource first, so a missing image would cost a VM."""

import asyncio
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gcefleet.client.errors import ClientError
from gcefleet.compute import images
from gcefleet.compute.links import relative, segment
from gcefleet.compute.resource import Collected, Managed
from gcefleet.compute.session import Session
from gcefleet.model import NotYetKnownError
from gcefleet.model.diff import attribute_at
from gcefleet.provider.context import PlanContext
from gcefleet.terraform.values import Diagnostic, DiagnosticError, error, is_known, warning, without_unknowns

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
_FREE_TEXT = ("metadata", "partnerMetadata", "description")
_UNCATALOGUED = re.compile(r"/machineTypes/.*custom-|/regions/[^/]+/diskTypes/")  # A 404 would prove nothing.


class _Need(NamedTuple):
    field: str  # Of the request.
    collection: str
    paths: list[str]  # Any one of them will do.


async def missing(
    old: Managed, new: Managed, config: Managed, session: Session, context: PlanContext, created: Container[str]
) -> list[Diagnostic]:
    """`created` holds the paths of what the plan makes so far."""
    if not isinstance(config, Collected) or config.disposable:
        return []
    needs = [each for each in _needs(new, config, session) if not any(path in created for path in each.paths)]
    absent = await asyncio.gather(*(_is_absent(each.paths, session) for each in needs))
    return [_refusal(each, old, context) for each, is_absent in zip(needs, absent, strict=True) if is_absent]


def _needs(new: Managed, config: Collected, session: Session) -> Iterator[_Need]:
    """From the configuration, since a plan keeps the old image in the place of its family."""
    place = {field.name: new[field] for field in config.location_defaults(session.defaults)}
    if not is_known(place):
        return
    # A link may take its project from a value beside it, so a block counts only if all of it is known.
    known = {name: list(filter(is_known, value)) for name, value in config.raw.items() if isinstance(value, list)}
    sent = type(config)(without_unknowns(config.raw | known | place))
    with suppress(DiagnosticError, NotYetKnownError):
        where = sent.place(session.defaults)
        for field, text in _strings({**sent.insert_body(where), **sent.insert_params(session)}, "resource"):
            if field.endswith(".sourceImage"):
                yield _Need(field, "images", images.candidates(text, where.project))
            elif (found := _PATH.fullmatch(relative(text))) and not _UNCATALOGUED.search(text):
                yield _Need(field, found[1], [found[0]])


def _strings(value: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key in filter(lambda key: key not in _FREE_TEXT, value):
            yield from _strings(value[key], f"{field}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, f"{field}[{index}]")
    elif isinstance(value, str) and value:
        yield field, value


async def _is_absent(paths: list[str], session: Session) -> bool:
    compute = session.compute.within(LOOK_SECONDS)

    async def look() -> bool:
        with suppress(ClientError):  # Using a shared image or network takes no right to read it.
            return bool(paths) and not any([await compute.find(path) for path in paths])
        return False

    return await session.shared.remembered(("is absent", *paths), look)


def _refusal(need: _Need, old: Managed, context: PlanContext) -> Diagnostic:
    path = attribute_at(type(old), need.field)[:1]
    facts = f"The replacement of {old.id} needs {' or '.join(need.paths)}, which does not exist."
    is_elsewhere = segment(need.paths[0], "projects") != segment(old.id, "projects")
    makers = [word for word in (_MAKERS[need.collection], r"project\b" * is_elsewhere) if word]
    if makers and context.may_make("|".join(makers)):
        detail = f"{facts} Unless this apply makes it, the create fails, and the old one may be deleted by then."
        return warning("The replacement may fail", detail, path)
    return error("The replacement would fail", f"{facts} Correct the link, or make that first.", path)
