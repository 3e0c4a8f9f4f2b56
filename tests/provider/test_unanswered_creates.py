"""An insert whose answer never arrives is ours only if Google carried out that very request."""

from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples import template

POLICY = {"name": "close", "group_placement_policy": [{"collocation": "COLLOCATED"}], "timeouts": {"create": "300ms"}}


def test_what_may_have_been_made_is_in_state_and_is_kept(driver, emulator, cloud):
    emulator.fail("resourcePolicies.insert", 503, "backendError", times=1000, when="after")
    policy = driver.resource("resource_policy")

    [problem] = policy.apply(POLICY, check=False).errors
    assert (policy.tainted, "The next apply keeps it" in problem.detail) == (True, True)

    policy.edit(timeouts=None)
    assert policy["self_link"].endswith("/resourcePolicies/close")
    assert cloud.calls("resourcePolicies.delete") == []


def test_a_create_that_finished_while_polling_failed_succeeds(driver, emulator):
    emulator.fail("regionOperations.wait", 503, "backendError", times=1000, when="after")

    assert driver.create("resource_policy", **POLICY)["self_link"]


def test_somebody_elses_of_the_same_name_is_not_adopted(driver, emulator):
    driver.create("resource_policy", **POLICY | {"timeouts": None})
    emulator.fail("resourcePolicies.insert", 503, "backendError", times=1000)
    policy = driver.resource("resource_policy")

    assert policy.apply(POLICY, check=False).errors
    assert policy.state is None


def test_an_insert_that_was_never_sent_is_not_said_to_be_in_doubt(driver, closed_port):
    driver.configure(compute_custom_endpoint=f"http://127.0.0.1:{closed_port}/compute/v1/")

    [problem] = driver.resource("resource_policy").apply(POLICY | {"timeouts": None}, check=False).errors

    assert problem.detail.endswith("connection refused.")


def test_a_read_says_that_the_providers_project_is_unknown(driver):
    driver.configure(project=UNKNOWN)

    [problem] = driver.data("image", family="debian-12", check=False).errors

    assert (problem.summary, problem.path) == ("Unknown project", ("project",))


def test_an_incomplete_link_is_pointed_at(driver):
    driver.configure(region=None, zone=None)
    config = template(network_interface=[{"subnetwork": "default"}])

    [problem] = driver.resource("instance_template").apply(config, check=False).errors

    assert problem.path == ("network_interface", 0, "subnetwork")
