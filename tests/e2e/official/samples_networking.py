"""Samples of networks and what lives in them: (kind, configuration, names of the samples that it needs)."""

from tests.support.terraform import REGION, ZONE

NETWORK = {"name": "vpc", "auto_create_subnetworks": False}
FULL_NETWORK = NETWORK | {
    "description": "Training",
    "mtu": 8896,
    "routing_mode": "GLOBAL",
    "bgp_best_path_selection_mode": "STANDARD",
    "bgp_always_compare_med": True,
    "bgp_inter_region_cost": "ADD_COST_TO_MED",
    "enable_ula_internal_ipv6": True,
    "network_firewall_policy_enforcement_order": "BEFORE_CLASSIC_FIREWALL",
    "delete_default_routes_on_create": True,
}
SUBNETWORK = {"name": "nodes", "network": "vpc", "ip_cidr_range": "10.77.0.0/22"}
PODS = {"range_name": "pods", "ip_cidr_range": "10.80.0.0/16"}
SERVICES = {"range_name": "services", "ip_cidr_range": "10.81.0.0/20"}
FULL_SUBNETWORK = SUBNETWORK | {
    "region": REGION,
    "description": "Nodes",
    "private_ip_google_access": True,
    "secondary_ip_range": [PODS, SERVICES],
    "send_secondary_ip_range_if_empty": True,
    "log_config": [{"flow_sampling": 0.25, "metadata": "CUSTOM_METADATA", "metadata_fields": ["src_instance"]}],
    "stack_type": "IPV4_IPV6",
    "ipv6_access_type": "EXTERNAL",
}
FULL_ADDRESS = {
    "name": "db",
    "description": "Database",
    "address_type": "INTERNAL",
    "address": "10.77.0.10",
    "subnetwork": "nodes",
    "purpose": "GCE_ENDPOINT",
    "labels": {"team": "ml"},
}
FIREWALL = {"name": "ssh", "network": "default", "allow": [{"protocol": "tcp"}], "source_tags": ["bastion"]}
FULL_FIREWALL = FIREWALL | {
    "description": "Logins",
    "allow": [{"protocol": "icmp"}, {"protocol": "tcp", "ports": ["22", "8000-8080"]}],
    "source_ranges": ["10.0.0.0/8"],
    "destination_ranges": ["10.128.0.0/20"],
    "target_tags": ["ssh"],
    "priority": 900,
    "disabled": True,
    "log_config": [{"metadata": "EXCLUDE_ALL_METADATA"}],
}
EGRESS = {"name": "out", "network": "default", "direction": "EGRESS", "deny": [{"protocol": "all"}]}
HEALTH_CHECK = {"name": "alive", "tcp_health_check": [{"port": 22}]}
FULL_HEALTH_CHECK = {
    "name": "alive",
    "description": "Serving",
    "check_interval_sec": 30,
    "timeout_sec": 10,
    "healthy_threshold": 1,
    "unhealthy_threshold": 4,
    "log_config": [{"enable": True}],
    "https_health_check": [{"host": "example.com", "request_path": "/healthz", "response": "ok"}],
}
FULL_POOL = {
    "name": "web",
    "description": "Front ends",
    "session_affinity": "CLIENT_IP",
    "instances": [f"{ZONE}/web-1", f"{ZONE}/web-2"],
}

NETWORKING_SAMPLES = {
    "network": ("network", NETWORK),
    "full network": ("network", FULL_NETWORK),
    "subnetwork": ("subnetwork", SUBNETWORK, ("network",)),
    "full subnetwork": ("subnetwork", FULL_SUBNETWORK, ("network",)),
    "address": ("address", {"name": "front"}),
    "full address": ("address", FULL_ADDRESS, ("network", "subnetwork")),
    "firewall": ("firewall", FIREWALL),
    "full firewall": ("firewall", FULL_FIREWALL),
    "egress firewall": ("firewall", EGRESS),
    "health check": ("health_check", HEALTH_CHECK),
    "full health check": ("health_check", FULL_HEALTH_CHECK),
    "grpc health check": ("health_check", {"name": "alive", "grpc_health_check": [{"port": 50051}]}),
    "target pool": ("target_pool", {"name": "spare"}),
    "full target pool": ("target_pool", FULL_POOL),
}
