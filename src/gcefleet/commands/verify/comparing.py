"""Where two answers differ."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gcefleet.commands.cassettes.scrubbing import PLACEHOLDER
from gcefleet.commands.verify.flux import reasons
from gcefleet.commands.verify.values import OF_AN_OPERATION, VOLATILE, label_of, leaves
from gcefleet.emulator.documents import Json

_CHOSEN = re.compile(
    r"(^|\.)(etag|sha256|natIP|literal|timestamp|currentRevision|\w*[iI]pv6(Address|Prefix|Range|CidrRange)"
    r"|(client|instanceBulkInsert)?[oO]peration(Group)?Id|\w+Time|physicalHost\w*|message|statusMessage)$"
)
_HIDDEN = re.compile(rf"{PLACEHOLDER}|\(hidden\)")
_IP = re.compile(r"(address|IP|literal)$")
_PROJECT_NUMBER = re.compile(r"(?<=projects/)\d{6,}\b|\b\d{6,}(?=(-compute)?@)")
_DATED_IMAGE = re.compile(r"(/global/images/[-\w]+-v)\d{8}\w*")
_LABEL = re.compile(r"\[[^\]]*\]")


class Difference(NamedTuple):
    field: str
    recorded: Any  # None where that side lacks the field.
    emulated: Any


def of_status(status: int, recorded: Json, our_status: int, emulated: Json) -> list[Difference]:
    if status != our_status:
        return [Difference("HTTP status", _worded(status, recorded), _worded(our_status, emulated))]
    if reasons(recorded) != reasons(emulated) and ("error" in recorded or "error" in emulated):
        return [Difference("error reason", _worded(None, recorded), _worded(None, emulated))]
    return []


def of_fields(recorded: Json, emulated: Json, asked_for: set[str]) -> list[Difference]:
    """`asked_for` are the addresses that requests spelled out, which the API did not choose."""
    theirs, ours = dict(leaves(recorded)), dict(leaves(emulated))
    their_parts, our_parts, found = _parts(theirs), _parts(ours), {}
    for path in sorted(theirs.keys() | ours.keys()):
        old, new = theirs.get(path), ours.get(path)
        if old is None or new is None:
            other = our_parts if new is None else their_parts
            if old is new or path in other:  # An empty object, whose twin's fields are listed.
                continue
            if element := _lone_element(path, other):
                name = element[element.rindex("[") + 1 : -1]
                found[element] = Difference(element, *((name, None) if new is None else (None, name)))
                continue
        elif _plain(old) == _plain(new) or _HIDDEN.search(str(old)) or _is_chosen(path, theirs, asked_for):
            continue
        found[path] = Difference(path, old, new)
    return [each._replace(field=_LABEL.sub("[]", each.field)) for each in found.values()]


def without(answer: Any, is_dropped: Callable[[Json], bool]) -> Any:
    """A list's answer without some of its items. The scopes of an aggregated one are run together."""
    items = answer.get("items")
    if isinstance(items, dict):
        lists = (each for scope in items.values() if isinstance(scope, dict) for each in scope.values())
        items = [item for each in lists if isinstance(each, list) for item in each]
    kept = [item for item in items if not is_dropped(item)] if isinstance(items, list) else []
    return answer | {"items": kept}


def listed(answer: Json) -> Iterator[tuple[str, Json]]:
    """The resources in a list's answer, with their links."""
    items = without(answer, lambda item: not isinstance(item, dict))["items"]
    return ((label_of(item), item) for item in items if "selfLink" in item)


def _is_chosen(path: str, theirs: Json, asked_for: set[str]) -> bool:
    if _IP.search(path) and str(theirs[path]) in asked_for:
        return False
    stem, _, key = path.rpartition(".")
    of_an_operation = key in OF_AN_OPERATION and f"{stem}.operationType".lstrip(".") in theirs
    return bool(of_an_operation or VOLATILE.search(path) or _CHOSEN.search(path))


def _parts(values: Json) -> set[str]:
    """The paths of the objects and elements that hold them."""
    ends = (path[: end.start()] for path in values for end in re.finditer(r"\.|(?<=\])", path))
    return set(ends)


def _lone_element(path: str, other: set[str]) -> str:
    """The named element around a leaf, if the other side lacks all of it."""
    for label in _LABEL.finditer(path):
        element = path[: label.end()]
        if not label[0][1:-1].isdigit() and element not in other:
            return element
    return ""


def _plain(value: Any) -> Any:
    if not isinstance(value, str):
        return isinstance(value, bool), value
    return _DATED_IMAGE.sub(r"\1", _PROJECT_NUMBER.sub("<number>", value))


def _worded(status: int | None, answer: Json) -> str:
    messages = (str(value) for path, value in leaves(answer.get("error")) if path.endswith("message"))
    words = " ".join([*([str(status)] if status else []), *reasons(answer)]) or "no error"
    return f"{words}: {message}" if (message := next(messages, "")) else words
