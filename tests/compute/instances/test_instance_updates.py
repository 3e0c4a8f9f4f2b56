"""Each edit reaches the same VM, with a stop only where Google needs one."""

import pytest

from gcefleet.model.codec import dig
from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.vm_site import DEBIAN, SOLO, T4, boot, stoppable, vm, writes

LIMIT = {"instance_termination_action": "STOP", "max_run_duration": [{"seconds": 14400}]}
SPOT = {"provisioning_model": "SPOT", "preemptible": True, "automatic_restart": False}
NIC = {"network": "default"}


def at(body, path):
    for step in path.split("."):
        body = body[int(step)] if step.isdigit() else dig(body, [step])
    return body


@pytest.mark.parametrize(
    ("edit", "path", "expected"),
    [
        ({"description": "new"}, "description", "new"),
        ({"can_ip_forward": True}, "canIpForward", True),
        ({"labels": {"team": "db"}}, "labels.team", "db"),
        ({"metadata": {"role": "primary"}}, "metadata.items.0.value", "primary"),
        ({"tags": ["ssh"]}, "tags.items", ["ssh"]),
        ({"deletion_protection": True}, "deletionProtection", True),
        ({"scheduling": [{"automatic_restart": False}]}, "scheduling.automaticRestart", False),
        ({"scheduling": [{"host_error_timeout_seconds": 120}]}, "scheduling.hostErrorTimeoutSeconds", 120),
        (
            {"partner_metadata": {"a.example.com": '{"entries": {"k": "v"}}'}},
            "partnerMetadata",
            {"a.example.com": {"entries": {"k": "v"}}},
        ),
        ({"boot_disk": [{"auto_delete": False, "initialize_params": [DEBIAN]}]}, "disks.0.autoDelete", False),
        (
            {"network_interface": [NIC | {"access_config": [{}]}]},
            "networkInterfaces.0.accessConfigs.0.type",
            "ONE_TO_ONE_NAT",
        ),
        (
            {"network_interface": [NIC | {"alias_ip_range": [{"ip_cidr_range": "10.128.9.0/28"}]}]},
            "networkInterfaces.0.aliasIpRanges.0.ipCidrRange",
            "10.128.9.0/28",
        ),
    ],
)
def test_a_running_vm_changes_and_changes_back(driver, cloud, emulator, edit, path, expected):
    solo = driver.create("instance", **vm())
    before = cloud.get(SOLO)

    assert solo.apply(vm(**edit)).action == "update"
    assert at(cloud.get(f"{SOLO}?view=FULL", "beta"), path) == expected
    assert solo.plan().action == "no-op"

    solo.apply(vm(scheduling=[{"automatic_restart": True}]))
    assert solo.plan().action == "no-op"
    assert [cloud.get(SOLO)[key] for key in ("id", "lastStartTimestamp")] == [
        before["id"],
        before["lastStartTimestamp"],
    ]
    assert "stop" not in writes(emulator)


@pytest.mark.parametrize(
    ("edit", "path", "expected"),
    [
        ({"min_cpu_platform": "Intel Skylake"}, "minCpuPlatform", "Intel Skylake"),
        ({"enable_display": True}, "displayDevice.enableDisplay", True),
        ({"service_account": [{"email": "a@b.example", "scopes": ["sql"]}]}, "serviceAccounts.0.email", "a@b.example"),
        ({"shielded_instance_config": [{"enable_secure_boot": True}]}, "shieldedInstanceConfig.enableSecureBoot", True),
        ({"advanced_machine_features": [{"threads_per_core": 1}]}, "advancedMachineFeatures.threadsPerCore", 1),
        ({"scheduling": [LIMIT]}, "scheduling.maxRunDuration.seconds", "14400"),
        ({"scheduling": [SPOT]}, "scheduling.onHostMaintenance", "TERMINATE"),
        ({"guest_accelerator": [T4]}, "guestAccelerators.0.acceleratorCount", 1),
        (
            {"reservation_affinity": [{"type": "NO_RESERVATION"}]},
            "reservationAffinity.consumeReservationType",
            "NO_RESERVATION",
        ),
    ],
)
def test_a_stop_is_asked_for_at_plan_and_made_once(driver, cloud, emulator, edit, path, expected):
    solo = driver.create("instance", **vm(machine_type="n1-standard-8"))
    before = cloud.get(SOLO)
    writes(emulator)

    [refusal] = solo.apply(solo.config | edit | {"tags": ["ssh"]}, check=False).errors
    assert "allow_stopping_for_update = true" in refusal.detail
    assert (refusal.path[0], writes(emulator)) == (*edit, [])

    assert solo.edit(allow_stopping_for_update=True).action == "update"
    after = cloud.get(SOLO)
    assert (at(after, path), after["id"], after["status"]) == (expected, before["id"], "RUNNING")
    assert [method for method in writes(emulator) if method in ("stop", "start")] == ["stop", "start"]
    assert solo.plan().action == "no-op"


