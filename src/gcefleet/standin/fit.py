"""How a type of ours differs from the pinned version's, and values in the form that each party expects.

Terraform is shown the pinned version's attributes, and those of our additions that the configuration uses. Our provider
gets all of its own, and the official one all of its own. Values are as msgpack has them, and are changed in place.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec

from gcefleet.standin.members import UNKNOWN, Maybe, Member, Members, essence, is_known
from gcefleet.terraform.mentions import Names
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import Object


class Fit:
    """The differences at one level of a type, and through `inner` at those below."""

    def __init__(self, theirs: Members, ours: Members, shows: Callable[[Names], bool], path: Names = ()) -> None:
        self.path, self.theirs = path, theirs
        self.unknown: dict[str, Member] = {}  # We lack them, or have them with another type.
        self.wider: dict[str, Member] = {}  # Ours, where the pinned version takes configurations that we do not.
        self.inner: dict[str, Fit] = {}
        for name, their in theirs.items():
            own = ours.get(name)
            if own is None or not _is_same_type(their, own):
                self.unknown[name] = their
                continue
            if _is_wider(their, own):
                self.wider[name] = own
            if their.members is not None and own.members is not None:
                is_open = their.is_block or not their.settable  # An object that is assigned cannot gain attributes.
                inner = Fit(their.members, own.members, shows if is_open else lambda _: False, (*path, name))
                if inner:
                    self.inner[name] = inner
        self.added = {name: own for name, own in ours.items() if name not in theirs or name in self.unknown}
        self.shown = {name: own for name, own in self.added.items() if name not in theirs and shows((*path, name))}
        self.hidden = {name: own for name, own in self.added.items() if name not in self.shown}

    def __bool__(self) -> bool:
        return bool(self.unknown or self.wider or self.added or self.inner)

    def levels(self) -> Iterator["Fit"]:
        yield self
        for inner in self.inner.values():
            yield from inner.levels()

    @cached_property
    def has_unknown(self) -> bool:
        return any(level.unknown for level in self.levels())

    @cached_property
    def unknown_digest(self) -> int:
        return zlib.crc32(
            " ".join(sorted(each.dotted(name) for each in self.levels() for name in each.unknown)).encode()
        )

    def lacks_output(self, state: Object) -> bool:
        members = ((own, *each) for level, own, _ in self.walk(state) for each in level.unknown.items())
        return any(member.computed and own[name] is None for own, name, member in members)

    def without_unknown(self, value: Any) -> Any:
        for level, own, _ in self.walk(value):
            _drop(own, level.unknown)
        return value

    def walk(self, value: Any, *others: Maybe) -> Iterator[tuple["Fit", Object, tuple[Maybe, ...]]]:
        """Each object in the value where there are differences, with its counterpart in each of the others."""
        if not isinstance(value, dict):
            return
        yield self, value, others
        for name, inner in self.inner.items():
            if not (items := _items(value.get(name))):
                continue
            is_set = self.theirs[name].type == "set"
            pairs = [_paired(items, _items(other.get(name)) if other else [], is_set) for other in others]
            for item, *counterparts in zip(items, *pairs, strict=True):
                yield from inner.walk(item, *counterparts)

    def to_ours(self, value: Any, kept: Maybe = None) -> Any:
        """`kept` has the values of what is hidden."""
        for level, own, (stored,) in self.walk(value, kept):
            level._keep_known(own)
            for name, member in level.hidden.items():
                own[name] = (stored or {}).get(name, member.unset() if member.default is None else member.default)
        return value

    def config_to_ours(
        self, config: Any, prior: Maybe = None, declared: Collection[str] = (), ignored: Collection[int] = ()
    ) -> Any:
        """The official provider leaves alone what it does not know, so we do too, unless a configuration had set it.

        `ignored` has the ids of the objects that ignore_changes covers, since Terraform cannot copy what is hidden.
        """
        for level, own, (before,) in self.walk(config, prior):
            level._keep_known(own)
            for name, member in level.hidden.items():
                was = (before or {}).get(name)
                stays = (id(own) in ignored and member.settable) or not (
                    member.computed or level.dotted(name) in declared
                )
                own[name] = was if stays and not member.is_default(was) else member.unset()
        return config

    def to_shown(self, value: Any, *sources: Maybe) -> Any:
        """From ours. What we do not know comes from the first source that has a value for it."""
        for level, own, others in self.walk(value, *sources):
            _drop(own, level.hidden)
            for name, member in level.unknown.items():
                found = (other[name] for other in others if other and other.get(name) is not None)
                own[name] = next(found, member.unset())
        return value

    def to_theirs(self, value: Any) -> Any:
        for level, own, _ in self.walk(value):
            _drop(own, level.shown)
        return value

    def from_theirs(self, value: Any, ours: Maybe = None) -> Any:
        for level, own, (other,) in self.walk(value, ours):
            own |= {name: (other or {}).get(name, member.unset()) for name, member in level.shown.items()}
        return value

    def additions(self, value: Any, *, hidden_only: bool = False) -> Object:
        """Just enough of a value of ours to put its additions back."""
        if not isinstance(value, dict):
            return {}
        members = self.hidden if hidden_only else self.added
        found = {name: value[name] for name, member in members.items() if not member.is_default(value.get(name))}
        for name, inner in self.inner.items():
            items = _items(value.get(name))
            parts = [inner.additions(item, hidden_only=hidden_only) for item in items]
            if any(parts):
                is_set = self.theirs[name].type == "set"
                found[name] = (
                    [_scalars(item) | part for item, part in zip(items, parts, strict=True)] if is_set else parts
                )
        return found

    def additions_set(self, value: Any, *, shown_only: bool = False) -> list[str]:
        """Those that a configuration of ours, or a state, has something in."""
        found = (
            level.dotted(name)
            for level, own, _ in self.walk(value)
            for name, member in (level.shown if shown_only else level.added).items()
            if member.settable and not member.is_default(own.get(name))
        )
        return sorted(set(found))

    def hidden_changes(self, before: Maybe, planned: Object) -> list[str]:
        found = (
            level.dotted(name)
            for level, own, (old,) in self.walk(planned, before)
            for name in level.hidden
            if old and essence(old[name]) != essence(own[name])
        )
        return sorted(set(found))

    def unknown_arguments(self, value: Maybe) -> dict[str, list[Any]]:
        """What it has in the arguments that we do not know, for comparing. Zeros are left out."""
        found: dict[str, list[Any]] = {}
        for level, own, _ in self.walk(value):
            for name, member in level.unknown.items():
                if member.settable and (meant := essence(own.get(name))) is not None:
                    found.setdefault(level.dotted(name), []).append(meant)
        return found

    def plan_unknown(self, planned: Object, prior: Maybe, expected: Maybe) -> None:
        """Gives each new object what the official provider would plan in the attributes that we do not know."""
        for level, own, (old, usual) in self.walk(planned, prior, expected):
            for name, member in level.unknown.items() if old is None else ():
                own[name] = usual[name] if usual else UNKNOWN if member.computed else member.unset()

    def settle_unknown(self, state: Object) -> None:
        for level, own, _ in self.walk(state):
            own |= {name: member.zero() for name, member in level.unknown.items() if not is_known(own[name])}

    def copied(self, config: Object, prior: Maybe, ignored: Collection[Names]) -> set[int]:
        """The ids of the objects that ignore_changes seems to have copied from the state into the configuration."""
        return {
            id(inner)
            for level, own, (old,) in (self.walk(config, prior) if ignored else ())
            if old and level.path in ignored and _is_copy(own, old, level.theirs, is_all=not level.path)
            for _, inner, _ in level.walk(own)
        }

    def repeated(self, config: Object, prior: Object, ignored: Collection[Names]) -> set[str]:
        """The arguments that we do not know, and that may be set only because ignore_changes repeats the state."""
        covered, edited = set(), set()
        for level, own, (old,) in self.walk(config, prior):
            for name, member in level.unknown.items():
                if any((*level.path, name)[: len(path)] == path for path in ignored):
                    covered.add(level.dotted(name))
                if member.is_set(own.get(name)) and own[name] != (old or {}).get(name):
                    edited.add(level.dotted(name))
        return covered - edited

    def obstacles(self, config: Any, written: Collection[Names]) -> Iterator[tuple[str, bool]]:
        """What we cannot honour in it, each with whether that is sure yet. Only what is `written` somewhere counts."""
        for level, own, _ in self.walk(config):
            for name, member in level.unknown.items():
                if (*level.path, name) in written and member.is_set(own.get(name)):
                    yield level.dotted(name), not isinstance(own[name], msgspec.msgpack.Ext)
            for name, member in level.wider.items():
                if _is_beyond(own.get(name), level.theirs[name], member, (*level.path, name) in written):
                    yield level.dotted(name), not isinstance(own[name], msgspec.msgpack.Ext)
            for name, inner in level.inner.items():
                if any(isinstance(each, msgspec.msgpack.Ext) for each in [own.get(name), *_items(own.get(name))]):
                    below = ((*each.path, unknown) for each in inner.levels() for unknown in each.unknown)
                    yield from ((".".join(path), False) for path in below if path in written)

    def is_shown(self, path: Iterable[str]) -> bool:
        level: Fit | None = self
        for name in path:
            if level and name in level.hidden:
                return False
            level = level.inner.get(name) if level else None
        return True

    def dotted(self, name: str) -> str:
        return ".".join((*self.path, name))

    def shown_body(self, theirs: pb.Body, ours: pb.Body) -> pb.Body:
        return _merged(self, theirs, ours)

    def _keep_known(self, value: Object) -> None:
        """In our form: what is an attribute to them and a block to us is never null."""
        _drop(value, self.unknown)
        value |= {name: [] for name, member in self.wider.items() if member.is_block and value[name] is None}


def _drop(value: Object, names: Iterable[str]) -> None:
    for name in names:
        value.pop(name, None)


def _is_same_type(theirs: Member, ours: Member) -> bool:
    """Before 6.0 some of our blocks were attributes, whose values have the same type."""
    is_alike = theirs.type == ours.type and (theirs.members is None) == (ours.members is None)
    return is_alike and (ours.is_block or not theirs.is_block)


def _is_wider(theirs: Member, ours: Member) -> bool:
    if theirs.is_block != ours.is_block or (theirs.settable and not ours.settable):
        return True
    return (ours.required and not theirs.required) or bool(ours.most and not 0 < theirs.most <= ours.most)


def _is_beyond(value: Any, theirs: Member, ours: Member, is_written: bool) -> bool:
    if not theirs.is_set(value):
        return ours.required
    if not ours.settable or (ours.is_block and value == []):  # No block can say "none", as an empty list does.
        return is_written
    return bool(ours.most) and len(_items(value)) > ours.most


def _is_copy(config: Any, prior: Any, members: Members, *, is_all: bool) -> bool:
    """A block that is written by hand has nulls where the state has zeros. `all` leaves out what is computed."""
    for name, member in members.items():
        own, old = config.get(name), prior.get(name)
        if not member.is_block:
            is_same = own == old or (is_all and member.computed and own is None)
        else:
            items, olds = _items(own), _items(old)
            pairs = zip(items, _paired(items, olds, member.type == "set"), strict=True)
            is_same = len(items) == len(olds) and all(
                isinstance(item, dict) and other and _is_copy(item, other, member.members or {}, is_all=is_all)
                for item, other in pairs
            )
        if not is_same:
            return False
    return True


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []


def _scalars(item: Any) -> Object:
    members = item.items() if isinstance(item, dict) else ()
    return {name: value for name, value in members if value and isinstance(value, str | int | float)}


def _paired(items: list[Any], others: list[Any], is_set: bool) -> list[Maybe]:
    """Each goes with the one that is most like it. In a list, the position decides where that tells nothing."""
    others = [each if isinstance(each, dict) else None for each in others]
    if len(items) == len(others) == 1:
        return others
    theirs = [frozenset(_scalars(each).items()) for each in others]
    if not any(theirs):
        return [*others, *[None] * len(items)][: len(items)]
    ours = [frozenset(_scalars(item).items()) for item in items]
    if is_set:  # It may be large, and most of its items have a twin.
        keyed = dict(zip(theirs, others, strict=True))
        return [keyed[key if key in keyed else min(keyed, key=lambda other: len(other ^ key))] for key in ours]
    scores = [(len(one & other), at == to, at, to) for at, one in enumerate(ours) for to, other in enumerate(theirs)]
    found: dict[int, int] = {}
    for shared, is_in_place, at, to in sorted(scores, reverse=True):
        if (shared or (is_in_place and len(items) == len(others))) and at not in found and to not in found.values():
            found[at] = to
    return [others[found[at]] if at in found else None for at in range(len(items))]


def _merged(fit: Fit | None, theirs: pb.Body, ours: pb.Body) -> pb.Body:
    """In our words, and admitting whatever either provider does."""
    body = pb.Body(description=ours.description)
    unknown, shown, inner = (fit.unknown, fit.shown, fit.inner) if fit else ({}, {}, {})
    attributes, blocks = {each.name: each for each in ours.attributes}, {each.name: each for each in ours.blocks}
    for their in theirs.attributes:
        body.attributes.append(their)
        attribute, own = body.attributes[-1], attributes.get(their.name)
        if own is None or their.name in unknown:
            continue
        attribute.description = own.description
        if own.optional and not their.optional:
            attribute.required, attribute.optional, attribute.computed = False, True, their.computed or own.computed
        if their.name in inner:
            types = map(msgspec.json.decode, (their.type, own.type))
            attribute.type = msgspec.json.encode(_merged_type(inner[their.name], *types))
    for block in theirs.blocks:
        body.blocks.append(block)
        if block.name not in unknown:
            mine, merged = blocks[block.name], body.blocks[-1]
            merged.body.CopyFrom(_merged(inner.get(block.name), block.body, mine.body))
            merged.min_items = min(block.min_items, mine.min_items)
            merged.max_items = block.max_items and mine.max_items and max(block.max_items, mine.max_items)
    body.attributes.extend(attributes[name] for name in shown if name in attributes)
    body.blocks.extend(blocks[name] for name in shown if name in blocks)
    return body


def _merged_type(fit: Fit, theirs: Any, ours: Any) -> Any:
    their, own = theirs[1][1], ours[1][1]
    nested = {name: _merged_type(inner, their[name], own[name]) for name, inner in fit.inner.items()}
    return [theirs[0], ["object", their | nested | {name: own[name] for name in fit.shown}]]
