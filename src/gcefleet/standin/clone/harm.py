"""What a plan would do outside the emulator."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gcefleet import SOURCE
from gcefleet.standin import RunError
from gcefleet.standin.overrides import OFFICIAL_SOURCES
from gcefleet.terraform import hcl
from gcefleet.terraform.plans import archive
from gcefleet.terraform.plans.document import Document, Module, ResourceChange
from gcefleet.terraform.plans.plan import call_names, module_path

_REGISTRIES = ("registry.terraform.io", "registry.opentofu.org")
_HARMLESS = {
    *OFFICIAL_SOURCES,
    SOURCE,
    "terraform.io/builtin/terraform",
    *(f"{host}/hashicorp/{name}" for host in _REGISTRIES for name in ("random", "time", "tls", "null")),
}
_BLANK = re.compile(r"\s|/\*.*?\*/|(?:#|//)[^\n]*", re.DOTALL)
_ONLY_IN_STATE = {"no-op", "read", "forget"}


def harms(document: Document, configuration: dict[Path, str]) -> Iterator[str]:
    """The JSON of a plan says neither when a provisioner runs nor what a `removed` block has, so its files are read."""
    provisioners = _provisioners(configuration)
    for block, kind in _listed(document.configuration.root_module) if document.configuration else ():
        if not provisioners.get(block):  # Should the files have been misread.
            provisioners[block] = {("create", kind), ("delete", kind)}
    for each in document.resource_changes or ():
        actions = [action for action in each.change.actions if action not in _ONLY_IN_STATE]
        if each.mode != "managed" or not actions:
            continue
        if each.provider_name not in _HARMLESS:
            yield f"{' and '.join(actions)} {each.address}, a resource of {each.provider_name}"
        for action, kind in sorted(provisioners.get(_block_of(each), ())):
            if action in actions:
                yield f"run the {'destroy-time ' * (action == 'delete')}{kind} provisioner of {each.address}"
    for invoked in document.action_invocations or ():
        yield f"invoke {invoked.address}"


def _block_of(change: ResourceChange) -> tuple[str, ...]:
    return (*call_names(module_path(change.module_address)), change.type, change.name)


def _provisioners(configuration: dict[Path, str]) -> dict[tuple[str, ...], set[tuple[str, str]]]:
    """By the names of the modules, the type and the name: the action with which each runs, and its kind."""
    found: defaultdict[tuple[str, ...], set[tuple[str, str]]] = defaultdict(set)
    for file, text in configuration.items():
        if file.suffix != ".json" and "provisioner" not in text:
            continue
        module = archive.module_of(file)
        for block in hcl.parse_module(file, text):
            if block.keys[0] == "resource":
                found[*module, *block.keys[1:]] |= set(_runs(block))
            elif block.keys == ("removed",):
                steps, runs = _word(block, "from").split("."), set(_runs(block))
                if runs and not all(re.fullmatch(r"[\w-]+", each) for each in steps):
                    raise RunError(
                        f"Nothing is applied, because a `removed` block of {file.name} cannot be understood."
                    )
                found[*module, *steps[1:-2:2], *steps[-2:]] |= runs
    return found


def _listed(module: Module, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for block in module.resources:
        yield from (((*above, block.type, block.name), str(each.get("type"))) for each in block.provisioners)
    for name, call in module.module_calls.items():
        yield from _listed(call.module or Module(), (*above, name))


def _runs(block: hcl.Item) -> Iterator[tuple[str, str]]:
    for item in (each for each in block.body if each.keys[0] == "provisioner"):
        for each in [item] if item.keys[1:] else item.body:  # In JSON, the kind is one level down.
            when = _word(each, "when") or "create"
            for action in {"create": ["create"], "destroy": ["delete"]}.get(when, ["create", "delete"]):
                yield action, each.keys[-1]


def _word(block: hcl.Item, name: str) -> str:
    value = next((each.value for each in block.body if each.keys == (name,)), "")
    return _BLANK.sub("", value).strip('"()') if isinstance(value, str) else ""
