"""The bulk resources' list of names, and their wait."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.group_site import BULK_MODE, Site, metadata, named, summaries
from tests.support.terraform import ZONE


@pytest.fixture
def site(driver, cloud):
    return Site(driver, cloud, regional=False)


def test_names_keep_their_order_and_mix_with_blocks(site, cloud):
    site.group()
    bulk = site.bulk(named(c=metadata(k="v")), names=["b", "a"])
    ids = cloud.vm_ids()
    assert (bulk["names"], sorted(ids), bulk.plan().action) == (["b", "a"], ["a", "b", "c"], "no-op")
    bulk.edit(names=["d", "b"])
    now = cloud.vm_ids()
    assert (sorted(now), now["b"], now["c"], bulk.plan().action) == (["b", "c", "d"], ids["b"], ids["c"], "no-op")
    bulk.edit(names=[])
    assert (list(cloud.vms()), bulk.plan().action) == (["c"], "no-op")


def test_moving_between_blocks_and_the_list_writes_nothing(site, cloud):
    site.group()
    bulk = site.bulk(named("a", "b"))
    assert bulk.edit(instances=[], names=["b", "a"]).action == "update"
    assert bulk.plan().action == "no-op"
    verbs = ("createInstances", "deleteInstances", "updatePerInstanceConfigs", "applyUpdatesToInstances")
    assert [len(cloud.calls(verb)) for verb in verbs] == [1, 0, 0, 0]


def test_drift_in_listed_members_is_mended(site, cloud):
    site.group()
    bulk = site.bulk([], names=["a", "b", "c"])
    config = {"name": "a", "preservedState": {"metadata": {"k": "v"}}}
    site.behind_our_back("updatePerInstanceConfigs", {"perInstanceConfigs": [config]})
    site.behind_our_back("deleteInstances", {"instances": [f"zones/{ZONE}/instances/b"]})
    ids = cloud.vm_ids()
    assert bulk.apply().action == "update"
    assert (bulk["names"], bulk["instances"], bulk.plan().action) == (["a", "b", "c"], [], "no-op")
    assert cloud.vm_ids().items() > ids.items()


@pytest.mark.parametrize(
    ("names", "summary"), [(["a", "a"], "Duplicate member"), (["z"], "Duplicate member"), (["A"], "Invalid name")]
)
def test_bad_names_are_refused(site, names, summary):
    config = site.in_group | {"names": names, "instances": named("z")}
    assert summaries(site.resource("bulk_per_instance_config").plan(config, check=False).errors) == [summary]


@pytest.mark.parametrize("names", [UNKNOWN, ["a", UNKNOWN], ["a", "b"]])
@pytest.mark.parametrize(("mode", "action"), [({}, "update"), (BULK_MODE, "replace")])
def test_a_new_or_unknown_name(site, names, mode, action):
    site.group(**mode)
    bulk = site.bulk([], names=["a"])
    assert bulk.plan(bulk.config | {"names": names}).action == (
        "no-op" if mode and names is UNKNOWN else action  # It may turn out the same.
    )


@pytest.mark.parametrize("mode", [{}, BULK_MODE])
def test_waiting_names_a_stockout(site, emulator, mode):
    site.group(**mode)
    emulator.set_capacity(ZONE, "n2", 1)
    config = site.in_group | {"names": ["a", "b"], "wait_for_instances": True, "timeouts": {"create": "1s"}}
    (failure,) = site.resource("bulk_per_instance_config").apply(config, check=False).errors
    assert "RESOURCE_POOL_EXHAUSTED" in failure.detail


def test_waiting_ends_when_its_own_members_run(site, cloud, emulator):
    site.group()
    bulk = site.bulk([], names=["a"])
    emulator.set_capacity(ZONE, "n2", 1)
    site.single("stuck")
    bulk.edit(wait_for_instances=True, timeouts={"update": "5s"})
    assert list(cloud.vms()) == ["a"]


def test_a_bulk_group_that_a_killed_apply_filled_is_taken_up(site, cloud, driver):
    site.group(**BULK_MODE)
    bulk = site.bulk([])
    saved = bulk.stored
    bulk.edit(names=["a", "b"])
    ids, bulk.stored = cloud.vm_ids(), saved
    driver.configure()
    assert bulk.apply().action == "update"
    assert (bulk["names"], cloud.vm_ids(), len(cloud.calls("createInstances"))) == (["a", "b"], ids, 1)
