"""Firewall rules."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples_networking import FIREWALL
from tests.support.life_cycle import change_in_place, create_sample


def test_what_is_removed_leaves_the_rule(driver, cloud):
    rule = create_sample(driver, "full firewall")
    gone = dict.fromkeys(("description", "source_ranges", "target_tags", "disabled"))
    change_in_place(rule, allow=[{"protocol": "udp", "ports": ["53"]}], priority=0, log_config=[], **gone)

    actual = cloud.get(rule["id"])
    assert actual["allowed"] == [{"IPProtocol": "udp", "ports": ["53"]}]
    assert not any(actual.get(key) for key in ("description", "sourceRanges", "targetTags", "disabled", "priority"))
    assert not actual["logConfig"].get("enable")


def test_tags_give_way_to_service_accounts(driver, cloud):
    rule, account = create_sample(driver, "firewall"), "jump@example.iam.gserviceaccount.com"
    change_in_place(rule, source_tags=None, source_service_accounts=[account])

    actual = cloud.get(rule["id"])
    assert (actual.get("sourceTags"), actual["sourceServiceAccounts"]) == (None, [account])


def test_drift_is_undone(driver, cloud):
    rule = create_sample(driver, "firewall")
    cloud.write("PATCH", rule["id"], {"sourceRanges": ["8.8.8.0/24"], "disabled": True})

    assert rule.apply().action == "update"
    assert not any(cloud.get(rule["id"]).get(key) for key in ("sourceRanges", "disabled"))


def test_other_spellings_are_no_change(driver):
    rule = create_sample(driver, "firewall", source_ranges=["2001:db8::/32"])

    step = rule.edit(allow=[{"protocol": "TCP"}], source_ranges=["2001:DB8:0::/32"], network=rule["network"])
    assert step.action == "no-op"


def test_the_older_logging_switch(driver, cloud):
    rule = create_sample(driver, "firewall", enable_logging=True)
    assert (rule.plan().action, cloud.get(rule["id"])["logConfig"]["enable"]) == ("no-op", True)

    change_in_place(rule, enable_logging=False)
    assert not cloud.get(rule["id"])["logConfig"].get("enable")
    change_in_place(rule, enable_logging=None, log_config=[{"metadata": "EXCLUDE_ALL_METADATA"}])
    assert cloud.get(rule["id"])["logConfig"] == {"enable": True, "metadata": "EXCLUDE_ALL_METADATA"}


@pytest.mark.parametrize(
    ("changes", "summary"),
    [
        ({"source_tags": None}, "An ingress rule needs a source"),
        ({"deny": [{"protocol": "udp"}]}, "Conflicting arguments"),
        ({"target_service_accounts": ["a@example.com"]}, "Conflicting arguments"),
        ({"enable_logging": False, "log_config": [{"metadata": "EXCLUDE_ALL_METADATA"}]}, "Conflicting arguments"),
    ],
)
def test_plan_errors(driver, changes, summary):
    for rule in (driver.resource("firewall"), create_sample(driver, "firewall")):
        assert [each.summary for each in rule.plan(FIREWALL | changes, check=False).errors] == [summary]


def test_an_unknown_source_is_a_source(driver):
    assert driver.resource("firewall").plan(FIREWALL | {"source_tags": UNKNOWN}).action == "create"


def test_a_rule_that_stays_open_says_so(driver):
    rule = create_sample(driver, "firewall", source_ranges=["0.0.0.0/0"])
    step = rule.edit(source_ranges=None)

    assert (step.action, [each.summary for each in step.warnings]) == (
        "no-op",
        ["The rule still matches every address"],
    )
