"""Settings that are Google's to choose, once a configuration stops declaring them or starts to."""

import pytest

from tests.e2e.official.samples_capacity import LIMITS, reservation
from tests.support.group_site import PROACTIVE, Site, summaries
from tests.support.life_cycle import create_sample
from tests.support.template_configs import BOOT, template
from tests.support.vm_site import boot, vm

STAYS = ["A removed setting stays in force"]
CPU = {"cpu_utilization": [{"target": 0.3}]}
METRIC = {"metric": [{"name": "custom.googleapis.com/queue", "target": 10, "type": "GAUGE"}]}


@pytest.fixture
def site(driver, cloud):
    return Site(driver, cloud, False)


def scaler_with(site, policy):
    config = {"name": "scaler", "target": site.group()["self_link"], "autoscaling_policy": [LIMITS | policy]}
    return site.driver.create("autoscaler", **config)


@pytest.mark.parametrize(("rest", "target"), [(METRIC, None), ({}, 0.6)])
def test_a_removed_cpu_target_stops_counting(site, cloud, rest, target):
    scaler = scaler_with(site, CPU | rest)

    scaler.edit(autoscaling_policy=[LIMITS | rest])

    policy = cloud.get(scaler["id"])["autoscalingPolicy"]
    assert (policy.get("cpuUtilization", {}).get("utilizationTarget"), scaler.plan().action) == (target, "no-op")


def test_what_another_provider_declared_is_left_alone(site):
    scaler = scaler_with(site, CPU | METRIC)
    scaler.stored = scaler.stored._replace(private=b"")

    step = scaler.plan(scaler.config | {"autoscaling_policy": [LIMITS | METRIC]})

    assert (step.action, step.warnings) == ("no-op", [])


def test_a_removal_that_fails_is_tried_again_and_one_that_works_is_over(site, cloud, emulator):
    scaler = scaler_with(site, CPU | METRIC)
    emulator.control("fault", {"method": "autoscalers.patch", "status": 400, "times": 1})
    assert scaler.edit(autoscaling_policy=[LIMITS | METRIC], check=False).errors

    assert scaler.apply().action == "update"

    theirs = {"autoscalingPolicy": {"cpuUtilization": {"utilizationTarget": 0.3}}}
    cloud.write("PATCH", f"{site.scope}/autoscalers?autoscaler=scaler", theirs)
    assert scaler.plan().action == "no-op"


def test_a_removed_update_policy_stops_rolling_out(site, cloud):
    group = site.group(update_policy=[PROACTIVE | {"max_unavailable_fixed": 1}])

    group.edit(update_policy=[])

    policy = cloud.get(site.path)["updatePolicy"]
    assert (policy["type"], policy["replacementMethod"], group.plan().action) == ("OPPORTUNISTIC", "RECREATE", "no-op")


def test_removed_repair_settings_return_to_their_defaults(site, cloud):
    policy = {"default_action_on_failure": "DO_NOTHING", "on_failed_health_check": "DO_NOTHING"}
    group = site.group(instance_lifecycle_policy=[policy])

    group.edit(instance_lifecycle_policy=[])

    now = cloud.get(site.path)["instanceLifecyclePolicy"]
    assert (now["defaultActionOnFailure"], now["onFailedHealthCheck"]) == ("REPAIR", "DEFAULT_ACTION")


def test_a_value_that_ignore_changes_repeated_is_never_reset(site, monkeypatch):
    group = site.group(update_policy=[])
    site.cloud.write("PATCH", site.path, {"updatePolicy": {"type": "PROACTIVE"}})
    group.refresh()
    with monkeypatch.context() as patch:  # Terraform validates what was written, and plans with the prior value.
        patch.setattr(site.driver.provider, "validate_resource", lambda *_: [])
        group.edit(update_policy=group["update_policy"], description="Database")

    assert group.plan(group.config | {"update_policy": []}).action == "no-op"


@pytest.mark.parametrize(
    ("name", "attribute", "value", "default"),
    [
        ("network", "routing_mode", "GLOBAL", "REGIONAL"),
        ("subnetwork", "private_ip_google_access", True, False),
        ("health check", "log_config", [{"enable": True}], [{"enable": False}]),
        ("firewall", "enable_logging", True, False),
    ],
)
def test_a_removed_setting_returns_to_its_default(driver, name, attribute, value, default):
    resource = create_sample(driver, name, **{attribute: value})

    resource.edit(**{attribute: [] if isinstance(value, list) else None})

    assert (resource[attribute], resource.plan().action) == (default, "no-op")


def test_a_reservation_is_no_longer_deleted_at_a_time_that_was_removed(driver, cloud):
    pool = driver.create("reservation", **reservation(delete_at_time="2099-06-01T12:00:00Z"))

    pool.apply(reservation())

    assert "deleteAtTime" not in cloud.get(pool["id"])


def test_a_setting_without_a_safe_default_stays_with_a_warning(driver):
    step = driver.create("instance", **vm(min_cpu_platform="Intel Ice Lake")).plan(vm())

    assert (step.action, summaries(step.warnings)) == ("no-op", STAYS)


def test_a_removed_size_is_kept_without_a_word(site, driver):
    group, solo = site.group(target_size=2), driver.create("instance", **vm(boot_disk=boot(size=50)))

    steps = group.plan(group.config | {"target_size": None}), solo.plan(vm())

    assert [(step.action, step.warnings) for step in steps] == [("no-op", [])] * 2


@pytest.mark.parametrize(
    ("name", "defaults"),
    [
        ("address", {"address_type": "EXTERNAL", "ip_version": "IPV4", "network_tier": "PREMIUM"}),
        ("full address", {"ip_version": "IPV4", "network_tier": "PREMIUM"}),
        ("network", {"mtu": 1460, "routing_mode": "REGIONAL", "bgp_best_path_selection_mode": "LEGACY"}),
        ("subnetwork", {"purpose": "PRIVATE", "stack_type": "IPV4_ONLY"}),
        ("firewall", {"direction": "INGRESS", "priority": 1000, "disabled": False}),
        ("target pool", {"session_affinity": "NONE"}),
    ],
)
def test_a_default_that_is_written_down_is_no_change(driver, name, defaults):
    resource = create_sample(driver, name)

    assert resource.plan(resource.config | defaults).action == "no-op"


def test_nor_does_one_replace_a_reservation_or_a_template(driver):
    pool, web = driver.create("reservation", **reservation()), driver.create("instance_template", **template())
    shape = {"machine_type": "n2-standard-4", "min_cpu_platform": "Automatic", "maintenance_interval": "AS_NEEDED"}
    disk = BOOT | {"mode": "READ_WRITE", "type": "PERSISTENT", "disk_type": "pd-standard", "boot": True}
    scheduling = [{"on_host_maintenance": "MIGRATE", "provisioning_model": "STANDARD", "automatic_restart": True}]

    assert pool.plan(reservation(shape=shape)).action == "no-op"
    assert web.plan(template(disk=[disk], scheduling=scheduling, key_revocation_action_type="NONE")).action == "no-op"
