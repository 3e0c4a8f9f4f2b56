"""A group of fields, and the fields that hold such groups. To Terraform each is a list or a set of objects."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

from gcefleet.model.checks import Rule
from gcefleet.model.codec import Json, Place, bury, dig
from gcefleet.model.fields import Field, NotYetKnownError, Options
from gcefleet.terraform.values import UNKNOWN, Object, inside


class Block:
    """A typed view of one Terraform object. Writes go through to that object.

    Where JSON paths and codecs cannot express a mapping, override `to_api` and `absorb`.
    """

    fields: ClassVar[tuple[Field[Any], ...]] = ()
    omits: ClassVar[tuple[Field[Any], ...]] = ()  # Inherited fields that it does not have.
    rules: ClassVar[tuple[Rule, ...]] = ()
    # Checked at plan time, against a new resource or an edit. What exists and does not change is never blocked.
    creation_rules: ClassVar[tuple[Rule, ...]] = ()

    def __init_subclass__(cls) -> None:
        fields: dict[str, Field[Any]] = {}
        for ancestor in reversed(cls.__mro__):
            fields |= {name: value for name, value in vars(ancestor).items() if isinstance(value, Field)}
        cls.fields = tuple(field for field in fields.values() if field not in cls.omits)

    @classmethod
    def variant_of(cls, field: Field[Any]) -> Field[Any] | None:
        """Its own form of a field that it has borrowed."""
        return next((each for each in cls.fields if each.origin is field.origin), None)

    def __init__(self, raw: Object | None = None) -> None:
        self.raw: Object = {field.name: field.unset() for field in self.fields} if raw is None else raw

    def __getitem__(self, field: Field[Any]) -> Any:
        return self.raw[field.name]

    def __setitem__(self, field: Field[Any], raw: Any) -> None:
        self.raw[field.name] = raw

    def to_api(self, place: Place) -> Json:
        """This block in a request."""
        body: Json = {}
        for field in self.fields:
            if field.api and field.mode != "output":
                with inside(field.name):
                    if (json := field.encode(self[field], place)) is not None:
                        bury(body, field.api, json)
        return body

    @classmethod
    def from_api(cls, body: Json, prior: Self | None = None) -> Self:
        block = cls()
        block.absorb(body, prior)
        return block

    def absorb(self, body: Json, prior: Self | None) -> None:
        """Fill this empty block from a response. What the API does not know comes from `prior`."""
        raw, old = self.raw, None if prior is None else prior.raw
        for field in self.fields:
            name, api = field.name, field.api
            if field.write_only:
                raw[name] = None
            elif old is None and field.sensitive:
                raw[name] = field.zero()  # Generated configuration has null for it, which must be no change.
            elif old is None:
                raw[name] = field.decode(dig(body, api) if api else field.default, field.zero())
            elif field.input_only or not api:
                raw[name] = field.default if old[name] is None else old[name]
            else:
                raw[name] = field.decode(dig(body, api), old[name])

    def adjust(self, prior: Self | None, config: Self) -> None:
        """Correct this planned block where one field's value depends on another's."""

    def is_void(self) -> bool:
        """Whether writing this block means the same as leaving it out."""
        return not any(field.send_zero or field.essence(self.raw[field.name]) is not None for field in self.fields)

    def essence(self) -> Hashable:
        return tuple([field.essence(self.raw[field.name]) for field in self.fields])


B = TypeVar("B", bound=Block)
T = TypeVar("T")


class Nested(Field[T], Generic[B, T]):
    unordered = False
    max_items = 0
    # Ways to tell that two items are the same one, the surest first. A zero key tells nothing.
    match: Sequence[Callable[[B], Hashable]] = ()

    def __init__(self, block: type[B], doc: str, **options: Unpack[Options]) -> None:
        super().__init__(doc, **options)
        self.block = block

    def holding(self, block: type[B]) -> Self:
        """A variant whose items are a subclass of this one's."""
        variant = self.but()
        variant.block = block
        return variant

    def zero(self) -> Any:
        return []

    def unset(self) -> Any:
        return None if self.mode == "output" else []

    def items(self, raw: Any) -> list[B]:
        return [] if not raw or raw is UNKNOWN else [self.block(item) for item in raw if item is not UNKNOWN]

    def meant(self, raw: Any) -> list[B]:
        """The items that say something."""
        return [item for item in self.items(raw) if not item.is_void()]

    def essence(self, raw: Any) -> Hashable:
        if not raw:
            return None
        if raw is UNKNOWN or UNKNOWN in raw:
            return UNKNOWN
        essences = (item.essence() for item in self.meant(raw))
        return (frozenset(essences) if self.unordered else tuple(essences)) or None

    def pair(self, items: Sequence[B], others: Sequence[B]) -> list[int | None]:
        """For each item, the index of its counterpart among the others: by `match`, then in order."""
        found: list[int | None] = [None] * len(items)
        if not items or not others:
            return found
        free = dict.fromkeys(range(len(others)))
        for key in (*self.match, *(() if self.unordered else (lambda item: True,))):
            waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
            for index in free:
                waiting[_key_of(others[index], key)].append(index)
            for position, item in enumerate(items):
                if found[position] is None and (value := _key_of(item, key)) and waiting[value]:
                    found[position] = index = waiting[value].popleft()
                    del free[index]
        return found

    def is_lone_pair(self, new: Sequence[Any], old: Any) -> bool:
        """The usual case, in which `pair` has no choice. To ask it, each item would have to be worked out twice."""
        return len(new) == 1 and not self.unordered and isinstance(old, list) and len(old) == 1 and UNKNOWN not in old

    def counterparts(self, items: Sequence[B], others: Sequence[B]) -> list[int | None]:
        """As `pair`, for what goes by position: an item has the history of the one that was in its place."""
        return [index if index < len(others) else None for index in range(len(items))]

    def line_up(self, olds: Sequence[B], news: Sequence[tuple[int, B]]) -> list[tuple[B, int, B]] | None:
        """The (old, index, new) to compare field by field, or None if the lists differ as a whole."""
        return [(old, *new) for old, new in zip(olds, news, strict=True)] if len(olds) == len(news) else None

    def kept(self, old: Any, new: Any) -> list[tuple[B, int, B]]:
        """The (old, index, new) of each item that has a counterpart."""
        olds, news = self.items(old), self.items(new)
        found = enumerate(self.counterparts(news, olds))
        return [(olds[at], index, news[index]) for index, at in found if at is not None]

    def encode_items(self, raw: Any, place: Place) -> list[Json]:
        bodies = []
        for index, item in enumerate(self.items(raw)):
            with inside(None if self.unordered else index):
                bodies += [] if item.is_void() else [item.to_api(place)]
        return bodies

    def decode_items(self, bodies: Sequence[Json], prior: Any) -> list[Any]:
        """Items in the order that the user gave them, whatever the API's."""
        if not bodies and not prior:
            return []
        if self.is_lone_pair(bodies, prior):
            items = [self.block.from_api(bodies[0], self.block(prior[0]))]
        else:
            items = self._decode_in_order(bodies, self.meant(prior) or self.items(prior))
        kept = [item.raw for item in items if self.computed or not item.is_void()]
        return kept or [item.raw for item in self.items(prior) if item.is_void()]

    def _decode_in_order(self, bodies: Sequence[Json], priors: Sequence[B]) -> list[B]:
        items = [self.block.from_api(body) for body in bodies]
        pairs = self.pair(items, priors)
        for position, index in enumerate(pairs):
            if index is not None:
                items[position] = self.block.from_api(bodies[position], priors[index])
        ranked = sorted(zip(pairs, items, strict=True), key=lambda pair: len(priors) if pair[0] is None else pair[0])
        return [item for _, item in ranked]


