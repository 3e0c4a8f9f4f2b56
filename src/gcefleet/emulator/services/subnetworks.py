"""Subnetworks."""

from ipaddress import IPv4Network, IPv6Network

from gcefleet.emulator.documents import Json, fill, fingerprint, merge_patch, omit, overwrite
from gcefleet.emulator.errors import bad_request, check_fingerprint, in_use
from gcefleet.emulator.links import Link, region_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.networks import check_ranges, ipv4_range
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, list_response
from gcefleet.emulator.services.paging import page
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.world import prefixes
from gcefleet.emulator.world.world import fill_subnetwork

_FIXED = ("name", "description", "network", "ipCidrRange", "reservedInternalRange", "resolveSubnetMask")
_PROXY_PURPOSES = ("REGIONAL_MANAGED_PROXY", "GLOBAL_MANAGED_PROXY", "INTERNAL_HTTPS_LOAD_BALANCER")
_PREFIX_FIELDS = {"INTERNAL": "internalIpv6Prefix", "EXTERNAL": "externalIpv6Prefix"}


class Subnetworks(Collection):
    names = ("subnetworks",)
    verbs = (*STANDARD_VERBS, "patch", "expandIpCidrRange", "setPrivateIpGoogleAccess", "listUsable")
    kind = "subnetwork"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        self._complete(request.body, link)
        self.world.add_subnetwork(link, request.body)

    def view(self, resource: Json) -> Json:
        return resource | {"fingerprint": fingerprint(resource)}

    def list_usable(self, request: Request) -> Json:
        """Nobody is authenticated, so all of the project's are usable."""
        regions = (region_scope(request.project, region) for region in self.world.catalog.regions)
        usable = {
            subnetwork["selfLink"]: subnetwork | {"subnetwork": subnetwork["selfLink"]}
            for region in regions
            for subnetwork in self.store.all(region / "subnetworks")
        }
        return list_response(request, "usableSubnetworksAggregatedList", *page(request, usable, dict))

    def patch(self, request: Request) -> Json:
        subnetwork = self.world.lookup(request.target)
        link = subnetwork["selfLink"]
        check_fingerprint(request.fields.need("fingerprint"), fingerprint(subnetwork))
        patched = merge_patch(subnetwork, omit(request.body, "selfLink", "region"))
        if request.body.get("enableFlowLogs") is not None and request.fields.get("logConfig.enable") is None:
            patched.setdefault("logConfig", {})["enable"] = patched["enableFlowLogs"]
        fields = Fields(patched)
        only_ipv6 = (patched.get("stackType") == "IPV6_ONLY") != (subnetwork.get("stackType") == "IPV6_ONLY")
        fields.refuse("stackType", only_ipv6, "It cannot be changed to or from IPV6_ONLY.")
        if "ipv6AccessType" in subnetwork and patched.get("stackType", "IPV4_ONLY") == "IPV4_ONLY":
            fields.refuse("stackType", subnetwork["ipv6AccessType"] == "INTERNAL", "Internal IPv6 cannot be removed.")
            patched = omit(patched, "ipv6AccessType", "ipv6CidrRange", "ipv6GceEndpoint", "externalIpv6Prefix")
        else:
            fields.keep(subnetwork, *subnetwork.keys() & {"ipv6AccessType", *_PREFIX_FIELDS.values()})
        self._complete(patched, link)
        Fields(patched).keep(subnetwork, *_FIXED)
        self._check_ranges_in_use(subnetwork, patched)
        overwrite(subnetwork, patched)
        return self.acknowledge(request, subnetwork)

    def expand_ip_cidr_range(self, request: Request) -> Json:
        subnetwork = self.world.lookup(request.target)
        link, wider = subnetwork["selfLink"], ipv4_range(request.fields)
        old = IPv4Network(subnetwork["ipCidrRange"]) if "ipCidrRange" in subnetwork else wider
        why = "The new range must be a superset of the original one."
        request.fields.refuse("ipCidrRange", wider == old or not wider.supernet_of(old), why)
        check_ranges(Fields(subnetwork | request.body), self._siblings(subnetwork, link))
        self.world.internal_ips[link].widen(wider)
        subnetwork.update(request.body)
        return self.acknowledge(request, subnetwork)

    def set_private_ip_google_access(self, request: Request) -> Json:
        subnetwork = self.world.lookup(request.target)
        subnetwork["privateIpGoogleAccess"] = request.body.get("privateIpGoogleAccess", False)
        return self.acknowledge(request, subnetwork)

    def begin_delete(self, resource: Json) -> None:
        network = self.store.get(resource["network"])
        if network["autoCreateSubnetworks"] and network["name"] == resource["name"]:
            raise bad_request("Cannot delete auto subnetwork from an auto subnet mode network.")
        super().begin_delete(resource)

    def finish_delete(self, resource: Json) -> None:
        self.store.check_unused(resource["selfLink"])
        self.world.remove_subnetwork(resource["selfLink"])

    def _complete(self, subnetwork: Json, link: Link) -> None:
        fields = Fields(subnetwork)
        for field in ("params", "fingerprint"):
            subnetwork.pop(field, None)
        subnetwork["network"] = self.world.resolve(fields.need("network"), "networks", link.project, "resource.network")
        fill_subnetwork(subnetwork)
        check_ranges(fields, self._siblings(subnetwork, link))
        if subnetwork["purpose"] in _PROXY_PURPOSES:
            fields.need("role")
            fields.refuse("logConfig", fields.get("logConfig.enable"), "A proxy-only subnetwork has no flow logs.")
            subnetwork["state"] = "READY"
        _complete_flow_logs(fields)
        if subnetwork.get("stackType", "IPV4_ONLY") != "IPV4_ONLY":
            self._complete_ipv6(fields, link)
        else:
            fields.refuse("ipv6AccessType", fields.get("ipv6AccessType"), "It needs a stack type with IPv6.")

    def _complete_ipv6(self, subnetwork: Fields, link: Link) -> None:
        only_ipv6 = subnetwork.get("stackType") == "IPV6_ONLY"
        subnetwork.refuse("ipCidrRange", only_ipv6 and subnetwork.get("ipCidrRange"), "The subnetwork has no IPv4.")
        access = subnetwork.need("ipv6AccessType")
        field, parent = _PREFIX_FIELDS[access], prefixes.EXTERNAL
        if access == "INTERNAL":
            ula = self.store.get(subnetwork.get("network")).get("internalIpv6Range")
            subnetwork.refuse("ipv6AccessType", not ula, "The network must have ULA internal IPv6 enabled.")
            parent = IPv6Network(str(ula))
        others = (other for other in self.store.everywhere("subnetworks") if other["selfLink"] != link)
        taken = [other["ipv6CidrRange"] for other in others if "ipv6CidrRange" in other]
        prefix = prefixes.choose(parent, 64, taken, subnetwork.get(field), f"resource.{field}")
        subnetwork.document.update({field: prefix, "ipv6CidrRange": prefix})
        if access == "EXTERNAL":
            subnetwork.document["ipv6GceEndpoint"] = "VM_AND_FR"

    def _siblings(self, subnetwork: Json, link: Link) -> list[Json]:
        links = self.store.users_in(subnetwork["network"], "subnetworks")
        return [self.store.get(sibling) for sibling in links if sibling != link]

    def _check_ranges_in_use(self, old: Json, new: Json) -> None:
        link = old["selfLink"]
        before, after = (
            {entry["rangeName"]: entry.get("ipCidrRange") for entry in subnetwork.get("secondaryIpRanges", [])}
            for subnetwork in (old, new)
        )
        changed = any(before[name] != after[name] for name in before.keys() & after.keys())
        Fields(new).refuse("secondaryIpRanges", changed, "An existing secondary range cannot be modified.")
        mixed = before.keys() - after.keys() and after.keys() - before.keys()
        Fields(new).refuse("secondaryIpRanges", mixed, "Cannot add and remove secondary IP ranges in the same request.")
        for vm in self.store.users_in(link, "instances"):
            nics = (nic for nic in self.store.get(vm)["networkInterfaces"] if nic.get("subnetwork") == link)
            used = {alias.get("subnetworkRangeName") for nic in nics for alias in nic.get("aliasIpRanges", [])}
            if used & (before.keys() - after.keys()):
                raise in_use(link, vm)


def _complete_flow_logs(subnetwork: Fields) -> None:
    enabled = subnetwork.get("logConfig.enable", subnetwork.get("enableFlowLogs"))
    if enabled is None:
        return
    subnetwork.document["enableFlowLogs"] = enabled
    config = fill(subnetwork.document.setdefault("logConfig", {}), enable=enabled)
    if enabled:
        fill(config, aggregationInterval="INTERVAL_5_SEC", flowSampling=0.5, metadata="EXCLUDE_ALL_METADATA")
        subnetwork.refuse("logConfig.flowSampling", not 0 <= config["flowSampling"] <= 1, "Must be between 0 and 1.")
