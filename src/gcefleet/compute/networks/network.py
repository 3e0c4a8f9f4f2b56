"""VPC networks and their subnetworks."""

import ipaddress
from collections.abc import Iterator, Sequence
from typing import Any, Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.data_source import BARE_NAME, Lookup
from gcefleet.compute.links import RESOURCE_NAME, Link, Url, name_of, relative
from gcefleet.compute.resource import Collected, Located, Regional, TagParams, usual_ids
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import CallVerb, Overwrite, Patch, UpdateStep
from gcefleet.model import (
    Block,
    Bool,
    Codec,
    Enum,
    Field,
    Float,
    Int,
    Json,
    Many,
    One,
    Place,
    Plan,
    Str,
    StrList,
    StrSet,
)
from gcefleet.model.checks import at_least_one
from gcefleet.model.codec import Alike, unset_means
from gcefleet.model.diff import merge_patch
from gcefleet.terraform.values import UNKNOWN, Diagnostic, error


def _parse(text: Any) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False) if isinstance(text, str) and "/" in text else None
    except ValueError:
        return None


SAME_RANGE = Alike(lambda old, new: _parse(old) is not None and _parse(old) == _parse(new))


def _check_range(text: str) -> str | None:
    return None if _parse(text) else 'must be a range such as "10.2.0.0/16"'


def _loses_addresses(old: Any, new: Any) -> bool:
    """False while either is unknown."""
    before, after = _parse(old), _parse(new)
    if before is None or after is None:
        return False
    return before.network_address not in after or before.broadcast_address not in after


class WhenEnabled(Codec):
    def encode(self, value: Json, place: Place) -> Json:
        return value | {"enable": True}

    def decode(self, value: Json) -> Json | None:
        return value if value.get("enable", bool(value)) else None


_ROUTING, _COMPARE_MED = "routingConfig", "bgpAlwaysCompareMed"


def _med_is_set_or_cleared(network: "Network") -> Iterator[Diagnostic]:
    if network.delete_bgp_always_compare_med and network.bgp_always_compare_med:
        detail = "delete_bgp_always_compare_med clears bgp_always_compare_med, so they cannot both be true."
        yield error("Conflicting arguments", detail, (Network.delete_bgp_always_compare_med.name,))


async def _set_routing(network: "Network", prior: "Network", session: Session) -> None:
    settings = [field for field in Network.fields if field.api[:1] == (_ROUTING,)]
    routing = merge_patch(prior, network, settings, network.place(session.defaults)).get(_ROUTING, {})
    if network.delete_bgp_always_compare_med:
        routing[_COMPARE_MED] = None
    await session.compute.write("PATCH", network.path(), {_ROUTING: routing})


