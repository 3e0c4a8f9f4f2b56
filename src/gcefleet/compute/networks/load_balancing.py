"""Health checks, and target pools, which are the backends of legacy network load balancers."""

import re
from collections.abc import Iterator
from typing import ClassVar, Self

from gcefleet.compute.links import Link, name_of, segment
from gcefleet.compute.resource import Collected, Located, Regional, usual_ids
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.undeclared import overlook_undeclared
from gcefleet.compute.updates import Overwrite, Patch, Run
from gcefleet.model import Block, Bool, Codec, Enum, Float, Int, Json, One, Place, Str, StrList, StrSet
from gcefleet.model.checks import at_most_long, exactly_one
from gcefleet.terraform.values import Diagnostic, error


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


class ProbeLogs(Block):
    enable = Bool("Log each change of health.", default=False)


class HealthCheck(Collected):
    """How to tell whether a VM is healthy, for autohealing and load balancing."""

    terraform = "google_compute_health_check"
    collection = "healthChecks"
    asset_type = "HealthCheck"
    id_forms = usual_ids("healthChecks")
    identity = (Collected.name, Located.project)

    description = Str("Free text.")
    check_interval_sec = Int("Seconds between probes.", default=5)
    timeout_sec = Int("Seconds to wait for an answer.", default=5)
    healthy_threshold = Int("Successes in a row that make a VM healthy.", default=2)
    unhealthy_threshold = Int("Failures in a row that make it unhealthy.", default=2)
    source_regions = StrList(
        "The three regions to probe from.",
        check=lambda regions: None if len(regions) in (0, 3) else "must name three regions",
    )
    log_config = One(ProbeLogs, "Logging of changes in health.", mode="server", reset=[{}])

    grpc_health_check = One(Grpc, "Probe with gRPC.")
    grpc_tls_health_check = One(GrpcWithTls, "Probe with gRPC over TLS.")
    http_health_check = One(Http, "Probe with HTTP.")
    http2_health_check = One(Https, "Probe with HTTP/2.")
    https_health_check = One(Https, "Probe with HTTPS.")
    ssl_health_check = One(Ssl, "Probe with a TLS connection.")
    tcp_health_check = One(Tcp, "Probe with a TCP connection.")

    creation_timestamp = Str("When it was created.", mode="output")
    type = Str("The protocol of its probe.", mode="output")

    _probes = (
        ("GRPC", grpc_health_check),
        ("GRPC_WITH_TLS", grpc_tls_health_check),
        ("HTTP", http_health_check),
        ("HTTP2", http2_health_check),
        ("HTTPS", https_health_check),
        ("SSL", ssl_health_check),
        ("TCP", tcp_health_check),
    )
    _blocks = tuple(block for _, block in _probes)
    _timing = (check_interval_sec, timeout_sec, healthy_threshold, unhealthy_threshold)
    rules = (exactly_one(*_blocks),)
    updates = (Patch(description, source_regions, log_config, *_timing, *_blocks, along=[Collected.name, type]),)

    def to_api(self, place: Place) -> Json:
        protocol = next((protocol for protocol, block in self._probes if self[block]), None)
        return super().to_api(place) | ({"type": protocol} if protocol else {})

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb({"logConfig": {}} | body, prior)


ADD_CHECK = Verb("targetPools", "addHealthCheck")
REMOVE_CHECK = Verb("targetPools", "removeHealthCheck")
ADD_INSTANCE = Verb("targetPools", "addInstance")
REMOVE_INSTANCE = Verb("targetPools", "removeInstance")
SET_BACKUP = Verb("targetPools", "setBackup")
SET_SECURITY_POLICY = Verb("targetPools", "setSecurityPolicy")


class ZoneAndName(Codec):
    def encode(self, value: str, place: Place) -> str:
        return f"projects/{place.project}/zones/{self.decode(value).replace('/', '/instances/')}"

    def decode(self, value: str) -> str:
        return f"{zone}/{name_of(value)}" if (zone := segment(value, "zones")) else value

    def normalise(self, value: str) -> str:
        return self.decode(value)


