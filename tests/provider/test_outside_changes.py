"""An edit sends only what it changes, so what somebody else did after the plan stays, or the apply stops."""

import pytest

from gcefleet.compute import updates
from gcefleet.compute.groups import size
from gcefleet.compute.session import Session
from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.group_site import Site
from tests.support.vm_site import SOLO, T4, boot, stoppable, vm, writes

PARTNER = {"a.example.com": {"entries": {"k": "v"}}}
SCOPE = "https://www.googleapis.com/auth/"


def label(cloud, path, **labels):
    now = cloud.get(path)
    body = {"labels": now.get("labels", {}) | labels, "labelFingerprint": now["labelFingerprint"]}
    cloud.write("POST", f"{path}/setLabels", body)


def add_item(cloud, key, item):
    now = cloud.get(SOLO)[key]
    body = {"items": [*now.get("items", []), item], "fingerprint": now["fingerprint"]}
    cloud.write("POST", f"{SOLO}/set{key.title()}", body)


def saved(resource, *, check=True, **edit):
    """Applies an edit that was planned from the last refresh. The result may hold more than the plan did."""
    resource.driver.broken_promises = lambda *_: []
    return resource.apply(resource.config | edit, refresh=False, check=check)


def aliases(*ranges):
    return [{"network": "default", "alias_ip_range": [{"ip_cidr_range": each} for each in ranges]}]


def spread(driver, name, domains):
    driver.create("resource_policy", name=name, group_placement_policy=[{"availability_domain_count": domains}])


@pytest.mark.parametrize(
    ("kind", "path", "config"),
    [
        ("instance", SOLO, lambda labels: vm(labels=labels)),
        ("instance", f"{IN_ZONE}/disks/solo", lambda labels: vm(boot_disk=boot(labels=labels))),
        ("disk", f"{IN_ZONE}/disks/data", lambda labels: {"name": "data", "labels": labels}),
        ("address", f"{IN_REGION}/addresses/ip", lambda labels: {"name": "ip", "labels": labels}),
    ],
)
def test_their_labels_stay(driver, cloud, kind, path, config):
    resource = driver.create(kind, **config({"same": "1", "gone": "1"}))
    label(cloud, path, theirs="1", same="2")

    saved(resource, **config({"same": "1", "new": "1"}))

    labels = cloud.get(path)["labels"]
    assert [labels.get(key) for key in ("theirs", "same", "new", "gone")] == ["1", "2", "1", None]


def test_their_tags_and_metadata_stay(driver, cloud):
    solo = driver.create("instance", **vm(tags=["old"], metadata={"old": "1"}))
    add_item(cloud, "tags", "theirs")
    add_item(cloud, "metadata", {"key": "ssh-keys", "value": "theirs"})

    saved(solo, tags=["new"], metadata={"new": "1"})

    assert (sorted(solo["tags"]), solo["metadata"]) == (["new", "theirs"], {"new": "1", "ssh-keys": "theirs"})


def test_two_new_values_for_one_key_stop_the_apply(driver, cloud):
    solo = driver.create("instance", **vm(labels={"owner": "a"}))
    label(cloud, SOLO, owner="theirs")

    [refusal] = saved(solo, labels={"owner": "b"}, check=False).errors

    assert ('label "owner"' in refusal.detail, cloud.get(SOLO)["labels"]["owner"]) == (True, "theirs")
    assert solo.apply().state["labels"] == {"owner": "b"}


def test_two_new_values_for_one_field_stop_the_apply_before_any_write(driver, cloud, emulator):
    solo = driver.create("instance", **stoppable(desired_status="TERMINATED"))
    cloud.write("POST", f"{SOLO}/setMachineType", {"machineType": f"{IN_ZONE}/machineTypes/n2-standard-16"})
    writes(emulator)

    [refusal] = saved(solo, machine_type="n2-standard-8", tags=["new"], check=False).errors

    assert (refusal.path, writes(emulator)) == (("machine_type",), [])


@pytest.mark.parametrize("edit", [{"labels": {"new": "1"}}, {"description": "new"}])
def test_a_write_that_comes_between_our_read_and_ours_is_read_too(driver, cloud, monkeypatch, edit):
    solo = driver.create("instance", **vm())
    call = Session.call

    async def overtaken(*arguments, **named):
        monkeypatch.setattr(Session, "call", call)
        label(cloud, SOLO, theirs="1")
        await call(*arguments, **named)

    monkeypatch.setattr(Session, "call", overtaken)
    solo.edit(**edit)

    assert (cloud.get(SOLO)["labels"]["theirs"], solo.plan().action) == ("1", "no-op")


