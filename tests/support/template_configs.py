"""Template configurations for the in-process tests."""

from tests.support.terraform import PROJECT, REGION

GLOBAL, REGIONAL = KINDS = ("instance_template", "region_instance_template")
DEBIAN = "projects/debian-cloud/global/images/family/debian-12"
BOOT = {"source_image": DEBIAN}
KEY = f"projects/{PROJECT}/locations/{REGION}/keyRings/ring/cryptoKeys/key"


def template(**changes):
    usual = {"name": "web", "machine_type": "n2-standard-2", "disk": [BOOT]}
    return usual | {"network_interface": [{"network": "default"}]} | changes


def sent(cloud):
    """The properties in the last insert."""
    return cloud.calls("instanceTemplates.insert")[-1].body["properties"]


def full_template():
    boot = {"source_image": "debian-cloud/debian-12", "disk_size_gb": 20, "disk_type": "hyperdisk-balanced"}
    boot |= {"provisioned_iops": 3000, "provisioned_throughput": 140, "labels": {"role": "boot"}}
    boot |= {"architecture": "X86_64", "guest_os_features": ["GVNIC"]}
    boot |= {"disk_encryption_key": [{"kms_key_self_link": KEY}]}
    nic = {"subnetwork": "default", "nic_type": "GVNIC", "stack_type": "IPV4_IPV6", "queue_count": 2}
    nic |= {"access_config": [{}], "ipv6_access_config": [{"network_tier": "PREMIUM"}]}
    nic |= {"alias_ip_range": [{"ip_cidr_range": "/24"}], "igmp_query": "IGMP_QUERY_V2"}
    scheduling = {"automatic_restart": False, "maintenance_interval": "PERIODIC", "min_node_cpus": 2}
    scheduling |= {"local_ssd_recovery_timeout": [{"seconds": 3600}]}
    scheduling |= {"node_affinities": [{"key": "pool", "operator": "IN", "values": ["a", "b"]}]}
    return template(
        description="Template",
        instance_description="VM",
        min_cpu_platform="Intel Ice Lake",
        can_ip_forward=True,
        enable_display=True,
        key_revocation_action_type="STOP",
        tags=["web", "ssh"],
        metadata={"role": "web", "empty": ""},
        disk=[
            boot,
            {"type": "SCRATCH", "disk_type": "local-ssd", "disk_size_gb": 375, "interface": "NVME"},
            {"source": "shared", "mode": "READ_ONLY", "auto_delete": False, "device_name": "shared"},
            {"disk_name": "data", "disk_size_gb": 100, "resource_policies": ["nightly"]},
        ],
        network_interface=[nic],
        network_performance_config=[{"total_egress_bandwidth_tier": "TIER_1"}],
        scheduling=[scheduling],
        reservation_affinity=[{"type": "NO_RESERVATION"}],
        service_account=[{"scopes": ["cloud-platform", "storage-ro"]}],
        guest_accelerator=[{"type": "nvidia-tesla-t4", "count": 1}],
        advanced_machine_features=[{"threads_per_core": 1, "turbo_mode": "ALL_CORE_MAX"}],
        shielded_instance_config=[{"enable_secure_boot": True, "enable_vtpm": False}],
        confidential_instance_config=[{"confidential_instance_type": "SEV"}],
    )
