"""VPC networks, their subnetworks and firewall rules. Rules are checked and kept, but meet no packet."""

import builtins
import re
from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fill, fingerprint, merge_patch, omit, overwrite
from gcefleet.emulator.errors import bad_request, check_fingerprint, in_use, invalid
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.links import Link, parse_link_or_name, region_scope
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, Editable, list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.peering import disconnect
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.world import World, fill_network, fill_subnetwork, internal_ranges, ips

_FIXED_IN_A_NETWORK = ("name", "description", "autoCreateSubnetworks", "networkProfile")

_FIXED_IN_A_SUBNETWORK = ("name", "description", "network", "ipCidrRange", "reservedInternalRange", "resolveSubnetMask")
_PROXY_PURPOSES = ("REGIONAL_MANAGED_PROXY", "GLOBAL_MANAGED_PROXY", "INTERNAL_HTTPS_LOAD_BALANCER")
_PREFIX_FIELDS = {"INTERNAL": "internalIpv6Prefix", "EXTERNAL": "externalIpv6Prefix"}

_IPV6_BLOCK = re.compile(r"(?:[0-9a-f]{1,4}:){4}0:0:0:0/64")

_FIREWALL_SOURCES = {"sourceRanges", "sourceTags", "sourceServiceAccounts"}

_PORTS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")
_PROTOCOLS = {"tcp", "udp", "icmp", "esp", "ah", "ipip", "sctp", "all", *map(str, range(256))}
_PROTOCOLS_WITH_PORTS = ("tcp", "udp", "sctp", "6", "17", "132")


