"""Per-instance configs that Terraform reads or applies at the same time."""

import asyncio
from contextlib import closing

import pytest

from gcefleet.emulator.background import BackgroundEmulator
from tests.support.cloud import Cloud
from tests.support.driver import Driver
from tests.support.group_site import BULK_MODE, Site, metadata, site_fixture
from tests.support.terraform import ZONE

site = site_fixture()
NAMES = [f"n{number}" for number in range(8)]


@pytest.fixture
def zonal(driver, cloud):
    return Site(driver, cloud, regional=False)


class Crowd:
    def __init__(self, site):
        self.site, self.members = site, {}

    def apply(self, configs):
        """Applies all at once, and gives each one's errors. None destroys."""
        provider, work = self.site.driver.provider, []
        for key, config in configs.items():
            member = self.members.setdefault(key, self.site.resource("per_instance_config"))
            planned, full = member.stored._replace(state=None), None
            if config is not None:
                member.config = self.site.in_group | {"name": key} | config
                _, planned, full = member._plan(None, refresh=False)
            work.append(provider.apply(member.type_name, member.state, planned, full))
        outcomes = dict(zip(configs, self.run(work), strict=True))
        for key, outcome in outcomes.items():
            self.members[key].stored = outcome.stored
        errors = {key: [d for d in each.diagnostics if d.severity == "error"] for key, each in outcomes.items()}
        return {key: found[0].detail for key, found in errors.items() if found}

    def reads(self):
        return [self.site.driver.provider.read(each.type_name, each.stored) for each in self.members.values()]

    def run(self, work):
        async def together():
            return await asyncio.gather(*work)

        return self.site.driver.run(together())


def everyone(**config):
    return dict.fromkeys(NAMES, config)


@pytest.mark.parametrize(("remove", "verb"), [(False, "deletePerInstanceConfigs"), (True, "deleteInstances")])
def test_a_wave_is_one_write_of_each_kind(site, cloud, remove, verb):
    site.group()
    crowd = Crowd(site)
    assert crowd.apply(everyone(remove_instance_on_destroy=remove)) == {}
    ids = cloud.vm_ids()
    assert crowd.apply(everyone(remove_instance_on_destroy=remove, preserved_state=metadata(k="v"))) == {}
    assert (cloud.vm_ids(), {site.metadata_of(name)["k"] for name in NAMES}) == (ids, {"v"})
    assert crowd.apply(dict.fromkeys(NAMES)) == {}
    assert sorted(cloud.vms()) == ([] if remove else NAMES)
    for each in ("createInstances", "updatePerInstanceConfigs", "applyUpdatesToInstances", verb):
        assert len(cloud.calls(each)) == 1, each


def test_a_member_that_google_refuses_fails_alone(site, cloud):
    site.group()
    crowd = Crowd(site)
    missing = [{"disk": [{"device_name": "d", "source": f"zones/{ZONE}/disks/missing"}]}]
    errors = crowd.apply(everyone() | {"n3": {"preserved_state": missing}})
    assert (list(errors), crowd.members["n3"].state) == (["n3"], None)
    assert sorted(cloud.vms()) == [name for name in NAMES if name != "n3"]


def test_a_change_beyond_its_limit_fails_alone_and_limits_never_mix(zonal, cloud):
    zonal.group()
    crowd = Crowd(zonal)
    crowd.apply(everyone())
    ids = cloud.vm_ids()
    gentle = {"most_disruptive_allowed_action": "REFRESH"}
    edits = everyone(**gentle, preserved_state=metadata(k="v"))
    edits["n1"] = gentle | {"preserved_state": zonal.internal_ip("one")}
    edits["n2"] = {"preserved_state": zonal.internal_ip("two")}
    assert list(crowd.apply(edits)) == ["n1"]
    assert [name for name, id_ in cloud.vm_ids().items() if id_ != ids[name]] == ["n2"]
    assert zonal.metadata_of("n7")["k"] == "v"
    for call in cloud.calls("applyUpdatesToInstances"):
        names = {url.rpartition("/")[2] for url in call.body["instances"]}
        assert (names == {"n2"}) if call.body["mostDisruptiveAllowedAction"] == "REPLACE" else ("n2" not in names)


