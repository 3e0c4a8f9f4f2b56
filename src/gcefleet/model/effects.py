"""What an edit does. The plan, the preview, the schema dump and the reference all ask here."""

from collections.abc import Collection
from functools import cache
from typing import Any, Literal

from gcefleet.model.blocks import Nested
from gcefleet.model.diff import Chain, Difference, chains, differences
from gcefleet.model.fields import Effect, Field
from gcefleet.model.resource import Resource
from gcefleet.terraform.values import UNKNOWN


def effect(resource: type[Resource], chain: Chain) -> Effect:
    """Of an edit of the last field, unless its values call for more. For a block, of adding or removing one."""
    if (through := chain[-1].through) and (output := resource.variant_of(through)):
        chain = (output,)
    if chain[-1].write_only:
        return Effect.UNSEEN
    seen = _as_seen(chain)
    if chain[-1].replace is True or seen[-1].replace is True:
        return resource.replacement
    if seen[-1].local or seen[-1].pinned:
        return Effect.NOTHING if seen[-1].local else Effect.KEPT
    origins = {link.origin for link in seen}
    if not (effects := {step.effect for step in resource.updates if step.fields & origins}):
        return resource.replacement
    return (
        Effect.STOP if Effect.STOP in effects else next((each.effect for each in chain if each.effect), Effect.IN_PLACE)
    )


def how_often_replaces(resource: type[Resource], chain: Chain) -> Literal["always", "sometimes", "never"]:
    field = chain[-1]
    if field.may_replace:
        return "sometimes"
    if effect(resource, chain) is resource.replacement:
        return "never" if field is Resource.id else "always"
    return "sometimes" if field.replace or _as_seen(chain)[-1].replace or _holds_one_that_replaces(field) else "never"


def replaces(resource: type[Resource], change: Difference, exempt: Collection[Field[Any]] = ()) -> bool:
    """For a difference in a plan. `exempt` are the fields whose change this time needs no call."""
    field = change.field
    if _demands_replacement(field, change.old[field], change.new[field]):
        return True
    return (
        not (field.local or field.mode == "output" or is_within(change, exempt))
        and effect(resource, change.chain) is resource.replacement
    )


def is_within(change: Difference, fields: Collection[Field[Any]]) -> bool:
    return any(link.origin is each.origin for link in change.chain for each in fields)


def stop_causes(prior: Resource, planned: Resource) -> list[Difference]:
    changes = (each for each in differences(prior, planned) if each.field.mode != "output")
    return [each for each in changes if effect(type(planned), each.chain) is Effect.STOP]


def _as_seen(chain: Chain) -> Chain:
    """To a plan, an edit inside a set is one of the whole set."""
    sets = (depth for depth, link in enumerate(chain) if isinstance(link, Nested) and link.unordered)
    return chain[: next(sets, len(chain)) + 1]


@cache
def _holds_one_that_replaces(field: Field[Any]) -> bool:
    return isinstance(field, Nested) and any(chain[-1].replace for chain in chains(field.block))


def _demands_replacement(field: Field[Any], old: Any, new: Any) -> bool:
    if field.replace(old, new) if callable(field.replace) else field.replace:
        return True
    if not isinstance(field, Nested) or not _holds_one_that_replaces(field):
        return False
    # A block that comes or goes changes the fields inside it.
    olds, news = field.meant(old), field.meant(new)
    for index in range(max(len(olds), len(news))):
        before, after = (items[index] if index < len(items) else field.block() for items in (olds, news))
        for inner in differences(before, after):
            was, now = inner.old[inner.field], inner.new[inner.field]
            if not (inner.field.computed and now is UNKNOWN) and _demands_replacement(inner.field, was, now):
                return True
    return False