class Networks(Collection):
    names = ("networks",)
    verbs = (*STANDARD_VERBS, "patch", "switchToCustomMode", "getEffectiveFirewalls")
    kind = "network"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        network = request.body
        if network.setdefault("autoCreateSubnetworks", True):
            for region in self.world.catalog.regions:
                if taken := self.store.find(region_scope(link.project, region) / "subnetworks" / link.name):
                    raise errors.already_exists(taken["selfLink"])
        self._complete(network, link)
        self.world.add_network(link, network)

    def view(self, resource: Json) -> Json:
        routing = resource["routingConfig"]
        if routing["bgpBestPathSelectionMode"] == "STANDARD":
            routing = routing | {
                "effectiveBgpAlwaysCompareMed": routing.get("bgpAlwaysCompareMed", False),
                "effectiveBgpInterRegionCost": routing.get("bgpInterRegionCost", "DEFAULT"),
            }
        subnetworks = self.store.users_in(resource["selfLink"], "subnetworks")
        return resource | {"subnetworks": subnetworks, "routingConfig": routing}

    def patch(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        link = network["selfLink"]
        patched = merge_patch(network, request.body) | {"selfLink": link}
        self._complete(patched, link)
        fields = Fields(patched)
        fields.keep(network, *_FIXED_IN_A_NETWORK, *network.keys() & {"internalIpv6Range"})
        if patched.get("mtu", 1460) != network.get("mtu", 1460):
            for subnetwork in self.store.users_in(link, "subnetworks"):
                for vm in self.store.users_in(subnetwork, "instances"):
                    running = self.store.get(vm)["status"] == "RUNNING"
                    fields.refuse("mtu", running, f"It cannot be changed while '{vm}' is running in the network.")
        overwrite(network, patched)
        return self.acknowledge(request, network)

    def switch_to_custom_mode(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        if not network["autoCreateSubnetworks"]:
            raise errors.bad_request(f"The network '{network['selfLink']}' is already in custom subnet mode.")
        network["autoCreateSubnetworks"] = False
        return self.acknowledge(request, network)

    def get_effective_firewalls(self, request: Request) -> Json:
        return {"firewalls": rules_of(self.world, self.store.get(request.target)["selfLink"])}

    def begin_delete(self, resource: Json) -> None:
        """A network in use is not refused at once: its operation fails."""

    def finish_delete(self, resource: Json) -> None:
        link = resource["selfLink"]
        routes = [route for route in self.store.users_in(link, "routes") if route.name.startswith("default-route-")]
        subnetworks = self.store.users_in(link, "subnetworks") if resource["autoCreateSubnetworks"] else []
        users = [user for user in self.store.users(link) if user not in routes + subnetworks]
        users += [user for subnetwork in subnetworks for user in self.store.users(subnetwork)]
        if users:
            raise errors.in_use(link, users[0])
        for peering in resource.get("peerings", []):
            disconnect(self.world, link, peering)
        for subnetwork in subnetworks:
            self.world.remove_subnetwork(subnetwork)
        for gone in (*routes, link):
            self.store.remove(gone)

    def _complete(self, network: Json, link: Link) -> None:
        network.pop("params", None)
        check_network(Fields(network))
        fill_network(network)
        if profile := network.get("networkProfile"):
            field = "resource.networkProfile"
            network["networkProfile"] = parse_link_or_name(profile, "networkProfiles", link.scope, field)
        if network.get("enableUlaInternalIpv6"):
            others = (other for other in self.store.everywhere("networks") if other["selfLink"] != link)
            taken = [other["internalIpv6Range"] for other in others if "internalIpv6Range" in other]
            wanted = network.get("internalIpv6Range")
            chosen = ips.choose_ipv6_block(ips.ULA_IPV6, 48, taken, wanted, "resource.internalIpv6Range")
            network["internalIpv6Range"] = wanted or chosen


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
        Fields(patched).keep(subnetwork, *_FIXED_IN_A_SUBNETWORK)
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
        for part in _ipv4_parts(fields):
            cidr = internal_ranges.cidr_of(self.world, part.get("reservedInternalRange", ""))
            if cidr and not part.get("ipCidrRange"):
                part.document["ipCidrRange"] = cidr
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
        self._complete_ipv6_secondaries(fields, link)

    def _complete_ipv6_secondaries(self, subnetwork: Fields, link: Link) -> None:
        """Each is a /64 of the network's ULA range. IP collections are not emulated, and any range may be in one."""
        before = self.store.find(link) or {}
        stored = {each["rangeName"]: each for each in before.get("secondaryIpRanges", [])}
        taken = [*_ipv6_ranges(before), *filter(None, [subnetwork.get("ipv6CidrRange")])]
        for entry in subnetwork.each("secondaryIpRanges"):
            if entry.get("ipVersion") != "IPV6":
                entry.refuse("ipCollection", entry.get("ipCollection"), "It is only for an IPv6 range.")
                continue
            entry.refuse("ipVersion", "ipv6CidrRange" not in subnetwork.document, "The subnetwork has no IPv6.")
            entry.refuse("reservedInternalRange", entry.get("reservedInternalRange"), "It is only for an IPv4 range.")
            wanted, old = entry.get("ipCidrRange"), stored.get(entry.get("rangeName"), {})
            if old.get("ipVersion") == "IPV6" and (kept := old.get("ipCidrRange")) and wanted in (None, kept):
                entry.document["ipCidrRange"] = kept
                continue
            if entry.get("ipCollection"):
                parent = IPv6Network("2000::/3") if wanted else ips.EXTERNAL_IPV6
            else:
                entry.refuse("ipCidrRange", wanted, "It must be left out, unless there is an IP collection.")
                ula = self.store.get(subnetwork.get("network")).get("internalIpv6Range")
                entry.refuse("ipVersion", not ula, "The network must have ULA internal IPv6 enabled.")
                parent = IPv6Network(str(ula))
            used = [*taken, *self._ipv6_ranges_beside(link)]
            entry.document["ipCidrRange"] = ips.choose_ipv6_block(parent, 64, used, wanted, f"{entry.path}.ipCidrRange")
            taken.append(entry.get("ipCidrRange"))

    def _ipv6_ranges_beside(self, link: Link) -> builtins.list[str]:
        others = (other for other in self.store.everywhere("subnetworks") if other["selfLink"] != link)
        return [cidr for other in others for cidr in _ipv6_ranges(other)]

    def _complete_ipv6(self, subnetwork: Fields, link: Link) -> None:
        only_ipv6 = subnetwork.get("stackType") == "IPV6_ONLY"
        subnetwork.refuse("ipCidrRange", only_ipv6 and subnetwork.get("ipCidrRange"), "The subnetwork has no IPv4.")
        access = subnetwork.need("ipv6AccessType")
        field, parent = _PREFIX_FIELDS[access], ips.EXTERNAL_IPV6
        if access == "INTERNAL":
            ula = self.store.get(subnetwork.get("network")).get("internalIpv6Range")
            subnetwork.refuse("ipv6AccessType", not ula, "The network must have ULA internal IPv6 enabled.")
            parent = IPv6Network(str(ula))
        taken = self._ipv6_ranges_beside(link)
        prefix = ips.choose_ipv6_block(parent, 64, taken, subnetwork.get(field), f"resource.{field}")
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
            aliases = (
                each for nic in nics for kind in ("aliasIpRanges", "aliasIpv6Ranges") for each in nic.get(kind, [])
            )
            used = {alias.get("subnetworkRangeName") for alias in aliases}
            if used & (before.keys() - after.keys()):
                raise in_use(link, vm)


def _ipv6_ranges(subnetwork: Json) -> list[str]:
    """Earlier releases stored a secondary range unchecked, so only what this one would have made counts."""
    secondaries = [entry.get("ipCidrRange", "") for entry in subnetwork.get("secondaryIpRanges", [])]
    return [cidr for cidr in (subnetwork.get("ipv6CidrRange", ""), *secondaries) if _IPV6_BLOCK.fullmatch(cidr)]


def _complete_flow_logs(subnetwork: Fields) -> None:
    enabled = subnetwork.get("logConfig.enable", subnetwork.get("enableFlowLogs"))
    if enabled is None:
        return
    subnetwork.document["enableFlowLogs"] = enabled
    config = fill(subnetwork.document.setdefault("logConfig", {}), enable=enabled)
    if enabled:
        fill(config, aggregationInterval="INTERVAL_5_SEC", flowSampling=0.5, metadata="EXCLUDE_ALL_METADATA")
        subnetwork.refuse("logConfig.flowSampling", not 0 <= config["flowSampling"] <= 1, "Must be between 0 and 1.")


def fill_firewall(rule: Json) -> Json:
    fill(rule, direction="INGRESS", priority=1000, disabled=False, logConfig={})
    rule["logConfig"].setdefault("enable", rule.pop("enableLogging", False))  # The older name of that switch.
    return rule


class Firewalls(Editable):
    names = ("firewalls",)
    kind = "firewall"
    scopes = ("global",)
    fixed = ("name", "direction")

    def complete(self, resource: Json, link: Link) -> list[Link]:
        resource.pop("params", None)
        fill_firewall(fill(resource, description=""))
        check_firewall(Fields(resource))
        network = resource.get("network", "global/networks/default")
        resource["network"] = self.world.resolve(network, "networks", link.project, "resource.network")
        for rule in resource.get("allowed") or resource["denied"]:
            rule["IPProtocol"] = rule["IPProtocol"].lower()
        if resource["direction"] == "EGRESS":
            resource.setdefault("destinationRanges", ["0.0.0.0/0"])
        elif not _FIREWALL_SOURCES & resource.keys():
            resource["sourceRanges"] = ["0.0.0.0/0"]
        if resource["logConfig"]["enable"]:
            resource["logConfig"].setdefault("metadata", "INCLUDE_ALL_METADATA")
        else:
            resource["logConfig"].pop("metadata", None)
        return [resource["network"]]

    def view(self, resource: Json) -> Json:
        return resource | {"enableLogging": resource["logConfig"]["enable"]}


def rules_of(world: World, network: Link) -> list[Json]:
    """The rules that are in force in a network, the strongest first."""
    rules = (world.store.get(link) for link in world.store.users_in(network, "firewalls"))
    return sorted((rule for rule in rules if not rule["disabled"]), key=lambda rule: rule["priority"])


def check_network(network: Fields) -> None:
    network.between("mtu", 1300, 8896)
    network.refuse("IPv4Range", network.get("IPv4Range"), "Legacy networks can no longer be created.")
    network.refuse(
        "internalIpv6Range",
        network.get("internalIpv6Range") and not network.get("enableUlaInternalIpv6"),
        "It needs enableUlaInternalIpv6, which cannot be turned off again.",
    )


def ipv4_range(owner: Fields) -> IPv4Network:
    try:
        cidr = IPv4Network(owner.need("ipCidrRange"))
    except ValueError:
        raise invalid(f"{owner.path}.ipCidrRange", owner.get("ipCidrRange"), "Must be an IPv4 CIDR range.") from None
    owner.refuse("ipCidrRange", not 4 <= cidr.prefixlen <= 29, "The prefix length must be between 4 and 29.")
    return cidr


def check_ranges(subnetwork: Fields, siblings: list[Json]) -> None:
    """No two primary or secondary ranges of a network overlap."""
    secondaries = subnetwork.each("secondaryIpRanges")
    subnetwork.refuse("secondaryIpRanges", len(secondaries) > 170, "At most 170 secondary ranges are allowed.")
    names = [check_name(entry.get("rangeName"), f"{entry.path}.rangeName") for entry in secondaries]
    subnetwork.refuse("secondaryIpRanges", len(set(names)) < len(names), "The names of the ranges must be unique.")
    taken = {
        ipv4_range(part): f"the existing subnetwork '{sibling['selfLink']}'"
        for sibling in siblings
        for part in _ipv4_parts(Fields(sibling))
    }
    for part in _ipv4_parts(subnetwork):
        cidr = ipv4_range(part)
        for other, owner in taken.items():
            part.refuse("ipCidrRange", cidr.overlaps(other), f"It conflicts with {owner}.")
        taken[cidr] = "another range of this subnetwork"


def check_firewall(firewall: Fields) -> None:
    firewall.between("priority", 0, 65535)
    rules = firewall.each("allowed") + firewall.each("denied")
    both = firewall.get("allowed") and firewall.get("denied")
    firewall.refuse("allowed", both or not rules, "Exactly one of allowed and denied must be specified.")
    for rule in rules:
        _check_rule(rule)
    for field in ("sourceRanges", "destinationRanges"):
        for index, text in enumerate(firewall.get(field, [])):
            try:
                ip_network(text, strict=False)
            except ValueError:
                raise invalid(f"{firewall.path}.{field}[{index}]", text, "Must be a CIDR address range.") from None
    for field in ("sourceTags", "targetTags"):
        for index, tag in enumerate(firewall.get(field, [])):
            check_name(tag, f"{firewall.path}.{field}[{index}]")
        accounts = firewall.get("sourceServiceAccounts") or firewall.get("targetServiceAccounts")
        firewall.refuse(field, firewall.get(field) and accounts, "Tags cannot be combined with service accounts.")
    for field in ("sourceTags", "sourceServiceAccounts"):
        egress = firewall.get("direction") == "EGRESS"
        firewall.refuse(field, egress and firewall.get(field), "An EGRESS rule cannot have it.")


def _ipv4_parts(subnetwork: Fields) -> Iterator[Fields]:
    if subnetwork.get("stackType") != "IPV6_ONLY":
        yield subnetwork
    yield from (entry for entry in subnetwork.each("secondaryIpRanges") if entry.get("ipVersion") != "IPV6")


def _check_rule(rule: Fields) -> None:
    protocol = rule.need("IPProtocol").lower()
    rule.refuse("IPProtocol", protocol not in _PROTOCOLS, "Must be a well-known protocol or a number from 0 to 255.")
    for index, ports in enumerate(rule.get("ports", [])):
        rule.refuse("ports", protocol not in _PROTOCOLS_WITH_PORTS, "Only TCP, UDP and SCTP have ports.")
        match = _PORTS.fullmatch(ports)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
            raise invalid(f"{rule.path}.ports[{index}]", ports, "Must be a port or a range of ports up to 65535.")
