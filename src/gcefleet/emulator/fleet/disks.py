"""Disks: their sources, their encryption keys, and their attachment to VMs."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from gcefleet.emulator import errors
from gcefleet.emulator.catalog import MAX_DISK_GB, default_performance
from gcefleet.emulator.documents import Json, clone, dig, fill, omit, pick
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet.images import resolve_image
from gcefleet.emulator.links import (
    Link,
    last_segment,
    parse_link,
    parse_link_or_name,
    region_scope,
    zone_scope,
)
from gcefleet.emulator.rules.machines import default_disk_type
from gcefleet.emulator.world import World

INHERITED = ("architecture", "guestOsFeatures", "licenses")
_FROM_INITIALIZE_PARAMS = (
    *("description", "labels", "provisionedIops", "provisionedThroughput", "resourcePolicies", "sourceImage"),
    *("sourceSnapshot", "architecture", "sourceImageEncryptionKey", "sourceSnapshotEncryptionKey", "replicaZones"),
    *("enableConfidentialCompute", "storagePool", "licenses", "guestOsFeatures", "multiWriter"),
)
_SOURCES = ("sourceImage", "sourceSnapshot", "sourceDisk")
_PERFORMANCE = {"provisionedIops": "IOPS", "provisionedThroughput": "throughput"}

_KEY_BYTES = {"rawKey": 32, "rsaEncryptedKey": 256}


@dataclass(slots=True)
class Attachment:
    """A disk that a VM is about to get. Planning all of them first lets a failed VM leave nothing behind."""

    entry: Json
    new_disk: Json | None = None


def complete_disk(world: World, link: Link, disk: Fields) -> list[Link]:
    """Fill in what the server adds to a new disk, and return the resources that it uses."""
    document = disk.document
    reference = disk.get("type", "pd-standard")
    kind = world.catalog.disk_types.get(last_segment(reference))
    disk.refuse("type", kind is None, "The referenced diskType resource cannot be found.")
    assert kind is not None
    disk.refuse("type", last_segment(reference) == "local-ssd", "Cannot create local SSD as persistent disk.")
    disk.refuse("type", not link.zone and not kind.regional, "This disk type cannot be regional.")
    document.update(status="READY", type=link.scope / "diskTypes" / last_segment(reference))
    _complete_from_source(world, link, disk)
    document.setdefault("sizeGb", str(kind.default_gb))
    disk.between("sizeGb", 1, MAX_DISK_GB)
    document.setdefault("physicalBlockSizeBytes", "4096")
    disk.one_of("physicalBlockSizeBytes", ("4096", "16384"), "Must be 4096 or 16384.")
    complete_performance(disk)
    _complete_replicas(world, link, disk)
    for field in ("diskEncryptionKey", "sourceImageEncryptionKey", "sourceSnapshotEncryptionKey"):
        seal_key(disk, field)
    policies = find_policies(world, link, disk)
    document["resourcePolicies"] = [policy["selfLink"] for policy in policies]
    return list(document["resourcePolicies"])


def complete_performance(disk: Fields) -> None:
    name = disk.get("type").name
    defaults = default_performance(name, int(disk.get("sizeGb")))
    for field in _PERFORMANCE:
        if not int(disk.get(field, 0)):
            disk.document.pop(field, None)
        disk.between(field, 0, 2**31)
        disk.refuse(field, disk.get(field) and field not in defaults, f"It cannot be set for the disk type {name}.")
    fill(disk.document, **{field: str(value) for field, value in defaults.items()})
    if name.startswith("hyperdisk-"):
        disk.document.setdefault("accessMode", "READ_WRITE_SINGLE")


def check_not_echoed(entry: Fields) -> None:
    """An update takes the `initializeParams` that a read showed for those of a new disk of the default type."""
    params = entry.part("initializeParams")
    if entry.get("source") and not params.get("diskType"):
        for field, noun in _PERFORMANCE.items():
            why = f"Provisioned {noun} cannot be specified with disk type pd-balanced."
            params.refuse(field, params.get(field), why)


def resize(world: World, disk: Json, request: Fields) -> None:
    size, old = int(request.need("sizeGb")), disk["sizeGb"]
    request.refuse(
        "sizeGb", size <= int(old), f"New disk size '{size}' GiB must be larger than existing size '{old}' GiB."
    )
    request.between("sizeGb", 1, MAX_DISK_GB)
    disk["sizeGb"] = str(size)
    for _, entry in _attachments_of(world, disk["selfLink"]):
        entry["diskSizeGb"] = disk["sizeGb"]


def find_disk(world: World, vm: Link, reference: str, field: str) -> Json:
    return world.lookup(parse_link_or_name(reference, "disks", vm.scope, field))


def with_type(world: World, vm: Link, entry: Json) -> Json:
    """An entry of a VM's disks that states its type as a new disk's would, for the rules to look at."""
    if "source" not in entry:
        return entry
    disk = world.store.find(parse_link_or_name(entry["source"], "disks", vm.scope, "resource.disks.source"))
    return entry | {"initializeParams": {"diskType": disk["type"]}} if disk else entry


def find_policies(world: World, user: Link, owner: Fields) -> list[Json]:
    """The resource policies that a disk or a VM names."""
    region = region_scope(user.project, user.region)
    field = f"{owner.path}.resourcePolicies"
    links = [parse_link_or_name(name, "resourcePolicies", region, field) for name in owner.get("resourcePolicies", [])]
    elsewhere = any(link.region != user.region for link in links)
    owner.refuse("resourcePolicies", elsewhere, "A resource policy must be in the same region as its user.")
    return [world.lookup(link) for link in links]


def with_policies(world: World, user: Json, request: Fields) -> list[Link]:
    """The policies of a disk or a VM, and those that the request adds."""
    request.need("resourcePolicies")
    added = [policy["selfLink"] for policy in find_policies(world, user["selfLink"], request)]
    links = [*user["resourcePolicies"], *added]
    request.refuse("resourcePolicies", len(set(links)) < len(links), "The resource policy is already attached.")
    return links


def without_policies(world: World, user: Json, request: Fields) -> list[Link]:
    request.need("resourcePolicies")
    removed = {policy["selfLink"] for policy in find_policies(world, user["selfLink"], request)}
    request.refuse("resourcePolicies", removed - set(user["resourcePolicies"]), "The resource policy is not attached.")
    return [link for link in user["resourcePolicies"] if link not in removed]


def plan_attachments(world: World, vm: Link, machine: str, wanted: list[Json]) -> list[Attachment]:
    attachments: list[Attachment] = []
    for request in wanted:
        attachments.append(plan_attachment(world, vm, machine, request, attachments))
    return attachments


def plan_attachment(world: World, vm: Link, machine: str, request: Json, others: list[Attachment]) -> Attachment:
    entry = omit(request, "initializeParams", "forceAttach")
    if entry["type"] == "SCRATCH":
        size = dig(request, "initializeParams.diskSizeGb") or entry.get("diskSizeGb")
        return Attachment(entry | {"diskSizeGb": size or ("3000" if machine.startswith(("a4x-", "z3-")) else "375")})
    planned = {other.entry.get("source") for other in others}
    if "source" in entry:
        return _plan_existing(world, vm, entry, planned, force=request.get("forceAttach", False))
    return _plan_new(world, vm, machine, entry, request.get("initializeParams", {}), planned)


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


def _complete_from_source(world: World, link: Link, disk: Fields) -> None:
    fields = [field for field in _SOURCES if disk.get(field)]
    if not fields:
        return
    field, path = fields[0], f"{disk.path}.{fields[0]}"
    disk.refuse(fields[-1], len(fields) > 1, f"It cannot be combined with {field}.")
    if field == "sourceImage":
        source = resolve_image(world, disk.get(field), link.project, path)
    elif field == "sourceSnapshot":
        source = world.lookup(parse_link(disk.get(field), "snapshots", link.project, path))
        protection = source.get("snapshotEncryptionKey", {})
        check_unlocks(disk.part("sourceSnapshotEncryptionKey"), source["selfLink"], protection)
    else:
        source = world.lookup(parse_link(disk.get(field), "disks", link.project, path))
        elsewhere = source["selfLink"].region != link.region or link.zone not in (None, source["selfLink"].zone)
        disk.refuse(field, elsewhere, "A clone must be in the location of its source.")
        check_unlocks(disk.part("diskEncryptionKey"), source["selfLink"], source.get("diskEncryptionKey", {}))
    document = disk.document
    document.update({field: source["selfLink"], f"{field}Id": source["id"]})
    fill(document, **pick(source, "architecture"))
    for listed in ("guestOsFeatures", "licenses"):
        document[listed] = _union(source.get(listed, []), document.get(listed, []))
    least = int(source.get("diskSizeGb") or source["sizeGb"])
    size = int(document.setdefault("sizeGb", str(least)))
    noun = field.removeprefix("source").lower()
    disk.refuse("sizeGb", size < least, f"Requested disk size cannot be smaller than the {noun} size ({least} GB)")


def _union(inherited: list[Json | str], own: list[Json | str]) -> list[Json | str]:
    """Features or licences. A disk's own spelling of a licence may be any form of its URL."""
    merged = {last_segment(str(item)): clone(item) for item in own}
    return list((merged | {last_segment(str(item)): clone(item) for item in inherited}).values())


