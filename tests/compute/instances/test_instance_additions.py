"""What later releases of the official provider, and google-beta, have added to a VM."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_REGION
from tests.support.group_site import summaries
from tests.support.life_cycle import change_in_place, imported
from tests.support.template_configs import GLOBAL, template
from tests.support.terraform import PROJECT
from tests.support.vm_site import SOLO, stoppable, vm, writes

IDENTITY = {"identity": "ns/db/sa/primary", "identity_certificate_enabled": True}
ATTACHED = {"network_attachment": "producer", "enable_vpc_scoped_dns": True, "service_class_id": "gold"}
PUBLIC = {"network": "default", "access_config": [{}]}
NEEDS_REPLACING = ("no-op", ["Change needs a replacement"])


def nic_of(cloud, index=0):
    return cloud.get(SOLO, "beta")["networkInterfaces"][index]


def policies(cloud):
    nic = nic_of(cloud)
    accesses = [*nic.get("accessConfigs", []), *nic.get("ipv6AccessConfigs", [])]
    return [each.get("securityPolicy", "").rpartition("/")[2] for each in accesses]


def aliases(cloud):
    return [each["ipCidrRange"] for each in nic_of(cloud).get("aliasIpv6Ranges", [])]


def dual(subnetwork="one", *ranges, **more):
    nic = {"subnetwork": subnetwork, "stack_type": "IPV4_IPV6"} | more
    return [nic | {"alias_ipv6_range": [{"ip_cidr_range": each} for each in ranges]}]


@pytest.fixture
def subnetworks(driver):
    driver.create("network", name="net", auto_create_subnetworks=False, enable_ula_internal_ipv6=True)
    usual = {"network": "net", "stack_type": "IPV4_IPV6"}
    return [
        driver.create("subnetwork", name=name, ip_cidr_range=f"10.{at}.0.0/24", ipv6_access_type=access, **usual)
        for at, (name, access) in enumerate({"one": "INTERNAL", "two": "INTERNAL", "outer": "EXTERNAL"}.items())
    ]


def test_a_vm_without_them_costs_no_call_and_stays_on_v1(driver, emulator):
    solo = driver.create("instance", **vm(network_interface=[PUBLIC]))
    again = imported(driver, solo, "solo")
    emulator.calls.clear()
    for each in (solo, again):
        each.apply(vm(network_interface=[{"network": "default"}]))
        each.apply(vm(network_interface=[PUBLIC]))
    assert not [call for call in emulator.calls if "/beta/" in call.path]
    assert set(writes(emulator)) == {"deleteAccessConfig", "addAccessConfig"}


def test_state_that_lacks_them_plans_no_change(driver):
    solo = driver.create("instance", **vm(network_interface=[PUBLIC]))
    (nic,) = solo.state["network_interface"]
    for name in ("enable_vpc_scoped_dns", "service_class_id", "security_policy", "mac_address", "alias_ipv6_range"):
        del nic[name]
    del solo.state["workload_identity_config"], solo.state["erase_windows_vss_signature"]
    for refresh in (False, True):
        assert driver.take_over(solo).plan(solo.config, refresh=refresh).action == "no-op"


def test_what_was_set_by_other_means_stays(driver, cloud, subnetworks):
    config = vm(network_interface=dual("one", "/96", access_config=[{}], security_policy="edge"))
    solo = driver.create("instance", **config, workload_identity_config=[IDENTITY])
    solo.state["workload_identity_config"] = []
    solo.state["network_interface"][0] |= {"alias_ipv6_range": [], "security_policy": None}
    assert solo.plan(vm(network_interface=dual(access_config=[{}]))).action == "no-op"

    solo.apply(vm(network_interface=dual(access_config=[{"network_tier": "STANDARD"}])))
    assert (policies(cloud), len(aliases(cloud))) == (["edge"], 1)


def test_a_workload_identity_changes_with_a_stop(driver, cloud):
    solo = driver.create("instance", **stoppable())
    made = cloud.get(SOLO)["id"]
    unasked = solo.plan(vm(workload_identity_config=[IDENTITY]), check=False)
    assert summaries(unasked.errors) == ["The change needs a stop"]

    change_in_place(solo, workload_identity_config=[IDENTITY])
    assert cloud.get(SOLO)["workloadIdentityConfig"]["identityCertificateEnabled"] is True
    assert imported(driver, solo, "solo")["workload_identity_config"] == [IDENTITY]
    change_in_place(solo, workload_identity_config=[{"identity": "other"}])
    assert cloud.get(SOLO)["workloadIdentityConfig"] == {"identity": "other"}
    change_in_place(solo, workload_identity_config=[])
    after = cloud.get(SOLO)
    assert (after["id"], after["status"], after.get("workloadIdentityConfig")) == (made, "RUNNING", None)


def test_a_vm_from_a_template_inherits_and_overrides(driver, cloud):
    driver.create(GLOBAL, **template(workload_identity_config=[IDENTITY]))
    config = {"name": "solo", "source_instance_template": "web", "erase_windows_vss_signature": False}
    config |= {"workload_identity_config": [{"identity_certificate_enabled": False}]}
    solo = driver.create("instance_from_template", **config, network_interface=[PUBLIC | {"security_policy": "edge"}])
    assert solo["workload_identity_config"] == [IDENTITY | {"identity_certificate_enabled": False}]
    assert (solo.plan().action, policies(cloud)) == ("no-op", ["edge"])


def test_a_security_policy_comes_changes_and_goes_while_the_vm_runs(driver, cloud, emulator, subnetworks):
    def nics(**more):
        return dual("outer", access_config=[{}], ipv6_access_config=[{"network_tier": "PREMIUM"}], **more)

    solo = driver.create("instance", **vm(network_interface=nics(security_policy="edge")))
    assert policies(cloud) == ["edge", "edge"]
    assert solo.plan().action == imported(driver, solo, "solo").plan().action == "no-op"

    link = f"projects/{PROJECT}/{IN_REGION}/securityPolicies/strict"
    step = solo.plan(vm(network_interface=nics(security_policy=link)))
    assert (step.state["network_interface"][0]["access_config"][0]["security_policy"], step.warnings) == (UNKNOWN, [])
    for policy, expected in ((link, "strict"), (None, ""), ("edge", "edge")):
        writes(emulator)
        change_in_place(solo, network_interface=nics(security_policy=policy))
        assert (writes(emulator), policies(cloud)) == (["setSecurityPolicy"], [expected] * 2)
        assert solo["network_interface"][0]["ipv6_access_config"][0]["security_policy"].rpartition("/")[2] == expected


def test_a_security_policy_outlasts_a_new_address_and_drift(driver, cloud):
    guarded = PUBLIC | {"security_policy": "edge"}
    solo = driver.create("instance", **vm(network_interface=[guarded]))
    change_in_place(solo, network_interface=[guarded | {"access_config": [{"network_tier": "STANDARD"}]}])
    assert policies(cloud) == ["edge"]
    cloud.write("POST", f"{SOLO}/setSecurityPolicy", {"networkInterfaces": ["nic0"]})
    assert (solo.apply().action, policies(cloud)) == ("update", ["edge"])


def test_a_security_policy_needs_an_external_address(driver):
    config = vm(network_interface=[{"network": "default", "security_policy": "edge"}])
    for solo in (driver.resource("instance"), driver.create("instance", **vm())):
        assert summaries(solo.plan(config, check=False).errors) == ["Missing block"]


def test_ipv6_aliases_come_and_go_while_the_vm_runs(driver, cloud, emulator, subnetworks):
    solo = driver.create("instance", **vm(network_interface=dual(stack_type="IPV4_ONLY")))
    writes(emulator)
    change_in_place(solo, network_interface=dual("one", "/96"))
    (chosen,) = aliases(cloud)
    named = subnetworks[0]["internal_ipv6_prefix"].replace("0:0:0:0/64", "7::/96")
    change_in_place(solo, network_interface=dual("one", "/96", named))
    assert aliases(cloud) == [chosen, named.replace("::", ":0:0:0")]
    assert imported(driver, solo, "solo").plan().action == "no-op"
    change_in_place(solo, network_interface=dual(stack_type="IPV4_ONLY"))
    assert (aliases(cloud), set(writes(emulator))) == ([], {"updateNetworkInterface"})


def test_an_ipv6_alias_is_chosen_anew_in_another_subnetwork(driver, cloud, subnetworks):
    solo = driver.create("instance", **stoppable(network_interface=dual("one", "/96")))
    unsure = solo.plan(stoppable(network_interface=dual(UNKNOWN, "/96"))).state["network_interface"][0]
    assert unsure["alias_ipv6_range"][0]["ip_cidr_range"] is UNKNOWN
    change_in_place(solo, network_interface=dual("two", "/96"))
    (moved,) = aliases(cloud)
    assert moved.startswith(subnetworks[1]["internal_ipv6_prefix"].removesuffix("0:0:0:0/64"))


def test_the_settings_of_an_attachment_never_replace(driver, cloud):
    solo = driver.create("instance", **vm(network_interface=[PUBLIC, ATTACHED]))
    assert (nic_of(cloud, 1)["enableVpcScopedDns"], nic_of(cloud, 1)["serviceClassId"]) == (True, "gold")
    assert imported(driver, solo, "solo").plan().action == "no-op"
    for edit in ({"enable_vpc_scoped_dns": False}, {"service_class_id": "silver"}):
        step = solo.plan(vm(network_interface=[PUBLIC, ATTACHED | edit]))
        assert (step.action, summaries(step.warnings)) == NEEDS_REPLACING
    step = solo.plan(vm(network_interface=[PUBLIC, {"network_attachment": "producer"}]))
    assert (step.action, step.warnings) == ("no-op", [])


def test_erasing_the_vss_signature_counts_only_at_creation(driver, cloud):
    solo = driver.create("instance", **vm(erase_windows_vss_signature=True))
    assert cloud.calls("instances.insert")[0].body["eraseWindowsVssSignature"] is True
    assert solo.plan().action == imported(driver, solo, "solo").plan().action == "no-op"
    step = solo.plan(vm())
    assert (step.action, summaries(step.warnings)) == NEEDS_REPLACING


def test_a_mac_address_is_kept_for_as_long_as_the_internal_one(driver, cloud, emulator, subnetworks):
    config = vm(network_interface=dual("one", stack_type="IPV6_ONLY"))
    solo = imported(driver, driver.create("instance", **config), "solo")
    emulator.calls.clear()
    assert solo.plan().action == "no-op"
    assert not [call for call in emulator.calls if "/beta/" in call.path]
    shown = driver.data("instance", name="solo").state
    assert {each["network_interface"][0]["mac_address"] for each in (solo, shown)} == {nic_of(cloud)["macAddress"]}
    solo.apply(stoppable(network_interface=dual("two", stack_type="IPV6_ONLY")))
    assert solo["network_interface"][0]["mac_address"] == ""


@pytest.mark.parametrize("unset", [[], [{"threads_per_core": 2}]])
def test_the_standard_monitoring_unit_is_the_same_as_none(driver, unset):
    standard = [{"performance_monitoring_unit": "STANDARD"}]
    for name, before, after in (("a", unset, standard), ("b", standard, unset)):
        solo = driver.create("instance", **vm(name=name, advanced_machine_features=before))
        assert solo.plan(vm(name=name, advanced_machine_features=after)).action == "no-op"
    enhanced = stoppable(name="b", advanced_machine_features=[{"performance_monitoring_unit": "ENHANCED"}])
    assert solo.plan(enhanced).action == "update"
