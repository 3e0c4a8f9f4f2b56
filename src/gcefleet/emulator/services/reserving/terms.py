"""What reservations and future reservations both state: which machines, and for whom."""

from gcefleet.emulator.documents import Json, clone, fill, pick
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.world import World
from gcefleet.emulator.world.world import project_number

MAX_COUNT = 2**31 - 1


def complete_machines(world: World, resource: Fields, field: str, count: str, link: Link) -> str | None:
    """`field` describes the VMs, unless TPU chips are reserved. Returns the id of the template, if there is one."""
    if resource.get("aggregateReservation"):
        resource.refuse(field, resource.get(field), "It cannot be combined with aggregateReservation.")
        resource.document.pop(field, None)
        _check_chips(resource.part("aggregateReservation"))
        return None
    resource.document.pop("aggregateReservation", None)
    resource.need(field)
    sku, template_id = resource.part(field), None
    sku.need(count)
    sku.between(count, 1, MAX_COUNT)
    if reference := sku.get("sourceInstanceTemplate"):
        sku.refuse("instanceProperties", sku.get("instanceProperties"), "It cannot be combined with a template.")
        source = world.resolve(reference, "instanceTemplates", link.project, f"{sku.path}.sourceInstanceTemplate")
        sku.refuse("sourceInstanceTemplate", source.region not in (None, link.region), "It is in another region.")
        template = world.store.get(source)
        sku.document.update(sourceInstanceTemplate=source, instanceProperties=_shape_of(template["properties"]))
        template_id = template["id"]
    sku.need("instanceProperties.machineType")
    for accelerator in sku.each("instanceProperties.guestAccelerators"):
        accelerator.need("acceleratorType")
        accelerator.need("acceleratorCount")
    for ssd in sku.get("instanceProperties.localSsds", []):
        fill(ssd, diskSizeGb="375", interface="SCSI")
    return template_id


def complete_sharing(resource: Fields) -> None:
    """Projects come back as numbers, however they were named."""
    settings = resource.part("shareSettings")
    guests = [*settings.get("projectMap", {}), *settings.document.pop("projects", [])]
    for key, entry in settings.get("projectMap", {}).items():
        differs = as_number(entry.get("projectId", key)) != as_number(key)
        settings.refuse("projectMap", differs, f"The key '{key}' must equal its projectId.")
    specific = settings.get("shareType") == "SPECIFIC_PROJECTS"
    settings.refuse("projectMap", guests and not specific, "It needs the share type SPECIFIC_PROJECTS.")
    settings.refuse("projectMap", len(guests) > 100, "At most 100 projects are allowed.")
    if guests:
        settings.document["projectMap"] = {number: {"projectId": number} for number in map(as_number, guests)}


def as_number(project: str) -> str:
    return project if project.isdecimal() else project_number(project)


def _check_chips(aggregate: Fields) -> None:
    aggregate.need("vmFamily")
    aggregate.need("reservedResources")
    for entry in aggregate.each("reservedResources"):
        entry.need("accelerator.acceleratorCount")
        entry.between("accelerator.acceleratorCount", 1, MAX_COUNT)


def _shape_of(properties: Json) -> Json:
    shape: Json = clone(pick(properties, "machineType", "minCpuPlatform", "guestAccelerators"))
    scratch = [disk for disk in properties["disks"] if disk["type"] == "SCRATCH"]
    return shape | {"localSsds": [pick(disk, "interface") for disk in scratch]}
