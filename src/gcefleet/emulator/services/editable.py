"""Collections whose `insert`, `patch` and `update` all put a whole resource through the same checks."""

from abc import ABC, abstractmethod
from typing import ClassVar

from gcefleet.emulator.documents import Json, merge_patch, overwrite, pick
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection
from gcefleet.emulator.services.request import Request

_IDENTITY = ("kind", "id", "selfLink", "creationTimestamp", "zone", "region")


class Editable(Collection, ABC):
    verbs: ClassVar[tuple[str, ...]] = (*STANDARD_VERBS, "patch", "update")
    fixed: ClassVar[tuple[str, ...]] = ("name",)

    @abstractmethod
    def complete(self, resource: Json, link: Link) -> list[Link]:
        """Check a resource and fill in its defaults. Returns what it uses."""

    def stored(self, resource: Json) -> None:
        """The resource has been made or changed."""

    def edited(self, request: Request) -> Json:
        """The resource that a `patch` or an `update` is about."""
        return self.world.lookup(request.target)

    def create(self, request: Request, link: Link) -> None:
        self.stored(self.store.add(link, self.kind, request.body, self.complete(request.body, link)))

    def patch(self, request: Request) -> Json:
        resource = self.edited(request)
        return self._replace(request, resource, merge_patch(resource, request.body))

    def update(self, request: Request) -> Json:
        resource = self.edited(request)
        return self._replace(request, resource, pick(resource, "name") | request.body)

    def _replace(self, request: Request, resource: Json, successor: Json) -> Json:
        link = resource["selfLink"]
        used = self.complete(successor, link)
        Fields(successor).keep(resource, *self.fixed)
        overwrite(resource, successor | pick(resource, *_IDENTITY))
        self.store.set_uses(link, used)
        self.stored(resource)
        return self.acknowledge(request, resource)
