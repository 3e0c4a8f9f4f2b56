"""Unmanaged groups and memberships: an edit moves only the VMs that it names."""

from unittest.mock import AsyncMock

import pytest

from gcefleet.compute.groups import unmanaged
from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_ZONE
from tests.support.group_site import summaries
from tests.support.life_cycle import change_in_place, imported
from tests.support.terraform import PROJECT, REGION, ZONE
from tests.support.vm_site import vm

WEB = f"{IN_ZONE}/instanceGroups/web"
HTTP, HTTPS = {"name": "http", "port": 80}, {"name": "https", "port": 443}


@pytest.fixture
def vms(driver):
    return {name: driver.create("instance", **vm(name=name)) for name in "abc"}


@pytest.fixture
def web(driver, vms):
    return driver.create("instance_group", name="web", instances=[vms["a"]["self_link"]], named_port=[HTTP])


def members(cloud, group=WEB):
    listed = cloud.request("POST", f"{group}/listInstances", {}).get("items", [])
    return "".join(sorted(each["instance"].rpartition("/")[2] for each in listed))


def move(cloud, verb, name):
    cloud.write("POST", f"{WEB}/{verb}Instances", {"instances": [{"instance": f"{IN_ZONE}/instances/{name}"}]})


def test_life_cycle(driver, web, vms, cloud, monkeypatch):
    monkeypatch.setattr(unmanaged, "MOST_IN_A_CALL", 1)
    change_in_place(web, instances=["a", vms["b"]["id"], vms["c"]["self_link"]], named_port=[HTTPS, HTTP])
    assert (members(cloud), web["size"], web["network"].endswith("/default")) == ("abc", 3, True)

    for import_id in (web["id"], f"{PROJECT}/{ZONE}/web", f"{ZONE}/web"):
        assert imported(driver, web, import_id).plan(web.config | {"named_port": [HTTP, HTTPS]}).action == "no-op"
    assert "detach 3 group members (a, b, c)" in web.destroy().warnings[0].summary
    assert (cloud.get(WEB), len(cloud.vms())) == (None, 3)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"instances": []}, "will detach 1 group member (a)"),
        ({"instances": [UNKNOWN]}, "may detach 1 group member (a)"),
        ({"instances": UNKNOWN}, "may detach 1 group member (a)"),
        ({"description": "new"}, "will detach 1 group member (a)"),
        ({"instances": ["a", UNKNOWN]}, None),
        ({"instances": None}, None),
    ],
)
def test_the_plan_says_who_leaves(web, edit, said):
    heading = f"Running VMs or reserved capacity are affected: {said} in {PROJECT}/{ZONE}/web"
    assert [each.summary for each in web.plan(web.config | edit).warnings] == ([heading] if said else [])


@pytest.mark.parametrize("refresh", [True, False])
def test_an_edit_keeps_the_members_that_others_added(web, cloud, refresh):
    move(cloud, "add", "c")
    web.apply(web.config | {"instances": ["b"]}, refresh=refresh)
    assert (members(cloud), web.plan().action) == ("bc", "no-op")


def test_an_edit_undoes_nothing_that_others_did_after_the_plan(web, cloud):
    move(cloud, "remove", "a")
    cloud.write("POST", f"{WEB}/setNamedPorts", {"namedPorts": [HTTP, {"name": "ssh", "port": 22}]})
    web.driver.broken_promises = lambda *_: []  # The plan cannot have known of their port.
    web.apply(web.config | {"instances": ["a", "b"], "named_port": [HTTPS]}, refresh=False)
    assert (members(cloud), [each["name"] for each in cloud.get(WEB)["namedPorts"]]) == ("b", ["ssh", "https"])


def test_a_member_that_is_gone_already_fails_no_edit(web, vms, cloud):
    vms["a"].destroy()
    web.apply(web.config | {"instances": ["b"]}, refresh=False)
    assert members(cloud) == "b"


