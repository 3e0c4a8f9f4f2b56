"""The fields that hold links, in whichever collection they turn up, and what each may point at."""

from collections.abc import Iterator

from gcefleet.emulator.discovery import ListOf, Object, load
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.links import Link, global_scope, parse_link, region_scope
from gcefleet.emulator.world import World

_BACKEND_FIELDS = (
    *("defaultService", "backendService", "errorService", "PathRule.service", "HttpRouteRule.service"),
    *("UrlMapTest.service", "TargetSslProxy.service", "TargetTcpProxy.service"),
)
_TARGETS = (
    *("targetPools", "targetInstances", "targetVpnGateways", "targetHttpProxies", "targetHttpsProxies"),
    *("targetSslProxies", "targetTcpProxies", "targetGrpcProxies", "serviceAttachments"),
)
_SUBNETWORK_FIELDS = (
    *("subnetwork", "subnetworks", "natSubnets", "sourceNatActiveRanges", "sourceNatDrainRanges"),
    *("RouterNatSubnetworkToNat.name", "RouterNatSubnetworkToNat64.name"),
    "PacketMirroringMirroredResourceInfoSubnetInfo.url",
)
_INSTANCE_FIELDS = (
    *("TargetInstance.instance", "nextHopInstance", "routerApplianceInstance", "sourceInstance"),
    "PacketMirroringMirroredResourceInfoInstanceInfo.url",
)
_RULE_FIELDS = ("nextHopIlb", "producerForwardingRule", "targetService", "PacketMirroringForwardingRuleInfo.url")

# By `Schema.field`, or else by the field alone. A link that is not listed is kept as text, and never looked up.
_COLLECTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("network", "attachmentTarget", "PacketMirroringNetworkInfo.url"), ("networks",)),
    **dict.fromkeys(_SUBNETWORK_FIELDS, ("subnetworks",)),
    **dict.fromkeys(_INSTANCE_FIELDS, ("instances",)),
    **dict.fromkeys(_RULE_FIELDS, ("forwardingRules",)),
    **dict.fromkeys(("natIps", "drainNatIps", "sourceNatActiveIps", "sourceNatDrainIps"), ("addresses",)),
    **dict.fromkeys(_BACKEND_FIELDS, ("backendServices", "backendBuckets")),
    **dict.fromkeys(("securityPolicy", "edgeSecurityPolicy"), ("securityPolicies",)),
    **dict.fromkeys(("linkedVpnTunnel", "nextHopVpnTunnel"), ("vpnTunnels",)),
    **dict.fromkeys(("vpnGateway", "peerGcpGateway"), ("vpnGateways",)),
    "ForwardingRule.target": _TARGETS,
    "Backend.group": ("instanceGroups", "networkEndpointGroups"),
    "healthChecks": ("healthChecks", "httpHealthChecks", "httpsHealthChecks"),
    "healthAggregationPolicy": ("healthAggregationPolicies",),
    "healthSources": ("healthSources",),
    "networkEndpointGroups": ("networkEndpointGroups",),
    "nodeTemplate": ("nodeTemplates",),
    "notificationEndpoints": ("notificationEndpoints",),
    "peerExternalGateway": ("externalVpnGateways",),
    "router": ("routers",),
    "sourceDisk": ("disks",),
    "sslCertificates": ("sslCertificates",),
    "sslPolicy": ("sslPolicies",),
    "targetVpnGateway": ("targetVpnGateways",),
    "urlMap": ("urlMaps",),
}
_NEVER_IN_USE = ("instances", "disks", "serviceAttachments")  # They can be deleted from under what points at them.
_OF_OTHER_PARTIES = ("serviceAttachments", "vpnGateways")  # In another project, nobody could have made them here.
API_BUNDLES = ("all-apis", "vpc-sc")


def resolve_links(world: World, owner: Link, document: Json, schema: str) -> list[Link]:
    """Replace each reference in a document with the link of an existing resource. Returns those it keeps in use."""
    links = _resolve_in(world, owner, document, schema, "resource")
    return [link for link in links if link.parent.name not in _NEVER_IN_USE]


def _resolve_in(world: World, owner: Link, document: Json, schema: str, path: str) -> Iterator[Link]:
    fields = load("beta").fields(schema)
    for name, value in document.items():
        if name not in fields or fields[name].output_only or value is None:
            continue
        shape = fields[name].shape
        item = shape.item if isinstance(shape, ListOf) else shape
        values = value if isinstance(value, list) else [value]
        collections = _COLLECTIONS.get(f"{schema}.{name}", _COLLECTIONS.get(name))
        for index, each in enumerate(values):
            field = f"{path}.{name}[{index}]" if values is value else f"{path}.{name}"
            if isinstance(item, Object):
                yield from _resolve_in(world, owner, each, item.schema, field)
            elif collections and isinstance(each, str) and not _is_no_link(name, each):
                # What is a Link already has been looked up, and may be a VM that has gone since.
                values[index] = each if isinstance(each, Link) else resolve(world, owner, each, collections, field)
                document[name] = value if values is value else values[0]
                yield values[index]


def _is_no_link(field: str, text: str) -> bool:
    """Some fields also take a resource of another API, a bundle of Google's APIs, or an IP address."""
    is_ip = field == "nextHopIlb" and "/" not in text and not {".", ":"}.isdisjoint(text)
    return is_ip or "/locations/" in text or (field == "target" and text in API_BUNDLES)


def resolve(world: World, owner: Link, reference: str, collections: tuple[str, ...], field: str) -> Link:
    """A bare name is looked for beside the owner, then in its region, and then globally."""
    if "/" in reference:
        named = reference.split("/")[-2]
        link = parse_link(reference, named if named in collections else collections[0], owner.project, field)
    else:
        scopes = (owner.scope, region_scope(owner.project, owner.region), global_scope(owner.project))
        candidates = [scope / collection / reference for scope in scopes for collection in collections]
        link = next(filter(world.store.find, candidates), candidates[0])
    if link.region and owner.region not in (None, link.region):
        raise invalid(field, reference, "It must be in the same region.")
    if link.parent.name in _OF_OTHER_PARTIES and link.project != owner.project and not world.store.find(link):
        return link
    found: Link = world.lookup(link)["selfLink"]
    return found
