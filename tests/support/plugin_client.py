"""Any protocol 5 plugin, ours or the official one, behind the methods of gcefleet.terraform.plugin.interface.Provider.

All methods are synchronous. Values may leave attributes and blocks out, as a configuration does.
"""

import json
from collections.abc import Mapping
from functools import cached_property

from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.interface import Outcome, Stored
from gcefleet.terraform.values import UNKNOWN, DiagnosticError, ProviderSchema
from tests.support import plugin_messages as plain
from tests.support.plugin_process import PluginProcess


class PluginClient(PluginProcess):
    def schema(self):
        return self._schema

    def identity_schemas(self):
        return self._identity_schemas

    def validate_provider(self, config):
        request = pb.ValidateProviderRequest(config=_encode(self._schema.provider, config))
        return plain.diagnostics(self._call("PrepareProviderConfig", request, pb.ValueResponse))

    def validate_resource(self, type_name, config):
        request = pb.ConfigRequest(type_name=type_name, config=self._resource(type_name, config))
        return plain.diagnostics(self._call("ValidateResourceTypeConfig", request, pb.Diagnostics))

    def validate_data_source(self, type_name, config):
        request = pb.ConfigRequest(type_name=type_name, config=_encode(self._schema.data_sources[type_name], config))
        return plain.diagnostics(self._call("ValidateDataSourceConfig", request, pb.Diagnostics))

    def configure(self, config, terraform_version="1.11.0"):
        config = _encode(self._schema.provider, config)
        request = pb.ConfigureRequest(terraform_version=terraform_version, config=config)
        return plain.diagnostics(self._call("Configure", request, pb.Diagnostics))

    def upgrade_state(self, type_name, version, state):
        response = self._upgrade("UpgradeResourceState", type_name, version, state, pb.ValueResponse)
        return _decode(self._schema.resources[type_name], response.value)

    def upgrade_identity(self, type_name, version, identity):
        response = self._upgrade("UpgradeResourceIdentity", type_name, version, identity, pb.UpgradeIdentityResponse)
        return self._identity(type_name, response.identity)

    def read(self, type_name, current):
        request = pb.ReadRequest(state=self._resource(type_name, current.state), **_about(type_name, current))
        response = self._call("ReadResource", request, pb.ReadResponse)
        return Outcome(self._stored(type_name, response), plain.diagnostics(response))

    def plan(self, type_name, prior, proposed, config):
        request = pb.PlanRequest(
            prior=self._resource(type_name, prior.state),
            proposed=self._resource(type_name, proposed),
            config=self._resource(type_name, config),
            **_about(type_name, prior),
        )
        response = self._call("PlanResourceChange", request, pb.PlanResponse)
        replaced = [plain.path(path) for path in response.requires_replace]
        return Outcome(self._stored(type_name, response), plain.diagnostics(response), replaced)

    def apply(self, type_name, prior, planned, config):
        request = pb.ApplyRequest(
            prior=self._resource(type_name, prior),
            planned=self._resource(type_name, planned.state),
            config=self._resource(type_name, config),
            **_about(type_name, planned),
        )
        response = self._call("ApplyResourceChange", request, pb.ApplyResponse)
        return Outcome(self._stored(type_name, response), plain.diagnostics(response))

    def import_resource(self, type_name, import_id, identity=None):
        if identity is not None:
            identity = {each.name: None for each in self._identity_schemas[type_name].attributes} | identity
        request = pb.ImportRequest(type_name=type_name, id=import_id, identity=messages.identity(identity))
        response = self._call("ImportResourceState", request, pb.ImportResponse)
        stored = self._stored(type_name, response.resources[0]) if response.resources else Stored(None)
        return Outcome(stored, plain.diagnostics(response))

    def read_data_source(self, type_name, config):
        schema = self._schema.data_sources[type_name]
        request = pb.ConfigRequest(type_name=type_name, config=_encode(schema, config))
        response = self._call("ReadDataSource", request, pb.ValueResponse)
        return Outcome(Stored(_decode(schema, response.value)), plain.diagnostics(response))

    def stop(self):
        if failure := self._call("Stop", pb.Empty(), pb.StopResponse).error:
            raise DiagnosticError(failure)

    @cached_property
    def _schema(self):
        response = self._call("GetSchema", pb.Empty(), pb.SchemaResponse)
        _raise_errors(response)
        provider, meta = plain.schema(response.provider), plain.schema(response.provider_meta)
        return ProviderSchema(provider, meta, _LazySchemas(response.resources), _LazySchemas(response.data_sources))

    @cached_property
    def _identity_schemas(self):
        response = self._call("GetResourceIdentitySchemas", pb.Empty(), pb.IdentitySchemasResponse)
        _raise_errors(response)
        return {name: plain.identity_schema(schema) for name, schema in response.schemas.items()}

    def _call(self, method, request, response_type):
        return self.call(f"/tfplugin5.Provider/{method}", request, response_type)

    def _upgrade(self, method, type_name, version, value, response_type):
        raw = pb.RawState(json=json.dumps(value).encode())
        response = self._call(method, pb.UpgradeRequest(type_name=type_name, version=version, raw=raw), response_type)
        _raise_errors(response)
        return response

    def _resource(self, type_name, value):
        return _encode(self._schema.resources[type_name], value)

    def _identity(self, type_name, message):
        if not message.HasField("data"):
            return None
        return messages.decode(message.data, messages.identity_type(self._identity_schemas[type_name]))

    def _stored(self, type_name, message):
        state = _decode(self._schema.resources[type_name], message.state)
        return Stored(state, message.private, self._identity(type_name, message.identity))


