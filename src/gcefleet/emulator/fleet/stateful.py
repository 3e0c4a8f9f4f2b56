"""The disks and IPs that outlive a member's VM."""

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet import disks, networking
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group, Member

IP_KINDS = ("internalIPs", "externalIPs")


def apply_policy(world: World, group: Group, member: Member) -> None:
    """Note which of the VM's disks and IPs the stateful policy keeps. This never disrupts the VM."""
    if member.vm is None:
        return
    policy = group.stateful_policy
    own = member.spec.preserved
    state: Json = {}
    deleted_with_vm = {
        disk["deviceName"] for disk in member.spec.version.template["properties"]["disks"] if disk["autoDelete"]
    }
    for disk in member.vm["disks"]:
        device = disk["deviceName"]
        if device in own.get("disks", {}) or "source" not in disk:
            continue
        rule = policy.get("disks", {}).get(device)
        disk["autoDelete"] = rule is None and device in deleted_with_vm
        if rule is not None:
            state.setdefault("disks", {})[device] = rule | {"source": disk["source"], "mode": disk["mode"]}
    for nic in member.vm["networkInterfaces"]:
        held = [("internalIPs", nic["networkIP"], nic["subnetwork"])] if "networkIP" in nic else []
        held += [("externalIPs", c["natIP"], None) for c in nic.get("accessConfigs", [])[:1] if "natIP" in c]
        for kind, ip, subnetwork in held:
            rule = policy.get(kind, {}).get(nic["name"])
            if rule is not None and nic["name"] not in own.get(kind, {}):
                address = networking.promote(world, member.link, ip, subnetwork)
                state.setdefault(kind, {})[nic["name"]] = rule | {"ipAddress": {"address": address}}
    # An address that the policy reserved goes back to being ephemeral when the policy lets go of it.
    for kind in IP_KINDS:
        for nic_name, kept in member.from_policy.get(kind, {}).items():
            if nic_name not in state.get(kind, {}) and nic_name not in own.get(kind, {}):
                _unreserve(world, kept)
    member.from_policy = state


def delete_state(world: World, member: Member) -> None:
    """Delete what is marked to go when the member leaves for good. Its VM must be gone."""
    for state in (member.from_policy, member.spec.preserved):
        for kept in state.get("disks", {}).values():
            if kept["autoDelete"] != "NEVER":
                disks.release(world, kept, delete=True)
        for kind in IP_KINDS:
            for kept in state.get(kind, {}).values():
                if kept["autoDelete"] != "NEVER":
                    _unreserve(world, kept)


def _unreserve(world: World, kept: Json) -> None:
    link = dig(kept, "ipAddress.address")
    if link and (address := world.store.find(link)):
        networking.unreserve(world, address)
