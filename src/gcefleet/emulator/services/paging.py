"""Order, filter and pages of a list."""

import base64
from collections.abc import Callable, Mapping
from typing import TypeVar

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import bad_request, invalid
from gcefleet.emulator.services.filters import parse_filter
from gcefleet.emulator.services.request import Request

T = TypeVar("T")

MAX_RESULTS = 500
_TOKEN_MARK = "after:"


def page(
    request: Request, items: Mapping[str, T], view: Callable[[T], Json], pageless: bool = False
) -> tuple[list[Json], str | None]:
    """One page of `items`, whose keys give their order by name, and the token of the next page.

    A token holds the last key served, so items that come or go between pages do not shift the others.
    """
    query = request.query
    size = query.get("maxResults") or MAX_RESULTS
    if size > MAX_RESULTS:
        raise invalid("maxResults", size, f"Must be less than or equal to {MAX_RESULTS}")
    newest_first = _is_newest_first(query)
    if newest_first:
        items = {f"{_created(view(item))} {key}": item for key, item in items.items()}
    keys = sorted(items, reverse=newest_first)
    if "pageToken" in query and not pageless:
        last = _read_token(query["pageToken"])
        keys = [key for key in keys if (key < last if newest_first else key > last)]

    matches = parse_filter(query.get("filter", ""), request.version)
    shown: dict[str, Json] = {}
    for key in keys:
        if matches(document := view(items[key])):
            if len(shown) == size and not pageless:
                token = base64.urlsafe_b64encode(f"{_TOKEN_MARK}{next(reversed(shown))}".encode())
                return list(shown.values()), token.decode().rstrip("=")
            shown[key] = document
    return list(shown.values()), None


def _is_newest_first(query: Json) -> bool:
    order = " ".join(query.get("orderBy", "name").split())
    if order not in ("name", "name asc", "creationTimestamp desc"):
        raise invalid("orderBy", order, "Only 'name' and 'creationTimestamp desc' are supported.")
    if "orderBy" in query and "filter" in query:
        raise bad_request("A list cannot have both a filter and a sort order.")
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