def _complete_replicas(world: World, link: Link, disk: Fields) -> None:
    zones = [last_segment(zone) for zone in disk.get("replicaZones", [])]
    if link.zone:
        disk.refuse("replicaZones", zones, "Only a regional disk has replica zones.")
        return
    valid = len(zones) == len(set(zones).intersection(world.catalog.regions[str(link.region)])) == 2
    disk.refuse("replicaZones", not valid, "Exactly two zones of the disk's region are required.")
    disk.document["replicaZones"] = [zone_scope(link.project, zone) for zone in zones]


def _attachments_of(world: World, disk: Link) -> Iterator[tuple[Link, Json]]:
    for user in world.store.users_in(disk, "instances"):
        yield from ((user, entry) for entry in world.store.get(user)["disks"] if entry.get("source") == disk)


def _check_reachable(vm: Link, link: Link, disk: Json, field: str) -> None:
    if vm.zone not in ([link.zone] if link.zone else [zone.name for zone in disk["replicaZones"]]):
        raise errors.invalid(field, link, "The disk must be in the same zone as the instance.")


def _plan_existing(world: World, vm: Link, entry: Json, planned: set[Link | None], force: bool) -> Attachment:
    fields = Fields(entry, f"resource.disks[{entry['index']}]")
    disk = find_disk(world, vm, entry["source"], f"{fields.path}.source")
    link = disk["selfLink"]
    _check_reachable(vm, link, disk, f"{fields.path}.source")
    if force and link.zone:
        raise errors.invalid(f"{fields.path}.forceAttach", force, "Only a regional disk can be force-attached.")
    if link in planned:
        raise errors.in_use(link, vm)
    writes = entry["mode"] == "READ_WRITE"
    fields.refuse("mode", writes and disk.get("accessMode") == "READ_ONLY_MANY", "The disk is READ_ONLY_MANY.")
    shared = force or disk.get("multiWriter") or disk.get("accessMode") == "READ_WRITE_MANY"
    # Readers exclude a writer, so one other user tells how the disk is shared.
    other = next(((user, theirs) for user, theirs in _attachments_of(world, link) if user != vm), None)
    if other and not shared and (writes or other[1]["mode"] == "READ_WRITE"):
        raise errors.in_use(link, other[0])
    check_unlocks(fields.part("diskEncryptionKey"), link, disk.get("diskEncryptionKey", {}))
    return Attachment(_describe(entry, link, disk))


