"""VPC firewall rules. They are checked and kept, but no packet ever meets them."""

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.networks import check_firewall
from gcefleet.emulator.services.editable import Editable
from gcefleet.emulator.world import World

_SOURCES = {"sourceRanges", "sourceTags", "sourceServiceAccounts"}


class Firewalls(Editable):
    names = ("firewalls",)
    kind = "firewall"
    scopes = ("global",)
    fixed = ("name", "direction")

    def complete(self, resource: Json, link: Link) -> list[Link]:
        resource.pop("params", None)
        fill(resource, description="", direction="INGRESS", priority=1000, disabled=False, logConfig={})
        check_firewall(Fields(resource))
        network = resource.get("network", "global/networks/default")
        resource["network"] = self.world.resolve(network, "networks", link.project, "resource.network")
        for rule in resource.get("allowed") or resource["denied"]:
            rule["IPProtocol"] = rule["IPProtocol"].lower()
        if resource["direction"] == "EGRESS":
            resource.setdefault("destinationRanges", ["0.0.0.0/0"])
        elif not _SOURCES & resource.keys():
            resource["sourceRanges"] = ["0.0.0.0/0"]
        legacy_switch = resource.pop("enableLogging", False)
        if resource["logConfig"].setdefault("enable", legacy_switch):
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
