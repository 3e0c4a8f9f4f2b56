"""Snapshots, as sources of disks."""

from gcefleet.emulator.documents import Json, fill, omit, pick
from gcefleet.emulator.fleet import keys
from gcefleet.emulator.fleet.disks import INHERITED
from gcefleet.emulator.links import Link, parse_link
from gcefleet.emulator.rules.basics import Fields, check_labels, check_name
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.world import World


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
    keys.check_unlocks(body.part("sourceDiskEncryptionKey"), disk["selfLink"], disk.get("diskEncryptionKey", {}))
    for field in ("snapshotEncryptionKey", "sourceDiskEncryptionKey"):
        keys.seal(body, field)
    snapshot = omit(body.document, "params", "guestFlush") | pick(disk, *INHERITED)
    snapshot.update(sourceDisk=disk["selfLink"], sourceDiskId=disk["id"], diskSizeGb=disk["sizeGb"])
    snapshot.update(status="READY", storageBytes="0", storageBytesStatus="UP_TO_DATE")
    world.store.add(link, "snapshot", fill(snapshot, storageLocations=[disk["selfLink"].region]))