class Network(Collected):
    """A VPC network."""

    terraform = "google_compute_network"
    collection = "networks"
    asset_type = "Network"
    id_forms = usual_ids("networks")
    identity = (Collected.name, Located.project)

    description = Str("Free text.")
    auto_create_subnetworks = Bool("Have Google keep a subnetwork in every region.", default=True, send_zero=True)
    delete_default_routes_on_create = Bool("Start without routes to 0.0.0.0/0.", default=False, local=True)
    enable_ula_internal_ipv6 = Bool("Give it an internal IPv6 range.", send_zero=True)
    internal_ipv6_range = Str("Internal IPv6 range: a /48 inside fd20::/20.", mode="server")
    mtu = Int("Largest packet, in bytes.", mode="server", wire=unset_means(1460))
    network_firewall_policy_enforcement_order = Enum(
        "Whether firewall policies are evaluated before firewall rules, or after.",
        ("BEFORE_CLASSIC_FIREWALL", "AFTER_CLASSIC_FIREWALL"),
        default="AFTER_CLASSIC_FIREWALL",
    )
    network_profile = Str("Link of a network profile, such as one for RDMA.", wire=Url())
    params = One(TagParams, "Settings that count only at creation.", input_only=True)

    routing_mode = Enum(
        "How far Cloud Routers advertise routes.",
        ("REGIONAL", "GLOBAL"),
        mode="server",
        reset="REGIONAL",
        api=f"{_ROUTING}.routingMode",
    )
    bgp_best_path_selection_mode = Enum(
        "How BGP picks among paths.",
        ("LEGACY", "STANDARD"),
        mode="server",
        wire=unset_means("LEGACY"),
        api=f"{_ROUTING}.bgpBestPathSelectionMode",
    )
    bgp_inter_region_cost = Enum(
        "How the cost between regions counts in STANDARD selection.",
        ("DEFAULT", "ADD_COST_TO_MED"),
        mode="server",
        api=f"{_ROUTING}.bgpInterRegionCost",
    )
    bgp_always_compare_med = Bool(
        "Compare MED between routes from different autonomous systems.",
        mode="server",
        api=f"{_ROUTING}.{_COMPARE_MED}",
        send_zero=True,
    )
    delete_bgp_always_compare_med = Bool("Unset bgp_always_compare_med.", default=False, api=None)

    gateway_ipv4 = Str("Gateway of a legacy network.", mode="output", api="gatewayIPv4")
    network_id = Str("Google's number for it.", mode="output", api="id")
    numeric_id = Str("Older name of network_id.", mode="output", api="id")

    rules = (_med_is_set_or_cleared,)
    updates = (
        Overwrite(
            _set_routing,
            routing_mode,
            bgp_best_path_selection_mode,
            bgp_inter_region_cost,
            bgp_always_compare_med,
            delete_bgp_always_compare_med,
        ),
        Patch(network_firewall_policy_enforcement_order),
        Patch(enable_ula_internal_ipv6),
        Patch(mtu),
    )

    after_insert = (delete_default_routes_on_create,)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior and self[Network.delete_bgp_always_compare_med] is self[Network.bgp_always_compare_med] is True:
            self.bgp_always_compare_med = False

    def insert_body(self, place: Place) -> Json:
        body = super().insert_body(place)
        if self.delete_bgp_always_compare_med:
            body.get(_ROUTING, {}).pop(_COMPARE_MED, None)
        return body

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        await self._delete_default_routes(session)

    async def update(self, prior: Self, session: Session) -> None:
        await super().update(prior, session)
        if session.private.unfinished:
            await self._delete_default_routes(session)

    async def _delete_default_routes(self, session: Session) -> None:
        if self.delete_default_routes_on_create:
            link, routes = (await session.compute.get(self.path()))["selfLink"], f"{self.scope_path()}/routes"
            params = {"filter": f'(network="{link}") AND (destRange="0.0.0.0/0")'}
            for route in await session.compute.list(routes, params=params):
                try:
                    await session.compute.write("DELETE", f"{routes}/{route['name']}")
                except ApiError as failure:
                    if failure.status != 404:  # An apply that was cut short may have begun to delete it.
                        raise


EXPAND = Verb("subnetworks", "expandIpCidrRange")
SET_GOOGLE_ACCESS = Verb("subnetworks", "setPrivateIpGoogleAccess")

_LINK = Alike(lambda old, new: relative(old) == relative(new) or name_of(old) == new)
_INTERVALS = tuple(f"INTERVAL_{length}" for length in ("5_SEC", "30_SEC", "1_MIN", "5_MIN", "10_MIN", "15_MIN"))
_ARP = (
    "ARP_ALL_RANGES",
    "ARP_PRIMARY_RANGE",
    "ARP_BROADCAST_PRIMARY_RANGE",
    "ARP_BROADCAST_PRIMARY_RANGE_WITH_LEARNING",
)
_WITHOUT_FLOW_LOGS = ("REGIONAL_MANAGED_PROXY", "GLOBAL_MANAGED_PROXY", "INTERNAL_HTTPS_LOAD_BALANCER")


class FlowLogs(Block):
    aggregation_interval = Enum("Time that one entry covers.", _INTERVALS, default="INTERVAL_5_SEC")
    filter_expr = Str("CEL expression that picks the flows.", default="true")
    flow_sampling = Float("Share of the entries to keep, from 0 to 1.", default=0.5, send_zero=True)
    metadata = Enum(
        "Which metadata the entries carry.",
        ("EXCLUDE_ALL_METADATA", "INCLUDE_ALL_METADATA", "CUSTOM_METADATA"),
        default="INCLUDE_ALL_METADATA",
    )
    metadata_fields = StrSet("The fields, for CUSTOM_METADATA.")

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if self.metadata != "CUSTOM_METADATA":  # Google remembers the fields, though they no longer count.
            self[FlowLogs.metadata_fields] = prior[FlowLogs.metadata_fields] if prior else []


