"""Finds the image that a name or a family stands for."""

import re

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import not_found
from gcefleet.emulator.links import global_scope, parse_link
from gcefleet.emulator.world import World


def newest_of_family(world: World, project: str, family: str) -> Json:
    world.open_project(project)
    collection = global_scope(project) / "images"
    for image in reversed(world.store.all(collection)):
        if image.get("family") == family and dig(image, "deprecated.state", "ACTIVE") == "ACTIVE":
            return image
    raise not_found(collection / "family" / family)


def resolve_image(world: World, reference: str, project: str, field: str) -> Json:
    # gcloud names a family by its view from a zone. Here all zones see the same image.
    reference = re.sub(r"\bzones/[^/]+/imageFamilyViews/", "global/images/family/", reference)
    link = parse_link(reference, "images", project, field)
    if link.parent.name == "family":
        return newest_of_family(world, link.project, link.name)
    return world.lookup(link)
