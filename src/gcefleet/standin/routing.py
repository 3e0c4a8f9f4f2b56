"""Which of our types we serve beside the pinned version, and the schema that Terraform is shown."""

from collections.abc import Callable, Iterator, MutableMapping
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec

from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from gcefleet.standin.fit import Fit
from gcefleet.standin.members import Members, members_of
from gcefleet.standin.official import Launch
from gcefleet.standin.schemas import Schemas
from gcefleet.standin.usage import Usage, Use
from gcefleet.terraform.command import Command
from gcefleet.terraform.mentions import Names
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.interface import Provider
from gcefleet.terraform.plugin.service import CAPABILITIES

DATA = "data."  # Before the name of a data source, as in a reference.

# Terraform stores an identity's version as soon as a provider declares one, and 7.33.0 would refuse that state.
LATER_IDENTITIES = {"google_compute_instance": ("project", "zone", "name")}
_NAMED_OUTPUTS = 3


class Route(NamedTuple):
    """For a type of ours."""

    name: str
    fit: Fit
    use: Use
    is_pinned: bool = True  # Whether the pinned version has the type.
    obstacle: str = ""  # Why every resource of the type is forwarded.
    is_newer: bool = False  # Its state has a format that we cannot read.
    identity: Literal["ours", "later", "theirs", "none"] = "ours"


class Routing:
    def __init__(self, launch: Launch, schemas: Schemas, provider: Provider, command: Command) -> None:
        self._launch, self._schemas, self._command = launch, schemas, command
        self._ours, self._our_identities = provider.schema(), provider.identity_schemas()
        self._routes: dict[str, Route | None] = {}
        self.provider_block = members_of(schemas.index.provider.body)

    def route(self, name: str) -> Route | None:
        if name not in self._routes:
            is_ours = name.removeprefix(DATA) in (DATA_SOURCES if name.startswith(DATA) else RESOURCES)
            self._routes[name] = self._decide(name) if is_ours and not self._launch.forward_all else None
        return self._routes[name]

    def schema(self) -> bytes:
        """In protobuf, a later entry of a map takes the place of an earlier one."""
        changed = pb.SchemaIndex(capabilities=CAPABILITIES)
        for name in self._names():
            if (pinned := self._pinned(name)) is None:
                _types(changed, name)[name.removeprefix(DATA)] = self._own(name).SerializeToString()
            elif name in self._uses and (route := self.route(name)):
                body = route.fit.shown_body(pinned.body, self._own(name).body)
                shown = pb.Schema(version=pinned.version, body=body)
                _types(changed, name)[name.removeprefix(DATA)] = shown.SerializeToString()
        return self._schemas.whole + changed.SerializeToString()

    def identity_schemas(self) -> bytes:
        added = {
            name: messages.identity_schema(self._our_identities[name])
            for name in self._added()
            if name in self._our_identities
        }
        return b"".join(
            each.SerializeToString() for each in (self._schemas.identities, pb.IdentitySchemasResponse(schemas=added))
        )

    def added_metadata(self) -> bytes:
        metadata = pb.MetadataResponse()
        for name in self._added():
            listed = metadata.data_sources if name.startswith(DATA) else metadata.resources
            listed.add(type_name=name.removeprefix(DATA))
        return metadata.SerializeToString()

    @cached_property
    def _uses(self) -> dict[str, Use]:
        """Worked out once in a command, since Terraform keeps its first schema even if a file is edited meanwhile."""
        topic = f"uses in {self._command.id}"
        if (kept := self._launch.recall(topic)) is not None:
            return msgspec.msgpack.decode(kept, type=dict[str, Use])
        usage = Usage(self._command, is_beta=self._launch.is_beta)
        concerned = (name for name in self._names() if self._is_pinned(name) and usage.may_concern(name))
        uses = {name: usage.of(name, self._fit(name, lambda _: False)) for name in concerned}
        self._launch.keep(topic, msgspec.msgpack.encode(uses))
        return uses

    def _decide(self, name: str) -> Route:
        if (pinned := self._pinned(name)) is None:
            return Route(name, Fit({}, {}, bool), Use(), is_pinned=False)
        use = self._uses.get(name) or Use()
        is_newer = not name.startswith(DATA) and pinned.version > RESOURCES[name].schema_version
        obstacle = "its state format is newer than gcefleet's" if is_newer else ""
        if use.named:
            outputs = ", ".join(map(".".join, use.named[:_NAMED_OUTPUTS]))
            obstacle = f"the configuration refers to {outputs}, which gcefleet does not know"
        fit = self._fit(name, use.shown.__contains__)
        return Route(name, fit, use, obstacle=obstacle, is_newer=is_newer, identity=self._identity(name))

    def _identity(self, name: str) -> Literal["ours", "later", "theirs", "none"]:
        if name not in self._schemas.identities.schemas:
            return "none"
        pinned = self._schemas.identities.schemas[name]
        form = pinned.version, {(each.name, each.type) for each in pinned.attributes}
        if name in self._our_identities:
            own = messages.identity_schema(self._our_identities[name])
            return "ours" if form == (own.version, {(each.name, each.type) for each in own.attributes}) else "theirs"
        return "later" if form == (1, {(each, b'"string"') for each in LATER_IDENTITIES.get(name, ())}) else "theirs"

    def _fit(self, name: str, shows: Callable[[Names], bool]) -> Fit:
        pinned = self._pinned(name)
        assert pinned is not None
        return Fit(members_of(pinned.body), self._own_members(name), shows)

    def _own_members(self, name: str) -> Members:
        return members_of(self._own(name).body, None if name.startswith(DATA) else RESOURCES[name])

    def _own(self, name: str) -> pb.Schema:
        schemas = self._ours.data_sources if name.startswith(DATA) else self._ours.resources
        return messages.schema(schemas[name.removeprefix(DATA)])

    def _is_pinned(self, name: str) -> bool:
        return name.removeprefix(DATA) in _types(self._schemas.index, name)

    def _pinned(self, name: str) -> pb.Schema | None:
        found = _types(self._schemas.index, name).get(name.removeprefix(DATA))
        return None if found is None else pb.Schema.FromString(found)

    def _names(self) -> Iterator[str]:
        """Without importing the types."""
        if not self._launch.forward_all:
            yield from RESOURCES.names
            yield from (DATA + name for name in DATA_SOURCES.names)

    def _added(self) -> list[str]:
        return [name for name in self._names() if not self._is_pinned(name)]


def _types(schema: pb.SchemaIndex, name: str) -> MutableMapping[str, bytes]:
    return schema.data_sources if name.startswith(DATA) else schema.resources
