"""A provider's JSON as one of our declared resources, whatever attributes it lacks or adds."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.links import region_of
from gcefleet.compute.resource import Managed
from gcefleet.model import Block, Defaults, Field, Json, Map, Place
from gcefleet.model.blocks import Nested
from gcefleet.model.fields import Scalar
from gcefleet.model.resource import TIMEOUTS
from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import Constants, expression_of, has_untraced_unknowns, inside
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import UNKNOWN, Object, is_known


class Converter:
    """In what it gives, an unknown that Google will choose is null, and any other is UNKNOWN.

    One unknown entry makes a whole map UNKNOWN, unless `partial_maps` is set.
    """

    def __init__(
        self, plan: SavedPlan, constants: Constants, sources: Sources | None, *, partial_maps: bool = False
    ) -> None:
        self._partial_maps = partial_maps
        self._plan, self._constants, self._sources = plan, constants, sources

    def before(self, resource: Planned, values: Json) -> Managed:
        kind = RESOURCES[resource.type]
        return kind(self._block(resource, kind, values, None, None))

    def after(self, resource: Planned, values: Json, hide: Callable[[str], str] = str) -> Managed:
        kind = RESOURCES[resource.type]
        is_new = resource.action in ("create", "replace")
        written = [resource.block.expressions] if resource.block and is_new else None
        shaped = kind(self._block(resource, kind, values, resource.values.after_unknown, written))
        place = provider_place(self._constants, resource)
        for field, default in shaped.location_defaults(Defaults(place.project, place.region, place.zone)).items():
            if is_new and default and not shaped[field]:
                shaped[field] = hide(str(default))
        return shaped

    def _block(self, of: Planned, kind: type[Block], values: Json, unknown: Any, written: list[Json] | None) -> Object:
        """`written` holds the configuration's blocks that this one may be, or None if that is not known."""
        unknowns = unknown if isinstance(unknown, dict) else {}
        raw = {}
        for field in kind.fields:
            value, marks = values.get(field.name), unknowns.get(field.name)
            if marks is True:
                raw[field.name] = _absent(field) if self._is_left_to_google(of, field, written) else UNKNOWN
            elif value is None:
                raw[field.name] = _absent(field)
            elif isinstance(field, Nested):
                raw[field.name] = self._nested(of, field, value, marks, written)
            elif isinstance(field, Map):
                entries = _entries(value, marks)
                raw[field.name] = entries if self._partial_maps or is_known(entries) else UNKNOWN
            else:
                raw[field.name] = _leaf(field, value, marks)
        return raw

    def _nested(self, of: Planned, field: Nested[Any, Any], value: Any, marks: Any, written: list[Json] | None) -> Any:
        if isinstance(value, dict):
            value, marks = [value], [marks]
        if not isinstance(value, list):
            return UNKNOWN
        static = written[0].get(field.name) if written and len(written) == 1 else None
        # The configuration leaves dynamic blocks out, and has a set's blocks in another order.
        if not isinstance(static, list) or len(static) != len(value) or not all(type(it) is dict for it in static):
            static = None
        shaped = []
        for index, item in enumerate(value):
            unknown = inside(marks, (index,))
            if unknown is True or not isinstance(item, dict | None):
                return UNKNOWN
            own = static if static is None or field.unordered else [static[index]]
            shaped.append(self._block(of, field.block, item or {}, unknown, own))
        return shaped

    def _is_left_to_google(self, of: Planned, field: Field[Any], written: list[Json] | None) -> bool:
        if field.mode == "output":
            return of.action != "update"
        if written is None:
            return False
        given = [each[field.name] for each in written if field.name in each]
        if isinstance(field, Nested):
            return field.computed and not given and not self._may_be_dynamic(of, field.name)
        return all(self._constants.value(expression_of(each), of.module) in (None, "") for each in given) and (
            field.computed or not given
        )

    def _may_be_dynamic(self, of: Planned, block: str) -> bool:
        """A plan shows a dynamic block with an unknown for_each just as it shows one that Google will fill in."""
        source = self._sources.block(of) if self._sources else None
        return source.has_dynamic(block) if source else self._has_untraced_unknowns

    @cached_property
    def _has_untraced_unknowns(self) -> bool:
        return has_untraced_unknowns(self._plan)


def undeclared(kind: type[Block], values: Any, unknown: Any = None, above: str = "") -> Json:
    """What a conversion passes over, by attribute. Zeros are left out."""
    if not isinstance(values, dict):
        return {}
    marks = unknown if isinstance(unknown, dict) else {}
    declared = {field.name for field in kind.fields} | {TIMEOUTS}
    found = {
        above + name: UNKNOWN if marks.get(name) is True else values[name]
        for name in (values.keys() | marks.keys()) - declared
        if marks.get(name) is True or values.get(name)
    }
    for field in kind.fields:
        if isinstance(field, Nested) and field.mode != "output" and isinstance(items := values.get(field.name), list):
            for index, item in enumerate(items):
                inner = inside(marks, (field.name, index))
                found |= undeclared(field.block, item, inner, f"{above}{field.name}[{index}].")
    return found


def _absent(field: Field[Any]) -> Any:
    return field.unset() if field.default is None else field.default


def _leaf(field: Field[Any], value: Any, marks: Any) -> Any:
    """A value of a shape that we do not expect is as good as unknown."""
    if isinstance(field, Scalar):
        is_single = isinstance(value, list) and len(value) == 1
        return _scalar(field.python_type, value[0] if is_single else value)
    items = value if isinstance(value, list) else [value]
    marked = [UNKNOWN if inside(marks, (index,)) is True else item for index, item in enumerate(items)]
    return [_scalar(str, item) for item in marked if item is not None]


def _entries(value: Any, marks: Any) -> Any:
    if not isinstance(value, dict):
        return UNKNOWN
    unknown = {key: UNKNOWN for key, mark in marks.items() if mark is True} if isinstance(marks, dict) else {}
    return {key: _scalar(str, item) for key, item in value.items() if item is not None} | unknown


def _scalar(kind: type, value: Any) -> Any:
    if type(value) is kind:
        return value
    if type(value) not in (str, int, float, bool):
        return UNKNOWN
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if kind is bool:
        return {"true": True, "false": False}.get(text, UNKNOWN)
    try:
        return kind(text.removesuffix(".0"))
    except ValueError:
        return UNKNOWN if text else None


def provider_place(constants: Constants, resource: Planned) -> Place:
    """The provider block's project, region and zone, each empty if the plan does not show it."""
    given = [constants.provider_argument(resource, name) for name in Place._fields]
    place = Place(*(value if isinstance(value, str) else "" for value in given))
    return place._replace(region=region_of(place.zone)) if given[1] is None else place