def test_a_permission_error_is_not_tried_member_by_member(zonal, cloud, emulator):
    zonal.group()
    emulator.fail("instanceGroupManagers.createInstances", status=403, reason="forbidden", times=99)
    assert sorted(Crowd(zonal).apply(everyone())) == NAMES
    assert len(cloud.calls("createInstances")) == 1


def test_two_resources_for_one_name_do_not_both_get_it(zonal):
    zonal.group()
    crowd = Crowd(zonal)
    errors = crowd.apply({"first": {"name": "a"}, "second": {"name": "a"}})
    assert list(errors) == ["second"]
    assert "import {" in errors["second"]
    assert (crowd.members["first"]["name"], crowd.members["second"].state) == ("a", None)


def test_a_wave_fills_a_bulk_group(zonal, cloud):
    zonal.group(**BULK_MODE)
    assert Crowd(zonal).apply(everyone()) == {}
    assert sorted(cloud.vms()) == NAMES


def test_an_impatient_member_does_not_end_the_call_of_the_others(zonal, emulator):
    zonal.group()
    emulator.fail("instanceGroupManagers.createInstances", status=503, reason="backendError", times=4)
    crowd = Crowd(zonal)
    assert list(crowd.apply({"a": {"timeouts": {"create": "1ms"}}, "b": {}})) == ["a"]
    assert crowd.members["b"]["name"] == "b"


def test_readers_share_one_listing_until_we_write(zonal, cloud):
    zonal.group()
    crowd = Crowd(zonal)
    crowd.apply(everyone())
    member = crowd.members["n0"]
    _, planned, full = member._plan(member.config | {"preserved_state": metadata(k="v")}, refresh=False)
    before = len(cloud.calls("listPerInstanceConfigs"))

    async def read_write_read():
        provider = zonal.driver.provider
        for read in crowd.reads():
            await read
        listings = len(cloud.calls("listPerInstanceConfigs")) - before
        await provider.apply(member.type_name, member.state, planned, full)
        return listings, await provider.read(member.type_name, member.stored)

    listings, outcome = zonal.driver.run(read_write_read())
    assert (listings, outcome.stored.state["preserved_state"][0]["metadata"]) == (1, {"k": "v"})


def test_a_failed_listing_drops_nobody(zonal, emulator):
    zonal.group()
    crowd = Crowd(zonal)
    crowd.apply(everyone())
    emulator.fail("instanceGroupManagers.listPerInstanceConfigs", status=403, reason="forbidden")
    assert all(each.diagnostics and each.stored.state for each in crowd.run(crowd.reads()))


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lost_answer_restarts_each_vm_once(zonal, cloud, emulator, when):
    zonal.group()
    crowd = Crowd(zonal)
    crowd.apply(everyone())
    emulator.settle()
    emulator.fail("instanceGroupManagers.applyUpdatesToInstances", when=when, status=503, reason="backendError")
    assert crowd.apply(everyone(minimal_action="RESTART", preserved_state=metadata(k="v"))) == {}
    assert len(cloud.calls("applyUpdatesToInstances")) == (2 if when == "before" else 1)
    assert {zonal.metadata_of(name)["k"] for name in NAMES} == {"v"}


def test_a_filter_that_google_refuses_falls_back_to_the_whole_listing(zonal, emulator):
    zonal.group()
    emulator.fail("instanceGroupManagers.listManagedInstances", status=400, reason="invalid")
    assert Crowd(zonal).apply(everyone()) == {}


@pytest.mark.parametrize(("minimal", "errors"), [("NONE", 0), ("RESTART", 1)])
def test_new_metadata_is_waited_for_only_if_the_vm_stops(tmp_path, minimal, errors):
    (scenario := tmp_path / "frozen.toml").write_text('version = 1\n[clock]\nmode = "manual"\n[timing]\noperation = 0')
    with BackgroundEmulator(scenario=scenario) as emulator, closing(Driver(emulator.endpoint)) as driver:
        site = Site(driver, Cloud(emulator), regional=False)
        site.group()
        member = site.single("a", minimal_action=minimal, timeouts={"update": "1s"})
        step = member.edit(preserved_state=metadata(k="v"), check=False)
        assert (len(step.errors), member["status"]) == (errors, "APPLYING")
