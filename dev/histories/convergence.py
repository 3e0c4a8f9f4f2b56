"""What must be so once an apply has met no obstacle: it has worked, the plan is empty, and nothing is left over."""

import re

from dev.histories import fleet
from dev.histories.blocks import type_of
from gcefleet.terraform.values import is_known
from tests.support.driver import PREFIX

_COLLECTIONS = {
    "instance": "instances",
    "disk": "disks",
    "address": "addresses",
    "instance_template": "instanceTemplates",
    "instance_group_manager": "instanceGroupManagers",
}


def _things(address, values):
    """The collection and the name of each thing that a resource stands for."""
    kind = type_of(address).removeprefix(PREFIX).removeprefix("region_")
    if kind == "bulk_per_instance_config":
        names = [*(values.get("names") or ()), *(each["name"] for each in values.get("instances") or ())]
        return [("members", name) for name in names]
    collection = "members" if kind == "per_instance_config" else _COLLECTIONS.get(kind)
    return [(collection, values.get("name"))] if collection else []


def held(state):
    """The values of the resource that holds each thing."""
    return {thing: each.stored.state for (at, _), each in state.items() for thing in _things(at, each.stored.state)}


def wanted(wishes):
    return {thing for block in fleet.configuration(wishes) for thing in _things(block.address, block.arguments)}


def created_by(plan):
    creates = (plan.blocks[address] for address, action in plan.actions.items() if action == "create")
    return {thing for block in creates if block.kind == "instance" for thing in _things(block.address, block.arguments)}


def left_by(plan):
    """The members that stay in their group on purpose if their resource lets go of them."""
    found = set()
    for change in plan.changes.values():
        for values in filter(None, (change.before, change.after)):
            stays = values.get("deletion_policy") == "ABANDON" or values.get("remove_instance_on_destroy") is False
            if stays and change.before:
                found |= {name for _, name in _things(change.address, change.before)}
    return found


def expendable(site, plan):
    """The disks that are set to go with their VM, and that no member of the new configuration is to have."""
    disks = {disk["source"].name for vm in site.all("instances").values() for disk in vm["disks"] if disk["autoDelete"]}
    for member in site.members().values():
        kept = member.spec.preserved.get("disks", {}).values()
        disks |= {each["source"].rpartition("/")[2] for each in kept if each.get("autoDelete", "NEVER") != "NEVER"}
    return disks - {block.name for block in plan.blocks.values() if block.kind == "disk"}


def failures(plan, run, unknown=()):
    """Less those that the plan warned of, and refusals that hang on what it could not know."""
    foretold = {address for address, each in plan.said if "The apply fails unless" in each.detail}
    unforeseeable = "|".join(
        ["taking up a member", *["allowed action|A value changed|member moves|member already"] * bool(unknown)]
    )
    found = (f"{address}: {each.summary}: {each.detail}" for address, each in run.errors if address not in foretold)
    return [each for each in found if not re.search(unforeseeable, each)]


def dead_ends(plan):
    """A plan may ask for the user's word on what an unknown value, a fault or an outsider has brought about."""
    asking = "would erase a disk|moves between resources|more than the allowed action"
    return [f"{at}: {each.summary}: {each.detail}" for at, each in plan.errors if not re.search(asking, each.summary)]


def unsettled(plan):
    for change in plan.changes.values():
        if change.action != "no-op":
            before, after = change.before or {}, change.after or {}
            edits = {key: (before[key], after[key]) for key in before.keys() & after if before[key] != after[key]}
            shown = {key: pair for key, pair in edits.items() if is_known(pair[1]) or change.action == "update"}
            if shown.keys() == {"target_size"} and shown["target_size"][0] < shown["target_size"][1]:
                continue  # A size counts the named members, so the group makes up for those that went.
            yield f"the next plan would {change.action} {change.address}: {shown}"
    yield from (f"{address}: {each.summary}: {each.detail}" for address, each in plan.errors)


def untrue(site, wishes, plan, stopped):
    """Where the project is not as the configuration says, though the plan is empty."""
    vms, holders, members = site.all("instances"), site.holders(), fleet.members(wishes)
    # The plan says so of a config that needs more than it is allowed.
    waiting = " ".join(each.detail for _, each in plan.said if "is not applied" in each.summary)
    for name in [*members, *filter(wishes.get, ("solo", "peer"))]:
        desired = wishes.get(f"{name}.status")
        may_be_down = not desired and name in stopped
        if name not in vms or not (may_be_down or vms[name]["status"] == (desired or "RUNNING")):
            yield f"{name} is {vms[name]['status'] if name in vms else 'missing'}"
        elif members.get(name) and name not in waiting and _metadata(vms[name]).get("role") != members[name]:
            yield f"{name} has the role {_metadata(vms[name]).get('role')}"
    for disk, vm in fleet.attachments(wishes).items():
        if holders.get(disk) != vm and vm not in waiting:
            yield f"{disk} is not attached to {vm}"
        found = site.all("disks")[disk]
        facts = found["type"].name, int(found["sizeGb"]), found.get("labels", {}).get("label")
        if facts != tuple(wishes[f"{disk}.{knob}"] for knob in ("type", "size", "label")):
            yield f"{disk} is {facts}"
    if wishes["solo"] and (solo := vms.get("solo")):
        facts = solo["machineType"].name, solo.get("labels", {}).get("label"), _metadata(solo).get("note")
        if facts != (wishes["solo"], wishes["solo.label"], wishes["solo.note"]):
            yield f"solo is {facts}"
        if wishes["solo.ip"] == "static" and site.all("addresses")["public"]["address"] not in str(solo):
            yield "solo lacks its address"
    if wishes["group"]:
        ports = site.call("GET", site.group_path)["namedPorts"]
        if ports != [{"name": "web", "port": wishes["group.port"]}]:
            yield f"the group's ports are {ports}"


def _metadata(vm):
    return {item["key"]: item["value"] for item in vm["metadata"].get("items", ())}


def orphans(site, state, known, warnings):
    """What is in no state, is nobody else's, was not left on purpose, and was named in no warning."""
    members, boot_disks = site.members(), {vm["disks"][0]["source"].name for vm in site.all("instances").values()}
    things = {(collection, name) for collection in _COLLECTIONS.values() for name in site.all(collection)}
    things |= {("members", name) for name in members if not re.fullmatch(fleet.UNNAMED, name)}
    things -= {("instances", name) for name in members} | {("disks", name) for name in boot_disks}
    for collection, name in sorted(things - held(state).keys() - known):
        if not re.search(rf"/{name}\b", warnings):
            yield f"{collection}/{name}"
