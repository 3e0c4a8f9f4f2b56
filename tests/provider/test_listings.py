"""A refresh of many resources of one collection reads them from its list."""

import asyncio
import copy
import random
from collections import Counter
from contextlib import closing

import pytest

from gcefleet.client import listings
from gcefleet.client.urls import RECORDER_VARIABLE
from gcefleet.commands.cassettes import format as cassettes
from gcefleet.commands.cassettes.player import Player
from gcefleet.commands.cassettes.recorder import Recorder
from gcefleet.commands.cassettes.server import serving
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.images import DiskImage
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Collected
from gcefleet.emulator.api import Emulator
from gcefleet.emulator.catalog.images import public_families
from gcefleet.model import Place
from gcefleet.terraform.command import Command
from gcefleet.terraform.plugin.interface import Stored
from tests.e2e.official.samples import SAMPLES
from tests.support.cloud import IN_ZONE
from tests.support.life_cycle import create_sample
from tests.support.terraform import PROJECT
from tests.support.vm_site import boot, stoppable

PAGE = 20


def numbered(count, stem="web-"):
    return [f"{stem}{number:03}" for number in range(count)]


def vms(driver, names, **more):
    return [driver.create("instance", **stoppable(name=name, **more)) for name in names]


def disks(driver, names):
    return [driver.create("disk", name=name, size=10) for name in names]


def strangers(cloud, names):
    for name in names:
        cloud.request("POST", f"{IN_ZONE}/disks", {"name": name})


def read(driver, resource):
    return driver.provider.read(resource.type_name, copy.deepcopy(resource.stored))


def refresh(driver, emulator, resources, at_once=10):
    """In one command, and in no order. Returns the outcomes by name."""

    async def all_of_them():
        turns = asyncio.Semaphore(at_once)

        async def one(resource):
            async with turns:
                return name_of(resource["id"]), await read(driver, resource)

        return dict(await asyncio.gather(*map(one, random.Random(1).sample(resources, len(resources)))))

    emulator.settle()
    emulator.calls.clear()
    return driver.run(all_of_them())


def calls(emulator):
    return Counter(call.method_id for call in emulator.calls)


def is_unchanged(resources, outcomes):
    return all(outcomes[name_of(each["id"])] == (each.stored, [], ()) for each in resources)


@pytest.fixture
def lists(monkeypatch):
    """Makes pages short, and counts what they held. With `stale`, a list answers as it did when that was set."""
    handle = Emulator.handle

    class Lists:
        items, stale = 0, None

    def shortened(self, method, path, query, payload, held=False):
        collection = path.rpartition("/")[2]
        if method != "GET" or collection not in ("instances", "disks"):
            return handle(self, method, path, query, payload, held)
        status, page = handle(self, method, path, query | {"maxResults": str(PAGE)}, payload, held)
        page = Lists.stale[collection] if Lists.stale else page
        Lists.items += len(page.get("items", ()))
        return status, page

    monkeypatch.setattr(Emulator, "handle", shortened)
    return Lists


@pytest.mark.parametrize("at_once", [1, 10])
def test_many_vms_and_their_boot_disks_take_a_few_calls(driver, emulator, at_once):
    fleet = vms(driver, numbered(30))

    assert is_unchanged(fleet, refresh(driver, emulator, fleet, at_once))
    assert calls(emulator)["instances.list"] == calls(emulator)["disks.list"] == 1
    assert len(emulator.calls) <= 2 * listings.FEW + 2


def test_a_few_take_no_more_calls_than_under_the_official_provider(driver, emulator):
    fleet = vms(driver, numbered(3)) + disks(driver, numbered(3, "web-0-data-"))
    for each in fleet:
        each.stored = each.stored._replace(private=b"")

    refresh(driver, emulator, fleet)

    assert calls(emulator) == {"instances.get": 3, "disks.get": 6}


def test_an_image_of_ones_own_is_read_once(driver, emulator, cloud):
    source = "projects/debian-cloud/global/images/family/debian-12"
    cloud.write("POST", "global/images", {"name": "build-1", "family": "golden", "sourceImage": source})
    fleet = vms(driver, numbered(3), boot_disk=boot(image="golden"))
    for each in fleet:
        each.stored = each.stored._replace(private=b"")

    outcomes = refresh(driver, emulator, fleet)

    assert calls(emulator)["images.get"] == 1
    assert all(b"golden" in each.stored.private for each in outcomes.values())


@pytest.mark.parametrize(
    "project", ["centos-cloud", "debian-cloud", "rhel-cloud", "rocky-linux-cloud", "ubuntu-os-cloud"]
)
def test_the_images_that_are_never_read_show_their_family_by_name(project):
    families = public_families()[project]
    images = {name: f"projects/{project}/global/images/{each.newest}" for name, each in families.items()}

    assert images
    assert all(DiskImage().same(image, f"{project}/{name}", Place(PROJECT)) for name, image in images.items())


def test_a_listing_goes_on_over_its_pages(driver, emulator, lists):
    fleet = disks(driver, numbered(3 * PAGE))

    assert is_unchanged(fleet, refresh(driver, emulator, fleet, at_once=1))
    assert lists.items == len(fleet)
    assert calls(emulator)["disks.get"] <= len(fleet) / 2


