"""Images: their many spellings, the image of a disk that exists, and the data source."""

import json
import re
from typing import Self

import msgspec

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.compute.data_source import BARE_NAME, Filtered
from gcefleet.compute.links import as_v1, name_of, relative, segment
from gcefleet.compute.session import Session
from gcefleet.model import Codec, Int, Map, Place, Str, StrList
from gcefleet.model.checks import exactly_one
from gcefleet.model.private import Private
from gcefleet.terraform.values import DiagnosticError, Path

# A bare name that holds one of these words is also looked for in that public project.
PUBLIC_PROJECTS = {
    "centos": "centos-cloud",
    "coreos": "fedora-coreos-cloud",
    "cos-": "cos-cloud",
    "debian": "debian-cloud",
    "opensuse": "opensuse-cloud",
    "rhel": "rhel-cloud",
    "rocky-linux": "rocky-linux-cloud",
    "sles": "suse-cloud",
    "sql-": "windows-sql-cloud",
    "ubuntu": "ubuntu-os-cloud",
    "windows": "windows-cloud",
}


def candidates(spelling: str, project: str) -> list[str]:
    """The paths that a spelling may stand for, in the order in which they are tried."""
    if re.fullmatch(r"projects/[^/]+/global/images/(family/)?[^/]+", path := relative(spelling)):
        return [path]
    if re.fullmatch(r"global/images/(family/)?[^/]+", spelling):
        return [f"projects/{project}/{spelling}"]
    if not (short := re.fullmatch(r"(?:(?!family/)([^/]+)/)?(family/)?([\w-]+)", spelling)):
        return []
    owner, family, name = short.groups()
    owners = [owner] if owner else [project, *(public for word, public in PUBLIC_PROJECTS.items() if word in name)]
    kinds = ["family/"] if family else ["", "family/"]
    return [f"projects/{owner}/global/images/{kind}{name}" for kind in kinds for owner in owners]


async def resolve_image(spelling: str, project: str, compute: Compute, attribute: Path) -> str:
    """The path to send. A family stays a family, so that Google picks its image when it makes a disk."""
    paths = candidates(spelling, project)
    if len(paths) == 1 and "global/images/" in spelling:
        return paths[0]
    for path in paths:
        try:
            if await compute.find(path) is not None:
                return path
        except ApiError as failure:  # Such as the 403 for a misspelt project.
            raise DiagnosticError("Could not look up the image", str(failure), attribute) from None
    tried = f"Tried {', '.join(paths)}." if paths else "Write it as project/family, family/name, a name or a self link."
    raise DiagnosticError("Image not found", f"No image or family is called {json.dumps(spelling)}. {tried}", attribute)


class ImageName(Codec):
    """Compared without a look-up, so that a new or deleted image never changes a plan."""

    def decode(self, value: str) -> str:
        return relative(value)

    def same(self, old: str, new: str, place: Place) -> bool:
        return not set(candidates(old, place.project)).isdisjoint(candidates(new, place.project))


_ABBREVIATIONS = {"ent": "enterprise", "std": "standard", "exp": "express", "win": "windows"}
_NOT_IN_IMAGE_NAMES = {"lts", "amd64", "arm64"}
_FAMILIES_NAMED_OTHERWISE = ("fedora-", "sles-")
# `_looks_like_one_of` knows the family of each of their images, so none needs a read.
_NAMED_AFTER_FAMILIES = ("centos-cloud", "debian-cloud", "rhel-cloud", "rocky-linux-cloud", "ubuntu-os-cloud")


class DiskImage(Codec):
    """Going by names alone, which is all that state from the official provider offers."""

    def decode(self, value: str) -> str:
        return as_v1(value)

    def same(self, old: str, new: str, place: Place) -> bool:
        if not (old and new and _same_owner(old, new)):
            return False
        names_one_image = "global/images/" in new and "/family/" not in new
        return name_of(old) == name_of(new) or (not names_one_image and _looks_like_one_of(name_of(old), name_of(new)))


class ImagePrivate(Private):
    """Of a disk, or of a VM for its boot disk."""

    image_spelling: str = ""  # As it was written when the disk was made.
    image_family: tuple[str, str] = ("", "")  # An image, and its family.
    # The spelling in a plan. It counts only once the disk is made, since a failed delete leaves the old one with this.
    once_created: dict[str, str] = msgspec.field(default_factory=dict)

    def created(self, *, as_planned: bool) -> None:
        if as_planned:
            self.image_spelling = self.once_created.get("image_spelling", self.image_spelling)
        self.once_created = {}

    def is_as_before(self, spelling: str, image: str) -> bool:
        """Whether the configured spelling is the one that gave `image`, or names its family."""
        self.once_created = {"image_spelling": spelling}
        names_family = (image, name_of(spelling)) == self.image_family and _same_owner(image, spelling)
        return spelling == self.image_spelling or names_family

    async def learn_family(self, image: str, session: Session) -> None:
        """Once for each disk, since the image may be deleted long before the disk is."""
        if image and self.image_family[0] != image and segment(image, "projects") not in _NAMED_AFTER_FAMILIES:
            path = relative(image)
            try:
                found = await session.shared.remembered(path, lambda: session.compute.find(path)) or {}
            except ApiError as failure:
                if failure.status != 403:  # Using a disk takes no right to its image.
                    raise
                found = {}
            self.image_family = image, found.get("family", "")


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


class Image(Filtered):
    """An image, found by name, by family or by a filter."""

    terraform = "google_compute_image"
    collection = "images"
    id_forms = ("projects/{project}/global/images/{name}",)

    name = Str("Name of the image.", mode="server", check=BARE_NAME)
    family = Str("Family whose newest image is wanted.", mode="server", check=BARE_NAME)
    most_recent = Filtered.most_recent.but(default=False)
    archive_size_bytes = Int("Size of the stored archive.", mode="output")
    creation_timestamp = Str("When it was created.", mode="output")
    description = Str("Its description.", mode="output")
    disk_size_gb = Int("Size of a disk made from it.", mode="output")
    image_encryption_key_sha256 = Str(
        "Hash of the key that protects it.", mode="output", api="imageEncryptionKey.sha256"
    )
    image_id = Str("Its numeric id.", mode="output", api="id")
    label_fingerprint = Str("Fingerprint of its labels.", mode="output")
    labels = Map("Its labels.", mode="output")
    licenses = StrList("URLs of its licences.", mode="output")
    self_link = Str("URL of the image.", mode="output")
    source_disk = Str("URL of the disk that it was made from.", mode="output")
    source_disk_encryption_key_sha256 = Str(
        "Hash of the source disk's key.", mode="output", api="sourceDiskEncryptionKey.sha256"
    )
    source_disk_id = Str("Numeric id of the disk that it was made from.", mode="output")
    source_image_id = Str("Numeric id of the image that it was made from.", mode="output")
    status = Str("READY once it can be used.", mode="output")

    rules = (exactly_one(name, family, Filtered.filter),)

    async def look_up(self, session: Session) -> Self:
        images = f"{self.scope_path()}/{self.collection}"
        if self.filter:
            body = await self.sole_match(images, session)
        else:
            body = await session.compute.get(f"{images}/{self.name}" if self.name else f"{images}/family/{self.family}")
        return self.from_api(body, self)
