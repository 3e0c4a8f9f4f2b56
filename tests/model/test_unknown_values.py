"""Values that are unknown when the plan is made, where another value would replace the resource."""

import pytest

from gcefleet.provider import context
from gcefleet.terraform.command import Command
from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples import ALL_SAMPLES
from tests.support.group_site import Site, summaries
from tests.support.template_configs import template
from tests.support.terraform import ZONE
from tests.support.vm_site import boot, vm

ASSUMED = ["An unknown value is taken to be unchanged"]


def made(driver, name):
    """A sample in state, before a new command."""
    sample = ALL_SAMPLES[name]
    for needed in sample.needs:
        driver.create(ALL_SAMPLES[needed].kind, **ALL_SAMPLES[needed].config)
    resource = driver.create(sample.kind, **sample.config)
    driver.configure()
    return resource


@pytest.mark.parametrize("name", {sample.kind: name for name, sample in ALL_SAMPLES.items()}.values())
def test_an_unknown_location_is_taken_to_be_unchanged(driver, name):
    resource = made(driver, name)
    unknown = {part: UNKNOWN for part in ("project", "region", "zone") if resource.state.get(part)}

    step = resource.plan(resource.config | unknown, refresh=False)

    assert (step.action, summaries(step.warnings)) == ("no-op", ASSUMED)


@pytest.mark.parametrize(
    ("zones", "action"),
    [
        (UNKNOWN, "no-op"),
        ([UNKNOWN, UNKNOWN], "no-op"),
        ([ZONE, UNKNOWN], "no-op"),
        (["us-central1-f", UNKNOWN], "replace"),
        ([UNKNOWN], "replace"),
    ],
)
def test_unknown_zones_replace_a_group_only_if_they_cannot_be_the_same(driver, cloud, zones, action):
    group = Site(driver, cloud, True).group(distribution_policy_zones=[ZONE, "us-central1-b"])

    assert group.plan(group.config | {"distribution_policy_zones": zones}).action == action


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        *(("full address", each) for each in ("name", "subnetwork", "address", "address_type")),
        *(("full subnetwork", each) for each in ("network", "description")),
        *(("disk", each) for each in ("name", "type", "description", "image", "disk_encryption_key")),
        ("reservation", "specific_reservation"),
        ("resize request", "instance_group_manager"),
    ],
)
def test_no_other_unknown_gives_up_what_is_held(driver, name, attribute):
    resource = made(driver, name)

    assert resource.plan(resource.config | {attribute: UNKNOWN}).action == "no-op"


@pytest.mark.parametrize(
    ("edit", "action"),
    [
        ({"boot_disk": boot(image=UNKNOWN)}, "no-op"),
        ({"hostname": UNKNOWN, "tags": UNKNOWN}, "update"),
        ({"name": UNKNOWN}, "replace"),
        ({"metadata_startup_script": UNKNOWN}, "replace"),
    ],
)
def test_a_vm_is_rebuilt_only_for_an_unknown_name_or_script(driver, edit, action):
    assert driver.create("instance", **vm()).plan(vm(**edit)).action == action


def test_a_replacement_for_another_reason_leaves_the_zone_open(driver):
    step = driver.create("instance", **vm()).plan(vm(zone=UNKNOWN, hostname="solo.example.com"))

    assert (step.replacing, step.state["zone"]) == ([("hostname",)], UNKNOWN)
    assert ASSUMED[0] not in summaries(step.warnings)


@pytest.mark.parametrize("replaced", [False, True])
def test_an_unknown_link_replaces_when_the_plan_replaces_its_target(driver, replaced):
    web = driver.create("instance_template", **template())
    solo = driver.create("instance_from_template", name="solo", source_instance_template=web["self_link"])
    driver.configure()

    web.plan(template(description="New" if replaced else None))

    step = solo.plan(solo.config | {"source_instance_template": UNKNOWN})
    assert step.action == ("replace" if replaced else "no-op")


def test_a_new_subnetwork_elsewhere_in_the_plan_costs_no_address(driver):
    address = made(driver, "full address")
    driver.resource("subnetwork").plan({"name": "other", "network": "vpc", "ip_cidr_range": "10.78.0.0/22"})

    assert address.plan(address.config | {"subnetwork": UNKNOWN}).action == "no-op"


def test_a_value_that_did_change_stops_the_apply_with_its_name(driver, monkeypatch):
    solo = driver.create("instance", **vm())
    driver.configure()
    monkeypatch.setattr(context.PlanContext, "_command", Command(name="apply"))
    moved = vm(zone="us-central1-b", tags=["ssh"])

    (refusal,) = solo.plan(moved, refresh=False, check=False).errors

    assert (refusal.summary, refusal.path) == ("A value changed during the apply", ("zone",))
    assert solo.plan(moved).action == "replace"
