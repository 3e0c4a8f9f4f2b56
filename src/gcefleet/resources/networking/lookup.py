"""The network and subnetwork data sources, which show fewer fields than the resources have."""

from gcefleet.declare import Block, Int, Many, Str, StrList
from gcefleet.declare.checks import at_least_one
from gcefleet.resources.base import Regional
from gcefleet.resources.links import Url
from gcefleet.resources.lookup import BARE_NAME, ByName
from gcefleet.resources.networking.network import Network
from gcefleet.resources.networking.subnetwork import SecondaryRange, Subnetwork


class NetworkLookup(ByName):
    """A VPC network, found by name."""

    terraform = Network.terraform
    collection = Network.collection
    id_forms = Network.id_forms

    name = Network.name.but(check=BARE_NAME)
    project = Network.project.but(mode="optional")
    description = Network.description
    gateway_ipv4 = Network.gateway_ipv4
    internal_ipv6_range = Network.internal_ipv6_range
    network_id = Int("Google's number for it.", api="id")
    network_profile = Network.network_profile
    numeric_id = Str("network_id as text.", api="id")
    subnetworks_self_links = StrList("URLs of its subnetworks.", mode="output", api="subnetworks", wire=Url())

    arguments = (name, project, network_profile)


class NamedRange(Block):
    range_name = SecondaryRange.range_name
    ip_cidr_range = SecondaryRange.ip_cidr_range


class SubnetworkLookup(Regional, ByName):
    """A subnetwork, found by name or by self link."""

    terraform = Subnetwork.terraform
    collection = Subnetwork.collection
    id_forms = Subnetwork.id_forms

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
