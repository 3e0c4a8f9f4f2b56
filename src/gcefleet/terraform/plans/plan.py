"""A saved plan as a list of resource instances, and their addresses."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from gcefleet.terraform.plans.document import (
    Document,
    Instance,
    Module,
    ModuleCall,
    PlanError,
    ResourceBlock,
    StateModule,
    Values,
)
from gcefleet.terraform.values import Action, Object

InstanceKey: TypeAlias = int | str | None
Steps: TypeAlias = tuple[int | str, ...]
ModulePath: TypeAlias = tuple[tuple[str, InstanceKey], ...]  # The name and key of each call from the root.

_INDEX = r'\[(\d{1,18}|"(?:[^"\\]|\\.)*")\]'
_STEP = re.compile(rf"([^.\[\]]+)|{_INDEX}")
_CALL = re.compile(rf"module\.([^.\[\]]+)(?:{_INDEX})?")

# Under `gcefleet run` a plan has the official provider's shape, so it tells the rest through relevant attributes that
# cannot exist. One marks each resource that gcefleet planned. The other is followed by one that the plan lacks:
# alone if that changes, or else with its prior value.
SERVED, HIDDEN = ("id", "served"), ("id", "hidden")

# What is forgotten stays as it is in the cloud.
_ACTIONS: dict[tuple[str, ...], Action] = {
    ("no-op",): "none",
    ("read",): "none",
    ("forget",): "none",
    ("create",): "create",
    ("create", "forget"): "create",
    ("forget", "create"): "create",
    ("update",): "update",
    ("delete",): "delete",
    ("delete", "create"): "replace",
    ("create", "delete"): "replace",
}


@lru_cache(maxsize=2**16)
def steps_of(reference: str) -> Steps:
    """`a.b["c"][0]` gives a, b, c and 0."""
    return tuple(name or _key(index) for name, index in _STEP.findall(reference))


@lru_cache(maxsize=2**16)
def module_path(address: str) -> ModulePath:
    return tuple((name, _key(index) if index else None) for name, index in _CALL.findall(address))


def call_names(path: ModulePath) -> tuple[str, ...]:
    return tuple(name for name, _ in path)


def without_keys(address: str) -> str:
    """What all instances of one block have in common."""
    return re.sub(_INDEX, "[*]", address)


def _key(index: str) -> int | str:
    try:
        key: int | str = json.loads(index.replace("$${", "${").replace("%%{", "%{"))
    except ValueError:  # HCL has an escape that JSON lacks.
        return index
    return key


@dataclass(eq=False, slots=True)
class Planned:
    """One instance of a resource or data source, with its values as its provider shaped them."""

    address: str
    type: str
    name: str
    key: InstanceKey
    module: ModulePath
    provider: str
    is_data: bool
    is_deposed: bool
    action: Action
    values: Values
    block: ResourceBlock | None  # None if the plan has no configuration for it.
    is_listed: bool = True  # If not, it is in the state alone.

    @property
    def creates_first(self) -> bool | None:
        return self.values.actions[0] == "create" if self.action == "replace" else None


class SavedPlan:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.modules: dict[tuple[str, ...], Module] = {}
        self.calls: dict[tuple[str, ...], ModuleCall] = {}
        self._blocks: dict[tuple[tuple[str, ...], str, str, str], ResourceBlock] = {}
        if document.configuration:
            self._index((), document.configuration.root_module)
        self.resources = [
            self._planned(each, each.module_address, each.change, each.deposed)
            for each in document.resource_changes or ()
        ]
        # Data sources that were read while planning, and what -target left out, are in the state alone.
        if document.prior_state and document.prior_state.values:
            listed = {each.address for each in self.resources if not each.is_deposed}
            self.resources += self._unlisted(document.prior_state.values.root_module, listed)
            if destroyed := {each.address: each for each in self.resources if each.action == "delete"}:
                _refresh(destroyed, document.prior_state.values.root_module)

    @cached_property
    def served(self) -> set[str]:
        """Addresses."""
        return {each.resource for each in self.document.relevant_attributes or () if each.attribute == list(SERVED)}

    @cached_property
    def hidden(self) -> dict[str, dict[str, str]]:
        """By address and attribute."""
        found: dict[str, dict[str, str]] = {}
        for each in self.document.relevant_attributes or ():
            if each.attribute and each.attribute[2:] and tuple(each.attribute[:2]) == HIDDEN:
                name, *value = map(str, each.attribute[2:])
                found.setdefault(each.resource, {})[name] = "".join(value)
        return found

    def deferred(self) -> list[Planned]:
        """The changes that Terraform put off, since something that they need is not known yet."""
        changes = (each.resource_change for each in self.document.deferred_changes or ())
        return [self._planned(each, each.module_address, each.change, each.deposed) for each in changes]

    def skipped(self, understood: Collection[str]) -> Counter[str]:
        """How many resources of each other type the plan changes."""
        return Counter(each.type for each in self.resources if each.action != "none" and each.type not in understood)

    def inputs(self) -> Object:
        """The root module's variables."""
        return {name: given and given.value for name, given in (self.document.variables or {}).items()}

    def sensitive_inputs(self) -> list[Any]:
        declared = self.modules.get((), Module()).variables
        return [value for name, value in self.inputs().items() if name in declared and declared[name].sensitive]

    def _index(self, names: tuple[str, ...], module: Module) -> None:
        self.modules[names] = module
        for block in module.resources:
            self._blocks[names, block.mode, block.type, block.name] = block
        for name, call in module.module_calls.items():
            self.calls[*names, name] = call
            self._index((*names, name), call.module or Module())

    def _unlisted(self, module: StateModule, listed: set[str]) -> Iterator[Planned]:
        for each in module.resources:
            if each.address not in listed and not each.deposed_key:
                marks = each.sensitive_values
                values = Values(["no-op"], each.values, each.values, {}, marks, marks)
                yield replace(self._planned(each, module.address, values), is_listed=False)
        for child in module.child_modules:
            yield from self._unlisted(child, listed)

    def _planned(self, instance: Instance, module: str, values: Values, deposed: str | None = None) -> Planned:
        action = _ACTIONS.get(tuple(values.actions))
        if action is None:
            raise PlanError(f"has an action on {instance.address} that this gcefleet does not know. Upgrade gcefleet.")
        lacks_before = values.before is None and action in ("update", "replace", "delete")
        if lacks_before or (values.after is None and action in ("create", "update", "replace")):
            raise PlanError(f"lacks the values of {instance.address}. Give the whole output of `terraform show -json`.")
        path = module_path(module)
        return Planned(
            address=f"{instance.address} (deposed object {deposed})" if deposed else instance.address,
            type=instance.type,
            name=instance.name,
            key=instance.index,
            module=path,
            provider=instance.provider_name,
            is_data=instance.mode == "data",
            is_deposed=bool(deposed),
            action=action,
            values=values,
            block=self._blocks.get((call_names(path), instance.mode, instance.type, instance.name)),
        )


def _refresh(destroyed: dict[str, Planned], module: StateModule) -> None:
    """Terraform 1.11 plans the destroy of what has left the configuration before it refreshes that."""
    for each in module.resources:
        if (planned := destroyed.get(each.address)) and each.values and not each.deposed_key:
            planned.values.before, planned.values.before_sensitive = each.values, each.sensitive_values
    for child in module.child_modules:
        _refresh(destroyed, child)