def test_a_fingerprint_that_is_never_current_is_reported(driver, emulator, monkeypatch):
    solo = driver.create("instance", **vm())
    monkeypatch.setattr(updates, "ATTEMPTS", 2)
    for _ in range(2):
        emulator.fail("instances.setTags", status=412, reason="conditionNotMet")

    assert "412" in solo.edit(tags=["new"], check=False).errors[0].detail


def test_their_alias_range_scope_and_scheduling_stay(driver, cloud):
    account = {"email": "a@b.example", "scopes": ["sql"]}
    start = {"network_interface": aliases("10.128.1.0/28"), "service_account": [account]}
    solo = driver.create("instance", **stoppable(desired_status="TERMINATED", **start))
    [nic] = cloud.get(SOLO)["networkInterfaces"]
    patch = {"aliasIpRanges": [*nic["aliasIpRanges"], {"ipCidrRange": "10.128.2.0/28"}]}
    target = f"{SOLO}/updateNetworkInterface?networkInterface=nic0"
    cloud.write("PATCH", target, patch | {"fingerprint": nic["fingerprint"]})
    cloud.write("POST", f"{SOLO}/setServiceAccount", account | {"scopes": [f"{SCOPE}sqlservice", f"{SCOPE}pubsub"]})
    theirs = {"hostErrorTimeoutSeconds": 120, "maintenanceInterval": "PERIODIC"}
    cloud.write("POST", f"{SOLO}/setScheduling", theirs, "beta")

    edit = {"service_account": [account | {"scopes": ["bigquery"]}], "scheduling": [{"automatic_restart": False}]}
    saved(solo, network_interface=aliases("10.128.3.0/28"), **edit)

    now = cloud.get(SOLO, "beta")
    ranges = {each["ipCidrRange"] for each in now["networkInterfaces"][0]["aliasIpRanges"]}
    assert ranges == {"10.128.2.0/28", "10.128.3.0/28"}
    assert set(now["serviceAccounts"][0]["scopes"]) == {f"{SCOPE}pubsub", f"{SCOPE}bigquery"}
    assert now["scheduling"].items() >= (theirs | {"automaticRestart": False}).items()


def test_their_external_address_stops_ours(driver, cloud):
    solo = driver.create("instance", **vm())
    cloud.write("POST", f"{SOLO}/addAccessConfig?networkInterface=nic0", {"name": "theirs"})

    step = saved(solo, network_interface=[{"network": "default", "access_config": [{}]}], check=False)

    assert step.errors[0].summary == "Changed since the plan"
    assert cloud.get(SOLO)["networkInterfaces"][0]["accessConfigs"][0]["name"] == "theirs"


@pytest.mark.parametrize("name", ["solo", "restored"])
def test_a_boot_disk_that_the_plan_did_not_show_as_lost_stops_the_delete(driver, cloud, name):
    solo = driver.create("instance", **vm(boot_disk=[boot()[0] | {"auto_delete": name != "solo"}]))
    if name == "restored":
        cloud.write("POST", f"{IN_ZONE}/disks", {"name": name, "sourceDisk": f"{IN_ZONE}/disks/solo"})
    cloud.write("POST", f"{SOLO}/stop")
    cloud.write("POST", f"{SOLO}/detachDisk?deviceName=persistent-disk-0")
    cloud.write("POST", f"{SOLO}/attachDisk", {"source": f"{IN_ZONE}/disks/{name}", "boot": True, "autoDelete": True})

    [problem] = solo.destroy(refresh=False, check=False).errors

    assert (problem.summary, list(cloud.vms())) == ("Changed since the plan", ["solo"])


def test_a_member_that_comes_during_a_refresh_pushes_no_other_out(driver, cloud, emulator, monkeypatch):
    group, count_named = Site(driver, cloud, False).group(target_size=2), size.count_named
    emulator.settle()
    group.refresh()

    def overtaken(*given):
        monkeypatch.setattr(size, "count_named", count_named)
        member = {"name": "primary", "preservedState": {"metadata": {"a": "b"}}}
        cloud.write("POST", f"{group['id']}/createInstances", {"instances": [member]})
        return count_named(*given)

    monkeypatch.setattr(size, "count_named", overtaken)
    group.refresh()
    group.apply()

    assert len(cloud.vms()) == 3


