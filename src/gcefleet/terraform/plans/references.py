"""What a plan tells of the configuration's expressions: constants, and where each unknown value comes from."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec

from gcefleet.terraform.plans.document import Expression, Repeated
from gcefleet.terraform.plans.plan import (
    HIDDEN,
    SERVED,
    InstanceKey,
    ModulePath,
    Planned,
    SavedPlan,
    Steps,
    call_names,
    module_path,
    steps_of,
)
from gcefleet.terraform.values import UNKNOWN, Path

_IDENTITIES = ("id", "name", "self_link", "self_link_unique")

# Where an unknown may come from, with one resource standing for all that are alike. None is a place that the plan
# does not show, such as a local value. Two entries are as doubtful as more, so no more are kept.
Origins: TypeAlias = dict[Hashable, Planned | None]
_HIDDEN: Origins = {None: None}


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


class _Scope(NamedTuple):
    """Where an expression is evaluated."""

    module: ModulePath
    block: Repeated | None = None
    key: InstanceKey = None
    siblings: int = 1  # How many instances that block has.


class Links:
    """Follows references to one kind of resource.

    `likeness` gives None for any other kind, and equal values for resources that may stand for each other.
    With `strict`, nothing is assumed about a computed index or an output that cannot be followed.
    """

    def __init__(
        self, plan: SavedPlan, constants: Constants, likeness: Callable[[Planned], Hashable], *, strict: bool = False
    ) -> None:
        self._strict = strict
        self._plan, self._constants, self._likeness = plan, constants, likeness
        self._instances: defaultdict[tuple[ModulePath, Steps], dict[InstanceKey, Planned]] = defaultdict(dict)
        self._calls: defaultdict[tuple[ModulePath, str], dict[InstanceKey, ModulePath]] = defaultdict(dict)
        self._within: defaultdict[ModulePath, list[Planned]] = defaultdict(list)
        self._settled: dict[Hashable, Origins] = {}
        for each in plan.resources:
            if each.values.after is not None and not each.is_deposed:
                self._instances[each.module, _block_name(each)][each.key] = each
                for depth, (name, key) in enumerate(each.module):
                    self._calls[each.module[:depth], name][key] = each.module[: depth + 1]
                    self._within[each.module[: depth + 1]].append(each)

    def target(self, holder: Planned, path: Path) -> Planned | None:
        expression = _expression_at(holder, path)
        scope = _Scope(
            holder.module, holder.block, holder.key, len(self._instances[holder.module, _block_name(holder)])
        )
        origins = self._follow(expression, scope, ())
        return next(iter(origins.values())) if len(origins) == 1 else None

    def _follow(self, expression: Expression, scope: _Scope, rest: tuple[Any, ...]) -> Origins:
        mentioned = mentions(expression)
        picks = [steps for steps in mentioned if self._known(steps, scope) is not UNKNOWN]
        sources = [steps for steps in mentioned if steps not in picks]
        pick = picks[0] if len(picks) == len(sources) == 1 else ()
        return _merge(*(self._origins(steps, rest, scope, pick) for steps in sources))

    def _known(self, steps: Steps, scope: _Scope) -> Any:
        """The value of a reference that may serve as an index."""
        match steps:
            case ("count", "index") | ("each", "key"):
                return scope.key
            case ("each", "value", *rest) if scope.block:
                return inside(self._constants.each_value(scope.block, scope.module, scope.key), tuple(rest))
            case ("var", name, *rest):
                return inside(self._constants.variable(scope.module, name), tuple(rest))
        return UNKNOWN

    def _origins(self, steps: Steps, rest: tuple[Any, ...], scope: _Scope, pick: Steps) -> Origins:
        """`rest` is what a later expression takes from this one's value."""
        match steps:
            case ("var", str(name), *more) if scope.module:
                index = (_Index(self._known(pick, scope), pick, scope.siblings),) if pick else ()
                return self._argument(scope.module, name, (*more, *index, *rest))
            case ("each", "value", *more) if scope.block and scope.block.for_each_expression:
                index = (_Index(scope.key, steps, scope.siblings),)
                return self._follow(scope.block.for_each_expression, _Scope(scope.module), (*index, *more, *rest))
            case ("module", str(name), *more):
                return self._in_module(scope, name, self._tail(tuple(more), rest, scope, pick))
        length = 3 if steps[:1] == ("data",) else 2
        return self._in_resource(scope.module, steps[:length], self._tail(steps[length:], rest, scope, pick))

    def _tail(self, written: Steps, rest: Steps, scope: _Scope, pick: Steps) -> tuple[Any, ...]:
        # Terraform cuts a reference off at a computed index, and lists what the index mentions.
        return (*written, _Index(self._known(pick, scope), pick, scope.siblings)) if pick else (*written, *rest)

    def _argument(self, module: ModulePath, name: str, rest: tuple[Any, ...]) -> Origins:
        call = self._plan.calls.get(call_names(module))
        if call is None:
            return _HIDDEN
        parent, (label, key) = module[:-1], module[-1]
        scope = _Scope(parent, call, key, len(self._calls[parent, label]))
        return self._follow(expression_of(call.expressions.get(name)), scope, rest) or _HIDDEN

    def _in_resource(self, module: ModulePath, name: Steps, tail: tuple[Any, ...]) -> Origins:
        instances = self._instances.get((module, name))
        if instances is None:
            return _HIDDEN
        chosen, tail = _choose(instances, tail, self._strict)
        attribute = next((step for step in tail if isinstance(step, str)), None)
        if chosen:
            return self._attribute(chosen, attribute)
        return self._once(
            (module, name, attribute), lambda: _merge(*(self._attribute(one, attribute) for one in instances.values()))
        )

    def _attribute(self, resource: Planned, attribute: str | None) -> Origins:
        likeness = self._likeness(resource) if attribute is None or attribute in _IDENTITIES else None
        return _HIDDEN if likeness is None else {likeness: resource}

    def _in_module(self, scope: _Scope, name: str, tail: tuple[Any, ...]) -> Origins:
        instances = self._calls.get((scope.module, name)) or {None: (*scope.module, (name, None))}
        chosen, tail = _choose(instances, tail, self._strict)
        if chosen:
            return self._output(chosen, tail)
        tail = tuple(step for step in tail if not isinstance(step, _Index))
        return self._once(
            (scope.module, name, tail), lambda: _merge(*(self._output(one, tail) for one in instances.values()))
        )

    def _output(self, module: ModulePath, tail: tuple[Any, ...]) -> Origins:
        declared = self._plan.modules.get(call_names(module))
        outputs = declared.outputs if declared else {}
        if tail and isinstance(tail[0], str) and tail[0] in outputs:
            return self._follow(outputs[tail[0]].expression, _Scope(module), tail[1:]) or _HIDDEN

        def any_output() -> Origins:
            found = _merge(*(self._follow(each.expression, _Scope(module), ()) for each in outputs.values()), most=3)
            if None in found:  # An output that cannot be followed is taken to name something in its own module.
                own = (self._attribute(each, None) for each in self._within[module] if self._likeness(each))
                return _merge({key: each for key, each in found.items() if each}, *own) or _HIDDEN
            return found or _HIDDEN

        return _HIDDEN if self._strict else self._once(module, any_output)

    def _once(self, key: Hashable, find: Callable[[], Origins]) -> Origins:
        """Thousands of instances may ask the same of thousands of others."""
        if key not in self._settled:
            self._settled[key] = _HIDDEN  # In case the search comes back here.
            self._settled[key] = find()
        return self._settled[key]


