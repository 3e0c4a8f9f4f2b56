"""Reading many resources of one collection from a few pages of its list.

Terraform asks for them one by one, and does not say how many will follow. So a listing begins only after some reads, is
narrowed to the names that are like theirs, and goes on to another page only while its pages prove useful.
"""

import asyncio
import logging
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from os.path import commonprefix

import msgspec

from gcefleet.client.compute import Compute, Json, Params
from gcefleet.client.errors import ApiError, ClientError, DeadlineError

FEW = 6  # This many of a kind are always read one by one.
FAMILY = 3  # This many names that start alike are taken to have more like them.
CALLS_BEFORE_ALL = 20  # After this many calls, names need no family. Most locations fit on one page.
HITS_FOR_A_PAGE, MISSES_FOR_A_PAGE = 10, 100  # Ours may well come after a page of others.
PAGE_SIZE, PAGE_SECONDS = 500, 20.0
ATTEMPTS = 2  # With no pause between them. Single reads have their own retries, and their own quota.
_EVERYWHERE = ""

log = logging.getLogger(__name__)


class Listings:
    def __init__(self, failures: Counter[str]) -> None:
        """`failures` outlives the pages, which grow old."""
        self._failures = failures
        self._kinds: defaultdict[str, _Kind] = defaultdict(_Kind)
        self._collections: dict[Hashable, _Collection] = {}

    async def find(self, path: str, params: Params, compute: Compute) -> Json | None:
        """None says nothing about the resource, which the caller then reads."""
        where, _, name = path.rpartition("/")
        if (key := (where, compute.version, *params.items())) not in self._collections:
            self._collections[key] = _Collection(where, params, self._kinds[where.rpartition("/")[2]], self._failures)
        return await self._collections[key].find(name, compute)


class _Kind:
    """What has been asked of the VMs, say, in all locations. A fleet has the same sort of names in each."""

    def __init__(self) -> None:
        self.unlisted: set[tuple[str, str]] = set()  # By collection and name.
        self.listings = 0
        self._families: defaultdict[str, set[str]] = defaultdict(set)

    def note(self, name: str) -> None:
        for stem in ("", *_stems(name)):
            self._families[stem].add(name)

    def prefixes(self, name: str) -> Iterator[str]:
        """Those that are worth listing for it, the widest first."""
        is_many = len(self.unlisted) + self.listings >= CALLS_BEFORE_ALL
        for stem in ("", *_stems(name)) if is_many else _stems(name):
            if len(self._families[stem]) >= FAMILY:
                yield commonprefix(list(self._families[stem]))  # noqa: RUF071  They are names, not paths.


def _stems(name: str) -> list[str]:
    """Its first word, and all that comes before a number."""
    return [re.split(end, name, maxsplit=1)[0] for end in (r"[-\d]", r"\d")]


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


class _Page(msgspec.Struct, rename="camel"):
    items: list[Json] = msgspec.field(default_factory=list)
    next_page_token: str = ""


class _Collection:
    def __init__(self, path: str, params: Params, kind: _Kind, failures: Counter[str]) -> None:
        self._path, self._params, self._kind, self._failures = path, params, kind, failures
        self._asked: set[str] = set()
        self._listings: dict[str, _Listing] = {}
        self._items: dict[str, tuple[_Listing, bytes]] = {}  # Packed, which also gives each reader a copy.

    async def find(self, name: str, compute: Compute) -> Json | None:
        self._kind.note(name)
        self._asked.add(name)
        while name not in self._items:
            if not (listing := self._listing_for(name)):
                self._kind.unlisted.add((self._path, name))
                return None
            listing.fetching = listing.fetching or asyncio.create_task(self._fetch_page(listing, compute))
            await asyncio.shield(listing.fetching)
        listing, item = self._items[name]
        listing.hits += 1
        return msgspec.json.decode(zlib.decompress(item), type=Json)

    def _listing_for(self, name: str) -> _Listing | None:
        """The one whose next page is worth waiting for."""
        kind, covering = self._kind, [each for each in self._listings.values() if name.startswith(each.prefix)]
        is_among_few = not kind.listings and len(kind.unlisted) + ((self._path, name) not in kind.unlisted) <= FEW
        has_failed = self._failures[self._path] + self._failures[_EVERYWHERE] >= ATTEMPTS
        if has_failed or is_among_few or any(each.token is None for each in covering):
            return None
        for each in covering:
            each.misses += not each.fetching
            if each.fetching or each.has_earned_a_page:
                return each
        for prefix in kind.prefixes(name):
            # With no prefix, a location's only resource would cost a whole page of other people's.
            if prefix not in self._listings and (prefix or len(self._asked) > 1):
                kind.listings += 1
                return self._listings.setdefault(prefix, _Listing(prefix))
        return None

    async def _fetch_page(self, listing: _Listing, compute: Compute) -> None:
        pattern = re.sub(r"[^-a-z0-9]", ".", listing.prefix)
        params = {**self._params, "filter": f'name eq "{pattern}.*"', "maxResults": PAGE_SIZE}
        params |= {"pageToken": listing.token} if listing.token else {}
        try:
            page = msgspec.convert(await compute.renewed(PAGE_SECONDS).page_once(self._path, params), _Page)
        except (ClientError, msgspec.ValidationError) as failure:
            log.debug("Could not list %s: %s", self._path, failure)
            is_refused = isinstance(failure, ApiError) and failure.status < 500  # Reading takes no right to list.
            where = _EVERYWHERE if isinstance(failure, DeadlineError) else self._path  # Each zone would wait as long.
            self._failures[where] += ATTEMPTS if is_refused else 1
        else:
            for item in page.items:
                self._items[str(item.get("name"))] = listing, zlib.compress(msgspec.json.encode(item), level=1)
            listing.token, listing.pages = page.next_page_token or None, listing.pages + 1
        finally:
            listing.fetching = None
