"""Writing down what a VM, a template or a disk has anyway is no change, and neither is removing it again."""

import pytest

from tests.e2e.official.samples import template
from tests.support.vm_site import SOLO, stoppable

SPOT = {"provisioning_model": "SPOT", "preemptible": True, "automatic_restart": False}
ANY = {"reservation_affinity": [{"type": "ANY_RESERVATION"}]}
DEFAULTS = [
    ANY,
    {"key_revocation_action_type": "NONE"},
    {"min_cpu_platform": "Automatic"},
    {"network_performance_config": [{"total_egress_bandwidth_tier": "DEFAULT"}]},
    {"advanced_machine_features": [{"threads_per_core": 2, "enable_nested_virtualization": False}]},
    {"shielded_instance_config": [{"enable_secure_boot": False}]},
    {"confidential_instance_config": [{"enable_confidential_compute": False}]},
    {"network_interface": [{"network": "default", "stack_type": "IPV4_ONLY", "igmp_query": "IGMP_QUERY_DISABLED"}]},
    {"scheduling": [{"provisioning_model": "STANDARD", "on_host_maintenance": "MIGRATE"}]},
    {"scheduling": [{"graceful_shutdown": [{"enabled": False}]}]},
    {"scheduling": [{"local_ssd_recovery_timeout": [{"seconds": 3600}]}]},
    {"scheduling": [{"on_instance_stop_action": [{"discard_local_ssd": False}]}]},
    {"scheduling": [{"preemption_notice_duration": [{"seconds": 0}]}]},
]
BARE = {"network_interface": [{"network": "default"}], "scheduling": [{"automatic_restart": True}]}
KINDS = pytest.mark.parametrize(
    ("kind", "config"),
    [("instance", stoppable(**BARE)), ("instance_template", template() | BARE)],
    ids=["vm", "template"],
)


@KINDS
def test_writing_a_default_down_is_no_change(driver, kind, config):
    resource = driver.create(kind, **config)

    assert [each for each in DEFAULTS if resource.plan(config | each, refresh=False).action != "no-op"] == []


@KINDS
def test_removing_a_default_is_no_change(driver, kind, config):
    for number, default in enumerate(DEFAULTS[:-2]):  # Google takes the last two only with other settings.
        named = config | {"name": f"n{number}"}
        assert driver.create(kind, **named | default).plan(named).action == "no-op", default


@KINDS
def test_what_is_no_default_is_still_a_change(driver, kind, config):
    resource = driver.create(kind, **config)

    for edit in (
        {"reservation_affinity": [{"type": "NO_RESERVATION"}]},
        {"key_revocation_action_type": "STOP"},
        {"advanced_machine_features": [{"threads_per_core": 1}]},
        {"shielded_instance_config": [{"enable_vtpm": False, "enable_integrity_monitoring": False}]},
        {"scheduling": [{"local_ssd_recovery_timeout": [{"seconds": 0}]}]},
        {"scheduling": [{"automatic_restart": False}]},
    ):
        assert resource.plan(config | edit, refresh=False).action != "no-op", edit


@KINDS
def test_a_spot_vm_stops_by_default(driver, kind, config):
    resource = driver.create(kind, **config | {"scheduling": [SPOT]})

    edited = config | {"scheduling": [SPOT | {"instance_termination_action": "STOP"}]}
    assert resource.plan(edited).action == "no-op"


def test_going_back_to_a_default_is_sent(driver, cloud):
    solo = driver.create("instance", **stoppable(reservation_affinity=[{"type": "NO_RESERVATION"}]))

    solo.edit(**ANY)

    assert cloud.get(SOLO)["reservationAffinity"] == {"consumeReservationType": "ANY_RESERVATION"}


def test_googles_own_name_for_a_setting_is_no_change(driver):
    account = {"scopes": ["sql"]}
    solo = driver.create("instance", **stoppable(machine_type="n2-highcpu-2", service_account=[account]))

    respelt = {"machine_type": "n2-custom-2-2048", "service_account": [account | {"email": "default"}]}
    assert solo.plan(solo.config | respelt).action == "no-op"
    assert solo.plan(solo.config | {"machine_type": "n2-custom-2-4096"}).action == "update"
