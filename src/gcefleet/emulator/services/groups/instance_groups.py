"""The instance group that each manager keeps. Its contents are the manager's."""

from gcefleet.emulator.documents import Json, fingerprint, pick
from gcefleet.emulator.errors import check_fingerprint
from gcefleet.emulator.rules.groups import check_named_ports
from gcefleet.emulator.services.collection import Collection, list_response
from gcefleet.emulator.services.paging import page
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.world.group import Group


class InstanceGroups(Collection):
    names = ("instanceGroups", "regionInstanceGroups")
    verbs = ("get", "list", "aggregatedList", "setNamedPorts", "listInstances")
    kind = "instanceGroup"
    scopes = ("regions", "zones")

    def view(self, resource: Json) -> Json:
        group = self._group(resource)
        vms = _vms(group)
        nic = (vms[0] if vms else group.versions[0].template["properties"])["networkInterfaces"][0]
        ports = group.manager.get("namedPorts")
        contents = {"size": len(vms), "namedPorts": ports, "fingerprint": fingerprint(ports)}
        return resource | pick(nic, "network", "subnetwork") | contents

    def polled(self, request: Request, resource: Json) -> None:
        request.wait_for(self._group(resource))

    def set_named_ports(self, request: Request) -> Json:
        resource = self.store.get(request.target)
        manager = self._group(resource).manager
        check_fingerprint(request.body.get("fingerprint"), fingerprint(manager.get("namedPorts")))
        check_named_ports(request.fields)
        manager["namedPorts"] = request.body.get("namedPorts", [])
        return self.acknowledge(request, resource)

    def list_instances(self, request: Request) -> Json:
        group = self._group(self.store.get(request.target))
        request.wait_for(group)
        only_running = request.body.get("instanceState") == "RUNNING"
        port_name = request.body.get("portName")
        ports = [port for port in group.manager.get("namedPorts", []) if port_name in (None, port["name"])]
        entries = {
            vm["name"]: {"instance": vm["selfLink"], "status": vm["status"], "namedPorts": ports}
            for vm in _vms(group)
            if vm["status"] == "RUNNING" or not only_running
        }
        kind = "instanceGroupsListInstances" if group.link.zone else "regionInstanceGroupsListInstances"
        return list_response(request, kind, *page(request, entries, dict))

    def _group(self, resource: Json) -> Group:
        return self.world.groups[resource["selfLink"].scope / "instanceGroupManagers" / resource["name"]]


def _vms(group: Group) -> list[Json]:
    return [member.vm for member in group.members.values() if member.vm is not None]