@pytest.mark.parametrize("newcomer", ["missing", f"zones/{REGION}-b/instances/b"])
def test_a_refused_newcomer_costs_no_member(web, cloud, newcomer):
    assert web.edit(instances=[newcomer], check=False).errors
    assert members(cloud) == "a"
    change_in_place(web, instances=["b"])
    assert members(cloud) == "b"


def test_all_members_can_move_to_another_subnetwork(driver, web, cloud):
    driver.create("network", name="other", auto_create_subnetworks=True)
    driver.create("instance", **vm(name="d", network_interface=[{"network": "other"}]))
    web.driver.broken_promises = lambda *_: []  # Google's network follows the members.
    change_in_place(web, instances=["d"])
    assert members(cloud) == "d"


def test_a_replaced_member_joins_again(web, vms, cloud):
    vms["a"].edit(hostname="a.example.com")
    assert members(cloud) == ""
    assert (web.apply(refresh=False).action, members(cloud)) == ("update", "a")
    assert web.plan().action == "no-op"


def test_under_ignore_changes_it_leaves_the_vm_of_a_membership_alone(driver, web, vms, cloud):
    joined = driver.create("instance_group_membership", instance_group="web", instance="b")
    keys = unmanaged.Membership(joined.state).journal_keys()
    driver.provider._state.holders = AsyncMock(return_value=dict.fromkeys(keys))
    web.refresh()
    web.edit(instances=web["instances"], named_port=[])

    vms["b"].edit(hostname="b.example.com")
    assert web.plan(refresh=False).action == "no-op"


def test_it_goes_with_the_network_that_it_names(driver):
    network = driver.create("network", name="other")
    named, silent = (
        driver.create("instance_group", name="web", network="other"),
        driver.create("instance_group", name="db"),
    )
    driver.configure()
    assert network.plan(network.config | {"description": "new"}).action == "replace"
    assert (named.plan().action, silent.plan().action) == ("replace", "no-op")


def test_what_another_provider_listed_can_be_removed(web, cloud):
    web.stored = web.stored._replace(private=b"")
    move(cloud, "add", "c")
    change_in_place(web, instances=["b"])
    assert members(cloud) == "bc"


def test_life_cycle_of_a_membership(driver, web, vms, cloud):
    joined = driver.create("instance_group_membership", instance_group=web["self_link"], instance="b")
    assert (joined["id"], joined["zone"], members(cloud)) == (f"{PROJECT}/{ZONE}/web/b", None, "ab")
    assert (joined.plan().action, web.plan().action) == ("no-op", "no-op")

    links = [f"{PROJECT}/{ZONE}/web/{vms['b'][each]}" for each in ("id", "self_link")]
    for import_id in (joined["id"], f"{web['id']}/b", f"{web['self_link']}/b", "web/b", *links):
        assert imported(driver, joined, import_id).plan().action == "no-op"
    assert imported(driver, joined, identity=joined.stored.identity)["id"] == joined["id"]

    assert ("detach 1 group member (b)" in joined.destroy().warnings[0].summary, members(cloud)) == (True, "a")


def test_a_membership_that_exists_is_not_claimed(driver, web):
    second = driver.resource("instance_group_membership")
    step = second.apply({"instance_group": "web", "instance": "a"}, check=False)
    assert (summaries(step.errors), second.state) == (["Attached already"], None)


def test_a_membership_stays_where_it_is_when_the_providers_zone_moves(driver, web, cloud):
    joined = driver.create("instance_group_membership", instance_group="web", instance="b")
    driver.configure(zone=f"{REGION}-b")
    assert joined.plan().action == "no-op"
    joined.destroy()
    assert members(cloud) == "a"


def test_memberships_of_a_group_that_is_gone_are_gone(driver, web):
    joined, stale = (driver.create("instance_group_membership", instance_group="web", instance=name) for name in "bc")
    web.destroy()
    assert (joined.refresh().state, stale.destroy(refresh=False).state) == (None, None)
