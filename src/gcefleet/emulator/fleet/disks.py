"""Disks, and their attachment to VMs."""

from dataclasses import dataclass

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, dig, omit, pick
from gcefleet.emulator.fleet.images import resolve_image
from gcefleet.emulator.links import Link, last_segment, parse_link_or_name, region_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.machines import default_disk_type
from gcefleet.emulator.world import World

_FROM_IMAGE = ("architecture", "guestOsFeatures", "licenses")
_FROM_INITIALIZE_PARAMS = (
    *("description", "labels", "provisionedIops", "provisionedThroughput", "resourcePolicies", "sourceImage"),
    *("sourceSnapshot", "architecture"),
)


@dataclass(slots=True)
class Attachment:
    """A disk that a VM is about to get. Planning all of them first lets a failed VM leave nothing behind."""

    entry: Json
    new_disk: Json | None = None


def complete_disk(world: World, link: Link, disk: Fields) -> list[Link]:
    """Fill in what the server adds to a new disk, and return the resources that it uses."""
    document = disk.document
    if reference := disk.get("sourceImage"):
        image = resolve_image(world, reference, link.project, f"{disk.path}.sourceImage")
        document.update(pick(image, *_FROM_IMAGE) | document, sourceImage=image["selfLink"], sourceImageId=image["id"])
        least = int(image["diskSizeGb"])
        size = int(document.setdefault("sizeGb", str(least)))
        disk.refuse("sizeGb", size < least, f"Requested disk size cannot be smaller than the image size ({least} GB)")
    document.setdefault("sizeGb", "500")
    disk.between("sizeGb", 1, 65536)
    document.setdefault("physicalBlockSizeBytes", "4096")
    document.update(status="READY", type=link.scope / "diskTypes" / last_segment(disk.get("type", "pd-standard")))
    policies = find_policies(world, link, disk)
    document["resourcePolicies"] = [policy["selfLink"] for policy in policies]
    return list(document["resourcePolicies"])


def find_policies(world: World, user: Link, owner: Fields) -> list[Json]:
    """The resource policies that a disk or a VM names."""
    region = region_scope(user.project, user.region)
    field = f"{owner.path}.resourcePolicies"
    links = [parse_link_or_name(name, "resourcePolicies", region, field) for name in owner.get("resourcePolicies", [])]
    elsewhere = any(link.region != user.region for link in links)
    owner.refuse("resourcePolicies", elsewhere, "A resource policy must be in the same region as its user.")
    return [world.lookup(link) for link in links]


def plan_attachments(world: World, vm: Link, machine: str, wanted: list[Json]) -> list[Attachment]:
    attachments: list[Attachment] = []
    for request in wanted:
        entry = omit(request, "initializeParams")
        entry.setdefault("interface", "SCSI")
        if entry["type"] == "SCRATCH":
            attachment = Attachment(entry | {"diskSizeGb": dig(request, "initializeParams.diskSizeGb", "375")})
        elif "source" in entry:
            attachment = _plan_existing(world, vm, entry)
        else:
            planned = {other.entry.get("source") for other in attachments}
            attachment = _plan_new(world, vm, machine, entry, request.get("initializeParams", {}), planned)
        attachments.append(attachment)
    return attachments


def attach(world: World, attachment: Attachment) -> Json:
    entry = attachment.entry
    if attachment.new_disk is not None:
        world.store.add(entry["source"], "disk", attachment.new_disk, uses=attachment.new_disk["resourcePolicies"])
    if "source" in entry:
        world.store.get(entry["source"])["lastAttachTimestamp"] = world.clock.timestamp()
    return entry


def release(world: World, entry: Json, delete: bool) -> None:
    """Call this once the VM no longer counts as a user of the disk."""
    disk = world.store.find(entry["source"]) if "source" in entry else None
    if disk is not None:
        disk["lastDetachTimestamp"] = world.clock.timestamp()
        if delete and not world.store.count_users(entry["source"]):
            world.store.remove(entry["source"])


def _plan_existing(world: World, vm: Link, entry: Json) -> Attachment:
    field = f"resource.disks[{entry['index']}].source"
    disk = world.lookup(parse_link_or_name(entry["source"], "disks", vm.scope, field))
    link = disk["selfLink"]
    if link.scope != vm.scope:
        raise errors.invalid(field, link, "The disk must be in the same zone as the instance.")
    # Readers exclude a writer, so one other user tells how the disk is shared.
    if other := next((user for user in world.store.users(link) if user != vm), None):
        modes = {theirs["mode"] for theirs in world.store.get(other)["disks"] if theirs.get("source") == link}
        if "READ_WRITE" in modes | {entry["mode"]}:
            raise errors.in_use(link, other)
    return Attachment(_describe(entry, link, disk))


def _plan_new(world: World, vm: Link, machine: str, entry: Json, params: Json, planned: set[Link | None]) -> Attachment:
    stem = params.get("diskName") or (f"{vm.name}-{entry['index']}" if entry["index"] else vm.name)
    link = vm.scope / "disks" / last_segment(stem)
    while link in planned or world.store.find(link):
        link = link.parent / f"{last_segment(stem)[:58]}-{world.random.getrandbits(16):04x}"
    disk = pick(params, *_FROM_INITIALIZE_PARAMS) | {"type": params.get("diskType", default_disk_type(machine))}
    if int(params.get("diskSizeGb", 0)):
        disk["sizeGb"] = params["diskSizeGb"]
    complete_disk(world, link, Fields(disk, f"resource.disks[{entry['index']}].initializeParams"))
    return Attachment(_describe(entry, link, disk), disk)


def _describe(entry: Json, link: Link, disk: Json) -> Json:
    return entry | pick(disk, *_FROM_IMAGE) | {"source": link, "diskSizeGb": disk["sizeGb"]}
