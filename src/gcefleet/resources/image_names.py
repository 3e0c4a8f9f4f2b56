"""The many spellings of an image or an image family."""

import json
import re

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.declare import Codec, Place
from gcefleet.resources.links import relative
from gcefleet.values.diagnostics import DiagnosticError
from gcefleet.values.path import Path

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


async def resolve(spelling: str, project: str, compute: Compute, attribute: Path) -> str:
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