class _Index(NamedTuple):
    """A computed index, of which the plan shows only the one value that it mentions."""

    value: Any
    mention: Steps
    siblings: int


def _choose(instances: Mapping[InstanceKey, Any], tail: tuple[Any, ...], strict: bool) -> tuple[Any, tuple[Any, ...]]:
    """The one instance that the first step selects, if any, and the steps that are left."""
    if None in instances:
        return instances[None], tail
    step = tail[0] if tail else None
    if isinstance(step, _Index):
        # Against another count, count.index must have been put through arithmetic.
        is_plain = not strict and (step.mention != ("count", "index") or step.siblings == len(instances))
        return instances.get(step.value) if is_plain and type(step.value) in (int, str) else None, tail[1:]
    return (instances[step], tail[1:]) if step in instances else (None, tail)


def _merge(*parts: Origins, most: int = 2) -> Origins:
    merged: Origins = {}
    for part in parts:
        merged = part | merged
        if len(merged) >= most:
            break
    return merged


def _block_name(resource: Planned) -> Steps:
    return ("data", resource.type, resource.name) if resource.is_data else (resource.type, resource.name)


def _expression_at(holder: Planned, path: Path) -> Expression:
    written: Any = holder.block.expressions if holder.block else {}
    value: Any = holder.values.after
    for step in path:
        if isinstance(written, list):
            # A dynamic block among the static ones shifts their places.
            if not isinstance(value, list) or len(value) != len(written) or not isinstance(step, int):
                return Expression()
        elif not isinstance(step, str):
            break  # An item of a list that one expression gives.
        written, value = inside(written, (step,)), inside(value, (step,))
    return expression_of(written)


def has_untraced_unknowns(plan: SavedPlan) -> bool:
    """Terraform lists each attribute that bears on a change, even by way of a local value or a dynamic block."""
    seen = {
        (names, block_and_attribute)
        for names, module in plan.modules.items()
        for block in (*module.resources, *module.module_calls.values())
        for steps in _mentioned(block.expressions)
        for block_and_attribute in _readings(steps)
    }
    for names, module in plan.modules.items():
        for output in module.outputs.values():
            seen.update((names, each) for steps in mentions(output.expression) for each in _readings(steps))
    by_address = {each.address: each for each in plan.resources}
    for relevant in plan.document.relevant_attributes or ():
        if (source := by_address.get(relevant.resource)) and tuple(relevant.attribute or ())[:2] not in (
            SERVED,
            HIDDEN,
        ):
            attribute = tuple(step for step in (relevant.attribute or [])[:1] if isinstance(step, str))
            if inside(source.values.after_unknown, attribute) is True or (not attribute and source.action != "none"):
                names, block = call_names(source.module), (source.type, source.name)
                if (names, (*block, *attribute)) not in seen:
                    return True
    return False


def _mentioned(written: Any) -> Iterator[Steps]:
    if isinstance(written, list):
        for block in written:
            yield from _mentioned(block)
    elif isinstance(written, dict):
        for each in written.values():
            yield from _mentioned(each) if isinstance(each, list) else mentions(expression_of(each))


def _readings(steps: Steps) -> list[Steps]:
    """Type, name and attribute. The step after the name may be a key."""
    steps = steps[1:] if steps[:1] == ("data",) else steps
    return [steps[:3], (*steps[:2], *steps[3:4])] if len(steps) > 3 else [steps]
