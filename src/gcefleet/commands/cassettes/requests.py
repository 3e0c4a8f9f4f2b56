"""What a request means: which resource it is about, whether it writes, and which of its parts count."""

import json
import re
from typing import Any, NamedTuple

from gcefleet.client.listings import PAGE_SIZE
from gcefleet.commands.cassettes.format import Exchange
from gcefleet.commands.cassettes.scrubbing import is_placeholder

MEMBER_LISTINGS = {"listManagedInstances": "managedInstances", "listPerInstanceConfigs": "items"}

_PATH = re.compile(
    r"(?:/compute/[^/]+)?/?(projects/[^/]+(?:/global|/(?:zones|regions)/[^/]+)?|locations/global|)/?(.*)", re.DOTALL
)
_READING_VERB = re.compile(r"(list|get|test)([A-Z]\w*)?|wait|validate|preview")
_NAME_TERM = r'\(name="([^"]*)"\)'
_IGNORED = ("alt", "prettyPrint", "requestId", "fingerprint", "labelFingerprint")
_NESTED_COLLECTIONS = ("resizeRequests", "wireGroups")
_MEMBER_LISTS = ("instances", "perInstanceConfigs", "names")


class ApiRequest(NamedTuple):
    """Judged by its form alone, so that a method which is newer than this release is understood too."""

    method: str
    path: str
    query: dict[str, Any]
    body: Any

    @classmethod
    def of(cls, exchange: Exchange) -> "ApiRequest":
        return cls(exchange.method, exchange.path, exchange.query, exchange.request)

    @property
    def verb(self) -> str:
        """The method or collection in which the path ends, or nothing if it ends in a resource."""
        rest = self._split()[1]
        return rest[-1] if len(rest) % 2 else ""

    @property
    def is_write(self) -> bool:
        is_advice = self._split()[1][:1] == ["advice"]
        return self.method != "GET" and not (is_advice or _READING_VERB.fullmatch(self.verb))

    @property
    def is_insert(self) -> bool:
        scope, rest = self._split()
        # The methods of a project follow it directly, and are no collections.
        in_collection = (len(rest) == 1 and scope.count("/") > 1) or self.verb in _NESTED_COLLECTIONS
        return self.method == "POST" and in_collection and isinstance(self.body, dict) and "name" in self.body

    @property
    def operation(self) -> str | None:
        """The name of the one that this polls."""
        rest = self._split()[1]
        return rest[1] if rest[:1] == ["operations"] and len(rest) > 1 and not self.is_write else None

    @property
    def subject(self) -> str:
        scope, rest = self._split()
        if self.is_insert:
            return "/".join([scope, *rest, str(self.body["name"])])
        resource = "/".join([scope, *(rest[:-1] if self.verb else rest)])
        members = self.body[field] if (field := self._member_list()) else []
        return f"{resource}/members/{member_name(members[0])}" if len(members) == 1 else resource

    @property
    def bulk_names(self) -> list[str]:
        """Of the VMs that a bulk insert asks for."""
        named = self.body.get("perInstanceProperties") if isinstance(self.body, dict) else None
        return list(named) if isinstance(named, dict) else []

    def per_member(self) -> list["ApiRequest"]:
        """Which members share a call is a matter of timing, so each is matched by itself."""
        if not (field := self._member_list()):
            return [self]
        return [self._replace(body=self.body | {field: [each]}) for each in self.body[field]]

    @property
    def lists_members(self) -> bool:
        by_name = re.fullmatch(rf"({_NAME_TERM}( OR {_NAME_TERM})*)?", str(self.query.get("filter", "")))
        return self.verb in MEMBER_LISTINGS and bool(by_name)

    @property
    def seeks_leftovers(self) -> bool:
        """Whether it looks for what an earlier run of this state left. That differs from one machine to the next."""
        wanted, collection = str(self.query.get("filter", "")), self.path.rpartition("/")[2]
        by_prefix = collection == "instanceTemplates" and wanted.startswith("name eq ")
        return self.method == "GET" and (by_prefix or (collection == "operations" and bool(wanted)))

    @property
    def spares_reads(self) -> bool:
        """Whether it is the listing of a large refresh, after which all that it does not show is read."""
        by_prefix = re.fullmatch(r'name eq "[-a-z0-9.]*\.\*"', str(self.query.get("filter")))
        return self.method == "GET" and bool(by_prefix) and self.query.get("maxResults") == str(PAGE_SIZE)

    @property
    def filtered_names(self) -> list[str]:
        return re.findall(_NAME_TERM, str(self.query.get("filter", "")))

    @property
    def essence(self) -> dict[str, Any]:
        query = {
            name: sorted(str(each).split(",")) if name == "updateMask" else each for name, each in self.query.items()
        }
        return {"method": self.method, "path": self.path, "query": _plain(query), "body": _plain(self.body or None)}

    @property
    def text(self) -> str:
        return json.dumps(self.essence, sort_keys=True)

    def _split(self) -> tuple[str, list[str]]:
        found = _PATH.fullmatch(self.path)
        assert found  # Every part of the pattern is optional.
        return found[1], found[2].split("/") if found[2] else []

    def _member_list(self) -> str | None:
        if "/instanceGroupManagers/" not in self.path or not isinstance(self.body, dict):
            return None
        return next((each for each in _MEMBER_LISTS if isinstance(self.body.get(each), list) and self.body[each]), None)


def member_name(member: Any) -> str:
    named = (member.get("name") or member.get("instance")) if isinstance(member, dict) else member
    return str(named).rpartition("/")[2]


def _plain(value: Any, name: str = "") -> Any:
    """Go sends the keys of a map, such as metadata, in any order."""
    if name in ("preservedState", "allInstancesConfig"):
        return value  # Maps alone, whose keys are the user's.
    if isinstance(value, dict):
        given = {key: each for key, each in value.items() if (key, each) != ("preservedState", {})}
        return {key: _plain(each, key) for key, each in given.items() if key not in _IGNORED or name == "labels"}
    if not isinstance(value, list):
        return value
    if all(isinstance(each, str) for each in value):
        return value if any(map(is_placeholder, value)) else sorted(value)  # Their numbers differ from run to run.
    if all(isinstance(each, dict) and "key" in each for each in value):
        value = sorted(value, key=lambda each: str(each["key"]))
    return [_plain(each) for each in value]
