"""Replacements that no edit asked for, and deletions that are sure to be refused."""

import pytest

from tests.support.vm_site import vm

NEAR = {"name": "near", "group_placement_policy": [{"collocation": "COLLOCATED"}]}


def test_a_tainted_vm_is_said_to_be_recreated(driver):
    solo = driver.create("instance", **vm())
    driver.configure()
    solo.tainted = True

    (said,) = solo.plan().warnings
    assert "recreate 1 VM (solo)" in said.detail


def test_a_replacement_for_an_edit_is_announced_once(driver):
    solo = driver.create("instance", **vm())

    assert len(solo.plan(vm(hostname="solo.example.com")).warnings) == 1


def test_a_new_vm_is_not_taken_for_one_that_was_refreshed(driver):
    driver.create("instance", **vm()).refresh()

    assert not driver.resource("instance").plan(vm(zone="us-central1-b")).warnings


@pytest.mark.parametrize("tainted", [False, True])
def test_a_plan_refuses_to_replace_what_may_not_be_deleted(driver, tainted):
    policy = driver.create("resource_policy", **NEAR, deletion_policy="PREVENT")
    policy.tainted = tainted

    (refusal,) = policy.plan(NEAR | {"name": "near" if tainted else "far"}, check=False).errors
    assert (refusal.summary, refusal.path) == ("Destroy is not allowed", ("deletion_policy",))


def test_a_plan_refuses_to_destroy_what_may_not_be_deleted(driver):
    policy = driver.create("resource_policy", **NEAR, deletion_policy="PREVENT")

    (refusal,) = policy._call("plan", policy.stored, None, None).diagnostics
    assert refusal.summary == "Destroy is not allowed"
