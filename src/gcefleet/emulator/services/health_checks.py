"""Health checks. They can be referred to, but probe nothing."""

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.services.editable import Editable

# For each type, the field that describes the probe, and its default port.
_PROBES = {
    "HTTP": ("httpHealthCheck", 80),
    "HTTPS": ("httpsHealthCheck", 443),
    "HTTP2": ("http2HealthCheck", 443),
    "TCP": ("tcpHealthCheck", 80),
    "SSL": ("sslHealthCheck", 443),
    "GRPC": ("grpcHealthCheck", None),
    "GRPC_WITH_TLS": ("grpcTlsHealthCheck", None),
}


class HealthChecks(Editable):
    names = ("healthChecks", "regionHealthChecks")
    kind = "healthCheck"
    scopes = ("global", "regions")

    def complete(self, resource: Json, link: Link) -> list[Link]:
        check = _timed(resource)
        protocol = check.need("type")
        check.one_of("type", _PROBES, "It is not a protocol.")
        field, port = _PROBES[protocol]
        check.need(field)
        for other, _ in _PROBES.values():
            check.refuse(other, other != field and other in resource, f"It does not go with the type {protocol}.")
        check.refuse("sourceRegions", len(check.get("sourceRegions", [])) not in (0, 3), "Exactly 3 are needed.")
        probe = check.part(field)
        probe.between("port", 1, 65535)
        if probe.get("portSpecification") == "USE_SERVING_PORT":
            probe.refuse("port", probe.get("port"), "It cannot be combined with USE_SERVING_PORT.")
        elif port and not probe.get("portName"):
            fill(probe.document, port=port)
        if port:
            fill(probe.document, proxyHeader="NONE")
        if protocol.startswith("HTTP"):
            fill(probe.document, requestPath="/")
        return []


class HttpHealthChecks(Editable):
    """The legacy kind, which is the only one that target pools take."""

    names = ("httpHealthChecks",)
    kind = "httpHealthCheck"
    scopes = ("global",)

    def complete(self, resource: Json, link: Link) -> list[Link]:
        _timed(fill(resource, description="", host="", port=80, requestPath="/")).between("port", 1, 65535)
        return []


def _timed(resource: Json) -> Fields:
    check = Fields(fill(resource, checkIntervalSec=5, timeoutSec=5, healthyThreshold=2, unhealthyThreshold=2))
    for field in ("checkIntervalSec", "timeoutSec"):
        check.between(field, 1, 300)
    for field in ("healthyThreshold", "unhealthyThreshold"):
        check.between(field, 1, 10)
    check.refuse(
        "timeoutSec", resource["timeoutSec"] > resource["checkIntervalSec"], "It cannot exceed checkIntervalSec."
    )
    return check