def test_a_new_internal_address_replaces_only_if_a_stop_is_not_allowed(driver):
    solo = driver.create("instance", **vm())
    moved = {"network_interface": [NIC | {"network_ip": "10.128.3.3"}]}

    assert solo.plan(vm(**moved)).action == "replace"
    assert solo.apply(stoppable(**moved)).action == "update"
    assert solo["network_interface"][0]["network_ip"] == "10.128.3.3"


def test_a_stopped_vm_needs_no_permission_and_stays_stopped(driver, cloud):
    solo = driver.create("instance", **vm())
    cloud.write("POST", f"{SOLO}/stop")

    solo.edit(machine_type="n2-standard-8")

    assert (solo["machine_type"], solo["current_status"]) == ("n2-standard-8", "TERMINATED")


def test_a_vm_that_was_started_after_the_plan_is_not_stopped(driver, cloud):
    solo = driver.create("instance", **vm())
    cloud.write("POST", f"{SOLO}/stop")
    solo.refresh()
    cloud.write("POST", f"{SOLO}/start")

    step = solo.apply(vm(machine_type="n2-standard-8"), check=False, refresh=False)

    assert (step.errors[0].summary, solo["current_status"]) == ("The change needs a stop", "RUNNING")


def test_an_unknown_that_may_need_a_stop_only_warns(driver):
    solo = driver.create("instance", **vm())

    assert [each.summary for each in solo.plan(vm(machine_type=UNKNOWN)).warnings] == ["The change may need a stop"]


@pytest.mark.parametrize(("choice", "discard"), [("KEEP", "false"), ("DISCARD", "true")])
def test_stopping_a_vm_with_local_ssd_needs_a_choice(driver, cloud, choice, discard):
    solo = driver.create("instance", **stoppable(scratch_disk=[{"interface": "NVME"}]))

    for edit in ({"machine_type": "n2-standard-8"}, {"desired_status": "TERMINATED"}):
        assert [each.path for each in solo.plan(solo.config | edit, check=False).errors] == [("local_ssd_on_stop",)]
    solo.edit(machine_type="n2-standard-8", local_ssd_on_stop=choice)

    assert [call.query["discardLocalSsd"] for call in cloud.calls("instances.stop")] == [discard]


def test_desired_status_is_reached_and_drift_from_it_undone(driver, cloud):
    solo = driver.create("instance", **vm(desired_status="TERMINATED"))
    assert solo["current_status"] == "TERMINATED"
    for status in ("SUSPENDED", "RUNNING", "SUSPENDED", "TERMINATED", "RUNNING"):
        assert solo.edit(desired_status=status).state["current_status"] == status

    cloud.write("POST", f"{SOLO}/stop")

    assert solo.apply().state["current_status"] == "RUNNING"


def test_a_refused_change_does_not_leave_the_vm_stopped(driver):
    solo = driver.create("instance", **stoppable())

    assert solo.edit(machine_type="n2-standart-8", check=False).errors
    assert (solo["machine_type"], solo["current_status"]) == ("n2-standard-4", "RUNNING")


def test_a_start_that_failed_is_owed_by_the_next_apply(driver, emulator):
    solo = driver.create("instance", **stoppable())
    emulator.fail("instances.start", message="No room.", when="operation")

    step = solo.edit(machine_type="n2-standard-8", check=False)
    assert (step.state["current_status"], step.warnings[-1].summary) == ("TERMINATED", "The VM is down")
    assert solo.apply().state["current_status"] == "RUNNING"
    assert solo.plan().action == "no-op"