def _key_of(item: B, key: Callable[[B], Hashable]) -> Hashable:
    try:
        return key(item)
    except NotYetKnownError:
        return None


class One(Nested[B, B | None]):
    """At most one block, and an object in the API. With an `api` of "." its fields sit in the parent's object."""

    max_items = 1

    def unbounded(self) -> Self:
        """A variant whose schema has no limit, as some of the official provider's. Validation still has."""
        variant = self.but()
        variant.max_items = 0
        return variant

    def typed(self, raw: Any) -> B | None:
        return self.block(raw[0]) if raw else None

    def untyped(self, value: B | None) -> Any:
        return [] if value is None else [value.raw]

    def encode(self, raw: Any, place: Place) -> Any:
        bodies = self.encode_items(raw, place)
        return self.wire.encode(bodies[0], place) if bodies else None

    def decode(self, json: Any, prior: Any) -> Any:
        body = None if json is None else self.wire.decode(json)
        return self.decode_items([] if body is None else [body], prior)


class Many(Nested[B, list[B]]):
    """A list of blocks. In the API it is an array, or with `keyed_by` an object keyed by that field."""

    def __init__(
        self,
        block: type[B],
        doc: str,
        *,
        max_items: int = 0,
        match: Sequence[Callable[[B], Hashable]] = (),
        keyed_by: Field[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(block, doc, **options)
        self.max_items = max_items
        self.keyed_by = keyed_by
        self.match = match if keyed_by is None else (lambda item: keyed_by.__get__(item, block),)

    def typed(self, raw: Any) -> list[B]:
        return self.items(raw)

    def untyped(self, value: list[B]) -> Any:
        return [item.raw for item in value]

    def encode(self, raw: Any, place: Place) -> Any:
        bodies = self.encode_items(raw, place)
        if self.keyed_by is not None:
            return {body.pop(self.keyed_by.api[0], ""): body for body in bodies} or None
        return bodies or None

    def decode(self, json: Any, prior: Any) -> Any:
        json = json and self.wire.decode(json)
        if json and self.keyed_by is not None:
            json = [body | {self.keyed_by.api[0]: key} for key, body in sorted(json.items())]
        return self.decode_items(json or [], prior)


class SetOf(Many[B]):
    """Blocks whose order means nothing."""

    unordered = True
