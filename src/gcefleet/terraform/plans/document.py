"""The parts of Terraform's JSON plan format that are read, and how a file is loaded. No message quotes the file."""

import re
from datetime import datetime
from typing import Any, BinaryIO

import msgspec
from msgspec import UNSET, Struct, field

from gcefleet.terraform.values import Object
from gcefleet.text import decode

MAX_BYTES = 512 * 2**20
TOO_DEEP = "is nested too deeply. The limit is 200 levels."

_SHOW = "`terraform show -json tfplan > plan.json`"
_HOW = f"Run `terraform plan -out=tfplan`, then {_SHOW} (or the same with `tofu`)."
_LOG = f"holds the log lines of `terraform plan -json`, which leave the values out. {_HOW}"
_HUMAN = re.compile(r"(Terraform|OpenTofu) (will perform|used the selected)|No changes\.|Plan:.* to add|Refreshing st")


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
    provisioners: list[Object] = []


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


class Invocation(Struct):
    address: str = "an action"


class Document(Struct):
    resource_changes: list[ResourceChange] | None = None
    deferred_changes: list[Deferred] | None = None
    action_invocations: list[Invocation] | None = None
    prior_state: State | None = None
    configuration: Configuration | None = None
    variables: dict[str, Input | None] | None = None
    relevant_attributes: list[RelevantAttribute] | None = None
    complete: bool = True
    timestamp: datetime | None = None


class PlanError(Exception):
    """Its text follows the name of the input."""


def load(stream: BinaryIO) -> Document:
    text = _text(stream)
    try:
        _require_plan(msgspec.json.decode(text, type=dict[str, msgspec.Raw]))
    except RecursionError:
        raise PlanError(TOO_DEEP) from None
    except msgspec.DecodeError as failure:
        raise PlanError(_instead_of_json(text, str(failure))) from None
    try:
        return msgspec.json.decode(text, type=Document)
    except RecursionError:
        raise PlanError(TOO_DEEP) from None
    except msgspec.DecodeError as failure:
        raise PlanError(f"is not a plan as Terraform writes it: {failure}. {_HOW}") from None


def _text(stream: BinaryIO) -> str:
    content = bytearray()
    while chunk := stream.read(2**22):
        content += chunk
        if len(content) > MAX_BYTES:
            raise PlanError(f"is larger than the limit of {MAX_BYTES // 2**20} MiB. Plan a part of it with -target.")
    if content.startswith(b"PK\x03\x04"):
        raise PlanError(f"is a binary plan. Convert it with {_SHOW} (or the same with `tofu`).")
    if content.startswith(b"\x1f\x8b"):
        raise PlanError("is compressed. Pipe it in through `gzip -dc`.")
    return decode(content)


def _require_plan(top: dict[str, msgspec.Raw]) -> None:
    if "@level" in top:
        raise PlanError(_LOG)
    if "encrypted_data" in top:
        raise PlanError("is an encrypted plan or state. Convert a plan with `tofu show -json tfplan > plan.json`.")
    if "lineage" in top or ("serial" in top and "resources" in top):
        raise PlanError(f"is a state file, not a plan. {_HOW}")
    version = re.fullmatch(rb'"(\d{1,4})\.\d{1,4}"', bytes(top.get("format_version", b"")))
    if version and int(version[1]) > 1:
        raise PlanError(
            f"has format_version {version[0].decode()}, and this gcefleet reads up to 1.x. "
            "Upgrade gcefleet: run `pip install .` in a newer clone."
        )
    if not top.keys() & {"planned_values", "resource_changes", "errored"}:
        if version and top.keys() <= {"format_version", "terraform_version", "values", "checks"}:
            raise PlanError(f"shows a state, as `terraform show -json` does when it is given no plan. {_HOW}")
        raise PlanError(f"is JSON, but not a plan. {_HOW}")
    if bytes(top.get("errored", b"")) == b"true":
        raise PlanError(f"is a plan that ended in an error, so resources are missing. Mend that error. {_HOW}")


def _instead_of_json(text: str, failure: str) -> str:
    head = text[:100_000].lstrip()
    if not head:
        return f"is empty. {_HOW}"
    if head.startswith("[command]") or re.search(r"^::(debug|set-output)\b", text[-100_000:], re.MULTILINE):
        return (
            "has lines that the wrapper of setup-terraform or setup-opentofu adds. Set `terraform_wrapper: false` "
            f"(or `tofu_wrapper: false`) on that action, and run {_SHOW} again."
        )
    if re.search(r'^\{\s*"@level"', head, re.MULTILINE):
        return _LOG
    if not head.startswith("{"):
        if '{"format_version"' in head:
            return f"has other text before the JSON. Save nothing but the standard output of {_SHOW}."
        if _HUMAN.search(head):
            return f"is a plan as text for people. {_HOW}"
        return f"is not a plan in JSON. {_HOW}"
    if "truncated" in failure:
        return f"is cut short. Run {_SHOW} again."
    if "trailing characters" in failure:
        return f"goes on after the JSON ends. Give one plan at a time: nothing but the standard output of {_SHOW}."
    return f"is damaged: {failure}. Run {_SHOW} again."