def test_other_peoples_resources_are_not_listed(driver, emulator, cloud, lists):
    strangers(cloud, [*numbered(PAGE, "api-"), *numbered(PAGE, "web-9")])
    fleet = disks(driver, [*numbered(9), *numbered(9, "db-")])

    assert is_unchanged(fleet, refresh(driver, emulator, fleet))
    assert 0 < lists.items <= len(fleet)


def test_a_few_among_many_with_like_names_cost_one_page(driver, emulator, cloud, lists):
    strangers(cloud, numbered(10 * PAGE, "web-0"))
    fleet = disks(driver, [f"web-{number}00" for number in range(1, 10)])

    assert is_unchanged(fleet, refresh(driver, emulator, fleet))
    assert lists.items == PAGE


def test_names_with_nothing_in_common_are_listed_once_there_are_many(driver, emulator):
    fleet = disks(driver, [f"{first}{second}-disk" for first in "abcdefgh" for second in "aeiou"])

    assert is_unchanged(fleet, refresh(driver, emulator, fleet))
    assert calls(emulator) == {"disks.get": listings.CALLS_BEFORE_ALL, "disks.list": 1}


@pytest.mark.parametrize(
    ("status", "reason"), [(403, "forbidden"), (403, "rateLimitExceeded"), (404, "notFound"), (503, "busy")]
)
def test_a_list_that_fails_is_given_up(driver, emulator, status, reason):
    fleet = disks(driver, numbered(25))
    emulator.fail("disks.list", status, reason, "Required 'compute.disks.list' permission", times=1000)

    assert is_unchanged(fleet, refresh(driver, emulator, fleet))
    assert calls(emulator)["disks.get"] == 25
    assert calls(emulator)["disks.list"] == (2 if status == 503 else 1)


@pytest.mark.parametrize("page", [{"items": None}, {"items": [{}], "nextPageToken": "again"}, {"items": ["web-001"]}])
def test_a_page_that_makes_no_sense_costs_only_the_saving(driver, emulator, lists, page):
    fleet = disks(driver, numbered(12))
    lists.stale = {"disks": page}

    assert is_unchanged(fleet, refresh(driver, emulator, fleet))
    assert calls(emulator)["disks.get"] == 12


def test_the_debug_log_only_counts_what_was_listed(driver, emulator, cloud, caplog):
    fleet = disks(driver, numbered(12))
    strangers(cloud, ["web-0-of-another-team"])
    caplog.set_level("DEBUG", "gcefleet.client")
    driver.configure()

    refresh(driver, emulator, fleet)

    assert '{"items": 13}' in caplog.text
    assert "another-team" not in caplog.text


def test_a_test_run_lists_nothing(driver, emulator):
    fleet = disks(driver, numbered(12))
    driver.provider._state.command = Command(name="test")

    refresh(driver, emulator, fleet)

    assert calls(emulator) == {"disks.get": 12}


def test_each_further_zone_takes_one_call(driver, emulator):
    roles = ["billing", "search", "ledger", "queue", "cache", "proxy", "auth", "mail", "logs", "files", "jobs", "chat"]
    fleet = [driver.create("disk", name=f"db-{role}", zone=f"us-central1-{zone}") for role in roles for zone in "abc"]

    refresh(driver, emulator, fleet)

    assert calls(emulator) == {"disks.get": listings.FEW, "disks.list": 3}


def test_attachments_come_from_the_list_of_their_vms(driver, emulator):
    pairs = zip(vms(driver, numbered(12)), disks(driver, numbered(12, "data-")), strict=True)
    joined = [driver.create("attached_disk", instance=vm["id"], disk=disk["id"]) for vm, disk in pairs]

    assert is_unchanged(joined, refresh(driver, emulator, joined))
    assert calls(emulator) == {"instances.get": listings.FEW, "instances.list": 1}


def test_what_is_gone_or_changed_is_read_by_itself(driver, emulator, cloud):
    fleet = vms(driver, numbered(20))
    for name in numbered(4):
        cloud.write("DELETE", f"{IN_ZONE}/instances/{name}")
    for name in numbered(8)[4:]:
        cloud.write("POST", f"{IN_ZONE}/disks/{name}/resize", {"sizeGb": "77"})

    outcomes = refresh(driver, emulator, fleet)

    assert [outcomes[name].stored.state for name in numbered(4)] == [None] * 4
    sizes = [outcomes[name].stored.state["boot_disk"][0]["initialize_params"][0]["size"] for name in numbered(8)[4:]]
    assert sizes == [77] * 4
    assert is_unchanged(fleet[8:], outcomes)
    assert {call.path.rpartition("/")[2] for call in emulator.calls} >= set(numbered(8))


