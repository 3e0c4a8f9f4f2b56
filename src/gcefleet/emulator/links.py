"""Links between resources."""

import re

from gcefleet.emulator.errors import invalid

_ROOT = re.compile(r"https?://[^/]+/compute/[a-z0-9_]+/")
_REFERENCE = re.compile(
    r"(?:projects/(?P<project>[^/]+)/)?(?P<scope>global|(?:regions|zones)/[^/]+)"
    r"/(?P<collection>\w+)/(?P<name>(?:family/)?[^/]+)"
)


class Link(str):
    """A path such as `projects/p/zones/z/disks/d`.

    It becomes a full URL only on the way out, in the API version that the client asked for. Being a type of its own
    keeps that from happening to a user's text that merely looks like a link.
    """

    __slots__ = ()

    def __truediv__(self, tail: str) -> "Link":
        return Link(f"{self}/{tail}")

    def url(self, version: str) -> str:
        return f"https://www.googleapis.com/compute/{version}/{self}"

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def parent(self) -> "Link":
        return Link(self.rpartition("/")[0])

    @property
    def project(self) -> str:
        return self.split("/", 2)[1]

    @property
    def scope(self) -> "Link":
        """The zone, the region or `global`, within the project."""
        parts = [*self.split("/"), "global"]  # The operations on a project itself are global.
        return Link("/".join(parts[: 3 if parts[2] == "global" else 4]))

    @property
    def zone(self) -> str | None:
        parts = self.split("/")
        return parts[3] if parts[2] == "zones" else None

    @property
    def region(self) -> str | None:
        """The region that the resource, or its zone, lies in."""
        parts = self.split("/")
        if parts[2] == "global":
            return None
        return parts[3] if parts[2] == "regions" else parts[3].rpartition("-")[0]

    @property
    def location(self) -> dict[str, "Link"]:
        """The `zone` or `region` field of a resource that lives here."""
        return {"zone" if self.zone else "region": self.scope} if self.region else {}


def global_scope(project: str) -> Link:
    return Link(f"projects/{project}/global")


def region_scope(project: str, region: str | None) -> Link:
    return Link(f"projects/{project}/regions/{region}")


def zone_scope(project: str, zone: str) -> Link:
    return Link(f"projects/{project}/zones/{zone}")


def last_segment(reference: str) -> str:
    return reference.rpartition("/")[2]


def parse_link(reference: str, collection: str, project: str, field: str) -> Link:
    """Read a full or partial URL that must point into `collection`."""
    match = _REFERENCE.fullmatch(_ROOT.sub("", reference, count=1).lstrip("/"))
    if not match or match["collection"] != collection or ("/" in match["name"] and collection != "images"):
        raise invalid(field, reference, "The URL is malformed.")
    return Link(f"projects/{match['project'] or project}/{match['scope']}/{collection}/{match['name']}")


def parse_link_or_name(reference: str, collection: str, scope: Link, field: str) -> Link:
    """Like `parse_link`, but a bare name is taken to lie in `scope`."""
    if "/" in reference:
        return parse_link(reference, collection, scope.project, field)
    return scope / collection / reference