def test_the_boot_disk_grows_and_takes_labels_and_a_schedule_while_it_runs(driver, cloud, emulator):
    schedule = [{"schedule": [{"daily_schedule": [{"days_in_cycle": 1, "start_time": "04:00"}]}]}]
    driver.create("resource_policy", name="nightly", snapshot_schedule_policy=schedule)
    solo = driver.create("instance", **vm(boot_disk=boot(size=30)))
    writes(emulator)

    solo.edit(boot_disk=boot(size=60, labels={"use": "boot"}, resource_policies=["nightly"]))

    disk = cloud.get(f"{IN_ZONE}/disks/solo")
    assert (disk["sizeGb"], disk["labels"], len(disk["resourcePolicies"])) == ("60", {"use": "boot"}, 1)
    assert writes(emulator) == ["disks.resize", "disks.setLabels", "disks.addResourcePolicies"]
    assert solo.plan().action == "no-op"
    assert solo.plan(vm(boot_disk=boot(size=40)), check=False).errors[0].summary == "A disk cannot shrink"

    solo.edit(boot_disk=boot(resource_policies=[]))
    assert "resourcePolicies" not in cloud.get(f"{IN_ZONE}/disks/solo")


def test_only_the_attached_disks_that_changed_are_touched(driver, cloud, emulator):
    for name in "abc":
        cloud.write("POST", f"{IN_ZONE}/disks", {"name": name, "sizeGb": 10})
    solo = driver.create("instance", **vm(attached_disk=[{"source": "a"}, {"source": "b"}]))
    device_of_b = solo["attached_disk"][1]["device_name"]
    writes(emulator)

    solo.edit(attached_disk=[{"source": "b"}, {"source": "c"}])

    assert writes(emulator) == ["detachDisk", "attachDisk"]
    assert solo["attached_disk"][0]["device_name"] == device_of_b
    assert solo.plan().action == "no-op"


def test_a_vm_moves_to_another_subnetwork(driver, cloud):
    cloud.write("POST", "global/networks", {"name": "back", "autoCreateSubnetworks": False})
    subnet = {"name": "back", "network": "global/networks/back", "ipCidrRange": "10.9.0.0/24"}
    cloud.write("POST", f"{IN_REGION}/subnetworks", subnet)
    solo = driver.create("instance", **stoppable())

    [nic] = solo.edit(network_interface=[{"subnetwork": "back"}]).state["network_interface"]

    assert nic["network"].endswith("/back")
    assert nic["network_ip"].startswith("10.9.0.")


def test_leaving_spot_brings_the_standard_model_back(driver):
    solo = driver.create("instance", **stoppable(machine_type="e2-small", scheduling=[SPOT]))

    [scheduling] = solo.edit(scheduling=[{"automatic_restart": True}]).state["scheduling"]

    assert (scheduling["provisioning_model"], scheduling["on_host_maintenance"]) == ("STANDARD", "MIGRATE")


def test_graceful_shutdown_changes_while_the_vm_runs(driver, cloud):
    solo = driver.create("instance", **stoppable())

    solo.edit(scheduling=[{"graceful_shutdown": [{"enabled": True}]}])

    assert cloud.get(SOLO, "beta")["scheduling"]["gracefulShutdown"]["enabled"] is True
    assert cloud.calls("instances.stop") == []


def test_an_empty_block_takes_the_service_account_off(driver, cloud):
    solo = driver.create("instance", **stoppable(service_account=[{"email": "a@b.example", "scopes": ["sql"]}]))

    solo.edit(service_account=[{"scopes": []}])

    assert ("serviceAccounts" in cloud.get(SOLO), solo.plan().action) == (False, "no-op")


def test_another_disk_in_the_same_block_does_not_inherit_the_key(driver, cloud):
    key = {"kmsKeyName": "projects/p/locations/global/keyRings/r/cryptoKeys/k"}
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "locked", "sizeGb": 10, "diskEncryptionKey": key})
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "plain", "sizeGb": 10})
    solo = driver.create("instance", **vm(attached_disk=[{"source": "locked"}]))

    solo.edit(attached_disk=[{"source": "plain"}])

    assert "diskEncryptionKey" not in cloud.calls("instances.attachDisk")[0].body


def test_a_vm_moves_into_a_dual_stack_subnetwork_and_out_again(driver, cloud):
    cloud.write("POST", "global/networks", {"name": "dual", "autoCreateSubnetworks": False})
    subnet = {"name": "dual", "network": "global/networks/dual", "ipCidrRange": "10.9.0.0/24"}
    cloud.write("POST", f"{IN_REGION}/subnetworks", subnet | {"stackType": "IPV4_IPV6", "ipv6AccessType": "EXTERNAL"})
    solo = driver.create("instance", **stoppable())
    dual = {"subnetwork": "dual", "stack_type": "IPV4_IPV6", "ipv6_access_config": [{"network_tier": "PREMIUM"}]}

    for nic in (dual, NIC | {"stack_type": "IPV4_ONLY"}):
        solo.edit(network_interface=[nic])
        assert (at(cloud.get(SOLO), "networkInterfaces.0.stackType"), solo.plan().action) == (
            nic["stack_type"],
            "no-op",
        )


