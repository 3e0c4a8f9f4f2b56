"""Beside google-beta 8.7.0, as beta_paths.py describes it, every argument is ours."""

import base64
import functools
import json
import re

import pytest

from gcefleet.provider.provider import FleetProvider
from gcefleet.standin.fit import Fit
from gcefleet.standin.members import Member, members_of
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from tests.compute.test_upstream_paths import LISTED
from tests.standin import later_version
from tests.standin.beta_paths import BLOCKS, PATHS
from tests.support.terraform import PROJECT, REGION

IMAGE = "projects/debian-cloud/global/images/family/debian-12"
RAW, WRAPPED = (base64.b64encode(b"k" * size).decode() for size in (32, 256))
KMS = f"projects/{PROJECT}/locations/{REGION}/keyRings/r/cryptoKeys/k"
PREFIX = f"projects/{PROJECT}/regions/{REGION}/publicDelegatedPrefixes/ours"
POLICY = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/regions/{REGION}/securityPolicies/edge"
TAGS = {"params": {"resource_manager_tags": {"tagKeys/1": "tagValues/2"}}}


def link(address, output="self_link"):
    return f"${{google_compute_{address}.{output}}}"


def machine(*, is_vm):
    alias = {"ip_cidr_range": "/96", "subnetwork_range_name": "ula"}
    nic = {"subnetwork": link("subnetwork.dual"), "stack_type": "IPV4_IPV6", "alias_ipv6_range": alias}
    attached = {"network_attachment": f"projects/{PROJECT}/regions/{REGION}/networkAttachments/producer"}
    return {
        "machine_type": "n2-standard-2",
        "partner_metadata": {"a.example.com": '{"entries":{"k":"v"}}'},
        "workload_identity_config": {"identity": "ns/a/sa/b", "identity_certificate_enabled": True},
        "network_interface": [
            nic | ({"access_config": {}, "security_policy": POLICY} if is_vm else {}),
            attached | {"enable_vpc_scoped_dns": True, "service_class_id": "gold"},
        ],
        "scheduling": {
            "provisioning_model": "SPOT",
            "preemptible": True,
            "automatic_restart": False,
            "instance_termination_action": "STOP",
            "host_error_timeout_seconds": 120,
            "maintenance_interval": "PERIODIC",
            "skip_guest_os_shutdown": True,
            "graceful_shutdown": {"enabled": True, "max_duration": {"seconds": 2, "nanos": 5}},
            "preemption_notice_duration": {"seconds": 120, "nanos": 7},
        },
    } | ({"erase_windows_vss_signature": True} if is_vm else {"enable_display": True, "disk": {"source_image": IMAGE}})


def keys(**key):
    return {f"{each}_encryption_key": key for each in ("disk", "source_image", "source_snapshot")}


def disks(kind, **more):
    usual = {"size": 200, "erase_windows_vss_signature": True, "interface": "NVME"} | more
    return {
        f"{kind}.{name}": usual | {"disk_encryption_key": {f"{argument}_wo": key, f"{argument}_wo_version": "1"}}
        for name, argument, key in (("raw", "raw_key", RAW), ("wrapped", "rsa_encrypted_key", WRAPPED))
    }


def group(**update_policy):
    return TAGS | {
        "base_instance_name": "g",
        "version": {"instance_template": link("instance_template.plain")},
        "instance_lifecycle_policy": {
            "on_failed_health_check": "DO_NOTHING",
            "on_repair": {"allow_changing_zone": "NO"},
        },
        "update_policy": {"type": "OPPORTUNISTIC", "minimal_action": "REPLACE", "min_ready_sec": 9} | update_policy,
    }


def autoscaler(target, **limit):
    control = {"time_window_sec": 300, "max_scaled_down_replicas": limit}
    policy = {"min_replicas": 0, "max_replicas": 2, "mode": "OFF", "scale_down_control": control}
    return {"target": link(target), "autoscaling_policy": policy}