def _plan_new(world: World, vm: Link, machine: str, entry: Json, params: Json, planned: set[Link | None]) -> Attachment:
    stem = params.get("diskName") or (f"{vm.name[:59]}-{entry['index']}" if entry["index"] else vm.name)
    scope = region_scope(vm.project, vm.region) if params.get("replicaZones") else vm.scope
    link = scope / "disks" / last_segment(stem)
    while link in planned or world.store.find(link):
        link = link.parent / f"{last_segment(stem)[:58]}-{world.random.getrandbits(16):04x}"
    disk = clone(pick(params, *_FROM_INITIALIZE_PARAMS) | pick(entry, "diskEncryptionKey", "guestOsFeatures"))
    disk["type"] = params.get("diskType", default_disk_type(machine))
    if size := int(params.get("diskSizeGb", 0)) or int(entry.get("diskSizeGb", 0)):
        disk["sizeGb"] = str(size)
    path = f"resource.disks[{entry['index']}].initializeParams"
    complete_disk(world, link, Fields(disk, path))
    _check_reachable(vm, link, disk, f"{path}.replicaZones")
    if performance := {field: params[field] for field in _PERFORMANCE if int(params.get(field, 0))}:
        entry = entry | {"initializeParams": performance}  # Input only, says the API, yet a read shows these.
    return Attachment(_describe(entry, link, disk), disk)


