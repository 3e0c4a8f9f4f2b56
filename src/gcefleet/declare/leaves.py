"""Fields that hold scalars, or collections of strings."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, TypeVar, Unpack

from gcefleet.declare.checks import one_of
from gcefleet.declare.codec import Place
from gcefleet.declare.field import Field, Options
from gcefleet.values.schema import Type
from gcefleet.values.value import UNKNOWN

T = TypeVar("T")


class Leaf(Field[T]):
    terraform_type: ClassVar[Type]


class Scalar(Leaf[T]):
    python_type: ClassVar[type]

    def zero(self) -> Any:
        return self.python_type()

    def encode(self, raw: Any, place: Place) -> Any:
        if raw:
            return self.wire.encode(raw, place)
        return raw if self.send_zero else None

    def decode(self, json: Any, prior: Any) -> Any:
        # Zero and not null, as the official provider stores it: it would plan null to false as a change.
        return self.zero() if json is None else self.python_type(self.wire.decode(json))

    def essence(self, raw: Any) -> Hashable:
        return raw or None


class Str(Scalar[str]):
    terraform_type = "string"
    python_type = str


class Bool(Scalar[bool]):
    terraform_type = "bool"
    python_type = bool


class Int(Scalar[int]):
    terraform_type = "number"
    python_type = int


class Float(Scalar[float]):
    terraform_type = "number"
    python_type = float


class Enum(Str):
    """One of some names. Unless it is required it also takes "", which means unset."""

    def __init__(self, doc: str, choices: Sequence[str], **options: Unpack[Options]) -> None:
        options.setdefault("check", one_of(choices))
        super().__init__(doc, **options)
        self.choices = choices


class StrList(Leaf[list[str]]):
    terraform_type: ClassVar[Type] = ("list", "string")

    def zero(self) -> Any:
        return []

    def encode(self, raw: Any, place: Place) -> Any:
        return [self.wire.encode(item, place) for item in raw] if raw else None

    def decode(self, json: Any, prior: Any) -> Any:
        return [self.wire.decode(item) for item in json] if json else _empty(self, prior)

    def essence(self, raw: Any) -> Hashable:
        return raw if raw is UNKNOWN else tuple(raw or ()) or None


class StrSet(StrList):
    terraform_type = ("set", "string")

    def essence(self, raw: Any) -> Hashable:
        return raw if raw is UNKNOWN else frozenset(raw or ()) or None


class Map(Leaf[dict[str, str]]):
    terraform_type = ("map", "string")

    def zero(self) -> Any:
        return {}

    def encode(self, raw: Any, place: Place) -> Any:
        return self.wire.encode(dict(raw), place) if raw else None

    def decode(self, json: Any, prior: Any) -> Any:
        return dict(self.wire.decode(json)) if json else _empty(self, prior)

    def essence(self, raw: Any) -> Hashable:
        return raw if raw is UNKNOWN else frozenset((raw or {}).items()) or None


def _empty(field: Field[Any], prior: Any) -> Any:
    """An unset collection stays null, or every first refresh would report drift."""
    return None if prior is None and not field.computed else field.zero()
