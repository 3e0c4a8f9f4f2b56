"""Reads the values in a request by the schema of the type that they belong to."""

from collections.abc import Mapping
from functools import cached_property

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import wire
from gcefleet.terraform.plugin.interface import Provider
from gcefleet.terraform.values import DiagnosticError, IdentitySchema, Object, ProviderSchema, Schema, Type


class Decoder:
    """Asks for schemas once, and derives a type only when a request needs it: most launches use few."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._types: dict[tuple[str, str], Type] = {}

    @cached_property
    def schema(self) -> ProviderSchema:
        return self._provider.schema()

    @cached_property
    def identity_schemas(self) -> Mapping[str, IdentitySchema]:
        return self._provider.identity_schemas()

    def provider(self, value: pb.DynamicValue) -> Object:
        return wire.decode(value, wire.body_type(self.schema.provider.body)) or {}

    def resource(self, type_name: str, value: pb.DynamicValue) -> Object | None:
        return wire.decode(value, self._type("resource type", type_name, self.schema.resources))

    def data_source(self, type_name: str, value: pb.DynamicValue) -> Object:
        return wire.decode(value, self._type("data source", type_name, self.schema.data_sources)) or {}

    def identity(self, type_name: str, identity: pb.Identity) -> Object | None:
        if not identity.HasField("data") or type_name not in self.identity_schemas:
            return None
        return wire.decode(identity.data, wire.identity_type(self.identity_schemas[type_name]))

    def _type(self, kind: str, type_name: str, schemas: Mapping[str, Schema]) -> Type:
        if (kind, type_name) not in self._types:
            if type_name not in schemas:
                raise DiagnosticError(f"Unsupported {kind}", f"This provider has no {kind} {type_name}.")
            self._types[kind, type_name] = wire.numeric_part(wire.body_type(schemas[type_name].body))
        return self._types[kind, type_name]
