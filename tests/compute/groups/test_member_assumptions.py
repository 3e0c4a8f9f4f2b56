"""Where Google's sources leave a fact open, or differ from what one would guess, the provider is right either way."""

import asyncio
from contextlib import closing

import pytest

from gcefleet.client import batching
from gcefleet.client.compute import Compute
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.terraform.plugin.interface import Stored
from tests.support.cloud import Cloud
from tests.support.driver import Driver
from tests.support.group_site import BULK_MODE, Site, metadata, named, site_fixture, summaries
from tests.support.terraform import ZONE

site = site_fixture()


@pytest.fixture(params=["a name alone", "an empty state", "only a state"])
def stored_for(request, emulator):
    """What `createInstances` stores a config for."""
    facts = {
        "name_alone_stores_config": "name" in request.param,
        "empty_state_stores_config": "only" not in request.param,
    }
    emulator.control("assume", facts)


@pytest.mark.usefixtures("stored_for")
@pytest.mark.parametrize("kind", ["single", "bulk"])
@pytest.mark.parametrize("name", ["a", "db-ab12"], ids=["plain", "like the group's own"])
def test_a_member_that_keeps_nothing_is_held_like_any_other(site, cloud, kind, name):
    group = site.group(target_size=1)
    member = site.single(name, remove_instance_on_destroy=True) if kind == "single" else site.bulk(named(name))
    vm = cloud.vm_ids()[name]

    assert (member.plan().action, member.state.get("unapplied", [])) == ("no-op", [])
    group.edit(target_size=0)
    assert (cloud.vm_ids(), group.plan().action, member.plan().action) == ({name: vm}, "no-op", "no-op")
    member.destroy()
    assert cloud.vms() == {}


@pytest.mark.usefixtures("stored_for")
def test_members_that_were_made_with_names_alone_are_imported(site, cloud):
    group = site.group(target_size=0)
    site.behind_our_back("createInstances", {"instances": [{"name": "a"}, {"name": "b"}]})
    ids, bulk = cloud.vm_ids(), site.resource("bulk_per_instance_config")

    bulk.import_("db")
    bulk.apply(site.in_group | {"instances": named("a", "b")})
    group.apply()

    assert (cloud.vm_ids(), bulk["unapplied"], bulk.plan().action) == (ids, [], "no-op")


@pytest.mark.parametrize("has_url", [False, True])
@pytest.mark.parametrize("name_deletes_any", [False, True])
def test_queued_members_are_edited_and_deleted(site, emulator, cloud, has_url, name_deletes_any):
    emulator.control("assume", {"queued_member_has_url": has_url, "name_deletes_any_member": name_deletes_any})
    emulator.set_capacity(ZONE, "n2", 0)
    site.group(**BULK_MODE)
    bulk = site.bulk(named("a", "b"))

    assert bulk.edit(instances=named("b", a=metadata(k="v"))).action == "update"
    bulk.destroy()

    assert cloud.get(site.path)["targetSize"] == 0


def test_a_taken_name_is_recognised_in_googles_unquoted_words(site, emulator):
    site.group()
    words = f"Instance a is already a member of {site.path}."
    emulator.fail(f"{site.api}.createInstances", reason="memberAlreadyExists", message=words, when="operation")
    emulator.fail(f"{site.api}.get", status=403, reason="forbidden")  # So that no read corrects what was claimed.
    bulk = site.resource("bulk_per_instance_config")

    assert (bool(bulk.apply(site.in_group | {"names": ["a"]}, check=False).errors), bulk.state) == (True, None)


def test_a_size_goes_in_the_same_patch_as_a_flexibility_policy(driver, cloud):
    site = Site(driver, cloud, regional=True)
    group = site.group(target_size=1)
    policy = [{"instance_selections": [{"name": "any", "machine_types": ["n2-standard-4"]}]}]

    group.edit(target_size=2, instance_flexibility_policy=policy)

    assert ([call.body["targetSize"] for call in cloud.calls("Managers.patch")], cloud.calls(".resize")) == ([2], [])


def test_a_refused_delete_of_a_group_is_tried_again(site, emulator, cloud):
    group = site.group()
    emulator.fail(f"{site.api}.delete", reason="resourceInUseByAnotherResource", times=2)
    group.destroy()
    assert cloud.get(site.path) is None


def test_a_delete_that_stays_refused_gives_googles_reason(site, emulator, monkeypatch):
    monkeypatch.setattr("gcefleet.compute.groups.group.PATIENCE_SECONDS", 0.2)
    group = site.group()
    emulator.fail(f"{site.api}.delete", reason="resourceInUseByAnotherResource", message="Used by lb.", times=1000)
    assert "Used by lb." in group.destroy(check=False).errors[0].detail


@pytest.mark.parametrize(("left", "times_out"), [([3, 2, 1], False), ([3, 2, 2], True)], ids=["shrinks", "stalls"])
def test_the_delete_of_a_group_outlasts_its_timeout_while_members_go(tmp_path, monkeypatch, left, times_out):
    (scenario := tmp_path / "frozen.toml").write_text('version = 1\n[clock]\nmode = "manual"\n[timing]\noperation = 0')
    with BackgroundEmulator(scenario=scenario) as emulator, closing(Driver(emulator.endpoint)) as driver:
        group = Site(driver, Cloud(emulator), regional=False).group(target_size=4, timeouts={"delete": "300ms"})
        find, counts = Compute.find, list(left)

        async def one_by_one(self, path, params=None):
            """The emulator deletes all members at once."""
            found = await find(self, path, params)
            if found and found["currentActions"]["deleting"] and counts:
                found["currentActions"]["deleting"] = counts.pop(0)
                if not (counts or times_out):
                    emulator.control("settle", {})
            return found

        monkeypatch.setattr(Compute, "find", one_by_one)
        step = group.destroy(check=False)

    assert (counts, ["Timed out" in each.detail for each in step.errors]) == ([], [True] * times_out)


@pytest.mark.parametrize("most_bytes", [batching.MOST_BYTES, 2**30], ids=["by our count", "by Google's 413"])
def test_large_configs_are_split_over_calls(driver, cloud, monkeypatch, most_bytes):
    monkeypatch.setattr(batching, "MOST_BYTES", most_bytes)
    site = Site(driver, cloud, regional=False)
    site.group()
    members = [site.resource("per_instance_config") for _ in range(80)]
    state = metadata(blob="x" * 250_000)
    plans = [
        each._plan(site.in_group | {"name": f"n{number}", "preserved_state": state}, refresh=False)[1:]
        for number, each in enumerate(members)
    ]

    async def together():
        return await asyncio.gather(*(driver.provider.apply(members[0].type_name, None, *plan) for plan in plans))

    outcomes = driver.run(together())

    assert [summaries(each.diagnostics) for each in outcomes if each.diagnostics or each.stored == Stored(None)] == []
    assert (cloud.get(site.path)["targetSize"], 1 < len(cloud.calls("createInstances")) < 20) == (80, True)
