"""Images."""

from gcefleet.emulator.documents import Json, fill, pick
from gcefleet.emulator.fleet.images import newest_of_family, resolve_image
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import check_name
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request

_INHERITED = ("architecture", "guestOsFeatures", "licenses")


class Images(Collection):
    names = ("images",)
    verbs = (*STANDARD_VERBS, "getFromFamily", "deprecate", "setLabels")
    kind = "image"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        image = request.body
        if "family" in image:
            check_name(image["family"], "resource.family")
        if "sourceDisk" in image:
            disk = self.store.get(self.world.resolve(image["sourceDisk"], "disks", link.project, "resource.sourceDisk"))
            image.update(sourceDisk=disk["selfLink"], sourceDiskId=disk["id"])
            fill(image, diskSizeGb=disk["sizeGb"], **pick(disk, *_INHERITED))
        elif "sourceImage" in image:
            source = resolve_image(self.world, image["sourceImage"], link.project, "resource.sourceImage")
            image.update(sourceImage=source["selfLink"], sourceImageId=source["id"])
            fill(image, **pick(source, "diskSizeGb", *_INHERITED))
        fill(image, status="READY", sourceType="RAW", diskSizeGb="10", storageLocations=["us"])
        self.store.add(link, self.kind, image)

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource)

    def get_from_family(self, request: Request) -> Json:
        return self.view(newest_of_family(self.world, request.project, request.parameters["family"]))

    def deprecate(self, request: Request) -> Json:
        image = self.world.lookup(request.target)
        image["deprecated"] = None if request.body.get("state", "ACTIVE") == "ACTIVE" else request.body
        return self.acknowledge(request, image)
