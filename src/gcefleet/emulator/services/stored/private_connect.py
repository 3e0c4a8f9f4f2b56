"""The attachments of Private Service Connect. Every connection is accepted."""

from gcefleet.emulator.documents import Json, fill, pick
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.stored.generic import Stored


class NetworkAttachments(Stored):
    names = ("networkAttachments",)
    required = ("subnetworks", "connectionPreference")

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        networks = {self.store.get(Link(subnetwork))["network"] for subnetwork in resource.get("subnetworks")}
        resource.refuse("subnetworks", len(networks) != 1, "They must be in one network.")
        resource.document["network"] = networks.pop()
        return []


class ServiceAttachments(Stored):
    names = ("serviceAttachments",)
    required = ("connectionPreference",)

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        halves = {"high": self.store.new_id(), "low": self.store.new_id()}
        fill(resource.document, pscServiceAttachmentId=halves, reconcileConnections=False, enableProxyProtocol=False)
        return []

    def view(self, resource: Json) -> Json:
        endpoints = [
            pick(rule, "pscConnectionId")
            | {"endpoint": rule["selfLink"], "consumerNetwork": rule.get("network"), "status": "ACCEPTED"}
            for rule in self.store.everywhere("forwardingRules")
            if rule.get("target") == resource["selfLink"]
        ]
        return super().view(resource) | {"connectedEndpoints": endpoints}