SELECTED = [
    {"boot": True, "source_image": IMAGE, "architecture": "X86_64", "guest_os_features": ["GVNIC"]}
    | keys(kms_key_self_link=KMS, kms_key_service_account="keys@example.com"),
    {"source_snapshot": "global/snapshots/s", "disk_name": "data", "device_name": "data", "auto_delete": False}
    | {"disk_type": "hyperdisk-balanced", "disk_size_gb": 50, "provisioned_iops": 3000, "provisioned_throughput": 140}
    | {"interface": "NVME", "mode": "READ_WRITE", "type": "PERSISTENT", "resource_policies": ["daily"]}
    | {"labels": {"key": "a", "value": "b"}, "resource_manager_tags": {"key": "tagKeys/1", "value": "tagValues/2"}}
    | keys(raw_key=RAW),
    {"disk_size_gb": 10} | keys(rsa_encrypted_key=WRAPPED),
    {"source": "shared"},
]
SELECTION = {
    "name": "first",
    "machine_types": ["n2-standard-4"],
    "min_cpu_platform": "Intel Ice Lake",
    "disks": SELECTED,
}
SHAPE = {"machine_type": "n2-standard-2", "maintenance_interval": "PERIODIC"}
DAILY = {"schedule": {"daily_schedule": {"days_in_cycle": 1, "start_time": "04:00"}}}
ZONES = [f"{REGION}-a", f"{REGION}-b"]
PLAIN = {"machine_type": "n2-standard-2", "disk": {"source_image": IMAGE}, "network_interface": {"network": "default"}}
CONFIGS = {
    "network.net": {"auto_create_subnetworks": False, "enable_ula_internal_ipv6": True},
    "subnetwork.dual": {
        "network": link("network.net"),
        "ip_cidr_range": "10.0.0.0/24",
        "stack_type": "IPV4_IPV6",
        "ipv6_access_type": "INTERNAL",
        "secondary_ip_range": [
            {"range_name": "ula", "ip_version": "IPV6"},
            {
                "range_name": "own",
                "ip_version": "IPV6",
                "ip_cidr_range": "2001:db8:7:0:0:0:0:0/64",
                "ip_collection": PREFIX,
            },
        ],
    },
    "target_pool.pool": {"security_policy": POLICY},
    "resource_policy.daily": {"snapshot_schedule_policy": DAILY},
    "resource_policy.close": {"group_placement_policy": {"collocation": "COLLOCATED", "max_distance": 2}},
    "resource_policy.tpu": {"group_placement_policy": {"collocation": "COLLOCATED", "tpu_topology": "4x4"}},
    "resource_policy.slice": {
        "workload_policy": {
            "type": "HIGH_THROUGHPUT",
            "accelerator_topology": "4x4",
            "accelerator_topology_mode": "PROVISION_ONLY",
        }
    },
    **disks("disk"),
    "disk.shared": {
        "size": 10,
        "type": "pd-ssd",
        "multi_writer": True,
        "resource_policies": [link("resource_policy.daily")],
    },
    **disks("region_disk", replica_zones=ZONES),
    "region_disk.restored": {
        "size": 200,
        "replica_zones": ZONES,
        "source_snapshot_encryption_key": {"kms_key_name": KMS},
    },
    "instance_template.plain": PLAIN,
    "instance_template.t": machine(is_vm=False),
    "region_instance_template.t": machine(is_vm=False),
    "instance.a": machine(is_vm=True) | {"boot_disk": {"initialize_params": {"image": IMAGE}}},
    "instance_from_template.f": machine(is_vm=True) | {"source_instance_template": link("instance_template.plain")},
    "instance_group_manager.g": group(max_surge_fixed=1),
    "region_instance_group_manager.g": group(max_surge_fixed=3),
    "region_instance_group_manager.flexible": group(max_surge_fixed=3, instance_redistribution_type="NONE")
    | {"distribution_policy_target_shape": "ANY", "instance_flexibility_policy": {"instance_selections": SELECTION}},
    "instance_group_manager.other": group(max_surge_fixed=1),
    "region_instance_group_manager.other": group(max_surge_fixed=3),
    "autoscaler.fixed": autoscaler("instance_group_manager.g", fixed=1),
    "autoscaler.percent": autoscaler("instance_group_manager.other", percent=10),
    "region_autoscaler.fixed": autoscaler("region_instance_group_manager.g", fixed=1),
    "region_autoscaler.percent": autoscaler("region_instance_group_manager.other", percent=10),
    "reservation.r": TAGS
    | {
        "zone": ZONES[0],
        "enable_emergent_maintenance": True,
        "share_settings": {"share_type": "SPECIFIC_PROJECTS", "projects": ["team-a"]},
        "specific_reservation": {"count": 1, "instance_properties": SHAPE},
    },
}
# These have the blocks, and leave the arguments to their defaults.
CONFIGS |= {
    "resource_policy.usual": {"workload_policy": {"type": "HIGH_THROUGHPUT", "accelerator_topology": "4x4"}},
    "instance.usual": {
        "machine_type": "n2-standard-2",
        "boot_disk": {"initialize_params": {"image": IMAGE}},
        "network_interface": {"network": "default", "access_config": {}},
        "scheduling": {"automatic_restart": True},
    },
    "instance_group_manager.usual": {
        "base_instance_name": "usual",
        "version": {"instance_template": link("instance_template.plain")},
        "instance_lifecycle_policy": {"force_update_on_repair": "YES"},
        "update_policy": {"type": "OPPORTUNISTIC", "minimal_action": "REPLACE", "max_surge_fixed": 1},
    },
    "reservation.usual": {
        "zone": ZONES[0],
        "specific_reservation": {"count": 1, "instance_properties": {"machine_type": "n2-standard-2"}},
    },
}
READ = {"instance": "a", "instance_template": "t", "region_instance_group_manager": "flexible"}
# Parts of a path that the API has in other words. None is never sent.
SENT_AS = {
    r"^interface$|_wo_version$": None,
    r"_wo$": "",
    r"kms_key_self_link$": "kms_key_name",
    r"^enable_display$": "display_device.enable_display",
    r"alias_ipv6_range\.": "alias_ipv6_ranges.",
    r"^network_interface\.security_policy$": "network_interface.access_configs.security_policy",
    r"^network_interface\.": "network_interfaces.",
    r"instance_selections\.": "instance_selections.first.",
    r"secondary_ip_range\.": "secondary_ip_ranges.",
}
# Where a value has another form too: the end of the path, then what the API has there.
RESHAPED = {
    "partner_metadata.a.example.com": ("partnerMetadata.a.example.com.entries.k", "v"),
    "disks.guest_os_features": ("disks.guestOsFeatures.type", "GVNIC"),
    "labels.key": ("labels.a", "b"),
    "labels.value": ("labels.a", "b"),
    "resource_manager_tags.key": ("resourceManagerTags.tagKeys/1", "tagValues/2"),
    "resource_manager_tags.value": ("resourceManagerTags.tagKeys/1", "tagValues/2"),
    "resource_policies": ("resourcePolicies", "daily"),
    "security_policy": ("security_policy", POLICY.partition("/v1/")[2]),
}