def test_their_policy_stays_and_a_disk_that_they_took_off_stays_off(driver, cloud):
    spread(driver, "ours", 2)
    schedule = {"time_zone": "UTC", "vm_stop_schedule": [{"schedule": "0 1 * * *"}]}
    theirs = driver.create("resource_policy", name="theirs", instance_schedule_policy=[schedule])["self_link"]
    for name in "ab":
        cloud.write("POST", f"{IN_ZONE}/disks", {"name": name, "sizeGb": 10})
    first = {"source": "a", "device_name": "a"}
    solo = driver.create("instance", **vm(resource_policies=["ours"], attached_disk=[first]))
    cloud.write("POST", f"{SOLO}/addResourcePolicies", {"resourcePolicies": [theirs]})
    cloud.write("POST", f"{SOLO}/detachDisk?deviceName=a")

    saved(solo, resource_policies=[], attached_disk=[first, {"source": "b"}])

    assert (solo["resource_policies"], [disk["source"][-2:] for disk in solo["attached_disk"]]) == ([theirs], ["/b"])


@pytest.mark.parametrize(
    ("edit", "calls"),
    [
        ({"machine_type": "n1-standard-4"}, ["setMachineType"]),
        (
            {"machine_type": "n2-standard-4", "min_cpu_platform": "Intel Ice Lake"},
            ["setMachineType", "setMinCpuPlatform"],
        ),
        ({"guest_accelerator": [T4]}, ["setScheduling", "setMachineResources"]),
        ({"service_account": [{"scopes": ["sql"]}]}, ["setServiceAccount"]),
        ({"enable_display": True}, ["updateDisplayDevice"]),
        ({"shielded_instance_config": [{"enable_secure_boot": True}]}, ["updateShieldedInstanceConfig"]),
        ({"partner_metadata": {"b.example.com": '{"entries": {"k": "v"}}'}}, ["patchPartnerMetadata"]),
        ({"description": "new"}, ["update"]),
        ({"advanced_machine_features": [{"threads_per_core": 1}]}, ["update"]),
    ],
)
def test_a_change_takes_its_setter_and_leaves_partner_metadata_alone(driver, cloud, emulator, edit, calls):
    solo = driver.create("instance", **stoppable(machine_type="n1-standard-8"))
    cloud.write("POST", f"{SOLO}/patchPartnerMetadata", {"partnerMetadata": PARTNER}, "beta")
    writes(emulator)

    saved(solo, **edit)

    assert [method for method in writes(emulator) if method not in ("stop", "start")] == calls
    assert cloud.get(f"{SOLO}?view=FULL", "beta")["partnerMetadata"].items() >= PARTNER.items()


def test_a_vm_goes_through_machines_that_exclude_each_other(driver):
    solo = driver.create("instance", **stoppable(boot_disk=boot(type="pd-balanced")))
    for machine, gpus in [
        ("g2-standard-4", []),
        ("g2-standard-24", []),
        ("e2-small", []),
        ("n1-standard-8", [T4]),
        ("g2-standard-4", []),
        ("n1-standard-8", [T4]),
        ("n2-standard-4", []),
        ("n1-standard-8", [T4]),
        ("e2-small", []),
    ]:
        state = solo.edit(machine_type=machine, guest_accelerator=gpus).state
        assert (state["machine_type"], state["current_status"], solo.plan().action) == (machine, "RUNNING", "no-op")


@pytest.mark.parametrize("more", [{}, {"machine_type": "n2-standard-8"}])
def test_an_availability_domain_comes_after_its_policy_and_goes_before_it(driver, cloud, more):
    spread(driver, "wide", 4)
    spread(driver, "narrow", 2)
    solo = driver.create("instance", **stoppable())

    for policies, domain in ((["narrow"], 2), (["wide"], 4), (["narrow"], 1), (["wide"], 1), ([], None)):
        solo.edit(resource_policies=policies, scheduling=[{"availability_domain": domain}], **more)
        assert (cloud.get(SOLO)["scheduling"].get("availabilityDomain"), solo.plan().action) == (domain, "no-op")
