"""What google-beta 8.7.0 has on our types that google 7.33.0 lacks. None of it comes from our own declarations.

The types and modes are those of cdktn-provider-google-beta 21.1.0. It has no defaults, and does not say which blocks
Google fills in, so those facts are from the provider's source.
"""

from typing import NamedTuple

# Below each list of types: a path, its type, and its mode unless that is optional. A leading dot stands for the last
# path that has none. The types of blocks are "one", "many" and "set".
_TABLE = """
autoscaler region_autoscaler
    autoscaling_policy.scale_down_control one
    .time_window_sec number
    .max_scaled_down_replicas one
    .max_scaled_down_replicas.fixed number
    .max_scaled_down_replicas.percent number
disk region_disk
    erase_windows_vss_signature bool
    interface string
    disk_encryption_key.raw_key_wo string
    disk_encryption_key.raw_key_wo_version string
    disk_encryption_key.rsa_encrypted_key_wo string
    disk_encryption_key.rsa_encrypted_key_wo_version string
disk
    multi_writer bool
    resource_policies list(string) optional+computed
region_disk
    source_snapshot_encryption_key.kms_key_name string
instance instance_from_template instance_template region_instance_template
    partner_metadata map(string)
    network_interface.enable_vpc_scoped_dns bool
    network_interface.service_class_id string
    network_interface.alias_ipv6_range many
    .ip_cidr_range string required
    .subnetwork_range_name string
    scheduling.host_error_timeout_seconds number
    scheduling.maintenance_interval string
    scheduling.skip_guest_os_shutdown bool
    scheduling.graceful_shutdown one
    .enabled bool required
    .max_duration one
    .max_duration.nanos number
    .max_duration.seconds number required
    scheduling.preemption_notice_duration one
    .nanos number
    .seconds number required
    workload_identity_config one
    .identity string
    .identity_certificate_enabled bool
instance instance_from_template
    erase_windows_vss_signature bool
    network_interface.mac_address string computed
    network_interface.security_policy string
    network_interface.access_config.security_policy string computed
    network_interface.ipv6_access_config.security_policy string computed
instance_template region_instance_template
    enable_display bool
instance_group_manager region_instance_group_manager
    instance_lifecycle_policy.on_failed_health_check string
    instance_lifecycle_policy.on_repair one optional+computed
    .allow_changing_zone string
    params one
    .resource_manager_tags map(string)
    update_policy.min_ready_sec number
region_instance_group_manager
    instance_flexibility_policy.instance_selections.min_cpu_platform string
    instance_flexibility_policy.instance_selections.disks many
    .architecture string
    .auto_delete bool
    .boot bool
    .device_name string
    .disk_name string
    .disk_size_gb number
    .disk_type string
    .guest_os_features list(string)
    .interface string
    .mode string
    .provisioned_iops number
    .provisioned_throughput number
    .resource_policies list(string)
    .source string
    .source_image string
    .source_snapshot string
    .type string
    .labels set
    .labels.key string required
    .labels.value string required
    .resource_manager_tags set
    .resource_manager_tags.key string required
    .resource_manager_tags.value string required
{keys}
reservation
    enable_emergent_maintenance bool
    params one
    .resource_manager_tags map(string)
    share_settings.projects list(string)
    specific_reservation.instance_properties.maintenance_interval string
resource_policy
    group_placement_policy.max_distance number
    group_placement_policy.tpu_topology string
    workload_policy.accelerator_topology_mode string
subnetwork
    secondary_ip_range.ip_collection string
    secondary_ip_range.ip_version string optional+computed
target_pool
    security_policy string
data.machine_types
    machine_types.architecture string computed
    machine_types.bundled_local_ssds set computed
    .default_interface string computed
    .partition_count number computed
"""
_KEY = """\
    .{0}_encryption_key one
    .{0}_encryption_key.kms_key_self_link string
    .{0}_encryption_key.kms_key_service_account string
    .{0}_encryption_key.raw_key string
    .{0}_encryption_key.rsa_encrypted_key string"""
# Each of these has a data source with the same paths, all of them outputs.
_READ = (
    "instance",
    "instance_template",
    "region_instance_template",
    "instance_group_manager",
    "region_instance_group_manager",
    "reservation",
    "resource_policy",
)
BLOCKS = ("one", "many", "set")


class Facts(NamedTuple):
    type: str
    mode: str = "optional"


def _paths():
    found, kinds, block = {}, [], ""
    keys = "\n".join(map(_KEY.format, ("disk", "source_image", "source_snapshot")))
    for line in _TABLE.format(keys=keys).strip().splitlines():
        if not line.startswith(" "):
            kinds = line.split()
            continue
        path, *words = line.split()
        block, path = (block, block + path) if path.startswith(".") else (path, path)
        for kind in kinds:
            facts = Facts(*words)
            if kind == "instance_from_template" and facts.mode == "optional":
                facts = facts._replace(mode="optional+computed")
            found.setdefault(kind, {})[path] = facts
    for kind in _READ:
        found[f"data.{kind}"] = {path: facts._replace(mode="computed") for path, facts in found[kind].items()}
    return found


PATHS = _paths()  # By type, without google_compute_.
DEFAULTS = {
    "interface": "SCSI",
    "instance_lifecycle_policy.on_failed_health_check": "DEFAULT_ACTION",
    "instance_lifecycle_policy.on_repair.allow_changing_zone": "NO",
    "instance_flexibility_policy.instance_selections.disks.auto_delete": True,
}
REMOVED = {"reservation": "reservation_block_count", "data.reservation": "reservation_block_count"}
