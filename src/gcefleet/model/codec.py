"""How one value travels between Terraform and the API."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]


class Place(NamedTuple):
    """Where a resource lives, which is what completes a bare name into a link."""

    project: str = ""
    region: str = ""
    zone: str = ""


class Codec:
    """Passes values through unchanged. On a list or a set, a codec sees one element at a time."""

    collection = ""  # Of the resource that the value links to, if it does.

    def encode(self, value: Any, place: Place) -> Any:
        return value

    def decode(self, value: Any) -> Any:
        return value

    def normalise(self, value: Any) -> Any:
        """The spelling that a plan shows for a configured value."""
        return value

    def same(self, old: Any, new: Any, place: Place) -> bool:
        """Whether the configured `new` is only another spelling of the stored `old`."""
        return False

    def suppressions(self) -> list[str]:
        """The kinds of difference that `same` keeps out of a plan. Schema dumps store these words."""
        return [] if type(self).same is Codec.same else ["other spellings"]


class Alike(Codec):
    """A value with several spellings."""

    def __init__(self, alike: Callable[[Any, Any], bool], kind: str = "other spellings") -> None:
        self._alike = alike
        self._kind = kind

    def same(self, old: Any, new: Any, place: Place) -> bool:
        return self._alike(old, new)

    def suppressions(self) -> list[str]:
        return [self._kind]


def unset_means(default: str | int) -> Codec:
    return Alike(lambda old, new: (old or default) == (new or default), f"unset means {default}")


class Wrapped(Codec):
    """A value that the API keeps in an object of one key."""

    def __init__(self, key: str, inner: Codec | None = None) -> None:
        self._key = key
        self._inner = inner or Codec()

    def encode(self, value: Any, place: Place) -> Json:
        return {self._key: self._inner.encode(value, place)}

    def decode(self, value: Json) -> Any:
        return self._inner.decode(value.get(self._key, ""))

    def same(self, old: Any, new: Any, place: Place) -> bool:
        return self._inner.same(old, new, place)

    def suppressions(self) -> list[str]:
        return self._inner.suppressions()


def dig(body: Any, path: Sequence[str]) -> Any:
    """The value at a path into JSON, or None."""
    for key in filter(None, path):
        if not isinstance(body, dict):
            return None
        body = body.get(key)
    return body


def bury(body: Json, path: Sequence[str], value: Any) -> None:
    """Set the value at a path into JSON, making the objects on the way."""
    if not any(path):
        body |= value
        return
    for key in path[:-1]:
        body = body.setdefault(key, {})
    body[path[-1]] = value
