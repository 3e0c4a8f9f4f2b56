"""Everything that the emulator remembers, and the clock that moves it."""

import zlib
from collections.abc import Collection
from ipaddress import IPv4Network, IPv6Address
from random import Random

from gcefleet.emulator import errors
from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.catalog.images import public_images
from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.links import Link, global_scope, parse_link, region_scope
from gcefleet.emulator.world.capacity import Capacity
from gcefleet.emulator.world.clock import Clock, Event
from gcefleet.emulator.world.conditions import Conditions
from gcefleet.emulator.world.group import Group
from gcefleet.emulator.world.history import History
from gcefleet.emulator.world.inventions import Inventions
from gcefleet.emulator.world.ips import IpPool
from gcefleet.emulator.world.operations import Operations
from gcefleet.emulator.world.quota import Quota
from gcefleet.emulator.world.store import Store


class World:
    """A state file keeps every attribute, so each is plain data or of a type that `state/schema.py` names."""

    UNSAVED = ("catalog", "history", "inventions")  # They come with the release, and with the options of a run.

    def __init__(self, seed: int = 0, catalog: Catalog | None = None) -> None:
        self.catalog = catalog or Catalog()
        self.catalog_additions: list[str] = []  # A state file notes them, as its resources may rest on any.
        self.history: History | None = None
        self.inventions: Inventions | None = None
        self.random = Random(seed)
        self.clock = Clock(self)
        self.store = Store(self.clock, self.random)
        self.conditions = Conditions(Random(seed))
        self.operations = Operations(self.store, self.clock, self.random, self.conditions)
        self.capacity = Capacity(self.catalog)
        self.quota = Quota(self.catalog)
        # Set aside for benchmarks (RFC 2544), so a script that connects to an emulated VM reaches nobody.
        self.external_ips = IpPool("external addresses", "198.18.0.0/15")
        self.internal_ips: dict[Link, IpPool] = {}  # By subnetwork.
        self.alias_ranges: dict[Link, dict[IPv4Network, Link]] = {}  # By subnetwork, each with its VM.
        self.ipv6_users: dict[IPv6Address, Link] = {}
        self.transitions: dict[Link, Json] = {}  # The latest operation to start or stop each VM.
        self.deliveries: dict[Link, Event] = {}  # By the reservation that an approved future one will become.
        self.groups: dict[Link, Group] = {}
        self.group_of_vm: dict[Link, Group] = {}
        self.being_deleted: set[Link] = set()
        self.request_ids: dict[tuple[str, str, str], Json] = {}  # Operations, by method, path and `requestId`.
        self.iam_policies: dict[str, Json] = {}  # By the id of their resource.
        self.project_settings: dict[str, Json] = {}
        self.projects: dict[str, str] = {}  # When each was first used.
        self.project_numbers: dict[str, str] = {}  # Those that are not made up.

    def open_project(self, project: str) -> None:
        """Every project exists, and gets what a new one has when it is first mentioned."""
        if project in self.projects:
            return
        self.projects[project] = self.clock.timestamp()
        scope = global_scope(project)
        if project in self.catalog.image_families:
            for image in public_images(project, self.catalog.image_families[project]):
                self.store.add(scope / "images" / image["name"], "image", image)
        else:
            network = {"description": "Default network for the project", "autoCreateSubnetworks": True}
            self.add_network(scope / "networks/default", network)

    def begin_rehearsal(self, copied: Collection[str] = ()) -> None:
        """From now on, keep a history, and invent the images of unknown projects other than the `copied` ones."""
        self.history, self.inventions = History(self), Inventions(copied)
        for image in self.store.everywhere("images"):
            self.inventions.give_way_to(image)

    def project_number(self, project: str) -> str:
        return self.project_numbers.get(project) or made_up_number(project)

    def set_project_number(self, project: str, number: str | int) -> None:
        """What already holds the old number, such as a VM's service account, keeps it."""
        self.project_numbers[project] = str(number)

    def default_service_account(self, project: str) -> str:
        chosen = self.project_settings.get(project, {}).get("defaultServiceAccount")
        return chosen or f"{self.project_number(project)}-compute@developer.gserviceaccount.com"

    def network_tier(self, project: str) -> str:
        return str(self.project_settings.get(project, {}).get("defaultNetworkTier", "PREMIUM"))

    def lookup(self, link: Link) -> Json:
        """The resource that a field of a request refers to."""
        self.open_project(link.project)
        resource = self.store.find(link)
        if resource is None:
            raise errors.not_found(link)
        if resource["selfLink"] in self.being_deleted:
            raise errors.not_ready(link)
        return resource

    def resolve(self, reference: str, collection: str, project: str, field: str) -> Link:
        """The link of the existing resource that a full or partial URL names."""
        link: Link = self.lookup(parse_link(reference, collection, project, field))["selfLink"]
        return link

    def add_network(self, link: Link, network: Json) -> None:
        self.store.add(link, "network", fill_network(network))
        network["selfLinkWithId"] = link.parent / network["id"]
        route = {
            "description": "Default route to the Internet.",
            "network": link,
            "destRange": "0.0.0.0/0",
            "priority": 1000,
            "nextHopGateway": link.scope / "gateways/default-internet-gateway",
        }
        self.store.add(link.scope / f"routes/default-route-{int(network['id']):016x}", "route", route, uses=[link])
        if network.get("autoCreateSubnetworks"):
            for region, cidr in self.catalog.auto_mode_ranges().items():
                subnetwork = region_scope(link.project, region) / "subnetworks" / link.name
                self.add_subnetwork(subnetwork, {"network": link, "ipCidrRange": cidr})

    def add_subnetwork(self, link: Link, subnetwork: Json) -> None:
        if cidr := subnetwork.get("ipCidrRange"):
            subnetwork["gatewayAddress"] = str(IPv4Network(cidr)[1])
        self.store.add(link, "subnetwork", fill_subnetwork(subnetwork), uses=[subnetwork["network"]])
        self.internal_ips[link] = IpPool(link, cidr or "0.0.0.0/32")  # With only IPv6, there is nothing to hand out.

    def remove_subnetwork(self, link: Link) -> None:
        self.store.remove(link)
        del self.internal_ips[link]


def made_up_number(project: str) -> str:
    return str(10**11 + zlib.crc32(project.encode()))


def fill_network(network: Json) -> Json:
    fill(network, networkFirewallPolicyEnforcementOrder="AFTER_CLASSIC_FIREWALL", routingConfig={})
    fill(network["routingConfig"], routingMode="REGIONAL", bgpBestPathSelectionMode="LEGACY")
    return network


def fill_subnetwork(subnetwork: Json) -> Json:
    fill(subnetwork, purpose="PRIVATE", privateIpGoogleAccess=False)
    if subnetwork["purpose"] in ("PRIVATE", "PRIVATE_RFC_1918"):
        subnetwork.setdefault("stackType", "IPV4_ONLY")
    return fill(subnetwork, privateIpv6GoogleAccess="DISABLE_GOOGLE_ACCESS", allowSubnetCidrRoutesOverlap=False)
