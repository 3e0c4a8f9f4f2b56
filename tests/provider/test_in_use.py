"""Replacing what another resource uses, which Google would refuse halfway through the apply."""

from pathlib import Path

import pytest

from gcefleet.provider.context import PlanContext
from gcefleet.terraform.values import UNKNOWN
from tests.compute.disruption.witness import destroy_plan
from tests.compute.rules import cases_vm_parts as parts
from tests.e2e.official.samples_capacity import LIMITS, reservation
from tests.e2e.official.samples_networking import FIREWALL, HEALTH_CHECK, NETWORK, SUBNETWORK
from tests.support.group_site import Site, summaries
from tests.support.life_cycle import create_sample
from tests.support.template_configs import template
from tests.support.vm_site import vm

REFUSED = ["A resource in use cannot be replaced"]
SPREAD = {"name": "near", "group_placement_policy": [{"availability_domain_count": 2}]}
HELD = reservation(name="held", specific_reservation_required=True)


def replaced(driver, resource):
    """Starts a command that replaces it under the same name."""
    driver.configure()
    resource.tainted = True
    assert resource.plan().action == "replace"


@pytest.mark.parametrize(
    ("kind", "config", "using"),
    [
        ("resource_policy", SPREAD, lambda it: {"resource_policies": [it["self_link"]]}),
        ("network", {"name": "vpc"}, lambda it: {"network_interface": [{"network": "vpc"}]}),
        (
            "subnetwork",
            SUBNETWORK | {"network": "default"},
            lambda it: {"network_interface": [{"subnetwork": "nodes"}]},
        ),
        (
            "address",
            {"name": "front"},
            lambda it: {"network_interface": [{"network": "default", "access_config": [{"nat_ip": it["address"]}]}]},
        ),
        ("reservation", HELD, lambda it: parts.NAMING),
    ],
)
def test_a_plan_refuses_to_replace_what_a_vm_holds(driver, kind, config, using):
    used = driver.create(kind, **config)
    solo, other = driver.create("instance", **vm(**using(used))), driver.create("instance", **vm(name="other"))

    replaced(driver, used)

    assert summaries(solo.plan(check=False).errors) == REFUSED
    assert other.plan().action == "no-op"
    assert solo.plan(solo.config | {"hostname": "solo.example.com"}).action == "replace"


