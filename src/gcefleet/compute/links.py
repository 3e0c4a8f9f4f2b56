"""The spellings of a link to another resource: a URL, a path, a partial path or a bare name."""

import re
from typing import Any, Literal

from gcefleet.model import Codec, Place
from gcefleet.model.checks import matches
from gcefleet.terraform.values import DiagnosticError

RESOURCE_NAME = matches(
    r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?",
    "1 to 63 lower-case letters, digits and hyphens, starting with a letter and not ending in a hyphen",
)

# The path or URL of a managed group. Its `instance_group` has the same name and place, and so names it too.
GROUP_LINK = re.compile(
    r"(?:(?:.*/)?projects/(?P<project>[^/]+)/)?(?:zones/(?P<zone>[-a-z0-9]+)|regions/(?P<region>[-a-z0-9]+))"
    r"/instanceGroup(?:Manager)?s/(?P<name>[a-z0-9][-a-z0-9]*)"
)


def name_of(link: str) -> str:
    return link.rpartition("/")[2]


def relative(link: str) -> str:
    """From "projects/" on, or unchanged if the link has no such part."""
    found = re.search(r"(?:^|/)(projects/.*)", link)
    return found[1] if found else link


def as_v1(link: str) -> str:
    return re.sub(r"/compute/\w+/projects/", "/compute/v1/projects/", link)


def segment(link: str, kind: str) -> str:
    """What follows "projects", "regions" or "zones" in a link, or ""."""
    found = re.search(rf"(?:^|/){kind}/([^/]+)", link)
    return found[1] if found else ""


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


class Url(Codec):
    """Sent as written. State holds the v1 URL, whichever version answered."""

    def decode(self, value: str) -> str:
        return as_v1(value)

    def same(self, old: str, new: str, place: Place) -> bool:
        return relative(old) == relative(new)


class KmsKeyName(Url):
    """Google answers with the version of the key that it used."""

    def decode(self, value: str) -> str:
        return value.partition("/cryptoKeyVersions/")[0]

    def same(self, old: str, new: str, place: Place) -> bool:
        return super().same(self.decode(old), self.decode(new), place)


class Name(Codec):
    """Only the last part counts, and state holds just that."""

    def encode(self, value: str, place: Place) -> str:
        return name_of(value)

    def decode(self, value: str) -> str:
        return name_of(value)

    def same(self, old: str, new: str, place: Place) -> bool:
        return name_of(old) == name_of(new)

    def suppressions(self) -> list[str]:
        return [*super().suppressions(), "bare names"]


class Link(Codec):
    """Any spelling, sent as a path. `stored` is the spelling that the official provider keeps in state."""

    def __init__(
        self,
        collection: str,
        scope: Literal["global", "regions", "zones", "project"] = "global",
        stored: Literal["url", "path", "name"] = "url",
    ) -> None:
        self.collection = collection
        self._scope = scope
        self._stored = stored

    def encode(self, value: str, place: Place) -> str:
        if (path := relative(value)).startswith("projects/"):
            return path
        if value.startswith(("global/", "regions/", "zones/")):
            return f"projects/{place.project}/{value}"
        scope = {"global": "global/", "regions": f"regions/{place.region}/", "zones": f"zones/{place.zone}/"}
        path = f"projects/{place.project}/{scope.get(self._scope, '')}{self.collection}/{name_of(value)}"
        if "//" in path:
            raise DiagnosticError(
                "Incomplete link",
                f"Nothing says where {value!r} is. Give its self link, or set the provider's {self._scope[:-1]}.",
            )
        return path

    def decode(self, value: Any) -> str:
        return {"url": as_v1, "path": relative, "name": name_of}[self._stored](value)

    def same(self, old: str, new: str, place: Place) -> bool:
        if "/" not in new or "/" not in old:
            return name_of(old) == name_of(new)
        return self.encode(old, place) == self.encode(new, place)

    def suppressions(self) -> list[str]:
        return [*super().suppressions(), "bare names"]