class SecondaryRange(Block):
    range_name = Str("Name by which VMs ask for it.", mode="required", check=RESOURCE_NAME)
    ip_cidr_range = Str("Its addresses.", mode="server", check=_check_range, wire=SAME_RANGE)
    ip_version = Enum("IPV4 if unset.", ("IPV4", "IPV6"), mode="server", wire=unset_means("IPV4"))
    ip_collection = Str("Public delegated prefix to take an IPv6 range from.", wire=_LINK)
    reserved_internal_range = Str("Internal range to take the addresses from.", wire=_LINK)

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior is None:
            return
        cidr, version, collection = (
            SecondaryRange.ip_cidr_range,
            SecondaryRange.ip_version,
            SecondaryRange.ip_collection,
        )
        if self[version] == "IPV4" and not prior[version]:
            self[version] = prior[version]  # It is null in older state.
        if any(
            self[each] and self[each] != prior[each]
            for each in (SecondaryRange.reserved_internal_range, version, collection)
        ):
            self[cidr] = self[cidr] if config[cidr] else UNKNOWN
        if cidr.differs(prior, self):
            self[version] = config[version] or (UNKNOWN if prior[version] else self[version])
        elif not config[collection]:
            # Some releases of the official provider lack it, and a change would take the range from its VMs.
            self[collection] = prior[collection]


class _SetSecondaryRanges(UpdateStep):
    async def run(
        self, prior: "Subnetwork", planned: "Subnetwork", changed: Sequence[Field[Any]], session: Session
    ) -> None:
        """Google neither edits a range, nor removes and adds in one call."""
        wanted, existing = planned.secondary_ip_range, {each.essence() for each in prior.secondary_ip_range}
        staying = [each for each in prior.secondary_ip_range if each.essence() in {one.essence() for one in wanted}]
        expected, place = Subnetwork(dict(prior.raw)), planned.place(session.defaults)
        for ranges in (staying, wanted) if len(staying) < min(len(existing), len(wanted)) else (wanted,):
            fingerprint = (await self.look_first(expected, planned, session)).get("fingerprint")
            body = {"secondaryIpRanges": [each.to_api(place) for each in ranges], "fingerprint": fingerprint}
            await session.compute.write("PATCH", planned.path(), body)
            expected.secondary_ip_range = ranges


class Subnetwork(Regional, Collected):
    """The addresses of a network in one region."""

    terraform = "google_compute_subnetwork"
    collection = "subnetworks"
    asset_type = "Subnetwork"
    id_forms = usual_ids("subnetworks", "region")
    identity = (Collected.name, Regional.region, Regional.project)

    network = Str("Name or link of its network.", mode="required", wire=Link("networks"))
    description = Str("Free text.")
    ip_cidr_range = Str(
        "Primary range. It can grow in place.",
        mode="server",
        check=_check_range,
        replace=_loses_addresses,
        caveat="A range that lacks some of the old addresses replaces the subnetwork.",
    )
    reserved_internal_range = Str("Internal range to take the primary one from.", wire=_LINK)
    secondary_ip_range = Many(
        SecondaryRange,
        "Ranges for alias IPs, in any order.",
        mode="server",
        api="secondaryIpRanges",
        match=[lambda each: each.range_name],
    )
    send_secondary_ip_range_if_empty = Bool("With no secondary_ip_range block, remove those that exist.", local=True)
    allow_subnet_cidr_routes_overlap = Bool(
        "Let dynamic routes overlap its ranges.", mode="server", reset=False, send_zero=True
    )
    log_config = One(FlowLogs, "Turns on flow logs.", wire=WhenEnabled())
    params = One(TagParams, "Settings that count only at creation.", input_only=True)
    private_ip_google_access = Bool(
        "Let VMs without an external address reach Google.", mode="server", reset=False, send_zero=True
    )
    purpose = Str(
        "What it is for, such as PRIVATE or REGIONAL_MANAGED_PROXY.", mode="server", wire=unset_means("PRIVATE")
    )
    resolve_subnet_mask = Enum("Which ranges ARP answers for.", _ARP)
    role = Enum("Whether a proxy-only subnetwork is in use.", ("ACTIVE", "BACKUP"))

    stack_type = Enum(
        "IP versions that its VMs may use.",
        ("IPV4_ONLY", "IPV4_IPV6", "IPV6_ONLY"),
        mode="server",
        wire=unset_means("IPV4_ONLY"),
    )
    ipv6_access_type = Enum("Where its IPv6 addresses are reachable from.", ("EXTERNAL", "INTERNAL"))
    private_ipv6_google_access = Str(
        "Which IPv6 traffic may pass between VMs and Google.", mode="server", reset="DISABLE_GOOGLE_ACCESS"
    )
    external_ipv6_prefix = Str("External IPv6 range.", mode="server", wire=SAME_RANGE)
    internal_ipv6_prefix = Str("Internal IPv6 range.", mode="server", wire=SAME_RANGE, check=_check_range)
    ip_collection = Str("Public delegated prefix to take the IPv6 range from.", wire=_LINK)

    creation_timestamp = Str("When it was created.", mode="output")
    fingerprint = Str("No longer filled in.", mode="output", api=None)
    gateway_address = Str("Address of the default gateway.", mode="output")
    ipv6_cidr_range = Str("Its IPv6 range.", mode="output")
    ipv6_gce_endpoint = Str("What can use its IPv6 addresses.", mode="output")
    state = Str("READY or DRAINING.", mode="output")
    subnetwork_id = Int("Google's number for it.", mode="output", api="id")

    # Google refuses a PATCH that mixes these groups.
    updates = (
        CallVerb(EXPAND, ip_cidr_range),
        CallVerb(SET_GOOGLE_ACCESS, private_ip_google_access),
        Patch(stack_type, ipv6_access_type, private_ipv6_google_access, ip_collection, fingerprint=True),
        Patch(allow_subnet_cidr_routes_overlap, fingerprint=True),
        Patch(log_config, whole=[log_config], fingerprint=True),
        Patch(purpose, fingerprint=True),
        Patch(role, fingerprint=True),
        _SetSecondaryRanges(secondary_ip_range),
    )

    def to_api(self, place: Place) -> Json:
        off = {} if self.purpose in _WITHOUT_FLOW_LOGS else {"logConfig": {"enable": False}}
        return off | super().to_api(place)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior and (network := relative(plan.prior.network)) in plan.created:
            self.go_with(network, plan)

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior is None:
            return
        if not config.secondary_ip_range and config.send_secondary_ip_range_if_empty:
            self.secondary_ip_range = []
        elif {each.essence() for each in self.secondary_ip_range} == {
            each.essence() for each in prior.secondary_ip_range
        }:
            self[Subnetwork.secondary_ip_range] = prior[Subnetwork.secondary_ip_range]


