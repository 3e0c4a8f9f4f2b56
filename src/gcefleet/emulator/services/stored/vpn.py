"""HA VPN gateways, and tunnels, which count as established at once."""

from gcefleet.emulator.documents import Json, fill, fingerprint
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.stored.generic import Stored


class VpnGateways(Stored):
    names = ("vpnGateways",)
    required = ("network",)
    defaults = {"stackType": "IPV4_ONLY", "gatewayIpVersion": "IPV4"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        for index, interface in enumerate(resource.document.setdefault("vpnInterfaces", [{}, {}])):
            interface.update(id=index, ipAddress=self.world.external_ips.next_free())
        return []

    def stored(self, resource: Json) -> None:
        for interface in resource["vpnInterfaces"]:
            self.world.external_ips.hold(interface["ipAddress"], resource["selfLink"])

    def finish_delete(self, resource: Json) -> None:
        for interface in resource.get("vpnInterfaces", []):
            self.world.external_ips.release(interface.get("ipAddress", ""), resource["selfLink"])
        super().finish_delete(resource)


class VpnTunnels(Stored):
    names = ("vpnTunnels",)
    required = ("sharedSecret",)
    defaults = {
        "description": "",
        "ikeVersion": 2,
        "localTrafficSelector": ["0.0.0.0/0"],
        "remoteTrafficSelector": ["0.0.0.0/0"],
    }

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        tunnel = resource.document
        one = ("vpnGateway" in tunnel) != ("targetVpnGateway" in tunnel)
        resource.refuse("vpnGateway", not one, "Exactly one of vpnGateway and targetVpnGateway must be specified.")
        tunnel.update(sharedSecretHash=fingerprint(tunnel["sharedSecret"]), sharedSecret="*" * 13)
        tunnel.update(status="ESTABLISHED", detailedStatus="Tunnel is up and running.")
        for gateway, interfaces, chosen in (
            ("peerGcpGateway", "vpnInterfaces", "vpnGatewayInterface"),
            ("peerExternalGateway", "interfaces", "peerExternalGatewayInterface"),
        ):
            peer = self.store.find(Link(tunnel.get(gateway, ""))) or {}
            for interface in peer.get(interfaces, []):
                if interface.get("id", 0) == tunnel.get(chosen, 0) and "ipAddress" in interface:
                    fill(tunnel, peerIp=interface["ipAddress"])
        return []
