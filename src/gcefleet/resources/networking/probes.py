"""The kinds of probe that a health check can make."""

from collections.abc import Iterator
from typing import ClassVar, Self

from gcefleet.declare import Block, Enum, Int, Json, Place, Str
from gcefleet.values.diagnostics import Diagnostic, error


def _port_fits_its_specification(probe: "Probe") -> Iterator[Diagnostic]:
    chosen, name = probe.port_specification, probe.named_port()
    if probe.port and chosen in ("USE_NAMED_PORT", "USE_SERVING_PORT"):
        yield error("Conflicting arguments", f"{chosen} takes no port.", ("port",))
    if name and chosen == "USE_SERVING_PORT":
        yield error("Conflicting arguments", f"{chosen} takes no port_name.", ("port_name",))
    if not name and chosen == "USE_NAMED_PORT":
        yield error("Missing argument", f"{chosen} needs a port_name.", ("port_specification",))
    if probe.has_fixed_port() and not (probe.port or probe.usual_port):
        yield error("Missing argument", "gRPC has no usual port, so set port.", ("port",))


class Probe(Block):
    usual_port: ClassVar[int] = 0

    port = Int("Port to probe. Defaults to 80, or to 443 with TLS. gRPC has no default.")
    port_specification = Enum("How the port is chosen.", ("USE_FIXED_PORT", "USE_NAMED_PORT", "USE_SERVING_PORT"))

    creation_rules = (_port_fits_its_specification,)

    def named_port(self) -> str:
        return ""

    def has_fixed_port(self) -> bool:
        return self.port_specification == "USE_FIXED_PORT" or not (self.port_specification or self.named_port())

    def to_api(self, place: Place) -> Json:
        return ({"port": self.usual_port} if self.usual_port and self.has_fixed_port() else {}) | super().to_api(place)

    def adjust(self, prior: Self | None, config: Self) -> None:
        if (
            prior
            and prior.port == self.usual_port
            and not self.port
            and self.port_specification in ("", "USE_FIXED_PORT")
        ):
            self[Probe.port] = prior[Probe.port]


class NamedPortProbe(Probe):
    port_name = Str("A named port of the instance group.")

    def named_port(self) -> str:
        return self.port_name


class Exchange(NamedPortProbe):
    usual_port = 80

    proxy_header = Enum("Header to send first.", ("NONE", "PROXY_V1"), default="NONE")
    response = Str("Text that a healthy answer starts with.")


class Tcp(Exchange):
    request = Str("Text to send once connected.")


class Ssl(Tcp):
    usual_port = 443


class Http(Exchange):
    host = Str("Host header. Defaults to the address that is probed.")
    request_path = Str("Path to request.", default="/")


class Https(Http):
    usual_port = 443


class GrpcWithTls(Probe):
    grpc_service_name = Str("Service to ask about. Unset means the whole server.")


class Grpc(NamedPortProbe, GrpcWithTls):
    pass
