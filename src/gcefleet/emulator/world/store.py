"""Resources by link, and which of them use which."""

from collections.abc import Callable, Iterable
from random import Random

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link
from gcefleet.emulator.world.clock import Clock


class Store:
    UNSAVED = ("on_removal",)

    def __init__(self, clock: Clock, random: Random) -> None:
        self.on_removal: Callable[[Json], None] | None = None
        self._clock = clock
        self._random = random
        self._collections: dict[str, dict[str, Json]] = {}
        self._by_id: dict[str, Json] = {}
        self._uses: dict[Link, tuple[Link, ...]] = {}
        self._users: dict[Link, dict[Link, None]] = {}  # Dicts as ordered sets, for repeatable messages.

    def new_id(self) -> str:
        return str(self._random.randrange(10**18, 2**63))

    def add(self, link: Link, kind: str, resource: Json, uses: Iterable[Link] = ()) -> Json:
        """Give a resource the fields that all have, and keep it. Later changes to it are made in place."""
        if self.find(link) is not None:
            raise errors.already_exists(link)
        resource.update(link.location, kind=f"compute#{kind}", id=self.new_id(), name=link.name, selfLink=link)
        resource.setdefault("creationTimestamp", self._clock.timestamp())
        return self.keep(resource, uses)

    def keep(self, resource: Json, uses: Iterable[Link] = ()) -> Json:
        """Take in a resource that already has its link and its id."""
        link = resource["selfLink"]
        self._collections.setdefault(link.parent, {})[link.name] = resource
        self._by_id[resource["id"]] = resource
        self.set_uses(link, uses)
        return resource

    def remove(self, link: Link) -> None:
        resource = self._collections[link.parent].pop(link.name)
        if self._by_id.get(resource["id"]) is resource:  # Copied ids need not be unique across collections.
            del self._by_id[resource["id"]]
        self.set_uses(link, ())
        if self.on_removal:
            self.on_removal(resource)

    def rename(self, link: Link, name: str) -> None:
        """The resource keeps its id and what it uses. Nothing may use it."""
        resource, used = self.get(link), self._uses.get(link, ())
        self.remove(link)
        resource.update(name=name, selfLink=link.parent / name)
        self._collections[link.parent][name] = self._by_id[resource["id"]] = resource
        self.set_uses(resource["selfLink"], used)

    def find(self, link: Link) -> Json | None:
        """The last segment may be the resource's name or its numeric id."""
        collection, _, name = link.rpartition("/")
        if by_id := self._by_id.get(name):
            name = by_id["name"] if by_id["selfLink"].parent == collection else name
        return self._collections.get(collection, {}).get(name)

    def get(self, link: Link) -> Json:
        resource = self.find(link)
        if resource is None:
            raise errors.not_found(link)
        return resource

    def all(self, collection: Link) -> list[Json]:
        return list(self._collections.get(collection, {}).values())

    def everywhere(self, collection: str) -> list[Json]:
        """The resources of one kind in all projects and locations."""
        places = (items for path, items in self._collections.items() if path.endswith(f"/{collection}"))
        return [resource for items in places for resource in items.values()]

    def links_in(self, project: str) -> list[Link]:
        places = (items for path, items in self._collections.items() if path.startswith(f"projects/{project}/"))
        return [resource["selfLink"] for items in places for resource in items.values()]

    def set_uses(self, user: Link, used: Iterable[Link]) -> None:
        for link in self._uses.pop(user, ()):
            del self._users[link][user]
            if not self._users[link]:
                del self._users[link]
        if links := tuple(dict.fromkeys(used)):
            self._uses[user] = links
            for link in links:
                self._users.setdefault(link, {})[user] = None

    def start_using(self, user: Link, link: Link) -> None:
        self.set_uses(user, [*self._uses.get(user, ()), link])

    def stop_using(self, user: Link, link: Link) -> None:
        self.set_uses(user, [used for used in self._uses.get(user, ()) if used != link])

    def users(self, link: Link) -> list[Link]:
        return list(self._users.get(link, ()))

    def users_in(self, link: Link, collection: str) -> list[Link]:
        return [user for user in self._users.get(link, ()) if user.parent.name == collection]

    def count_users(self, link: Link) -> int:
        return len(self._users.get(link, ()))

    def check_unused(self, link: Link) -> None:
        if link in self._users:
            raise errors.in_use(link, next(iter(self._users[link])))
