"""Instance groups: the one that each manager keeps, whose contents are the manager's, and unmanaged ones."""

import builtins

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fill, fingerprint, pick
from gcefleet.emulator.links import Link, parse_link
from gcefleet.emulator.rules.groups import check_batch, check_named_ports
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group


class InstanceGroups(Collection):
    """An unmanaged group keeps the ids of its VMs, so that a deleted one leaves it and a renamed one stays."""

    names = ("instanceGroups", "regionInstanceGroups")
    verbs = (*STANDARD_VERBS, "setNamedPorts", "listInstances", "addInstances", "removeInstances")
    kind = "instanceGroup"
    scopes = ("regions", "zones")

    def create(self, request: Request, link: Link) -> None:
        check_named_ports(request.fields)
        resource = fill(pick(request.body, "description", "namedPorts"), description="", vmIds=[])
        if network := request.body.get("network"):
            resource["network"] = self.world.resolve(network, "networks", link.project, "resource.network")
        self.store.add(link, self.kind, resource, pick(resource, "network").values())

    def view(self, resource: Json) -> Json:
        group, vms = _managed(self.world, resource), vms_in(self.world, resource)
        example = vms[0] if vms else group.versions[0].template["properties"] if group else None
        place = pick(example["networkInterfaces"][0], "network", "subnetwork") if example else {}
        ports = self._ports_owner(resource).get("namedPorts")
        return resource | place | {"size": len(vms), "namedPorts": ports, "fingerprint": fingerprint(ports)}

    def polled(self, request: Request, resource: Json) -> None:
        if group := _managed(self.world, resource):
            request.wait_for(group)

    def begin_delete(self, resource: Json) -> None:
        if group := _managed(self.world, resource):
            raise errors.in_use(resource["selfLink"], group.link)
        super().begin_delete(resource)

    def set_named_ports(self, request: Request) -> Json:
        resource = self.store.get(request.target)
        owner = self._ports_owner(resource)
        errors.check_fingerprint(request.body.get("fingerprint"), fingerprint(owner.get("namedPorts")))
        check_named_ports(request.fields)
        owner["namedPorts"] = request.body.get("namedPorts", [])
        if not request.path.zone:
            return self.world.operations.done(request.operation_type, resource["selfLink"])
        return self.acknowledge(request, resource)

    def list_instances(self, request: Request) -> Json:
        resource = self.store.get(request.target)
        self.polled(request, resource)
        only_running = request.body.get("instanceState") == "RUNNING"
        port_name = request.body.get("portName")
        ports = [p for p in self._ports_owner(resource).get("namedPorts", []) if port_name in (None, p["name"])]
        entries = {
            vm["name"]: {"instance": vm["selfLink"], "status": vm["status"], "namedPorts": ports}
            for vm in vms_in(self.world, resource)
            if vm["status"] == "RUNNING" or not only_running
        }
        kind = "instanceGroupsListInstances" if request.path.zone else "regionInstanceGroupsListInstances"
        return list_response(request, kind, *page(request, entries, dict))

    def add_instances(self, request: Request) -> Json:
        resource, added = self._listed(request)
        present = vms_in(self.world, resource)
        ids = {vm["id"] for vm in present}
        home = (present or added)[0]["networkInterfaces"][0]
        for vm in added:
            link, nic = vm["selfLink"], vm["networkInterfaces"][0]
            if vm["id"] in ids:
                message = f"The resource '{link}' is already a member of '{resource['selfLink']}'."
                raise errors.ApiError(400, "memberAlreadyExists", message)
            if nic["subnetwork"] != home["subnetwork"] or nic["network"] != resource.get("network", nic["network"]):
                why = "All instances of a group must be in its network and subnetwork."
                raise errors.invalid("resource.instances", link, why)
        resource["vmIds"] = [vm["id"] for vm in present + added]
        return self.acknowledge(request, resource)

    def remove_instances(self, request: Request) -> Json:
        resource, removed = self._listed(request)
        ids = dict.fromkeys(resource["vmIds"])
        for vm in removed:
            if vm["id"] not in ids:
                message = f"The resource '{vm['selfLink']}' is not a member of '{resource['selfLink']}'."
                raise errors.ApiError(400, "memberNotFound", message)
            del ids[vm["id"]]
        resource["vmIds"] = [*ids]
        return self.acknowledge(request, resource)

    def _listed(self, request: Request) -> tuple[Json, builtins.list[Json]]:
        """An unmanaged group, and the VMs that the body names."""
        resource = self.world.lookup(request.target)
        if group := _managed(self.world, resource):
            raise errors.bad_request(f"The instances of '{resource['selfLink']}' are controlled by '{group.link}'.")
        check_batch(request.fields, "instances")
        vms = {}
        for entry in request.fields.each("instances"):
            link = parse_link(entry.need("instance"), "instances", request.project, f"{entry.path}.instance")
            entry.refuse("instance", link.scope != request.path.scope, "It must be in the zone of the group.")
            vm = self.store.get(link)
            vms[vm["id"]] = vm
        request.fields.refuse("instances", not vms, "At least one instance is required.")
        return resource, [*vms.values()]

    def _ports_owner(self, resource: Json) -> Json:
        group = _managed(self.world, resource)
        return group.manager if group else resource


def vms_in(world: World, resource: Json) -> list[Json]:
    if group := _managed(world, resource):
        return [member.vm for member in group.members.values() if member.vm is not None]
    collection = resource["selfLink"].scope / "instances"
    return [vm for vm_id in resource["vmIds"] if (vm := world.store.find(collection / vm_id))]


def _managed(world: World, resource: Json) -> Group | None:
    return world.groups.get(resource["selfLink"].scope / "instanceGroupManagers" / resource["name"])
