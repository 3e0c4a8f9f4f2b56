"""A replacement that could not be made, or that the same edit forbids, must not cost the old resource."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.resource import Collected
from gcefleet.model import Defaults
from gcefleet.model.schema import resource_schema
from gcefleet.provider import prerequisites
from gcefleet.provider.context import PlanContext
from gcefleet.terraform.values import UNKNOWN
from tests.support.group_site import summaries
from tests.support.template_configs import template
from tests.support.vm_site import boot, vm

FAILS, MAY_FAIL = "The replacement would fail", "The replacement may fail"
REBUILD = {"metadata_startup_script": "again"}


def booting(image):
    return {"boot_disk": [{"initialize_params": [{"image": image}]}]}


@pytest.fixture
def configured(monkeypatch):
    def configured(text):
        monkeypatch.setattr(PlanContext, "_sources", {Path("main.tf"): text})

    configured('resource "google_compute_address" "a" {}')
    return configured


@pytest.mark.usefixtures("configured")
@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (booting("debian-cloud/debain-12"), "images/family/debain-12"),
        (booting("projects/debian-cloud/global/images/gone"), "images/gone"),
        (booting("projects/debian-cloud/images/family/debian-11"), "no name of an image"),
        ({"boot_disk": boot(image="debian-cloud/debain-12", labels={"a": UNKNOWN})}, "debain-12"),
        ({"boot_disk": [{"initialize_params": [{"snapshot": "gone"}]}]}, "snapshots/gone"),
        ({"network_interface": [{"subnetwork": "gone"}]}, "subnetworks/gone"),
        ({"attached_disk": [{"source": "gone"}]}, "disks/gone"),
        ({"resource_policies": ["gone"]}, "resourcePolicies/gone"),
        ({"machine_type": "n2-standard-3"}, "machineTypes/n2-standard-3"),
        ({"machine_type": "t2a-standard-2"}, "is for X86_64"),
        ({"boot_disk": boot(image="windows-cloud/windows-2022", size=20)}, "needs 50 GB"),
    ],
)
def test_a_vm_is_not_replaced_with_one_that_cannot_be_made(driver, edit, named):
    solo = driver.create("instance", **vm())

    [problem] = solo.plan(solo.config | REBUILD | edit, check=False).errors

    assert (problem.summary, named in problem.detail) == (FAILS, True)


def test_nor_in_a_zone_to_which_only_the_provider_has_moved(driver):
    data = driver.create("disk", name="data", size=10)
    solo = driver.create("instance", **vm(attached_disk=[{"source": data["id"]}]))
    driver.configure(zone="us-central1-b")
    assert solo.plan().action == "no-op"

    planned = solo.plan(solo.config | REBUILD, check=False)

    assert ["would be in us-central1-b" in each.detail for each in planned.errors] == [True]
    assert "The replacement is in another zone" in summaries(planned.warnings)


def test_nor_in_another_project_unless_it_names_that(driver):
    solo = driver.create("instance", **vm())
    driver.configure(project="other")

    assert summaries(solo.plan(solo.config | REBUILD, check=False).errors) == ["The replacement is in another project"]
    assert solo.plan(solo.config | {"project": "other"}).action == "replace"


@pytest.mark.usefixtures("configured")
def test_nor_is_a_disk(driver):
    disk = driver.create("disk", name="data", size=10)
    [problem] = disk.plan(disk.config | {"snapshot": "gone"}, check=False).errors
    assert (problem.summary, problem.path) == (FAILS, ("snapshot",))


@pytest.mark.usefixtures("configured")
@pytest.mark.parametrize("is_tainted", [True, False])
def test_an_image_that_is_gone_matters_only_to_a_replacement(driver, cloud, is_tainted):
    source = driver.create("disk", name="source", image="debian-cloud/debian-12")
    cloud.write("POST", "global/images", {"name": "golden", "sourceDisk": source["self_link"]})
    solo = driver.create("instance", **vm(**booting("golden")))
    cloud.write("DELETE", "global/images/golden")
    assert solo.plan().action == "no-op"

    driver.configure()
    solo.tainted = is_tainted
    assert summaries(solo.plan(solo.config | ({} if is_tainted else REBUILD), check=False).errors) == [FAILS]


@pytest.mark.parametrize(
    "text",
    ['resource "google_compute_image" "a" {}', 'resource "terraform_data" "a" {\n provisioner "local-exec" {}\n}'],
)
def test_what_the_apply_may_yet_make_is_a_warning(driver, configured, text):
    solo = driver.create("instance", **vm())
    configured(text)
    assert MAY_FAIL in summaries(solo.plan(solo.config | booting("baked")).warnings)


@pytest.mark.usefixtures("configured")
def test_what_the_plan_makes_or_may_not_read_is_no_obstacle(driver, emulator):
    solo = driver.create("instance", **vm())
    driver.resource("disk").plan({"name": "new", "size": 10})
    emulator.fail("images.get", 403, "forbidden", times=100)

    planned = solo.plan(solo.config | booting("other/secret") | {"attached_disk": [{"source": "new"}]})

    assert (planned.action, MAY_FAIL in summaries(planned.warnings)) == ("replace", False)


@pytest.mark.usefixtures("configured")
@pytest.mark.parametrize(
    "edit",
    [
        {"network_interface": [{"subnetwork": "shared", "subnetwork_project": UNKNOWN}]},
        {"boot_disk": boot(image=UNKNOWN, size=UNKNOWN, type=UNKNOWN)},
        {"attached_disk": [{"source": UNKNOWN}]},
        {"guest_accelerator": [{"type": UNKNOWN, "count": UNKNOWN}]},
        {"machine_type": "n2-custom-6-12288"},
        {"metadata": {"next": "projects/p/global/images/gone"}},
        *({name: UNKNOWN} for name in ("zone", "machine_type", "boot_disk", "network_interface", "labels", "name")),
    ],
)
def test_nothing_is_guessed(driver, edit):
    solo = driver.create("instance", **vm())
    assert solo.plan(solo.config | REBUILD | edit).action == "replace"


def blank(body):
    """What is required is unknown."""
    values = {each.name: UNKNOWN if each.required else None for each in body.attributes}
    blocks = (each for each in body.blocks if each.nesting != "single")
    return values | {each.name: [blank(each.body) for _ in range(each.min_items)] for each in blocks}


def with_one_unknown(body):
    for each in (each for each in body.attributes if each.required or each.optional):
        part = {"map": {"k": UNKNOWN}, "list": [UNKNOWN], "set": [UNKNOWN]}.get(each.type[0], UNKNOWN)
        yield from (blank(body) | {each.name: value} for value in (UNKNOWN, part))
    for each in (each for each in body.blocks if each.nesting != "single"):
        values = (UNKNOWN, [UNKNOWN], *([inner] for inner in with_one_unknown(each.body)))
        yield from (blank(body) | {each.name: value} for value in values)


@pytest.mark.parametrize("type_name", [name for name in RESOURCES if issubclass(RESOURCES[name], Collected)])
def test_no_unknown_value_is_taken_for_a_link(type_name):
    kind = RESOURCES[type_name]
    session = SimpleNamespace(defaults=Defaults("p", "us-central1", "us-central1-a"), private=kind.private_type())
    for config in with_one_unknown(resource_schema(kind).body):
        sent = prerequisites._as_sent(kind(config), session)
        paths = [path for need in (prerequisites._needs(sent, session) if sent else ()) for path in need.paths]
        assert all(re.search(r"/(default|pd-standard|local-ssd)$", path) for path in paths), config


@pytest.mark.usefixtures("configured")
def test_a_template_whose_region_is_unknown_is_not_looked_for_in_the_provider_s(driver):
    solo = driver.create("instance", **vm())
    driver.resource("instance_template").plan(template(region=UNKNOWN, network_interface=[{"subnetwork": "far"}]))
    assert not solo.plan(solo.config | REBUILD | {"description": UNKNOWN}).errors


@pytest.mark.parametrize(
    "guard", [{"deletion_policy": "PREVENT"}, {"deletion_policy": "ABANDON"}, {"deletion_protection": True}]
)
def test_a_guard_stops_the_replacement_with_which_it_is_written(driver, guard):
    solo = driver.create("instance", **vm())

    [problem] = solo.plan(solo.config | {"name": "other"} | guard, check=False).errors

    assert (problem.summary, problem.path) == ("Destroy is not allowed", tuple(guard))
    assert solo.plan(solo.config | guard).action == "update"


def test_a_boot_disk_is_not_lost_in_the_edit_that_is_to_keep_it(driver):
    solo = driver.create("instance", **vm())
    edited = vm(name="other", boot_disk=[boot()[0] | {"auto_delete": False}])
    assert summaries(solo.plan(edited, check=False).errors) == ["The change would erase a disk"]


@pytest.mark.parametrize(("kind", "goes"), [("attached_disk", True), ("boot_disk", False)])
def test_only_an_unknown_boot_disk_may_be_the_old_one(driver, kind, goes):
    planned = driver.create("instance", **vm()).plan(vm(name="other", **{kind: [{"source": UNKNOWN}]}))
    assert any("Its boot disk goes with it" in each.detail for each in planned.warnings) == goes


def test_a_rename_is_told_from_a_rebuild(driver):
    solo = driver.create("instance", **vm())
    assert any("is replaced with other" in each.detail for each in solo.plan(vm(name="other")).warnings)


def test_a_snapshot_that_the_same_edit_asks_for_is_announced(driver):
    disk = driver.create("disk", name="data", size=10)
    planned = disk.plan(disk.config | {"type": "pd-ssd", "create_snapshot_before_destroy": True})
    assert any("A snapshot keeps its data" in each.detail for each in planned.warnings)
