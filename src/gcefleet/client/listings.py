"""Reading many resources of one collection from a few pages of its list.

Terraform asks for them one by one, and does not say how many will follow. So a listing begins only after some reads, is
narrowed to the names that are like theirs, and goes on to another page only while its pages prove useful.
"""

import asyncio
import logging
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass
from os.path import commonprefix

import msgspec

from gcefleet.client.compute import Compute, Json, Params
from gcefleet.client.errors import ClientError

FEW = 5  # This many are always read one by one.
FAMILY = 3  # This many names that differ only from their first digit on are taken for a `count`.
CALLS_BEFORE_ALL = 20  # After this many calls, names need no family. Most locations fit on one page.
HITS_FOR_A_PAGE, MISSES_FOR_A_PAGE = 10, 100  # Ours may well come after a page of others.
PAGE_SECONDS = 20.0  # Retries included. Single reads have a quota of their own.

log = logging.getLogger(__name__)


@dataclass
class _Listing:
    """Of the names with one prefix."""

    prefix: str
    token: str | None = ""  # None after the last page.
    pages: int = 0
    hits: int = 0
    misses: int = 0
    fetching: asyncio.Task[None] | None = None

    @property
    def has_earned_a_page(self) -> bool:
        return self.hits / HITS_FOR_A_PAGE + self.misses / MISSES_FOR_A_PAGE >= self.pages


class Collection:
    def __init__(self, path: str, params: Params) -> None:
        self._path, self._params = path, params
        self._families: defaultdict[str, set[str]] = defaultdict(set)
        self._listings: dict[str, _Listing] = {}
        self._items: dict[str, tuple[_Listing, bytes]] = {}  # Packed, which also gives each reader a copy.
        self._unlisted: set[str] = set()
        self._has_failed = False

    async def listed(self, name: str, compute: Compute) -> Json | None:
        """None says nothing about the resource, which the caller then reads."""
        self._families[_stem(name)].add(name)
        while name not in self._items:
            if not (listing := self._listing_for(name)):
                self._unlisted.add(name)
                return None
            listing.fetching = listing.fetching or asyncio.create_task(self._fetch_page(listing, compute))
            await asyncio.shield(listing.fetching)
        listing, item = self._items[name]
        listing.hits += 1
        return msgspec.json.decode(zlib.decompress(item), type=Json)

    def _listing_for(self, name: str) -> _Listing | None:
        """The one whose next page is worth waiting for."""
        covering = [each for each in self._listings.values() if name.startswith(each.prefix)]
        is_among_few = self._calls + (name not in self._unlisted) <= FEW
        if self._has_failed or is_among_few or any(each.token is None for each in covering):
            return None
        for each in covering:
            each.misses += not each.fetching
            if each.fetching or each.has_earned_a_page:
                return each
        kin = self._families[_stem(name)]
        everyone = [name for family in self._families.values() for name in family] if self._is_many else []
        for names in (everyone, list(kin) if len(kin) >= FAMILY else []):
            if names and (prefix := commonprefix(names)) not in self._listings:  # noqa: RUF071  They are not paths.
                self._listings[prefix] = _Listing(prefix)
                return self._listings[prefix]
        return None

    @property
    def _calls(self) -> int:
        return len(self._unlisted) + len(self._listings)

    @property
    def _is_many(self) -> bool:
        return self._calls >= CALLS_BEFORE_ALL and "" not in self._listings

    async def _fetch_page(self, listing: _Listing, compute: Compute) -> None:
        pattern = re.sub(r"[^-a-z0-9]", ".", listing.prefix)
        params = {**self._params, "filter": f'name eq "{pattern}.*"'}
        params |= {"pageToken": listing.token} if listing.token else {}
        try:
            page = await compute.renewed(PAGE_SECONDS).get(self._path, params)
        except ClientError as failure:  # Managing a resource takes no right to list its collection.
            log.debug("Reading %s one by one: %s", self._path, failure)
            self._has_failed = True
        else:
            for item in page.get("items", ()):
                self._items[item["name"]] = listing, zlib.compress(msgspec.json.encode(item), level=1)
            listing.token, listing.pages = page.get("nextPageToken") or None, listing.pages + 1
        finally:
            listing.fetching = None


def _stem(name: str) -> str:
    return re.split(r"\d", name, maxsplit=1)[0]
