"""The collections around a fleet, on one generic service. Most are only stored, and take a line here."""

from gcefleet.emulator.services.stored.backends import BackendBuckets, BackendServices
from gcefleet.emulator.services.stored.certificates import SslCertificates
from gcefleet.emulator.services.stored.endpoint_groups import EndpointGroups
from gcefleet.emulator.services.stored.forwarding_rules import ForwardingRules
from gcefleet.emulator.services.stored.generic import Stored, stored
from gcefleet.emulator.services.stored.machine_images import MachineImages
from gcefleet.emulator.services.stored.policies import FirewallPolicies, SecurityPolicies
from gcefleet.emulator.services.stored.pools import NodeGroups, StoragePools
from gcefleet.emulator.services.stored.private_connect import NetworkAttachments, ServiceAttachments
from gcefleet.emulator.services.stored.routing import Routers, Routes
from gcefleet.emulator.services.stored.vpn import VpnGateways, VpnTunnels

STORED: tuple[type[Stored], ...] = (
    *(BackendBuckets, BackendServices, EndpointGroups, FirewallPolicies, ForwardingRules, MachineImages),
    *(NetworkAttachments, NodeGroups, Routers, Routes, SecurityPolicies, ServiceAttachments, SslCertificates),
    *(StoragePools, VpnGateways, VpnTunnels),
    stored("externalVpnGateways"),
    stored("instantSnapshots", "regionInstantSnapshots", required=("sourceDisk",), status="READY"),
    stored("networkEdgeSecurityServices"),
    stored("nodeTemplates", status="READY", cpuOvercommitType="NONE"),
    stored("packetMirrorings", required=("network", "collectorIlb"), enable="TRUE", priority=1000),
    stored("regionCompositeHealthChecks"),
    stored("regionHealthAggregationPolicies"),
    stored("regionHealthCheckServices"),
    stored("regionHealthSources"),
    stored("regionNotificationEndpoints"),
    stored("sslPolicies", "regionSslPolicies", profile="COMPATIBLE", minTlsVersion="TLS_1_0"),
    stored("targetGrpcProxies"),
    stored("targetHttpProxies", "regionTargetHttpProxies", required=("urlMap",)),
    stored("targetHttpsProxies", "regionTargetHttpsProxies", required=("urlMap",), tlsEarlyData="DISABLED"),
    stored("targetInstances", required=("instance",), natPolicy="NO_NAT"),
    stored("targetSslProxies", required=("service",), proxyHeader="NONE"),
    stored("targetTcpProxies", "regionTargetTcpProxies", proxyHeader="NONE"),
    stored("targetVpnGateways", required=("network",), status="READY"),
    stored("urlMaps", "regionUrlMaps"),
)
