"""What a per-instance config keeps for one member."""

from gcefleet.declare import Block, Enum, Map, One, SetOf, Str
from gcefleet.resources.groups.policies import DELETE_RULES
from gcefleet.resources.links import Link


class PreservedDisk(Block):
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="required")
    source = Str("Link to an existing disk.", mode="required", wire=Link("disks", "zones", stored="path"))
    mode = Enum("How it is attached.", ("READ_ONLY", "READ_WRITE"), default="READ_WRITE")
    delete_rule = Enum(
        "Whether the disk goes when its member is deleted.", DELETE_RULES, default="NEVER", api="autoDelete"
    )


class Address(Block):
    address = Str("Name or link of a reserved address.", wire=Link("addresses", "regions"))


class PreservedIp(Block):
    interface_name = Str("Network interface, such as nic0.", mode="required")
    ip_address = One(Address, "The address to keep.")
    auto_delete = Enum("Whether the address goes when its member is deleted.", DELETE_RULES, default="NEVER")


class PreservedState(Block):
    metadata = Map("Metadata on top of the template's.")
    disk = SetOf(PreservedDisk, "Disks to attach and keep.", keyed_by=PreservedDisk.device_name, api="disks")
    internal_ip = SetOf(
        PreservedIp, "Internal addresses to keep.", keyed_by=PreservedIp.interface_name, api="internalIPs"
    )
    external_ip = SetOf(
        PreservedIp, "External addresses to keep.", keyed_by=PreservedIp.interface_name, api="externalIPs"
    )
