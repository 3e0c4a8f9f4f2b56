"""Planning one resource: the value of each field, and whether the resource must be replaced."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from gcefleet.model import (
    Block,
    Defaults,
    Field,
    Map,
    NotYetKnownError,
    Place,
    Plan,
    Resource,
    SoFar,
    StrList,
    StrSet,
    unknowns,
)
from gcefleet.model.blocks import Nested
from gcefleet.model.codec import Codec
from gcefleet.model.diff import differences
from gcefleet.model.effects import is_within, replaces
from gcefleet.model.private import Private
from gcefleet.model.removals import Cleared, Removals, leaves_it_to_google
from gcefleet.model.resource import TIMEOUTS
from gcefleet.model.validation import validate_creation
from gcefleet.terraform.values import (
    UNKNOWN,
    Diagnostic,
    Object,
    Path,
    is_known,
    is_zero,
    show,
    warning,
    without_unknowns,
)

B = TypeVar("B", bound=Block)


class Planned(NamedTuple):
    state: Object
    replacing: list[Path]
    diagnostics: list[Diagnostic]
    unless_replaced: Sequence[Diagnostic] = ()
    unless_named: Sequence[Diagnostic] = ()
    predecessor: str = ""  # The id of what it replaces, where the plans of the whole command show that.


def plan_resource(
    prior: Resource | None, config: Resource, defaults: Defaults, private: Private, so_far: SoFar | None = None
) -> Planned:
    so_far = so_far or SoFar()
    if prior is None or is_known(config.raw):
        return _plan(prior, config, defaults, private, so_far)
    causes = _plan(prior, config, defaults, private.copy(), so_far).replacing
    assumed, paths = unknowns.taken_as_unchanged(prior, config, causes, so_far)
    planned = _plan(prior, assumed, defaults, private, so_far)
    if paths and not planned.replacing:
        planned.diagnostics.append(unknowns.assumption(paths))
    return planned


def _plan(prior: Resource | None, config: Resource, defaults: Defaults, private: Private, so_far: SoFar) -> Planned:
    removals = Removals(prior, config, private)
    planned = settle(prior, removals.config, (prior or type(config)(without_unknowns(config.raw))).place(defaults))
    planned[Resource.id] = UNKNOWN if prior is None else prior[Resource.id]
    if config.timeouts:
        planned.raw[TIMEOUTS] = config.raw[TIMEOUTS]
    plan = Plan(prior, config, defaults, private, so_far)
    planned.derive(plan)
    if prior is None:
        return Planned(planned.raw, [], [*validate_creation(with_defaults(config)), *plan.diagnostics])

    changes = list(differences(prior, planned))
    replacing = plan.replacing + [change.path for change in changes if replaces(type(config), change, plan.in_place)]
    if not replacing:
        plan.diagnostics += removals.staying(changes)
        edits, changes = changes, []
        for change in edits:
            if change.field.pinned and not is_within(change, plan.in_place):
                change.new[change.field] = change.old[change.field]
                plan.diagnostics.append(_left_out(change.path))
            else:
                changes.append(change)
    if not changes and prior.raw.get(TIMEOUTS) == planned.raw.get(TIMEOUTS):
        return Planned(prior.raw, [], plan.diagnostics, plan.unless_replaced)
    if not replacing:
        # What exists is known to work, so only what the edit breaks is held against it.
        standing = set(validate_creation(prior))
        plan.diagnostics += [finding for finding in validate_creation(planned) if finding not in standing]
        with suppress(NotYetKnownError):
            plan.diagnostics += planned.review(prior, changes)
        return Planned(planned.raw, [], plan.diagnostics, plan.unless_replaced)
    plan.diagnostics += planned.review_replacement(plan, replacing)
    return Planned(planned.raw, replacing, plan.diagnostics, unless_named=plan.unless_named)


def with_defaults(config: B) -> B:
    """Unlike in a plan, what is left to Google stays null, so that it defers no rule."""
    sent = type(config)(dict(config.raw))
    for field in config.fields:
        if isinstance(field, Nested) and (items := field.items(config[field])):
            sent[field] = UNKNOWN if UNKNOWN in config[field] else [with_defaults(item).raw for item in items]
        elif config[field] is None or field.write_only:
            sent[field] = field.default
    return sent


def _left_out(path: Path) -> Diagnostic:
    return warning(
        "Change needs a replacement",
        f"{show(path)} cannot change on an existing resource, so this plan leaves it as it is. "
        "To make the change, plan with -replace.",
        path,
    )


def settle(prior: B | None, config: B, place: Place) -> B:
    given = config.raw
    planned = type(config)(
        {field.name: _settle_field(field, prior, given[field.name], place) for field in config.fields}
    )
    with suppress(NotYetKnownError):
        planned.adjust(prior, config)
    return planned


def _settle_field(field: Field[Any], prior: Block | None, new: Any, place: Place) -> Any:
    if field.write_only:
        return None
    old = None if prior is None else prior.raw[field.name]
    if isinstance(new, Cleared):
        return field.zero()
    if field.mode == "output" or (field.computed and leaves_it_to_google(field, new)):
        return UNKNOWN if prior is None else old
    if new is UNKNOWN:
        return UNKNOWN
    if isinstance(field, Nested):
        return _settle_blocks(field, old, new, place)
    if isinstance(field, Map):
        return _settle_map(field, old, new, place)
    if isinstance(field, StrList):
        return _settle_strings(field, old, new, place)
    if new is None or (new == "" and prior is not None and old == field.default):
        new = field.default  # "" is unset, so the default that Google filled in is no drift.
    if prior is not None and is_zero(old) and not new:
        return new if old is None and new != "" else old
    return _settle_scalar(field, old, new, place)


def _settle_scalar(field: Field[Any], old: Any, new: Any, place: Place) -> Any:
    if new is UNKNOWN:
        return UNKNOWN
    if new is not None:
        new = field.wire.normalise(new)
    if old is None or old == new:
        return new
    if field.wire.same(old, "" if new is None and isinstance(old, str) else new, place):
        return old
    return new


def _settle_map(field: Map, old: Any, new: Any, place: Place) -> Any:
    if not is_known(new):
        return UNKNOWN
    if new is not None:
        new = {key: value for key, value in new.items() if value is not None}
    if old is not None and (old == (new or {}) or field.wire.same(old, new or {}, place)):
        return old
    return new


def _settle_strings(field: StrList, old: Any, new: Any, place: Place) -> Any:
    if not new:
        return old if old == [] else new
    olds = old or []
    if not isinstance(field, StrSet):
        olds = olds + [None] * len(new)
        return [_settle_scalar(field, before, after, place) for before, after in zip(olds, new, strict=False)]
    stored, settled = set(olds), []
    # Only a stored item that is spelt some other way needs a search, and only some codecs know other ways.
    respelt = [] if type(field.wire).same is Codec.same else olds
    for item in new:
        if item is not UNKNOWN and (item := field.wire.normalise(item)) not in stored:
            item = next((before for before in respelt if field.wire.same(before, item, place)), item)
        settled.append(item)
    return settled if UNKNOWN in settled else list(dict.fromkeys(settled))


def _settle_blocks(field: Nested[Any, Any], old: Any, new: Any, place: Place) -> Any:
    if UNKNOWN in new:
        return UNKNOWN
    if not new and not old:
        return [] if old is None else old
    if field.is_lone_pair(new, old):
        raw = [settle(field.block(old[0]), field.block(new[0]), place).raw]
    else:
        raw = [item.raw for item in _settle_items(field, field.meant(old) or field.items(old), field.items(new), place)]
    return old if old is not None and (raw == old or field.essence(raw) == field.essence(old)) else raw


def _settle_items(field: Nested[B, Any], priors: list[B], configs: list[B], place: Place) -> list[B]:
    planned = [settle(None, config, place) for config in configs]
    meant = [position for position, item in enumerate(planned) if not item.is_void()] or list(range(len(planned)))
    for position, index in zip(meant, field.pair([configs[at] for at in meant], priors), strict=True):
        if index is not None:
            planned[position] = settle(priors[index], configs[position], place)
    return planned
