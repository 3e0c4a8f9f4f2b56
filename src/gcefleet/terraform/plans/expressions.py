"""What little a plan tells of the configuration's expressions."""

from typing import Any

import msgspec

from gcefleet.terraform.plans.addresses import InstanceKey, ModulePath, Steps, call_names, module_path, steps_of
from gcefleet.terraform.plans.document import Expression, Repeated
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.values import UNKNOWN


def expression_of(json: Any) -> Expression:
    try:
        return msgspec.convert(json, Expression)
    except msgspec.ValidationError:
        return Expression()


def mentions(expression: Expression) -> list[Steps]:
    """Terraform lists `a.b.c`, then `a.b`. Only the first was written."""
    found: list[Steps] = []
    previous: Steps = ()
    for steps in map(steps_of, expression.references):
        if len(steps) >= len(previous) or previous[: len(steps)] != steps:
            found.append(steps)
        previous = steps
    return list(dict.fromkeys(found))


def inside(value: Any, steps: Steps) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step, UNKNOWN)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return UNKNOWN
    return value


class Constants:
    """Values that are written out, or passed down through variables. Any other is UNKNOWN.

    An expression that mentions one variable is taken for that variable, though it may do more with it.
    """

    def __init__(self, plan: SavedPlan) -> None:
        self._plan = plan
        self._inputs = plan.inputs()
        self._variables: dict[tuple[ModulePath, int | str], Any] = {}
        self._arguments: dict[tuple[str, str], Any] = {}

    def value(self, expression: Expression, module: ModulePath) -> Any:
        if expression.constant_value is not msgspec.UNSET:
            return expression.constant_value
        match mentions(expression):
            case [("var", name, *rest)]:
                return inside(self.variable(module, name), tuple(rest))
        return UNKNOWN

    def variable(self, module: ModulePath, name: int | str) -> Any:
        if (module, name) not in self._variables:
            self._variables[module, name] = self._variable(module, str(name))
        return self._variables[module, name]

    def each_value(self, block: Repeated, module: ModulePath, key: InstanceKey) -> Any:
        for_each = block.for_each_expression or Expression()
        collection = self.value(for_each, module)
        if isinstance(collection, dict):
            return collection.get(key, UNKNOWN)
        # A function of constants, which in for_each is toset.
        is_set = collection is UNKNOWN and not for_each.references
        return key if is_set or (isinstance(collection, list) and _is_text(collection)) else UNKNOWN

    def provider_argument(self, resource: Planned, name: str) -> Any:
        """None if the resource's provider block leaves it out."""
        key = resource.block.provider_config_key if resource.block else ""
        if (key, name) not in self._arguments:
            self._arguments[key, name] = self._provider_argument(key, name)
        return self._arguments[key, name]

    def _variable(self, module: ModulePath, name: str) -> Any:
        if not module:
            return self._inputs.get(name, UNKNOWN)
        call = self._plan.calls.get(call_names(module))
        if call and name in call.expressions:
            return self.value(expression_of(call.expressions[name]), module[:-1])
        declared = call.module.variables.get(name) if call and call.module else None
        return declared.default if declared else UNKNOWN

    def _provider_argument(self, key: str, name: str) -> Any:
        configuration = self._plan.document.configuration
        block = configuration.provider_config.get(key) if configuration else None
        if block is None or name not in block.expressions:
            return None
        return self.value(expression_of(block.expressions[name]), module_path(block.module_address))


def _is_text(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], str)
