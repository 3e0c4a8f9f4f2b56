"""Global and regional health checks. They can be referred to, but probe nothing."""

from gcefleet.emulator.documents import fill
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.request import Request

_DEFAULT_PORTS = {"HTTP": 80, "TCP": 80, "HTTPS": 443, "HTTP2": 443, "SSL": 443}


class HealthChecks(Collection):
    names = ("healthChecks", "regionHealthChecks")
    kind = "healthCheck"
    scopes = ("global", "regions")

    def create(self, request: Request, link: Link) -> None:
        check = fill(request.body, checkIntervalSec=5, timeoutSec=5, healthyThreshold=2, unhealthyThreshold=2)
        request.fields.refuse(
            "timeoutSec", check["timeoutSec"] > check["checkIntervalSec"], "It cannot exceed checkIntervalSec."
        )
        protocol = request.fields.need("type")
        if protocol in _DEFAULT_PORTS:
            probe = fill(request.fields.need(f"{protocol.lower()}HealthCheck"), proxyHeader="NONE")
            if "portName" not in probe and probe.get("portSpecification") != "USE_SERVING_PORT":
                probe.setdefault("port", _DEFAULT_PORTS[protocol])
            if protocol.startswith("HTTP"):
                probe.setdefault("requestPath", "/")
        self.store.add(link, self.kind, check)