class NetworkLookup(Lookup, shows=Network, whole=False):
    """A VPC network, found by name or by self link."""

    name = Network.name.but(mode="server", check=BARE_NAME)
    self_link = Network.self_link.but(mode="server")
    description = Network.description
    gateway_ipv4 = Network.gateway_ipv4
    internal_ipv6_range = Network.internal_ipv6_range
    network_id = Int("Google's number for it.", api="id")
    network_profile = Network.network_profile
    numeric_id = Str("network_id as text.", api="id")
    subnetworks_self_links = StrList("URLs of its subnetworks.", mode="output", api="subnetworks", wire=Url())

    rules = (at_least_one(name, self_link),)
    arguments = (name, self_link, Located.project, network_profile)

    async def look_up(self, session: Session) -> Self:
        # An argument that is left out would stay null, and the official provider stores "" for this one.
        self.network_profile = self.network_profile or ""
        return await super().look_up(session)


class NamedRange(Block):
    range_name = SecondaryRange.range_name
    ip_cidr_range = SecondaryRange.ip_cidr_range


class SubnetworkLookup(Regional, Lookup, shows=Subnetwork, whole=False):
    """A subnetwork, found by name or by self link."""

    name = Subnetwork.name.but(mode="optional", check=BARE_NAME)
    self_link = Subnetwork.self_link.but(mode="server")
    description = Subnetwork.description
    external_ipv6_prefix = Subnetwork.external_ipv6_prefix
    gateway_address = Subnetwork.gateway_address
    internal_ipv6_prefix = Subnetwork.internal_ipv6_prefix
    ip_cidr_range = Subnetwork.ip_cidr_range
    ipv6_access_type = Subnetwork.ipv6_access_type
    network = Subnetwork.network
    private_ip_google_access = Subnetwork.private_ip_google_access
    secondary_ip_range = Many(NamedRange, "Ranges for alias IPs.", mode="output", api="secondaryIpRanges")
    stack_type = Subnetwork.stack_type
    subnetwork_id = Subnetwork.subnetwork_id

    rules = (at_least_one(name, self_link),)
    arguments = (name, self_link, Regional.project, Regional.region)