@pytest.mark.parametrize(
    ("kind", "config", "using"),
    [
        ("instance_template", template(), lambda link: {"version": [{"instance_template": link}]}),
        ("target_pool", {"name": "web"}, lambda link: {"target_pools": [link]}),
        (
            "health_check",
            HEALTH_CHECK,
            lambda link: {"auto_healing_policies": [{"health_check": link, "initial_delay_sec": 60}]},
        ),
    ],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_a_plan_refuses_to_replace_what_a_group_holds(driver, cloud, kind, config, using, is_known):
    used = driver.create(kind, **config)
    group = Site(driver, cloud, False).group(**using(used["self_link"]))

    replaced(driver, used)

    config = group.config | using(used["self_link"] if is_known else UNKNOWN)
    assert summaries(group.plan(config, check=False).errors) == REFUSED


@pytest.mark.parametrize(("size", "errors"), [(1, REFUSED), (0, [])])
def test_members_hold_what_their_template_names(driver, cloud, size, errors):
    nodes = driver.create("subnetwork", **SUBNETWORK | {"network": "default"})
    web = driver.create("instance_template", **template(network_interface=[{"subnetwork": "nodes"}]))
    group = Site(driver, cloud, False).group(version=[{"instance_template": web["self_link"]}], target_size=size)

    replaced(driver, nodes)
    web.plan()

    assert summaries(group.plan(check=False).errors) == errors


@pytest.mark.parametrize(
    ("name", "lifecycle", "severity"),
    [
        ("near", "", "error"),
        ("near", "replace_triggered_by = [google_compute_resource_policy.near]", "warning"),
        ("far", "", "error"),
        ("far", "create_before_destroy = true", "warning"),
    ],
)
def test_a_lifecycle_block_that_may_mend_it_leaves_a_warning(driver, monkeypatch, name, lifecycle, severity):
    policy = driver.create("resource_policy", **SPREAD)
    solo = driver.create("instance", **vm(resource_policies=[policy["self_link"]]))
    driver.configure()
    monkeypatch.setattr(
        PlanContext, "_sources", {Path("main.tf"): f'resource "google_compute_instance" "a" {{\n{lifecycle}\n}}'}
    )

    policy.plan({"name": name, "group_placement_policy": [{"collocation": "COLLOCATED", "gpu_topology": "1x72"}]})

    said = solo.plan(vm(resource_policies=[UNKNOWN]), check=False).diagnostics
    assert [each.severity for each in said if "in use" in each.summary] == [severity]


def test_a_plan_refuses_an_edit_of_a_placement(driver):
    policy = driver.create("resource_policy", **SPREAD)

    step = policy.plan(SPREAD | {"group_placement_policy": [{"availability_domain_count": 3}]}, check=False)

    assert summaries(step.errors) == ["The policy cannot be changed"]


@pytest.mark.parametrize("spelling", ["name", "id", "self_link", UNKNOWN])
def test_an_autoscaler_is_replaced_with_its_group(driver, cloud, spelling):
    group = Site(driver, cloud, spelling == "name").group()
    kind, target = "region_autoscaler" if spelling == "name" else "autoscaler", group.state.get(spelling, group["id"])
    scaler = driver.create(kind, name="scaler", target=target, autoscaling_policy=[LIMITS])
    assert scaler.plan().action == "no-op"
    driver.configure()

    group.plan(group.config | {"base_instance_name": "other"})

    assert scaler.plan(scaler.config | {"target": UNKNOWN if spelling is UNKNOWN else target}).action == "replace"


def test_rules_and_subnetworks_are_replaced_with_their_network(driver):
    network = driver.create("network", **NETWORK)
    parts = driver.create("subnetwork", **SUBNETWORK), driver.create("firewall", **FIREWALL | {"network": "vpc"})

    replaced(driver, network)

    assert [part.plan().action for part in parts] == ["replace", "replace"]


@pytest.mark.parametrize(
    ("edit", "action", "errors"),
    [
        ({"description": "Front"}, "no-op", []),
        ({"network_tier": "STANDARD"}, "replace", ["This would release an address"]),
        ({"network_tier": "STANDARD", "deletion_policy": "DELETE"}, "replace", []),
        ({"name": "other"}, "replace", []),
    ],
)
def test_an_address_is_given_up_only_on_request(driver, edit, action, errors):
    step = create_sample(driver, "address").plan({"name": "front"} | edit, check=False)

    assert (step.action, summaries(step.errors)) == (action, errors)


@pytest.mark.parametrize("reservation_first", [True, False])
def test_a_vm_that_names_a_calendar_reservation_in_state_must_be_bound(driver, reservation_first):
    ((kind, config),), ((_, unbound),) = parts.calendar(), parts.vm("a3-highgpu-8g", parts.TERMINATE, **parts.NAMING)
    plans = [(driver.create(kind, **config), config), (driver.resource("instance"), unbound)]
    driver.configure()

    errors = [
        each
        for one, config in plans[:: 1 if reservation_first else -1]
        for each in one.plan(config, check=False).errors
    ]

    assert ["RESERVATION_BOUND" in each.detail for each in errors] == [True]


@pytest.mark.parametrize("step", [1, -1], ids=["template first", "group first"])
@pytest.mark.parametrize(("policy", "errors"), [("ABANDON", ["A resource in use cannot be destroyed"]), ("DELETE", [])])
def test_what_an_abandoned_resource_uses_is_not_destroyed(driver, cloud, step, policy, errors):
    web = driver.create("instance_template", **template())
    group = Site(driver, cloud, False).group(version=[{"instance_template": web["id"]}], deletion_policy=policy)
    driver.configure()

    said = [each for resource in [web, group][::step] for each in destroy_plan(resource).errors]

    assert summaries(said) == errors
