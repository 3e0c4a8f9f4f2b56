"""Images."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fill, merge_patch, overwrite, pick
from gcefleet.emulator.fleet.images import newest_of_family, resolve_image
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields, check_name
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.services.service import Service

_INHERITED = ("architecture", "guestOsFeatures", "licenses")
_SOURCES = ("sourceDisk", "sourceImage", "sourceSnapshot", "rawDisk")
_PATCHABLE = ("family", "description", "architecture")


class Images(Collection):
    names = ("images",)
    verbs = (*STANDARD_VERBS, "getFromFamily", "deprecate", "setLabels", "patch")
    kind = "image"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        image = request.body
        if "family" in image:
            check_name(image["family"], "resource.family")
        if sources := [field for field in _SOURCES if field in image]:
            request.fields.refuse(sources[-1], len(sources) > 1, f"It cannot be combined with {sources[0]}.")
        if "sourceDisk" in image:
            disk = self.store.get(self.world.resolve(image["sourceDisk"], "disks", link.project, "resource.sourceDisk"))
            if not request.query.get("forceCreate"):
                self._check_at_rest(disk["selfLink"])
            image.update(sourceDisk=disk["selfLink"], sourceDiskId=disk["id"])
            fill(image, diskSizeGb=disk["sizeGb"], **pick(disk, *_INHERITED))
        elif "sourceImage" in image:
            source = resolve_image(self.world, image["sourceImage"], link.project, "resource.sourceImage")
            image.update(sourceImage=source["selfLink"], sourceImageId=source["id"])
            fill(image, **pick(source, "diskSizeGb", *_INHERITED))
        elif "sourceSnapshot" in image:
            field = "resource.sourceSnapshot"
            source = self.store.get(self.world.resolve(image["sourceSnapshot"], "snapshots", link.project, field))
            image.update(sourceSnapshot=source["selfLink"], sourceSnapshotId=source["id"])
            fill(image, **pick(source, "diskSizeGb", *_INHERITED))
        fill(image, status="READY", sourceType="RAW", diskSizeGb="10", storageLocations=["us"])
        self.store.add(link, self.kind, image)

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource)

    def get_from_family(self, request: Request) -> Json:
        return self.view(newest_of_family(self.world, request.project, request.parameters["family"]))

    def patch(self, request: Request) -> Json:
        image = self.world.lookup(request.target)
        patched = Fields(merge_patch(image, request.body))
        patched.keep(image, "name", "diskSizeGb", "sourceType", "storageLocations")
        if family := patched.get("family"):
            check_name(family, "resource.family")
        overwrite(image, merge_patch(image, pick(request.body, *_PATCHABLE)))
        return self.acknowledge(request, image)

    def deprecate(self, request: Request) -> Json:
        image = self.world.lookup(request.target)
        image["deprecated"] = None if request.body.get("state", "ACTIVE") == "ACTIVE" else request.body
        return self.acknowledge(request, image)

    def _check_at_rest(self, disk: Link) -> None:
        for vm in self.store.users_in(disk, "instances"):
            if self.store.get(vm)["status"] != "TERMINATED":
                raise errors.in_use(disk, vm)


class ImageFamilyViews(Service):
    """An image reaches all zones at once."""

    names = ("imageFamilyViews",)
    verbs = ("get",)

    def get(self, request: Request) -> Json:
        image = newest_of_family(self.world, request.project, request.parameters["family"])
        return {"image": with_label_fingerprint(image)}
