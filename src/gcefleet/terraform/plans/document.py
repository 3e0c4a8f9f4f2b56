"""The parts of Terraform's JSON plan format that are read. Decoding passes over the rest."""

from datetime import datetime
from typing import Any

from msgspec import UNSET, Struct, field

from gcefleet.terraform.values import Object


class Values(Struct):
    actions: list[str]
    before: Object | None = None
    after: Object | None = None
    # These three mirror the value, with true at each place that they mark.
    after_unknown: Any = None
    before_sensitive: Any = None
    after_sensitive: Any = None


class Instance(Struct, kw_only=True):
    address: str
    type: str
    name: str
    mode: str = "managed"
    index: int | str | None = None
    provider_name: str = ""


class ResourceChange(Instance, kw_only=True):
    change: Values
    module_address: str = ""
    deposed: str | None = None


class Deferred(Struct):
    resource_change: ResourceChange


class StateResource(Instance, kw_only=True):
    values: Object | None = None
    sensitive_values: Any = None
    deposed_key: str | None = None


class StateModule(Struct):
    address: str = ""
    resources: list[StateResource] = []
    child_modules: list["StateModule"] = []


class StateValues(Struct):
    root_module: StateModule = field(default_factory=StateModule)


class State(Struct):
    values: StateValues | None = None


class Expression(Struct):
    """Terraform shows no operator or function: only a constant, or what the expression mentions."""

    constant_value: Any = UNSET
    references: list[str] = []


class Repeated(Struct, kw_only=True):
    expressions: Object = {}  # An expression for each attribute, and a list of such maps for each static block.
    for_each_expression: Expression | None = None


class ResourceBlock(Repeated, kw_only=True):
    type: str
    name: str
    mode: str = "managed"
    provider_config_key: str = ""


class ModuleCall(Repeated, kw_only=True):
    source: str = ""
    module: "Module | None" = None


class Output(Struct):
    expression: Expression = field(default_factory=Expression)


class Variable(Struct):
    default: Any = None
    sensitive: bool = False


class Module(Struct):
    resources: list[ResourceBlock] = []
    module_calls: dict[str, ModuleCall] = {}
    outputs: dict[str, Output] = {}
    variables: dict[str, Variable] = {}


class ProviderBlock(Struct):
    module_address: str = ""
    expressions: Object = {}


class Configuration(Struct):
    provider_config: dict[str, ProviderBlock] = {}
    root_module: Module = field(default_factory=Module)


class Input(Struct):
    value: Any = None


class RelevantAttribute(Struct):
    resource: str
    attribute: list[Any] | None = None


class Document(Struct):
    resource_changes: list[ResourceChange] | None = None
    deferred_changes: list[Deferred] | None = None
    prior_state: State | None = None
    configuration: Configuration | None = None
    variables: dict[str, Input | None] | None = None
    relevant_attributes: list[RelevantAttribute] | None = None
    complete: bool = True
    timestamp: datetime | None = None
