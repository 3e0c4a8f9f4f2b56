"""What the plugin server asks of a provider, in plain values."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from gcefleet.terraform.values import Diagnostic, IdentitySchema, Object, Path, ProviderSchema

# The module on whose behalf Terraform makes the present call, as its provider_meta block names it.
calling_module: ContextVar[str] = ContextVar("calling_module", default="")


class Stored(NamedTuple):
    """What Terraform keeps for one resource. A state of None means that it does not exist."""

    state: Object | None
    private: bytes = b""
    identity: Object | None = None


class Outcome(NamedTuple):
    stored: Stored
    diagnostics: Sequence[Diagnostic] = ()
    requires_replace: Sequence[Path] = ()  # Plans only.


class Provider(Protocol):
    """Any method may raise DiagnosticError. The server also turns every other exception into a diagnostic."""

    def schema(self) -> ProviderSchema: ...

    def identity_schemas(self) -> Mapping[str, IdentitySchema]: ...

    def validate_provider(self, config: Object) -> Sequence[Diagnostic]: ...

    def validate_resource(self, type_name: str, config: Object) -> Sequence[Diagnostic]: ...

    async def while_validating(self) -> Sequence[Diagnostic]:
        """What else there is to say when a resource is validated, which is all that some commands ask."""

    def validate_data_source(self, type_name: str, config: Object) -> Sequence[Diagnostic]: ...

    def configure(self, config: Object, terraform_version: str) -> Sequence[Diagnostic]: ...

    def upgrade_state(self, type_name: str, version: int, state: Object) -> Object: ...

    def upgrade_identity(self, type_name: str, version: int, identity: Object) -> Object: ...

    async def read(self, type_name: str, current: Stored) -> Outcome: ...

    async def plan(self, type_name: str, prior: Stored, proposed: Object | None, config: Object | None) -> Outcome: ...

    async def apply(self, type_name: str, prior: Object | None, planned: Stored, config: Object | None) -> Outcome: ...

    async def import_resource(self, type_name: str, import_id: str, identity: Object | None) -> Outcome: ...

    async def read_data_source(self, type_name: str, config: Object) -> Outcome: ...

    def stop(self) -> None:
        """Ctrl-C: calls in flight should return soon, with whatever they have made."""

    async def close(self, abandoned: bool = False) -> None:
        """The process is about to exit. It is `abandoned` if Terraform has died."""
