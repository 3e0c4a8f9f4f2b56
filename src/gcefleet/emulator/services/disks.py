"""Zonal disks."""

from gcefleet.emulator.documents import Json
from gcefleet.emulator.fleet.disks import complete_disk
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request


class Disks(Collection):
    names = ("disks",)
    verbs = (*STANDARD_VERBS, "setLabels")
    kind = "disk"
    scopes = ("zones",)

    def create(self, request: Request, link: Link) -> None:
        request.body.pop("params", None)
        self.store.add(link, self.kind, request.body, uses=complete_disk(self.world, link, request.fields))

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource) | {"users": self.store.users(resource["selfLink"])}
