"""The network interfaces of a VM, and their external IPs."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, merge_patch, omit, pick
from gcefleet.emulator.fleet import defaults, networking, vms
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.updates import plain
from gcefleet.emulator.services.instances.base import InstanceService, check_current, check_stopped, interface_of
from gcefleet.emulator.services.request import Request

_IPV6 = ("ipv6Address", "internalIpv6PrefixLength", "ipv6AccessConfigs", "ipv6AccessType")
_PTR = ("setPublicPtr", "publicPtrDomainName")
_FIXED = ("name", "nicType", "queueCount", "vlan", "parentNicName", "networkAttachment")


class InstanceInterfaces(InstanceService):
    verbs = (
        *("addNetworkInterface", "updateNetworkInterface", "deleteNetworkInterface"),
        *("addAccessConfig", "deleteAccessConfig", "updateAccessConfig"),
    )

    def add_network_interface(self, request: Request) -> Json:
        vm, body = self.lone_vm(request), request.fields
        body.need("vlan")
        body.between("vlan", 2, 255)
        existing = {nic["name"]: nic for nic in vm["networkInterfaces"]}
        parent = existing.get(body.need("parentNicName"))
        body.refuse("parentNicName", parent is None or "vlan" in parent, "Must name an interface that is not dynamic.")
        name = f"{body.get('parentNicName')}.{body.get('vlan')}"
        body.refuse("vlan", name in existing, "The parent already has an interface with this VLAN.")
        return self._install(request, vm, [*existing.values(), self._plan(vm, request.body, name)])

    def delete_network_interface(self, request: Request) -> Json:
        vm = self.lone_vm(request)
        gone = interface_of(vm, request.query, "networkInterfaceName")
        if "vlan" not in gone:
            raise errors.invalid("networkInterfaceName", gone["name"], "Only a dynamic interface can be deleted.")
        return self._install(request, vm, [nic for nic in vm["networkInterfaces"] if nic is not gone])

    def update_network_interface(self, request: Request) -> Json:
        vm, nic = self._find(request)
        patch = request.fields
        check_current(patch.need("fingerprint"), nic["fingerprint"], "network interface")
        for field in (*_FIXED, "accessConfigs"):
            changed = field in patch.document and plain(patch.get(field)) != plain(nic.get(field))
            patch.refuse(field, changed, "It cannot be changed with this method.")
        base = nic
        if any(patch.get(field) and self._link(vm, patch, field) != nic[field] for field in ("network", "subnetwork")):
            check_stopped(vm, "change its network or subnetwork")
            base = omit(nic, "network", "subnetwork", "networkIP", "aliasIpRanges", *_IPV6)
        elif patch.get("networkIP", nic.get("networkIP")) != nic.get("networkIP"):
            check_stopped(vm, "change its internal IP")
        if patch.get("stackType") == "IPV4_ONLY":
            base = omit(base, *_IPV6)
        # An unset field of these says nothing, where null would otherwise delete it.
        unset = [field for field in ("network", "subnetwork", "networkIP", "stackType") if not patch.get(field)]
        return self._replace(request, vm, nic, merge_patch(base, omit(patch.document, *unset)))

    def add_access_config(self, request: Request) -> Json:
        vm, nic = self._find(request)
        field = _list_of(request)
        if nic.get(field):
            raise errors.bad_request("At most one access config of each type is supported on a network interface.")
        return self._replace(request, vm, nic, nic | {field: [request.body]})

    def delete_access_config(self, request: Request) -> Json:
        vm, nic = self._find(request)
        name = request.query["accessConfig"]
        if not any(access["name"] == name for access in nic.get("accessConfigs", [])):
            raise errors.invalid("accessConfig", name, "The network interface has no such access config.")
        return self._replace(request, vm, nic, omit(nic, "accessConfigs"))

    def update_access_config(self, request: Request) -> Json:
        vm, nic = self._find(request)
        field, body = _list_of(request), request.fields
        body.refuse("name", not nic.get(field), "The network interface has no such access config.")
        access = nic[field][0]
        for fixed in ("name", "natIP", "externalIpv6"):
            body.refuse(fixed, body.get(fixed) not in (None, access.get(fixed)), "It cannot be changed.")
        updated = omit(access, *_PTR) | pick(request.body, *_PTR, "networkTier")
        return self._replace(request, vm, nic, nic | {field: [updated]})

    def _find(self, request: Request) -> tuple[Json, Json]:
        vm = self.vm(request)
        return vm, interface_of(vm, request.query, "networkInterface")

    def _link(self, vm: Json, patch: Fields, field: str) -> str:
        return self.world.resolve(patch.get(field), f"{field}s", vm["selfLink"].project, f"resource.{field}")

    def _replace(self, request: Request, vm: Json, old: Json, wanted: Json) -> Json:
        new = self._plan(vm, wanted, old["name"])
        return self._install(request, vm, [new if nic is old else nic for nic in vm["networkInterfaces"]])

    def _plan(self, vm: Json, wanted: Json, name: str) -> Json:
        defaults.complete_interface(self.world, vm["selfLink"], Fields(wanted), name)
        nic = networking.plan_interface(self.world, vm["selfLink"], wanted, "resource")
        return networking.without_ephemeral_ips(self.world, nic) if vm["status"] in ("TERMINATED", "SUSPENDED") else nic

    def _install(self, request: Request, vm: Json, interfaces: list[Json]) -> Json:
        vms.set_interfaces(self.world, vm, interfaces)
        vms.record_uses(self.world, vm)
        return self.acknowledge(request, vm)


def _list_of(request: Request) -> str:
    return "ipv6AccessConfigs" if request.body.get("type") == "DIRECT_IPV6" else "accessConfigs"