def leaves(value, path=""):
    """Each plain value with its path, which has no indexes."""
    if isinstance(value, dict):
        return [leaf for name, each in value.items() for leaf in leaves(each, f"{path}.{name}".lstrip("."))]
    return [leaf for each in value for leaf in leaves(each, path)] if isinstance(value, list) else [(path, value)]


def arguments(kind):
    found = PATHS.get(kind, {}).items()
    return {path for path, facts in found if facts.mode != "computed" and facts.type not in BLOCKS}


def within(path, others):
    return any(f"{path}.".startswith(f"{each}.") for each in others)


def as_sent(path, value):
    """The path and the value that the API is to get, if any."""
    for end, (other, sent) in RESHAPED.items():
        if path.endswith(end):
            path, value = path.removesuffix(end) + other, sent
    for pattern, replacement in SENT_AS.items():
        if replacement is None and re.search(pattern, path):
            return None
        path = re.sub(pattern, replacement or "", path)
    return re.sub(r"_(\w)", lambda found: found[1].upper(), path), value


def write(project, configs):
    resources = {}
    for address, config in configs.items():
        kind, name = address.split(".")
        resources.setdefault(f"google_compute_{kind}", {})[name] = config | {"name": name, "provider": "google-beta"}
    (project.folder / "main.tf.json").write_text(json.dumps({"resource": resources}, indent=1))


