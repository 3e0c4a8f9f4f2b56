"""The methods that tell about a VM without changing it."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json
from gcefleet.emulator.services.collection import list_response
from gcefleet.emulator.services.firewalls import rules_of
from gcefleet.emulator.services.groups.instance_groups import vms_in
from gcefleet.emulator.services.instances.base import InstanceService, interface_of
from gcefleet.emulator.services.paging import page
from gcefleet.emulator.services.request import Request


class InstanceReports(InstanceService):
    verbs = ("getSerialPortOutput", "listReferrers", "getEffectiveFirewalls")

    def get_serial_port_output(self, request: Request) -> Json:
        """No guest runs, so the console holds only a note of the latest boot."""
        vm, port = self.store.get(request.target), request.query.get("port", 1)
        if not 1 <= port <= 4:
            raise errors.invalid("port", port, "Must be between 1 and 4.")
        if vm["status"] != "RUNNING":
            raise errors.not_ready(vm["selfLink"])
        note = f"gcefleet emulator: {vm['name']} started at {vm['lastStartTimestamp']}. No guest OS runs.\r\n"
        console = note if port == 1 else ""
        start = slice(int(request.query.get("start", 0)), None).indices(len(console))[0]  # From the end if negative.
        span = {"start": str(start), "next": str(len(console)), "contents": console[start:]}
        return {"kind": "compute#serialPortOutput", "selfLink": request.path} | span

    def list_referrers(self, request: Request) -> Json:
        """`-` stands for every VM of the zone."""
        zone = request.path.scope
        only = None if request.target.name == "-" else self.store.get(request.target)
        references = {
            f"{vm['name']} {group['selfLink']}": {
                "kind": "compute#reference",
                "referenceType": "MEMBER_OF",
                "referrer": group["selfLink"],
                "target": vm["selfLink"],
            }
            for scope in (zone, zone.parent.parent / "regions" / str(zone.region))
            for group in self.store.all(scope / "instanceGroups")
            for vm in vms_in(self.world, group)
            if vm is only or (only is None and vm["zone"] == zone)
        }
        return list_response(request, "instanceListReferrers", *page(request, references, dict))

    def get_effective_firewalls(self, request: Request) -> Json:
        vm = self.store.get(request.target)
        network = interface_of(vm, request.query, "networkInterface")["network"]
        return {"firewalls": [rule for rule in rules_of(self.world, network) if _targets(rule, vm)]}


def _targets(rule: Json, vm: Json) -> bool:
    wanted = {*rule.get("targetTags", []), *rule.get("targetServiceAccounts", [])}
    traits = {*vm.get("tags", {}).get("items", []), *(account["email"] for account in vm.get("serviceAccounts", []))}
    return not wanted or bool(wanted & traits)
