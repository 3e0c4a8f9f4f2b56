"""The data sources for groups, policies, zones, machine types and the default service account."""

import pytest

from gcefleet.client import urls
from gcefleet.client.compute import Compute
from gcefleet.client.settings import Settings
from tests.support.group_site import site_fixture, summaries
from tests.support.terraform import PROJECT, REGION, ZONE

site = site_fixture()


def test_a_group_by_name_or_link(site, driver):
    group, kind = site.group(target_size=2), f"{site.prefix}instance_group_manager"
    by_name = driver.data(kind, name="db").state
    assert [by_name[key] for key in ("id", "version", "target_size")] == [group["id"], group["version"], 2]

    driver.configure(project="elsewhere", region="europe-west1", zone="europe-west1-b")
    assert driver.data(kind, self_link=group["self_link"]).state["instance_group"] == group["instance_group"]
    assert "was not found" in driver.data(kind, name="db", check=False).errors[0].detail
    assert summaries(driver.data(kind, check=False).errors) == ["Missing argument"]


def test_a_policy(driver):
    policy = driver.create("resource_policy", name="close", group_placement_policy=[{"collocation": "COLLOCATED"}])
    found = driver.data("resource_policy", name="close").state
    assert (found["id"], found["group_placement_policy"]) == (policy["id"], policy["group_placement_policy"])


def test_zones(driver):
    found = driver.data("zones").state
    assert found["names"] == [f"{REGION}-{letter}" for letter in "abcf"]
    assert (found["id"], found["region"]) == (f"projects/{PROJECT}/regions/{REGION}", REGION)
    assert driver.data("zones", region="europe-west1", status="UP").state["names"][0] == "europe-west1-b"
    assert driver.data("zones", status="DOWN").state["names"] == []


def test_machine_types(driver):
    found = driver.data("machine_types", filter='name = "g2-standard-4"').state
    (kind,) = found["machine_types"]
    assert (kind["guest_cpus"], kind["deprecated"], found["zone"]) == (4, [], ZONE)
    assert kind["accelerators"] == [{"guest_accelerator_type": "nvidia-l4", "guest_accelerator_count": 1}]
    assert len(driver.data("machine_types").state["machine_types"]) > 1
    assert summaries(driver.data("machine_types", filter="((", check=False).errors) == ["Invalid filter"]


def test_machine_types_say_their_architecture_and_local_ssds(driver):
    arm, plain = (
        driver.data("machine_types", filter=f'name = "{name}"').state["machine_types"][0]
        for name in ("c4a-standard-8-lssd", "n2-standard-2")
    )
    assert (arm["architecture"], plain["architecture"], plain["bundled_local_ssds"]) == ("ARM64", "X86_64", [])
    assert arm["bundled_local_ssds"] == [{"default_interface": "NVME", "partition_count": 2}]


def test_the_default_service_account_needs_only_the_custom_endpoint(driver, emulator, cloud):
    found = driver.data("default_service_account").state
    assert [call.method_id for call in emulator.calls] == ["projects.get"]
    email = cloud.get(f"projects/{PROJECT}")["defaultServiceAccount"]
    assert (found["email"], found["member"], found["unique_id"]) == (email, f"serviceAccount:{email}", "")
    assert found["id"] == found["name"] == f"projects/{PROJECT}/serviceAccounts/{email}"


def test_iam_completes_the_default_service_account(driver, monkeypatch):
    class Iam:
        async def get(self, path):
            return {"name": path.replace("/-/", f"/{PROJECT}/"), "uniqueId": "42", "displayName": "Default"}

        async def close(self):
            pass

    monkeypatch.setattr(Compute, "neighbour", lambda self, service: {"iam": Iam()}[service])
    found = driver.data("default_service_account").state
    assert (found["unique_id"], found["display_name"]) == ("42", "Default")
    assert found["name"] == f"projects/{PROJECT}/serviceAccounts/{found['email']}"


@pytest.mark.parametrize(("universe", "host"), [(None, "iam.googleapis.com"), ("cloud.example", "iam.cloud.example")])
def test_iam_is_in_the_same_universe(universe, host):
    iam = Compute(Settings(universe_domain=universe)).neighbour("iam")
    assert urls.endpoint(iam._settings, "v1") == f"https://{host}/v1/"
