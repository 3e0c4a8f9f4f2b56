"""What is said where VMs cannot be counted, of other things than VMs, and of a whole plan."""

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.change import Change, Fleet
from gcefleet.compute.disruption import Disruption, describe, describe_total, total
from gcefleet.compute.groups.private import ConfigsPrivate
from gcefleet.compute.rules.preview import preview
from gcefleet.terraform.values import UNKNOWN
from tests.compute.disruption.witness import destroy_plan, said
from tests.e2e.official.samples_capacity import reservation
from tests.support.group_site import PROACTIVE, Site, metadata, named
from tests.support.vm_site import stoppable


def saved(action, tracked, was=None, **changes):
    """As a saved plan shows it, with no notes."""
    kind, state = RESOURCES[tracked.type_name], tracked.state | (was or {})
    return Change(action, kind(state), None if action == "delete" else kind(state | changes))


def test_local_ssd(driver):
    solo = driver.create("instance", **stoppable(scratch_disk=[{"interface": "NVME"}]))
    stop = solo.config | {"desired_status": "TERMINATED"}
    assert not said(solo.plan(stop, check=False))
    assert "Local SSD" not in said(solo.plan(stop | {"local_ssd_on_stop": "KEEP"}))
    assert "will discard the Local SSD of 1 VM (solo)" in said(solo.plan(stop | {"local_ssd_on_stop": "DISCARD"}))
    assert "Local SSD data is lost" in said(destroy_plan(solo))


@pytest.mark.parametrize("auto_delete", [True, False])
def test_a_replaced_vm_says_whether_its_boot_disk_goes(driver, auto_delete):
    config = stoppable()
    solo = driver.create("instance", **config | {"boot_disk": [config["boot_disk"][0] | {"auto_delete": auto_delete}]})
    plan = solo.plan(solo.config | {"hostname": "solo.example.com"}, check=False)
    assert ("Its boot disk goes with it" in said(plan)) is auto_delete


def test_reserved_capacity(driver):
    pool = driver.create("reservation", **reservation(5))
    assert not said(pool.plan(reservation(6)))
    assert "will release 3 reserved VMs, because count is lowered" in said(pool.plan(reservation(2)))
    assert "may release an unknown number" in said(pool.plan(reservation(UNKNOWN)))
    assert "will release 5 reserved VMs" in said(destroy_plan(pool))


def test_unknowns_are_no_promise(driver, cloud):
    site = Site(driver, cloud, regional=False)
    solo = driver.create("instance", **stoppable())
    group = site.group(target_size=2, update_policy=[PROACTIVE])
    bulk = site.bulk(named("a"))
    for resource, edit, words in (
        (solo, {"machine_type": UNKNOWN}, "may restart 1 VM"),
        (group, {"version": [{"instance_template": UNKNOWN}]}, "may recreate 3 VMs"),
        (group, {"target_size": UNKNOWN}, "may delete an unknown number"),
        (bulk, {"names": UNKNOWN}, "may delete an unknown number"),
    ):
        assert words in said(resource.plan(resource.config | edit))


def test_a_total_counts_each_vm_once(driver, cloud):
    site = Site(driver, cloud, regional=False)
    group = site.group(target_size=1)
    members = [site.bulk(named("a", "b")), site.single("c", remove_instance_on_destroy=True)]
    group.refresh()
    fleet = Fleet(saved("delete", each) for each in (*members, group))
    found = [each for change in fleet.changes for each in preview(change)]
    assert [each.count for each in found] == [2, 1, 4]
    assert describe_total(total(found)) == "This apply will recreate or delete 4 VMs."


def test_the_official_provider_applies_a_config_on_any_update(driver, cloud):
    site = Site(driver, cloud, regional=False)
    site.group()
    single = site.single("a", preserved_state=metadata(k="v"))
    assert not preview(saved("update", single, minimal_action="RESTART"))
    (restart,) = preview(saved("update", single, {"status": None}, minimal_action="RESTART"))
    assert (restart.action, restart.names) == ("RESTART", ("a",))


def test_a_name_stays_text():
    assert "\x1b" not in describe([Disruption("REPLACE", "delete", 1, ("\x1b[2J",), "it is destroyed")])


def test_a_large_group_is_not_listed(driver, cloud, emulator):
    site = Site(driver, cloud, regional=False)
    group = site.group(target_size=501, list_managed_instances_results="PAGINATED")
    emulator.settle()
    assert "will delete 501 VMs" in said(destroy_plan(group))
    assert not cloud.calls("listManagedInstances")


def test_configs_share_one_listing_and_usually_keep_nothing_of_it(driver, cloud, emulator):
    site = Site(driver, cloud, regional=False)
    site.group()
    singles = [site.single(name) for name in "abc"]

    async def refresh_all():
        return [await driver.provider.read(each.type_name, each.stored) for each in singles]

    emulator.calls.clear()
    assert {
        note for each in driver.run(refresh_all()) for note in ConfigsPrivate.read(each.stored.private).to_json()
    } == {"fingerprint"}
    assert len(emulator.calls) == 3  # The configs, the group and its members.
