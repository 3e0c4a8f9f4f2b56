"""Templates that groups use, and templates whose image family moves on."""

import pytest

from gcefleet.compute import resource
from tests.support.group_site import site_fixture, summaries
from tests.support.template_configs import GLOBAL, KINDS, template
from tests.support.terraform import PROJECT

site = site_fixture()
EDIT = {"metadata": {"release": "2"}}


def running(*templates):
    versions = [{"name": f"v{index}", "instance_template": each["self_link"]} for index, each in enumerate(templates)]
    return [versions[0], *(version | {"target_size": [{"fixed": 1}]} for version in versions[1:])]


@pytest.mark.parametrize("kind", KINDS)
def test_the_plan_says_that_a_fixed_name_cannot_be_reused(site, driver, kind):
    node = driver.create(kind, **template())
    assert node.plan(node.config | EDIT).warnings == []
    site.group(version=running(node))
    assert node.plan().warnings == []

    (caution,) = node.plan(node.config | EDIT).warnings
    assert caution.path == ("name",)
    assert all(words in caution.detail for words in (site.path, "cannot be reused", "name_prefix"))


def test_the_plan_warns_of_the_order_for_a_generated_name(site, driver):
    stable, canary = (driver.create(GLOBAL, **template(name=None, name_prefix="node-")) for _ in range(2))
    group = site.group(version=running(stable, canary))
    (caution,) = canary.plan(canary.config | EDIT).warnings
    assert site.path in caution.detail
    assert "create_before_destroy" in caution.detail

    group.edit(version=running(stable))
    assert canary.plan(canary.config | EDIT).warnings == []


def test_without_the_right_to_list_groups_a_template_is_still_read(driver, emulator):
    node = driver.create(GLOBAL, **template())
    emulator.fail("instanceGroupManagers.aggregatedList", status=403, reason="forbidden")
    assert node.plan().action == "no-op"


def test_a_collision_says_how_to_avoid_it(driver):
    driver.create(GLOBAL, **template())
    (failure,) = driver.resource(GLOBAL).apply(template(**EDIT), check=False).errors
    assert (failure.path, "name_prefix" in failure.detail) == (("name",), True)


@pytest.mark.parametrize(
    ("when", "reason"),
    [("before", "resourceInUseByAnotherResource"), ("operation", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")],
)
def test_a_delete_outlasts_a_group_that_is_moving_on(driver, emulator, cloud, when, reason):
    blue = driver.create(GLOBAL, **template())
    emulator.fail("instanceTemplates.delete", status=400, reason=reason, times=2, when=when)
    blue.destroy()
    assert (cloud.get("global/instanceTemplates/web"), len(cloud.calls("instanceTemplates.delete"))) == (None, 3)


def test_a_delete_gives_up_and_names_the_user(site, driver, monkeypatch):
    monkeypatch.setattr(resource, "PATIENCE_SECONDS", 0.2)
    blue = driver.create(GLOBAL, **template())
    site.group(version=running(blue))
    step = blue.destroy(check=False)
    assert (summaries(step.errors), blue["name"]) == (["The template is still in use"], "web")
    assert site.path in step.errors[0].detail


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", ["golden", "family/golden", f"projects/{PROJECT}/global/images/family/golden"])
def test_following_a_family_is_opt_in(driver, cloud, kind, family):
    def newest():
        return [{"source_image": driver.data("image", family="golden").state["self_link"]}]

    cloud.write("POST", "global/images", {"name": "build-1", "family": "golden"})
    head = driver.create(kind, **template(name="head", disk=[{"source_image": family}]))
    follower = driver.create(kind, **template(name="follower", disk=newest()))
    cloud.write("POST", "global/images", {"name": "build-2", "family": "golden"})

    assert head.plan().action == "no-op"
    assert follower.plan(follower.config | {"disk": newest()}).replacing == [("disk", 0, "source_image")]
