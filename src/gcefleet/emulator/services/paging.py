"""Order, filter and pages of a list."""

import base64
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import bad_request, invalid
from gcefleet.emulator.services.filters import parse_filter
from gcefleet.emulator.services.request import Request

T = TypeVar("T")

MAX_RESULTS = 500
_TOKEN_MARK = "after:"
_BACKWARDS = str.maketrans("0123456789", "9876543210")  # Makes later timestamps sort first.


def page(
    request: Request, items: Mapping[str, T], view: Callable[[T], Json], pageless: bool = False
) -> tuple[list[Json], str | None]:
    """One page of `items`, whose keys give their order by name, and the token of the next page."""
    if "orderBy" in request.query and "filter" in request.query:
        raise bad_request("A list cannot have both a filter and a sort order.")
    shown, token = page_by_scope(request, [""], lambda _: items, view, pageless)
    return shown.get("", []), token


def page_by_scope(
    request: Request,
    scopes: Iterable[str],
    contents: Callable[[str], Mapping[str, T]],
    view: Callable[[T], Json],
    pageless: bool = False,
) -> tuple[dict[str, list[Json]], str | None]:
    """A page that runs through several scopes in turn, each in the order that was asked for.

    A token holds the last key served, so items that come or go between pages do not shift the others.
    """
    query = request.query
    size = query.get("maxResults") or MAX_RESULTS
    if size > MAX_RESULTS:
        raise invalid("maxResults", size, f"Must be less than or equal to {MAX_RESULTS}")
    newest_first = _is_newest_first(query)
    resumed = _read_token(query["pageToken"]) if "pageToken" in query and not pageless else ""
    first_scope, _, last_key = resumed.partition("|")
    matches = parse_filter(query.get("filter", ""), request.version)

    shown: dict[str, list[Json]] = {}
    count, position = 0, ""
    for scope in sorted(scope for scope in scopes if scope >= first_scope):
        items = contents(scope)
        if newest_first:
            items = {f"{_created(view(item)).translate(_BACKWARDS)} {key}": item for key, item in items.items()}
        for key in sorted(key for key in items if scope > first_scope or key > last_key):
            if matches(document := view(items[key])):
                if count == size and not pageless:
                    return shown, base64.urlsafe_b64encode(f"{_TOKEN_MARK}{position}".encode()).decode().rstrip("=")
                shown.setdefault(scope, []).append(document)
                count, position = count + 1, f"{scope}|{key}"
    return shown, None


def _is_newest_first(query: Json) -> bool:
    order = " ".join(query.get("orderBy", "name").split())
    if order not in ("name", "name asc", "creationTimestamp desc"):
        raise invalid("orderBy", order, "Only 'name' and 'creationTimestamp desc' are supported.")
    return order == "creationTimestamp desc"


def _created(document: Json) -> str:
    return str(document.get("creationTimestamp") or document.get("insertTime"))


def _read_token(token: str) -> str:
    try:
        text = base64.urlsafe_b64decode(token + "==").decode()
    except ValueError:
        text = ""
    if not text.startswith(_TOKEN_MARK):
        raise invalid("pageToken", token, "The page token is not valid.")
    return text.removeprefix(_TOKEN_MARK)