def _check_instances(links: list[str]) -> str | None:
    fine = all(re.fullmatch(r"[^/]+/[^/]+|(.*/)?zones/[^/]+/instances/[^/]+", link) for link in links)
    return None if fine else "must give each VM as ZONE/NAME or as a self link"


def _missing_from(other: "TargetPool", pool: "TargetPool", field: StrList, session: Session) -> list[str]:
    place = pool.place(session.defaults)
    ours, theirs = (set(field.encode(each[field], place) or ()) for each in (pool, other))
    return sorted(ours - theirs)


async def _swap_checks(pool: "TargetPool", prior: "TargetPool", session: Session) -> None:
    """A pool has room for one, so the old one goes first."""
    for verb, without, within in ((REMOVE_CHECK, pool, prior), (ADD_CHECK, prior, pool)):
        if links := _missing_from(without, within, TargetPool.health_checks, session):
            await session.call(verb, pool.path(), {"healthChecks": [{"healthCheck": link} for link in links]})


async def _swap_instances(pool: "TargetPool", prior: "TargetPool", session: Session) -> None:
    """The new ones come first, so that the pool is never empty in between."""
    for verb, without, within in ((ADD_INSTANCE, prior, pool), (REMOVE_INSTANCE, pool, prior)):
        if links := _missing_from(without, within, TargetPool.instances, session):
            await session.call(verb, pool.path(), {"instances": [{"instance": link} for link in links]})


async def _set_backup(pool: "TargetPool", prior: "TargetPool", session: Session) -> None:
    target = TargetPool.backup_pool.encode(pool.backup_pool, pool.place(session.defaults))
    # Without the ratio, the call would turn failover off.
    ratio = target and (await session.compute.get(pool.path())).get("failoverRatio", pool.failover_ratio)
    params = {"failoverRatio": str(ratio)} if ratio else {}
    await session.call(SET_BACKUP, pool.path(), {"target": target or ""}, params)


async def _set_policy(pool: "TargetPool", prior: "TargetPool", session: Session) -> None:
    link = TargetPool.security_policy.encode(pool.security_policy, pool.place(session.defaults))
    await session.call(SET_SECURITY_POLICY, pool.path(), {"securityPolicy": link} if link else {})


class TargetPool(Regional, Collected):
    """VMs that share the traffic of a network load balancer."""

    terraform = "google_compute_target_pool"
    collection = "targetPools"
    asset_type = "TargetPool"
    timeouts: ClassVar = {"create": 4, "update": 4, "delete": 4}
    id_forms = usual_ids("targetPools", "region")

    description = Str("Free text.")
    backup_pool = Str("Pool that takes over when too few VMs are healthy.", wire=Link("targetPools", "regions"))
    failover_ratio = Float("Share of healthy VMs at which the backup takes over.")
    health_checks = StrList("A legacy HTTP health check.", wire=Link("httpHealthChecks"), check=at_most_long(1))
    instances = StrSet(
        "VMs, as ZONE/NAME or self links. They need not exist.",
        mode="server",
        wire=ZoneAndName(),
        check=_check_instances,
    )
    security_policy = Str("Name or link of a Cloud Armor policy.", wire=Link("securityPolicies", "regions"))
    session_affinity = Str("What keeps a client on one VM: NONE, CLIENT_IP or CLIENT_IP_PROTO.", default="NONE")

    updates = (
        Overwrite(_swap_checks, health_checks),
        Run(_swap_instances, instances),
        Overwrite(_set_backup, backup_pool),
        Overwrite(_set_policy, security_policy),
    )

    async def insert_request(self, session: Session) -> Json:
        body = await super().insert_request(session)
        body.pop(TargetPool.security_policy.api[0], None)  # Only its own call sets it.
        return body

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        if self.security_policy:
            await _set_policy(self, self, session)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if prior and prior.self_link:  # An import starts from nothing but a name.
            overlook_undeclared(self, prior, TargetPool.security_policy)