@pytest.mark.parametrize(
    "edit",
    [
        {"labels": {"team": "db"}},
        {"tags": None},
        {"min_cpu_platform": "AUTOMATIC"},
        {"boot_disk": boot()},
        {"machine_type": "n2-standard-8"},
        {"desired_status": "TERMINATED"},
        {"boot_disk": boot(size=77, labels={"a": "b"})},
        {"boot_disk": boot(image="debian-cloud/debian-11")},
    ],
    ids=str,
)
def test_a_list_that_lags_behind_the_last_apply_changes_nothing(driver, emulator, cloud, lists, edit):
    fleet = vms(
        driver, numbered(12), tags=["old"], min_cpu_platform="Intel Ice Lake", boot_disk=boot(labels={"a": "b"})
    )
    stale = {collection: cloud.get(f"{IN_ZONE}/{collection}") for collection in ("instances", "disks")}
    fleet += vms(driver, numbered(14)[12:])
    for each in fleet[:12]:
        each.edit(**edit)
    truth = refresh(driver, emulator, fleet)
    lists.stale = stale

    assert refresh(driver, emulator, fleet) == truth
    assert calls(emulator)["instances.list"]


def test_a_write_of_the_same_process_is_seen(driver, emulator):
    """With the state from before the write, with which the old listing agrees."""
    *others, last = disks(driver, numbered(8))
    grown = Stored(last.state | {"size": 20}, last.stored.private)

    async def command():
        for each in others:
            await read(driver, each)
        await driver.provider.apply(last.type_name, last.state, grown, grown.state)
        return await read(driver, last)

    assert driver.run(command()).stored.state["size"] == 20
    assert calls(emulator)["disks.list"] == 1


def test_disks_that_were_stored_before_their_vms_still_come_from_the_list(driver, emulator):
    data = disks(driver, numbered(12, "data-"))
    driver.create("instance", **stoppable(attached_disk=[{"source": each["id"]} for each in data]))

    outcomes = refresh(driver, emulator, data)

    assert all(len(each.stored.state["users"]) == 1 for each in outcomes.values())
    assert calls(emulator) == {"disks.get": listings.FEW, "disks.list": 1}


def test_a_recording_holds_only_the_resources_that_were_refreshed(driver, emulator, monkeypatch, tmp_path):
    fleet = disks(driver, numbered(12))[:-1]
    with closing(cassettes.Writer(tmp_path / "plan.jsonl")) as writer, serving(Recorder(writer)) as address:
        monkeypatch.setenv(RECORDER_VARIABLE, address)
        driver.configure()
        refresh(driver, emulator, fleet)
    monkeypatch.delenv(RECORDER_VARIABLE)
    assert "web-011" not in (tmp_path / "plan.jsonl").read_text()

    with serving(player := Player(cassettes.read(tmp_path / "plan.jsonl"))) as address:
        driver.configure(compute_custom_endpoint=f"{address}/compute/v1/")
        assert is_unchanged(fleet, refresh(driver, emulator, fleet))
        driver.configure()
    assert (player.problems, emulator.calls) == ([], [])


def _is_collected(sample):
    return issubclass(RESOURCES[f"google_compute_{SAMPLES[sample].kind}"], Collected)


@pytest.mark.parametrize(
    "sample", [name for name in SAMPLES if _is_collected(name) and "pool" not in SAMPLES[name].kind]
)
def test_every_type_reads_the_same_from_a_list(driver, emulator, monkeypatch, sample):
    resource = create_sample(driver, sample)
    emulator.settle()
    resource.refresh()
    alone = refresh(driver, emulator, [resource])
    monkeypatch.setattr(listings, "FEW", 0)
    monkeypatch.setattr(listings, "FAMILY", 1)

    assert refresh(driver, emulator, [resource]) == alone
    kind = RESOURCES[resource.type_name]
    path = kind(resource.state).path()
    assert any(call.path.endswith(path.rpartition("/")[0]) for call in emulator.calls) != kind.is_read_alone
    assert kind.is_read_alone or not any(f"{path}/" in call.path for call in emulator.calls)


def test_a_list_that_hangs_is_given_up_everywhere_and_for_good(driver, emulator, monkeypatch):
    fleet = [driver.create("disk", name=name, zone=f"us-central1-{zone}") for name in numbered(8) for zone in "abc"]
    monkeypatch.setattr(listings, "PAGE_SECONDS", 0)
    pages, fetch = [], listings._Collection._fetch_page
    monkeypatch.setattr(listings._Collection, "_fetch_page", lambda *given: pages.append(given) or fetch(*given))

    async def command():
        for each in fleet:
            await read(driver, each)
        driver.provider._shared.forget_answers()  # As age does.
        return [await read(driver, each) for each in fleet]

    assert [each.stored for each in driver.run(command())] == [each.stored for each in fleet]
    assert len(pages) == listings.ATTEMPTS


def test_a_location_is_not_listed_whole_for_one_resource(driver, emulator, cloud):
    names = [f"{first}{second}-disk" for first in "abcdef" for second in "aeiou"]
    zones = [each["name"] for each in cloud.get("zones")["items"]]
    fleet = [driver.create("disk", name=name, zone=zone) for name, zone in zip(names, zones, strict=False)]

    refresh(driver, emulator, fleet)

    assert calls(emulator) == {"disks.get": len(names)}
