"""Terraform's Provider service: turns each call into one on a Provider, and each exception into a diagnostic."""

import asyncio
import logging
import textwrap
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from google.protobuf.message import Message

from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Handler
from gcefleet.terraform.plugin.interface import Provider, Stored, calling_module
from gcefleet.terraform.plugin.transport import unary
from gcefleet.terraform.values import (
    Diagnostic,
    DiagnosticError,
    IdentitySchema,
    Object,
    ProviderSchema,
    Schema,
    Type,
    error,
)

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)

log = logging.getLogger(__name__)

CAPABILITIES = pb.Capabilities(plan_destroy=True, get_provider_schema_optional=True)


class ProviderService:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._decode = Decoder(provider)

    def routes(self) -> dict[str, Handler]:
        routes = {
            "GetMetadata": _route(self.metadata, pb.Empty, pb.MetadataResponse),
            "GetSchema": _route(self.schema, pb.Empty, pb.SchemaResponse),
            "GetResourceIdentitySchemas": _route(self.identity_schemas, pb.Empty, pb.IdentitySchemasResponse),
            "GetFunctions": unary(self.functions, pb.Empty),
            "PrepareProviderConfig": _route(self.validate_provider, pb.ValidateProviderRequest, pb.ValueResponse),
            "ValidateResourceTypeConfig": _route(self.validate_resource, pb.ConfigRequest, pb.Diagnostics),
            "ValidateDataSourceConfig": _route(self.validate_data_source, pb.ConfigRequest, pb.Diagnostics),
            "Configure": _route(self.configure, pb.ConfigureRequest, pb.Diagnostics),
            "UpgradeResourceState": _route(self.upgrade_state, pb.UpgradeRequest, pb.ValueResponse),
            "UpgradeResourceIdentity": _route(self.upgrade_identity, pb.UpgradeRequest, pb.UpgradeIdentityResponse),
            "ReadResource": _route(self.read, pb.ReadRequest, pb.ReadResponse, _keep_current_state),
            "PlanResourceChange": _route(self.plan, pb.PlanRequest, pb.PlanResponse),
            "ApplyResourceChange": _route(self.apply, pb.ApplyRequest, pb.ApplyResponse, keep_prior_state),
            "ImportResourceState": _route(self.import_resource, pb.ImportRequest, pb.ImportResponse),
            "ReadDataSource": _route(self.read_data_source, pb.ConfigRequest, pb.ValueResponse),
            "Stop": _route(self.stop, pb.Empty, pb.StopResponse, _refuse_stop),
        }
        return {f"/tfplugin5.Provider/{name}": handler for name, handler in routes.items()}

    async def metadata(self, _request: pb.Empty) -> pb.MetadataResponse:
        schema = self._decode.schema
        return pb.MetadataResponse(
            capabilities=CAPABILITIES,
            resources=[pb.TypeName(type_name=name) for name in schema.resources],
            data_sources=[pb.TypeName(type_name=name) for name in schema.data_sources],
        )

    async def schema(self, _request: pb.Empty) -> pb.SchemaResponse:
        schema = self._decode.schema
        return pb.SchemaResponse(
            capabilities=CAPABILITIES,
            provider=messages.schema(schema.provider),
            provider_meta=messages.schema(schema.provider_meta),
            resources={name: messages.schema(each) for name, each in schema.resources.items()},
            data_sources={name: messages.schema(each) for name, each in schema.data_sources.items()},
        )

    async def identity_schemas(self, _request: pb.Empty) -> pb.IdentitySchemasResponse:
        schemas = {name: messages.identity_schema(each) for name, each in self._decode.identity_schemas.items()}
        return pb.IdentitySchemasResponse(schemas=schemas)

    async def functions(self, _request: pb.Empty) -> pb.Empty:
        return pb.Empty()  # On the wire, this is an answer that lists no functions.

    async def validate_provider(self, request: pb.ValidateProviderRequest) -> pb.ValueResponse:
        found = self._provider.validate_provider(self._decode.provider(request.config))
        return pb.ValueResponse(value=request.config, diagnostics=messages.diagnostics(found))

    async def validate_resource(self, request: pb.ConfigRequest) -> pb.Diagnostics:
        config = self._decode.resource(request.type_name, request.config) or {}
        found = [*self._provider.validate_resource(request.type_name, config), *await self._provider.while_validating()]
        return pb.Diagnostics(diagnostics=messages.diagnostics(found))

    async def validate_data_source(self, request: pb.ConfigRequest) -> pb.Diagnostics:
        config = self._decode.data_source(request.type_name, request.config)
        found = self._provider.validate_data_source(request.type_name, config)
        return pb.Diagnostics(diagnostics=messages.diagnostics(found))

    async def configure(self, request: pb.ConfigureRequest) -> pb.Diagnostics:
        found = self._provider.configure(self._decode.provider(request.config), request.terraform_version)
        return pb.Diagnostics(diagnostics=messages.diagnostics(found))

    async def upgrade_state(self, request: pb.UpgradeRequest) -> pb.ValueResponse:
        state = self._provider.upgrade_state(request.type_name, request.version, _stored_json(request.raw))
        return pb.ValueResponse(value=messages.encode(state))

    async def upgrade_identity(self, request: pb.UpgradeRequest) -> pb.UpgradeIdentityResponse:
        if not request.raw.json:  # An older CLI or provider stored none. The next read supplies it.
            return pb.UpgradeIdentityResponse()
        identity = self._provider.upgrade_identity(request.type_name, request.version, _stored_json(request.raw))
        return pb.UpgradeIdentityResponse(identity=messages.identity(identity))

    async def read(self, request: pb.ReadRequest) -> pb.ReadResponse:
        _set_calling_module(request.provider_meta)
        outcome = await self._provider.read(request.type_name, self._stored(request, request.state))
        return pb.ReadResponse(**_fields(outcome.stored), diagnostics=messages.diagnostics(outcome.diagnostics))

    async def plan(self, request: pb.PlanRequest) -> pb.PlanResponse:
        outcome = await self._provider.plan(
            request.type_name,
            self._stored(request, request.prior),
            self._decode.resource(request.type_name, request.proposed),
            self._decode.resource(request.type_name, request.config),
        )
        return pb.PlanResponse(
            **_fields(outcome.stored),
            requires_replace=map(messages.path, outcome.requires_replace),
            diagnostics=messages.diagnostics(outcome.diagnostics),
            # Without this Terraform rejects defaults, filled-in blocks and states written by SDK providers.
            legacy_type_system=True,
        )

    async def apply(self, request: pb.ApplyRequest) -> pb.ApplyResponse:
        _set_calling_module(request.provider_meta)
        outcome = await self._provider.apply(
            request.type_name,
            self._decode.resource(request.type_name, request.prior),
            self._stored(request, request.planned),
            self._decode.resource(request.type_name, request.config),
        )
        diagnostics = messages.diagnostics(outcome.diagnostics)
        return pb.ApplyResponse(**_fields(outcome.stored), diagnostics=diagnostics, legacy_type_system=True)

    async def import_resource(self, request: pb.ImportRequest) -> pb.ImportResponse:
        identity = self._decode.identity(request.type_name, request.identity)
        outcome = await self._provider.import_resource(request.type_name, request.id, identity)
        response = pb.ImportResponse(diagnostics=messages.diagnostics(outcome.diagnostics))
        if outcome.stored.state is not None:
            response.resources.add(type_name=request.type_name, **_fields(outcome.stored))
        return response

    async def read_data_source(self, request: pb.ConfigRequest) -> pb.ValueResponse:
        _set_calling_module(request.provider_meta)
        config = self._decode.data_source(request.type_name, request.config)
        outcome = await self._provider.read_data_source(request.type_name, config)
        diagnostics = messages.diagnostics(outcome.diagnostics)
        return pb.ValueResponse(value=messages.encode(outcome.stored.state), diagnostics=diagnostics)

    async def stop(self, _request: pb.Empty) -> pb.StopResponse:
        self._provider.stop()
        return pb.StopResponse()

    def _stored(self, request: pb.ReadRequest | pb.PlanRequest | pb.ApplyRequest, state: pb.DynamicValue) -> Stored:
        identity = self._decode.identity(request.type_name, request.identity)
        return Stored(self._decode.resource(request.type_name, state), request.private, identity)


