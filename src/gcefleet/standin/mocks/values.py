"""Fills a mocked resource's unknowns. The same arguments always give the same values."""

import base64
import hashlib
import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from gcefleet.compute.links import name_of
from gcefleet.standin.members import UNKNOWN, Member, Members, is_known
from gcefleet.standin.mocks.forms import BY_NAME, BY_TYPE, SERVICE
from gcefleet.terraform.values import Object

_PLACE = ("project", "region", "zone")
_WHERE = ("location", "zone", "region")
_REGION = re.compile(r"[a-z]+-[a-z]+\d+")


class Site(NamedTuple):
    project: str
    project_number: str
    region: str
    zone: str


class _Text(str):
    __slots__ = ()

    def __format__(self, spec: str) -> str:
        return name_of(self) if spec == "last" else str(self)


class Maker(Mapping[str, Any]):
    """The resource's attributes as they will be, and the facts from which forms are made."""

    def __init__(self, type_name: str, members: Members, planned: Object, site: Site, chosen: Object) -> None:
        """`chosen` has the scenario's values."""
        self._kind, self._members, self._planned, self._chosen = _short(type_name), members, planned, chosen
        self._forms = {"id": self._usual_id, "self_link": self._usual_link} | BY_TYPE.get(self._kind, {})
        names = sorted(name for name, each in members.items() if each.required and each.type == "string")
        given = [planned[name] for name in names if name.endswith("_id")] or [planned[name] for name in names]
        digest = hashlib.sha256(msgspec.msgpack.encode([self._kind, site.project, *map(_last, given)])).digest()
        places = (_REGION.match(each) for each in map(planned.get, _WHERE) if isinstance(each, str))
        site = site._replace(region=next((each[0] for each in places if each), site.region))
        self._facts = site._asdict() | {
            "location": site.region,
            "hex": digest.hex()[:40],
            "digits": str(10**11 + int.from_bytes(digest) % (9 * 10**11)),
            "uuid": str(uuid.UUID(bytes=digest[:16], version=4)),
            "base64": base64.b64encode(f"mock-{digest.hex()[:7]}".encode()).decode(),
            "address": f"198.51.100.{1 + digest[0] % 254}",  # For documentation (RFC 5737), so it reaches nobody.
            "range": f"172.{16 + digest[0] % 16}.{digest[1]}.0/24",
        }

    def made(self) -> Object:
        return {name: self._own(name) for name in self._members}

    def __getitem__(self, name: str) -> Any:
        own = self._own(name) if name in self._members else None
        value = own or self._facts.get(name) or (self._formed(name) if name in self._forms else own)
        if value is None:
            raise KeyError(name)
        return _Text(value) if isinstance(value, str) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts.keys() | self._members.keys())

    def __len__(self) -> int:
        return len(list(iter(self)))

    def _own(self, name: str) -> Any:
        value = self._planned[name]
        if is_unknown(value) and name in self._chosen:
            return self._chosen[name]
        if is_unknown(value) and name in self._forms and _fits(formed := self._formed(name), self._members[name]):
            return formed
        return self._filled(name, self._members[name], value)

    def _formed(self, name: str) -> Any:
        form = self._forms[name]
        try:
            value = form(self) if callable(form) else form.format_map(self) if isinstance(form, str) else form
        except KeyError:  # Another version of the type lacks an attribute of the form.
            return None
        return str(value) if isinstance(value, str) else value

    def _filled(self, name: str, member: Member, value: Any) -> Any:
        if is_unknown(value):
            return self._invented(name, member)
        if is_known(value):
            return value
        if member.members is None:
            element = member._replace(type=member.type[1], settable=False)
            if isinstance(value, dict):
                return {key: self._filled(name, element, each) for key, each in value.items()}
            return [self._filled(name, element, each) for each in value]
        if isinstance(value, list):
            return [self._filled(name, member._replace(type="single"), each) for each in value]
        return {key: self._filled(key, member.members[key], each) for key, each in value.items()}

    def _invented(self, name: str, member: Member) -> Any:
        """Configurations index an output's list at 0. An argument that was left out stays empty, as a rule."""
        if member.members is not None:
            if member.type in ("list", "set") and member.settable and member.most != 1:
                return []
            inner = {key: self._invented(key, each) for key, each in member.members.items()}
            return inner if member.type == "single" else [inner]
        if member.write_only:
            return None
        if member.type == "string":
            if member.settable and not member.computed:
                return ""
            template = next((form for pattern, form in BY_NAME if pattern.fullmatch(name)), None)
            is_chosen = not member.settable or name in ("name", "location", *_PLACE) or template == "{range}"
            return (template or f"mock-{name.replace('_', '-')}").format_map(self._facts) if is_chosen else ""
        if member.settable:
            return member.zero()
        if member.type == "number":
            return int(self._facts["project_number" if name == "project_number" else "digits"]) if _is_id(name) else 1
        if member.type[0] in ("list", "set"):
            return [self._invented(name, member._replace(type=member.type[1]))]
        return name == "enabled" if member.type == "bool" else member.zero()

    def _usual_id(self, _: object) -> str:
        """Most of Google's APIs name a resource so."""
        words = SERVICE.sub("", self._kind).split("_")
        singular = words[0] + "".join(map(str.title, words[1:]))
        collection = re.sub(r"(?<![aeiou])y$", "ie", singular).replace("ss", "sse", singular.endswith("ss")) + "s"
        name = str(next(filter(None, map(self.get, ("name", f"{words[-1]}_id", "digits")))))
        if "/" in name:
            return name
        where = next(filter(None, (self._own(each) for each in _WHERE if each in self._members)), "global")
        place = f"locations/{where}"
        if self._kind.startswith("compute_"):
            place = next(
                (f"{each}s/{self[each]:last}" for each in ("zone", "region") if each in self._members), "global"
            )
        return f"projects/{self['project']}/{place}/{collection}/{name}"

    def _usual_link(self, _: object) -> str:
        return f"https://www.googleapis.com/{self._kind.partition('_')[0]}/v1/{self['id']}"


def is_formed(type_name: str, name: str) -> bool:
    return name in BY_TYPE.get(_short(type_name), {})


def unknown_outputs(config: Object, members: Members) -> Object:
    """What a plan would make of a data source's configuration."""
    return {name: UNKNOWN if members[name].computed and each is None else each for name, each in config.items()}


def _short(type_name: str) -> str:
    return type_name.removeprefix("google_")


def is_unknown(value: Any) -> bool:
    return isinstance(value, msgspec.msgpack.Ext)


def _is_id(name: str) -> bool:
    return name.endswith(("id", "number", "generation"))


def _last(value: Any) -> Any:
    """So that a data source agrees with its resource, however it names it."""
    return name_of(value).partition("@")[0] if isinstance(value, str) else None


def _fits(value: Any, member: Member) -> bool:
    if value is None or not isinstance(value, type(member.zero())):
        return False
    return not member.members or all(each.keys() == member.members.keys() for each in value)