def complete(body, value):
    """The value as Terraform would send it: null for each attribute left out, empty for each block."""
    if value is None or value is UNKNOWN:
        return value
    full = {attribute.name: value.get(attribute.name) for attribute in body.attributes}
    for block in body.blocks:
        given = value.get(block.name)
        if block.nesting == "single" or given is UNKNOWN:
            full[block.name] = complete(block.body, given)
        else:
            full[block.name] = [complete(block.body, each) for each in given or ()]
    if strangers := value.keys() - full.keys():
        raise KeyError(f"Not in the schema: {sorted(strangers)}")
    return full


def proposed(body, prior, config):
    """Terraform's merge of state and configuration, which is what the official provider plans from."""
    if config is None or config is UNKNOWN:
        return config
    merged = dict(config)
    for attribute in body.attributes:
        if attribute.computed and config[attribute.name] is None and prior:
            merged[attribute.name] = prior[attribute.name]
    for block in body.blocks:
        if block.nesting == "list" and config[block.name] is not UNKNOWN:
            priors = [*((prior or {}).get(block.name) or ()), *[None] * len(config[block.name])]
            merged[block.name] = [proposed(block.body, *pair) for pair in zip(priors, config[block.name], strict=False)]
    return merged


class _LazySchemas(Mapping):
    """The official provider has over a thousand types, and a test uses few."""

    def __init__(self, encoded):
        self._encoded = encoded
        self._decoded = {}

    def __getitem__(self, name):
        if name not in self._encoded:  # A protobuf map would invent the entry.
            raise KeyError(name)
        if name not in self._decoded:
            self._decoded[name] = plain.schema(self._encoded[name])
        return self._decoded[name]

    def __iter__(self):
        return iter(self._encoded)

    def __len__(self):
        return len(self._encoded)


def _encode(schema, value):
    return messages.encode(complete(schema.body, value))


def _decode(schema, message):
    return messages.decode(message, messages.body_type(schema.body))


def _about(type_name, stored):
    return {"type_name": type_name, "private": stored.private, "identity": messages.identity(stored.identity)}


def _raise_errors(response):
    for found in plain.diagnostics(response):
        if found.severity == "error":
            raise DiagnosticError(found.summary, found.detail, found.path)