def _route(
    answer: Callable[[Request], Awaitable[Response]],
    request: type[Request],
    response: type[Response],
    failed: Callable[[Request, list[pb.Diagnostic]], Response] | None = None,
) -> Handler:
    return unary(_guarded(answer, failed or _report(response)), request)


def _set_calling_module(provider_meta: pb.DynamicValue) -> None:
    given = (messages.decode(provider_meta, ("object", {})) or {}).get("module_name")
    calling_module.set(given if isinstance(given, str) else "")


def _fields(stored: Stored) -> dict[str, Any]:
    identity = messages.identity(stored.identity)
    return {"state": messages.encode(stored.state), "private": stored.private, "identity": identity}


def _stored_json(raw: pb.RawState) -> Object:
    if not raw.json:
        raise DiagnosticError(
            "State is too old",
            "It was written by Terraform 0.11 or earlier. Apply it once with the provider that wrote it.",
        )
    return messages.decode_json(raw.json)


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
        return messages.decode(value, messages.body_type(self.schema.provider.body)) or {}

    def resource(self, type_name: str, value: pb.DynamicValue) -> Object | None:
        return messages.decode(value, self._type("resource type", type_name, self.schema.resources))

    def data_source(self, type_name: str, value: pb.DynamicValue) -> Object:
        return messages.decode(value, self._type("data source", type_name, self.schema.data_sources)) or {}

    def identity(self, type_name: str, identity: pb.Identity) -> Object | None:
        if not identity.HasField("data") or type_name not in self.identity_schemas:
            return None
        return messages.decode(identity.data, messages.identity_type(self.identity_schemas[type_name]))

    def _type(self, kind: str, type_name: str, schemas: Mapping[str, Schema]) -> Type:
        if (kind, type_name) not in self._types:
            if type_name not in schemas:
                raise DiagnosticError(f"Unsupported {kind}", f"This provider has no {kind} {type_name}.")
            self._types[kind, type_name] = messages.numeric_part(messages.body_type(schemas[type_name].body))
        return self._types[kind, type_name]


