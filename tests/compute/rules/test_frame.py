"""What holds for every rule: when it is held against a plan, and how it is turned off."""

import re
import runpy

import pytest

from gcefleet.compute.rules.check import rule_sets
from gcefleet.terraform.values import UNKNOWN
from tests.commands.check.test_official_only import CASES as OFFICIAL
from tests.commands.check.test_official_only import MOVES
from tests.compute.pools.test_pool_rules import CASES as POOL_CASES
from tests.compute.rollouts.test_rollout_plans import RULES as ROLLOUT_RULES
from tests.compute.rules import cases_groups, cases_vms
from tests.support.tools import ROOT

RULES = [rule for rules in rule_sets() for rule in rules]
RULE = "flex-start-needs-run-duration"
BROKEN = {
    "name": "flex",
    "machine_type": "g2-standard-4",
    "disk": [{"source_image": "debian-cloud/debian-12"}],
    "network_interface": [{"network": "default"}],
    "scheduling": [{"provisioning_model": "FLEX_START", "instance_termination_action": "DELETE"}],
}
FLEET = """
resource "google_compute_network" "net" { name = "net" }
resource "google_compute_instance_template" "flex" {
  name         = "flex"
  machine_type = "g2-standard-4"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling {
    provisioning_model          = "FLEX_START"
    instance_termination_action = "DELETE"
    %s
  }
}
resource "google_compute_instance_template" "later" {
  count        = %d
  machine_type = "g2-standard-4"
  disk { source_image = "debian-cloud/debian-12" }
  scheduling { provisioning_model = "FLEX_START" }
}
"""


def fires(driver):
    step = driver.resource("instance_template").plan(BROKEN, check=False)
    return any(f'"{RULE}"' in error.detail for error in step.errors)


def test_ids_are_distinct_and_titles_are_sentences():
    assert len({rule.id for rule in RULES}) == len(RULES)
    assert [rule.id for rule in RULES if not re.fullmatch(r"[^\n|]+\.", rule.title)] == []


def test_every_rule_has_its_cases():
    with_cases = {*cases_vms.CASES, *cases_groups.CASES, *OFFICIAL, *ROLLOUT_RULES, *(case[0] for case in POOL_CASES)}
    assert with_cases | {MOVES} == {rule.id for rule in RULES}


def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "dev" / "generate_rules.py")["page"]()
    assert (ROOT / "docs/reference/rules.md").read_text() == page, "Run `make docs`"


@pytest.mark.parametrize("ignored", [[RULE], UNKNOWN, [UNKNOWN]])
def test_the_argument_turns_a_rule_off_and_an_unknown_one_defers_it(driver, ignored):
    assert fires(driver)
    assert driver.configure(ignore_rules=ignored) == []
    assert not fires(driver)


def test_the_variable_adds_to_the_argument(driver, monkeypatch):
    monkeypatch.setenv("GCEFLEET_IGNORE_RULES", f"{RULES[0].id}, {RULE}")
    driver.configure(ignore_rules=[RULES[1].id])
    assert not fires(driver)


def test_a_misspelt_id_is_pointed_out(driver):
    (problem,) = driver.configure(ignore_rules=[RULE.replace("-", "_")])
    assert (problem.severity, f'Did you mean "{RULE}"?' in problem.detail, fires(driver)) == ("warning", True, True)


def test_a_destroy_is_not_blocked_by_a_broken_configuration(workspace, cloud):
    workspace.write(FLEET % ("max_run_duration { seconds = 3600 }", 0))
    workspace.apply()
    workspace.write(FLEET % ("", 1))
    assert RULE in str(workspace.plan(check=False))
    workspace.destroy()
    assert (workspace.state(), cloud.get("global/instanceTemplates/flex")) == ({}, None)
