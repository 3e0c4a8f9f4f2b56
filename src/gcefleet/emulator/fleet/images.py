"""Finds the image that a request means: a stored one, an older public one, or one that is invented."""

import re
from datetime import UTC, datetime

from gcefleet.emulator.catalog import image_names, images
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import not_found
from gcefleet.emulator.fields import NAME
from gcefleet.emulator.links import Link, global_scope, parse_link
from gcefleet.emulator.world import World


def resolve_image(world: World, reference: str, project: str, field: str) -> Json:
    """For a field of a request."""
    # gcloud names a family by its view from a zone. Here all zones see the same image.
    reference = re.sub(r"\bzones/[^/]+/imageFamilyViews/", "global/images/family/", reference)
    link = parse_link(reference, "images", project, field)
    world.open_project(link.project)
    return world.lookup(link) if world.store.find(link) else _find(world, link, probing=False)


def read_image(world: World, link: Link) -> Json:
    return world.store.find(link) or _find(world, link, probing=True)


def read_family(world: World, project: str, family: str) -> Json:
    return _find(world, global_scope(project) / "images/family" / family, probing=True)


def _find(world: World, link: Link, probing: bool) -> Json:
    """A family, or an image that is not stored. A read may be a provider's search for what a short name means."""
    found = _newest(world, link) if is_family(link) else None
    if found is None and link.scope == global_scope(link.project) and NAME.fullmatch(link.name):
        found = _older(world, link) if link.project in world.catalog.image_families else _invent(world, link, probing)
    if found is None:
        raise not_found(link)
    return found


def is_family(link: Link) -> bool:
    return link.parent.name == "family"


def _newest(world: World, family: Link) -> Json | None:
    for image in reversed(world.store.all(family.parent.parent)):
        if image.get("family") == family.name and dig(image, "deprecated.state", "ACTIVE") == "ACTIVE":
            return image
    return None


def _older(world: World, link: Link) -> Json | None:
    if is_family(link):
        return None
    # A seed sets the clock back, which must not take away an image that Google has by now.
    today = max(world.clock.now(), datetime.now(UTC)).date()
    return image_names.older_image(link, world.catalog.image_families[link.project], today)


def _invent(world: World, link: Link, probing: bool) -> Json | None:
    made = world.inventions
    if made is None or link.project in made.spared:
        return None
    known = made.asked.get(link) or made.newest.get(link)
    if link in made.real:
        return known if is_family(link) else None  # The family has its earlier image again.
    # A search for a bare name begins in the VM's own project, which is hardly one that is named for its images.
    is_search = probing and "image" not in link.project and image_names.looks_public(link.name)
    if known is None and not is_search:
        known = made.asked[link] = images.invented(link.project, link.name, is_family(link))
        if is_family(link):
            made.newest[known["selfLink"]] = known
    return known