def _guarded(
    answer: Callable[[Request], Awaitable[Response]], failed: Callable[[Request, list[pb.Diagnostic]], Response]
) -> Callable[[Request], Awaitable[Response]]:
    """Wraps a call so that `failed` answers in its place when it raises."""

    async def call(request: Request) -> Response:
        try:
            return await answer(request)
        except Exception as failure:
            diagnostic = _explain(failure)
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise  # Terraform has hung up, so nobody is left to answer.
            diagnostic = error("Interrupted", "The work was stopped before it finished.")
        return failed(request, messages.diagnostics([diagnostic]))

    return call


def _report(response: Callable[..., Response]) -> Callable[[Any, list[pb.Diagnostic]], Response]:
    """For the calls that have no state to lose."""
    return lambda _request, diagnostics: response(diagnostics=diagnostics)


def _keep_current_state(request: pb.ReadRequest, diagnostics: list[pb.Diagnostic]) -> pb.ReadResponse:
    identity = request.identity if request.HasField("identity") else None
    return pb.ReadResponse(state=request.state, private=request.private, identity=identity, diagnostics=diagnostics)


def keep_prior_state(request: pb.ApplyRequest, diagnostics: list[pb.Diagnostic]) -> pb.ApplyResponse:
    return pb.ApplyResponse(
        state=request.prior,
        private=request.private,
        identity=request.identity if request.HasField("identity") else None,
        diagnostics=diagnostics,
        legacy_type_system=True,
    )


def _refuse_stop(_request: pb.Empty, diagnostics: list[pb.Diagnostic]) -> pb.StopResponse:
    return pb.StopResponse(error=diagnostics[0].detail or diagnostics[0].summary)


def _explain(failure: Exception) -> Diagnostic:
    if isinstance(failure, DiagnosticError):
        return failure.diagnostic
    log.error("Unexpected failure", exc_info=failure)
    cause = textwrap.shorten(f"{type(failure).__name__}: {failure}", width=300, placeholder=" ...")
    advice = "This is a bug in the provider. Run again with TF_LOG=DEBUG to see where it happened."
    return error("Unexpected error in the provider", f"{cause}\n\n{advice}")