def test_the_request_that_made_a_hyperdisk_is_not_sent_back(driver, cloud):
    hyperdisk = boot(type="hyperdisk-balanced", size=100, provisioned_iops=3500)
    solo = driver.create("instance", **stoppable(machine_type="c3-standard-4", boot_disk=hyperdisk))
    assert "initializeParams" in cloud.get(SOLO)["disks"][0]

    solo.edit(description="new", advanced_machine_features=[{"threads_per_core": 1}])

    assert (solo["description"], solo["current_status"], solo.plan().action) == ("new", "RUNNING", "no-op")


@pytest.mark.parametrize(("status", "end"), [("REPAIRING", "RUNNING"), ("DEPROVISIONING", "TERMINATED")])
def test_a_vm_on_its_way_is_waited_for_and_left_where_it_was_going(driver, emulator, status, end):
    solo = driver.create("instance", **stoppable())
    emulator.control("hold", {"status": status, "name": "solo", "lasts": "7m"})

    solo.edit(machine_type="n2-standard-8")

    assert (solo["machine_type"], solo["current_status"]) == ("n2-standard-8", end)


def test_a_vm_that_stays_in_repair_is_not_touched(driver, emulator):
    solo = driver.create("instance", **stoppable())
    emulator.control("hold", {"status": "REPAIRING", "name": "solo"})
    writes(emulator)

    [failure] = solo.edit(machine_type="n2-standard-8", timeouts={"update": "200ms"}, check=False).errors

    assert ("REPAIRING" in failure.detail, writes(emulator)) == (True, [])


def nat_ip(state):
    return state["network_interface"][0]["access_config"][0]["nat_ip"]


@pytest.mark.parametrize(
    "edit", [{"machine_type": "n2-standard-8"}, {"enable_display": True}, {"desired_status": "TERMINATED"}]
)
def test_an_ephemeral_address_is_unknown_where_a_stop_changes_it(driver, emulator, edit):
    solo = driver.create("instance", **stoppable(network_interface=[NIC | {"access_config": [{}]}]))
    assert nat_ip(solo.plan(solo.config | {"tags": ["ssh"]}).state) == nat_ip(solo)

    assert nat_ip(solo.plan(solo.config | edit).state) is UNKNOWN
    solo.edit(**edit)

    assert ("deleteAccessConfig" in writes(emulator), solo.plan().action) == (False, "no-op")


def test_an_ephemeral_address_is_unknown_while_a_start_is_owed(driver, emulator):
    solo = driver.create("instance", **stoppable(network_interface=[NIC | {"access_config": [{}]}]))
    emulator.fail("instances.start", message="No room.", when="operation")
    solo.edit(machine_type="n2-standard-8", check=False)

    assert nat_ip(solo.plan().state) is UNKNOWN
    assert nat_ip(solo.apply().state)


def test_a_static_address_outlasts_a_stop_whether_it_is_written_or_not(driver):
    address = driver.create("address", name="front")["address"]
    solo = driver.create("instance", **stoppable(network_interface=[NIC | {"access_config": [{"nat_ip": address}]}]))
    assert nat_ip(solo.plan(solo.config | {"machine_type": "n2-standard-8"}).state) == address

    solo.edit(machine_type="n2-standard-8", network_interface=[NIC | {"access_config": [{}]}])

    assert nat_ip(solo) == address


@pytest.mark.parametrize(
    ("config", "edit"),
    [(stoppable(), {"machine_type": "n2-standard-8"}), (vm(desired_status="TERMINATED"), {"labels": {"a": "b"}})],
)
def test_a_vm_that_the_plan_saw_stopped_is_not_stopped_unannounced(driver, cloud, config, edit):
    solo = driver.create("instance", **config)
    cloud.write("POST", f"{SOLO}/stop")
    solo.refresh()
    cloud.write("POST", f"{SOLO}/start")

    [refusal] = solo.apply(config | edit, refresh=False, check=False).errors

    assert ("started after the plan" in refusal.detail, cloud.get(SOLO)["status"]) == (True, "RUNNING")
