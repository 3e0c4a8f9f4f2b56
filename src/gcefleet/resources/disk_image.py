"""The image of a disk that exists. State holds the image itself, while the user may have named its family."""

import re

from gcefleet.client.errors import ApiError
from gcefleet.declare import Codec, Json, Place
from gcefleet.resources.image_names import PUBLIC_PROJECTS
from gcefleet.resources.links import as_v1, name_of, relative, segment
from gcefleet.resources.session import Session

# Notes that hold only for a new resource. The old one is left with the plan's notes if its delete fails.
ONCE_CREATED = "once_created"

_ABBREVIATIONS = {"ent": "enterprise", "std": "standard", "exp": "express", "win": "windows"}
_NOT_IN_IMAGE_NAMES = {"lts", "amd64", "arm64"}
_FAMILIES_NAMED_OTHERWISE = ("fedora-", "sles-")


class DiskImage(Codec):
    """Going by names alone, which is all that state from the official provider offers."""

    def decode(self, value: str) -> str:
        return as_v1(value)

    def same(self, old: str, new: str, place: Place) -> bool:
        if not (old and new and _same_owner(old, new)):
            return False
        names_one_image = "global/images/" in new and "/family/" not in new
        return name_of(old) == name_of(new) or (not names_one_image and _looks_like_one_of(name_of(old), name_of(new)))


def is_as_before(spelling: str, image: str, notes: Json) -> bool:
    """Whether the configured spelling is the one that gave `image`, or names its family. Notes the spelling."""
    written_before = notes.get("image_spelling")
    notes[ONCE_CREATED] = {"image_spelling": spelling}
    noted_image, family = notes.get("image_family", ("", ""))
    return spelling == written_before or (
        noted_image == image and name_of(spelling) == family and _same_owner(image, spelling)
    )


async def note_family(image: str, session: Session) -> None:
    """Once for each disk, since the image may be deleted long before the disk is."""
    if image and session.notes.get("image_family", ("", ""))[0] != image:
        try:
            found = await session.compute.find(relative(image)) or {}
        except ApiError as failure:
            if failure.status != 403:  # Using a disk takes no right to its image.
                raise
            found = {}
        session.notes["image_family"] = [image, found.get("family", "")]


def _same_owner(image: str, spelling: str) -> bool:
    short = re.fullmatch(r"(?!family/|global/)([^/]+)/(?:family/)?[^/]+", spelling)
    owner = short[1] if short else segment(spelling, "projects")
    return segment(image, "projects") in (owner, PUBLIC_PROJECTS.get(owner), f"{owner}-cloud") or not owner


def _looks_like_one_of(image: str, family: str) -> bool:
    if ("arm64" in image) != ("arm64" in family):
        return False
    if family.removesuffix("-amd64").removesuffix("-arm64") in image:
        return True
    if any(image.startswith(start) and family.startswith(start) for start in _FAMILIES_NAMED_OTHERWISE):
        return True
    words = {_ABBREVIATIONS.get(word, word) for word in family.split("-")} - _NOT_IN_IMAGE_NAMES
    return words <= set(image.split("-")) and ("minimal" in image) == ("minimal" in family)