def _describe(entry: Json, link: Link, disk: Json) -> Json:
    shown = pick(disk, *INHERITED, "diskEncryptionKey") | {"source": link, "diskSizeGb": disk["sizeGb"]}
    return omit(entry, "diskEncryptionKey") | shown


def seal_key(owner: Fields, field: str) -> None:
    """Replace the key that a request holds with what a resource shows of it."""
    if key := _shown_key(owner.part(field)):
        owner.document[field] = key
    else:
        owner.document.pop(field, None)


def check_unlocks(key: Fields, resource: Link, protection: Json) -> None:
    """`protection` is the sealed key of the resource. Only a customer-supplied key has to be presented."""
    if expected := protection.get("sha256"):
        given = _shown_key(key).get("sha256")
        if given is None:
            message = f"'{resource}' is protected with a customer supplied encryption key, but none was provided."
            raise ApiError(400, "resourceIsEncryptedWithCustomerEncryptionKey", message)
        if given != expected:
            message = f"The encryption key provided for '{resource}' does not match the key that it was encrypted with."
            raise ApiError(400, "customerEncryptionKeyIsIncorrect", message)


def check_disks_unlocked(vm: Json, given: dict[Link, Fields]) -> None:
    for entry in vm["disks"]:
        if "source" in entry:
            key = given.get(entry["source"], Fields({}))
            check_unlocks(key, entry["source"], dig(entry, "diskEncryptionKey", {}))


def _shown_key(key: Fields) -> Json:
    kinds = [kind for kind in (*_KEY_BYTES, "kmsKeyName") if key.get(kind)]
    key.refuse("kmsKeyName", len(kinds) > 1 and "kmsKeyName" in kinds, "Only one kind of key can be given.")
    if name := key.get("kmsKeyName"):
        versioned = name if "/cryptoKeyVersions/" in name else f"{name}/cryptoKeyVersions/1"
        return pick(key.document, "kmsKeyServiceAccount") | {"kmsKeyName": versioned}
    if not kinds:
        return {}
    try:
        text = key.get(kinds[0]).rstrip("=")  # Google takes a key without its padding too.
        secret = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        secret = b""
    if len(secret) != _KEY_BYTES[kinds[0]]:
        # Not `refuse`, which would quote the key.
        message = f"Invalid value for field '{key.path}.{kinds[0]}'. Must be {_KEY_BYTES[kinds[0]]} bytes in base64."
        raise ApiError(400, "invalid", message)
    # Only Google can unwrap an RSA-wrapped key, so the wrapping stands in for the key.
    return {"sha256": base64.b64encode(hashlib.sha256(secret).digest()).decode()}
