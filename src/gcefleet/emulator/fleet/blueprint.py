"""The properties of a member's VM: its template, overlaid with the group's settings and its own state."""

from gcefleet.emulator.documents import Json, clone, dig, fill
from gcefleet.emulator.fleet.networking import default_access_config
from gcefleet.emulator.links import Link
from gcefleet.emulator.world.group import Group, Member, Version
from gcefleet.emulator.world.world import project_number

MEMBERSHIP_KEYS = ("created-by", "instance-template")


def properties_of(group: Group, member: Member) -> Json:
    spec = member.spec
    properties: Json = clone(spec.version.template["properties"])
    properties["machineType"] = machine_type_of(group, spec.version)
    properties["labels"] = properties.get("labels", {}) | spec.all_instances.get("labels", {})
    metadata = (
        {item["key"]: item.get("value", "") for item in dig(properties, "metadata.items", [])}
        | spec.all_instances.get("metadata", {})
        | spec.preserved.get("metadata", {})
        | {"instance-template": _numbered(spec.version.template["selfLink"]), "created-by": _numbered(group.link)}
    )
    properties["metadata"] = {"items": [{"key": key, "value": value} for key, value in metadata.items()]}
    # The per-instance config comes last, because it wins over the stateful policy.
    for state in (member.from_policy, spec.preserved):
        _overlay_disks(properties["disks"], state)
        _overlay_ips(properties["networkInterfaces"], state)
    return properties


def machine_type_of(group: Group, version: Version) -> str:
    """With instance flexibility, the first type of the best-ranked selection."""
    selections = dig(group.manager, "instanceFlexibilityPolicy.instanceSelections", {}).values()
    for selection in sorted(selections, key=lambda selection: selection.get("rank", 0)):
        if selection.get("machineTypes"):
            return str(selection["machineTypes"][0])
    return str(version.template["properties"]["machineType"])


def _numbered(link: Link) -> str:
    return link.replace(f"projects/{link.project}/", f"projects/{project_number(link.project)}/", 1)


def _overlay_disks(disks: list[Json], state: Json) -> None:
    by_device = {disk["deviceName"]: disk for disk in disks}
    for device, kept in state.get("disks", {}).items():
        if device not in by_device:
            by_device[device] = {"kind": "compute#attachedDisk", "deviceName": device, "index": len(disks)}
            disks.append(by_device[device])
        disk = fill(by_device[device], boot=False)
        disk.update(type="PERSISTENT", source=kept["source"], mode=kept["mode"], autoDelete=False)
        disk.pop("initializeParams", None)


def _overlay_ips(interfaces: list[Json], state: Json) -> None:
    for nic in interfaces:
        if ip := _ip(state, "internalIPs", nic):
            nic["networkIP"] = ip
        if ip := _ip(state, "externalIPs", nic):
            nic.setdefault("accessConfigs", [default_access_config({})])[0]["natIP"] = ip


def _ip(state: Json, kind: str, nic: Json) -> str | None:
    """A literal IP or the link of an Address."""
    address = state.get(kind, {}).get(nic["name"], {}).get("ipAddress", {})
    ip: str | None = address.get("address") or address.get("literal")
    return ip
