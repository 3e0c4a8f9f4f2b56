"""Zonal and regional disks, and the snapshots and images that they are made from."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, camel_case, fill, merge_patch, omit, overwrite, pick
from gcefleet.emulator.fields import Fields, check_labels, check_name
from gcefleet.emulator.fleet import disks
from gcefleet.emulator.fleet.disks import INHERITED
from gcefleet.emulator.fleet.images import read_family, read_image, resolve_image
from gcefleet.emulator.links import Link, global_scope, parse_link
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.service import Request, Service
from gcefleet.emulator.world import World

_UPDATABLE = (
    *("accessMode", "architecture", "description", "labels", "licenses"),
    *("provisionedIops", "provisionedThroughput", "sizeGb"),
)

_IMAGE_SOURCES = ("sourceDisk", "sourceImage", "sourceSnapshot", "rawDisk")
_PATCHABLE = ("family", "description", "architecture")


class Disks(Collection):
    names = ("disks", "regionDisks")
    verbs = (
        *STANDARD_VERBS,
        *("setLabels", "resize", "update", "addResourcePolicies", "removeResourcePolicies", "createSnapshot"),
        "updateKmsKey",
    )
    kind = "disk"
    scopes = ("regions", "zones")

    def create(self, request: Request, link: Link) -> None:
        disk = pick(request.query, "sourceImage") | omit(request.body, "params", "labelFingerprint")
        self.store.add(link, self.kind, disk, uses=disks.complete_disk(self.world, link, Fields(disk)))

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource) | {"users": self.store.users(resource["selfLink"])}

    def resize(self, request: Request) -> Json:
        disk = self.world.lookup(request.target)
        disks.resize(self.world, disk, request.fields)
        return self.acknowledge(request, disk)

    def update(self, request: Request) -> Json:
        """Only the fields that the mask names are looked at."""
        disk = self.world.lookup(request.target)
        heeded = ("paths", "updateMask") if self.world.conditions.assumes("disk_update_heeds_mask") else ("paths",)
        mask = ",".join(request.query[name] for name in heeded if name in request.query)
        if not mask:
            raise errors.required(heeded[-1])
        paths = [camel_case(path.strip()) for path in mask.split(",")]
        if unknown := [path for path in paths if path not in _UPDATABLE]:
            raise errors.invalid("updateMask", mask, f"'{unknown[0]}' is not a field that can be updated.")
        changes = {path: request.body.get(path) for path in paths if path != "sizeGb"}
        if labels := changes.get("labels"):
            changes["labels"] = {key: value for key, value in labels.items() if value is not None}
        updated = Fields({key: value for key, value in (disk | changes).items() if value is not None})
        check_labels(updated)
        disks.complete_performance(updated)
        if updated.get("accessMode") != disk.get("accessMode"):
            self.store.check_unused(disk["selfLink"])
        if updated.get("licenses") != disk.get("licenses"):
            for vm in self._vms_of(disk):
                if vm["status"] != "TERMINATED":
                    raise errors.bad_request("Licenses cannot be updated for a disk attached to a running instance.")
        if "sizeGb" in paths and request.body.get("sizeGb") != disk["sizeGb"]:
            disks.resize(self.world, updated.document, request.fields)
        overwrite(disk, updated.document)
        return self.acknowledge(request, disk)

    def update_kms_key(self, request: Request) -> Json:
        """Keys are not looked up, so each has one version, and a rotation changes nothing."""
        disk = self.world.lookup(request.target)
        if not (key := disk.get("diskEncryptionKey", {})).get("kmsKeyName"):
            raise errors.bad_request("The disk is not protected by a customer-managed encryption key.")
        if name := request.body.get("kmsKeyName"):
            request.fields.refuse("kmsKeyName", "/cryptoKeyVersions/" in name, "It must name a key, not a version.")
            entries = (entry for vm in self._vms_of(disk) for entry in vm["disks"])
            for holder in (disk, *(entry for entry in entries if entry.get("source") == disk["selfLink"])):
                holder["diskEncryptionKey"] = key | {"kmsKeyName": f"{name}/cryptoKeyVersions/1"}
        return self.acknowledge(request, disk)

    def _vms_of(self, disk: Json) -> list[Json]:
        return [self.store.get(vm) for vm in self.store.users_in(disk["selfLink"], "instances")]

    def add_resource_policies(self, request: Request) -> Json:
        disk = self.world.lookup(request.target)
        return self._set_policies(request, disk, disks.with_policies(self.world, disk, request.fields))

    def remove_resource_policies(self, request: Request) -> Json:
        disk = self.world.lookup(request.target)
        return self._set_policies(request, disk, disks.without_policies(self.world, disk, request.fields))

    def create_snapshot(self, request: Request) -> Json:
        disk = self.world.lookup(request.target)
        take_snapshot(self.world, global_scope(request.project) / "snapshots", disk, request.fields)
        return self.acknowledge(request, disk)

    def _set_policies(self, request: Request, disk: Json, policies: list[Link]) -> Json:
        disk["resourcePolicies"] = policies
        self.store.set_uses(disk["selfLink"], policies)
        return self.acknowledge(request, disk)


class Snapshots(Collection):
    names = ("snapshots",)
    verbs = (*STANDARD_VERBS, "setLabels")
    kind = "snapshot"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        source = parse_link(request.fields.need("sourceDisk"), "disks", link.project, "resource.sourceDisk")
        take_snapshot(self.world, link.parent, self.world.lookup(source), request.fields)

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource)


def take_snapshot(world: World, collection: Link, disk: Json, body: Fields) -> None:
    link = collection / check_name(body.get("name"), "resource.name")
    check_labels(body)
    disks.check_unlocks(body.part("sourceDiskEncryptionKey"), disk["selfLink"], disk.get("diskEncryptionKey", {}))
    for field in ("snapshotEncryptionKey", "sourceDiskEncryptionKey"):
        disks.seal_key(body, field)
    snapshot = omit(body.document, "params", "guestFlush") | pick(disk, *INHERITED)
    snapshot.update(sourceDisk=disk["selfLink"], sourceDiskId=disk["id"], diskSizeGb=disk["sizeGb"])
    snapshot.update(status="READY", storageBytes="0", storageBytesStatus="UP_TO_DATE")
    world.store.add(link, "snapshot", fill(snapshot, storageLocations=[disk["selfLink"].region]))


class Images(Collection):
    names = ("images",)
    verbs = (*STANDARD_VERBS, "getFromFamily", "deprecate", "setLabels", "patch")
    kind = "image"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        image = request.body
        if "family" in image:
            check_name(image["family"], "resource.family")
        if sources := [field for field in _IMAGE_SOURCES if field in image]:
            request.fields.refuse(sources[-1], len(sources) > 1, f"It cannot be combined with {sources[0]}.")
        if "sourceDisk" in image:
            disk = self.store.get(self.world.resolve(image["sourceDisk"], "disks", link.project, "resource.sourceDisk"))
            if not request.query.get("forceCreate"):
                self._check_at_rest(disk["selfLink"])
            image.update(sourceDisk=disk["selfLink"], sourceDiskId=disk["id"])
            fill(image, diskSizeGb=disk["sizeGb"], **pick(disk, *INHERITED))
        elif "sourceImage" in image:
            source = resolve_image(self.world, image["sourceImage"], link.project, "resource.sourceImage")
            image.update(sourceImage=source["selfLink"], sourceImageId=source["id"])
            fill(image, **pick(source, "diskSizeGb", *INHERITED))
        elif "sourceSnapshot" in image:
            field = "resource.sourceSnapshot"
            source = self.store.get(self.world.resolve(image["sourceSnapshot"], "snapshots", link.project, field))
            image.update(sourceSnapshot=source["selfLink"], sourceSnapshotId=source["id"])
            fill(image, **pick(source, "diskSizeGb", *INHERITED))
        fill(image, status="READY", sourceType="RAW", diskSizeGb="10", storageLocations=["us"])
        self._claim(self.store.add(link, self.kind, image))

    def view(self, resource: Json) -> Json:
        return with_label_fingerprint(resource)

    def get(self, request: Request) -> Json:
        return self.view(read_image(self.world, request.target))

    def get_from_family(self, request: Request) -> Json:
        return self.view(read_family(self.world, request.project, request.parameters["family"]))

    def patch(self, request: Request) -> Json:
        image = self.world.lookup(request.target)
        patched = Fields(merge_patch(image, request.body))
        patched.keep(image, "name", "diskSizeGb", "sourceType", "storageLocations")
        if family := patched.get("family"):
            check_name(family, "resource.family")
        overwrite(image, merge_patch(image, pick(request.body, *_PATCHABLE)))
        self._claim(image)
        return self.acknowledge(request, image)

    def deprecate(self, request: Request) -> Json:
        image = self.world.lookup(request.target)
        image["deprecated"] = None if request.body.get("state", "ACTIVE") == "ACTIVE" else request.body
        return self.acknowledge(request, image)

    def _claim(self, image: Json) -> None:
        if self.world.inventions:
            self.world.inventions.give_way_to(image)

    def _check_at_rest(self, disk: Link) -> None:
        for vm in self.store.users_in(disk, "instances"):
            if self.store.get(vm)["status"] != "TERMINATED":
                raise errors.in_use(disk, vm)


class ImageFamilyViews(Service):
    """An image reaches all zones at once."""

    names = ("imageFamilyViews",)
    verbs = ("get",)

    def get(self, request: Request) -> Json:
        image = read_family(self.world, request.project, request.parameters["family"])
        return {"image": with_label_fingerprint(image)}