def test_the_table_has_every_listed_path():
    if not LISTED.exists():
        pytest.skip("The list of paths is not in ../shared.")
    listed = json.loads(LISTED.read_text())["google-beta"]
    for above, side in (("", "resources"), ("data.", "data_sources")):
        for name, paths in listed[side].items():
            assert set(paths) <= PATHS[above + name.removeprefix("google_compute_")].keys()


@pytest.mark.parametrize("kind", PATHS)
def test_our_declarations_have_the_types_and_nesting_of_the_table_and_take_all_that_it_does(kind):
    name, schema = f"google_compute_{kind.removeprefix('data.')}", FleetProvider().schema()
    ours = members_of(messages.schema((schema.data_sources if "." in kind else schema.resources)[name]).body)
    for dotted, new in later_version.BETA[kind].items():
        *steps, last = dotted.split(".")
        own, theirs = ours, pb.Body()
        for step in steps:
            own = own[step].members
        later_version.add(theirs, last, new)
        assert not Fit(members_of(theirs), {last: own[last]}, bool), dotted
    for dotted, facts in PATHS[kind].items():
        own = functools.reduce(lambda above, step: above.members[step], dotted.split("."), Member(None, ours))
        assert own.write_only == dotted.endswith("_wo"), dotted
        assert own.is_block or own.computed or "computed" not in facts.mode, dotted


def test_the_configuration_sets_every_argument():
    for kind in PATHS:
        given = {path for address, each in CONFIGS.items() if address.split(".")[0] == kind for path, _ in leaves(each)}
        assert [each for each in arguments(kind) if not any(within(path, [each]) for path in given)] == [], kind


@pytest.mark.long
def test_every_argument_is_served_reaches_the_api_and_leaves_no_trace(project, cloud, emulator):
    write(project.pin(mode="beta"), CONFIGS)
    read = {kind: {"provider": "google-beta", "name": link(f"{kind}.{name}", "name")} for kind, name in READ.items()}
    outputs = {
        "mac": {"value": link("instance.a", "network_interface[0].mac_address")},
        "read": {"value": "${data.google_compute_instance.it.workload_identity_config[*].identity}"},
        "whole": {"value": "${google_compute_instance.a[*]}", "sensitive": True},
    }
    sources = {f"google_compute_{kind}": {"it": config} for kind, config in read.items()}
    (project.folder / "read.tf.json").write_text(json.dumps({"data": sources, "output": outputs}))
    assert [each for each in project.apply().warnings if "gcefleet" in each.summary] == []
    assert project.asked() == project.asked("PlanResourceChange") == project.asked("ReadDataSource") == []
    assert project.asked("ReadResource") == ["plain", "t"], "for the identity of templates alone"
    assert project.stored["outputs"]["read"]["value"] == ["ns/a/sa/b"]

    missing, states = [], project.state()
    for address, config in CONFIGS.items():
        kind, state = address.split(".")[0], states[address]
        own = "projects/" + state["self_link"].partition("/projects/")[2]
        inserts = [
            call.body for call in cloud.calls("insert") if own.startswith(call.path.partition(f"/{call.version}/")[2])
        ]
        # Some arguments are never read back.
        held = leaves([cloud.get(own, "beta"), *(body for body in inserts if body["name"] == state["name"])])
        held = [(re.sub(r"^properties\.|initializeParams\.", "", path), str(value)) for path, value in held]
        for path, value in leaves(config):
            sent = within(path, arguments(kind)) and as_sent(path, value)
            if sent and not any(at == sent[0] and f"/{each}".endswith(f"/{sent[1]}") for at, each in held):
                missing.append((address, *sent))
    assert not missing, "\n".join(map(str, missing))
    assert RAW not in json.dumps([each for address, each in project.instances().items() if "disk." in address])

    assert project.prefixed("plan", "-json").actions == {}
    # 7.33.0 would look for part of a reservation on Google's own host.
    unread = ("plan", "-refresh=false")
    assert not project.alone(*unread, "-json").actions, project.alone(*unread, "-no-color").stdout
    project.alone("state", "rm", "google_compute_reservation.r", "google_compute_reservation.usual")
    write(project, {address: each for address, each in CONFIGS.items() if not address.startswith("reservation.")})
    project.assert_no_trace()
