"""Both plugins plan the same edits from the same state. Wherever they differ, differences.toml must say so."""

import re

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.rules.check import rule_sets
from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.differences import added_to, deliberate
from tests.e2e.official.edits import edits
from tests.e2e.official.planning import as_official, verdict
from tests.e2e.official.samples import ALL_SAMPLES as SAMPLES

DELIBERATE = deliberate()
_ASSUMED = ("replace", "keep")


def disagreements(name, driver, official):
    """Yields (attribute, official action, our action, details). Equal actions mean that the values differ."""
    # Many of these edits break a rule. The plan beneath the refusal must agree all the same.
    driver.configure(ignore_rules=[rule.id for rules in rule_sets() for rule in rules])
    sample = SAMPLES[name]
    for needed in sample.needs:
        driver.create(SAMPLES[needed].kind, **SAMPLES[needed].config)
    resource = driver.create(sample.kind, **sample.config)
    resource.refresh()
    type_name = resource.type_name
    ours, theirs = driver.schema.resources[type_name], official.schema().resources[type_name]
    their_prior = as_official(official, type_name, ours.version, resource.stored)

    def our_plan(*arguments):
        driver.provider._planner.forget()  # Each edit is a command of its own.
        return driver.run(driver.provider.plan(*arguments))

    cases = [("(create)", "", sample.config), ("(none)", "", sample.config)]
    for attribute, edit, config in [*cases, *edits(RESOURCES[type_name], theirs.body, sample.config)]:
        priors = (Stored(None), Stored(None)) if attribute == "(create)" else (resource.stored, their_prior)
        our = verdict(driver.provider, our_plan, ours.body, type_name, priors[0], config)
        their = verdict(official, official.plan, theirs.body, type_name, priors[1], config)
        if their.action == "refuse":
            continue  # Taking more breaks no one's configuration.
        if our.action != their.action:
            is_general = edit == "unknown" and (their.action == "keep" or (their.action, our.action) == _ASSUMED)
            yield "(unknown)" if is_general else attribute, their.action, our.action, edit
        elif our.action == "replace":
            if extra := our.replacing - their.replacing:
                yield attribute, "replace", "replace", f"{edit}: also for {extra}"
        elif unequal := _unequal(our.values, their.values, theirs.body, added_to(type_name)):
            yield attribute, their.action, our.action, f"{edit}: {unequal}"


def _unequal(ours, theirs, body, added):
    shared = {each.name for each in (*body.attributes, *body.blocks)}
    paths = {path for path in ours.keys() | theirs.keys() if path.partition("[")[0] in shared}
    paths -= {path for path in paths if re.sub(r"\[\d+\]", "", f"{path}.").startswith(added)}
    # In a new block the official provider plans null for what Google will choose. We say that it is unknown.
    paths -= {path for path in paths if "[" in path and ours.get(path) is UNKNOWN and path not in theirs}
    paths -= {"shielded_instance_config"} - theirs.keys()  # Likewise: it plans no block, and then stores one.
    return {path: (theirs.get(path), ours.get(path)) for path in paths if ours.get(path) != theirs.get(path)}


@pytest.mark.parametrize("name", SAMPLES)
def test_plans_agree(name, driver, official):
    kind = SAMPLES[name].kind
    found = list(disagreements(name, driver, official))

    unlisted = [each for each in found if not any(row.covers(kind, *each[:3]) for row in DELIBERATE)]
    assert not unlisted, "\n".join(map(str, unlisted))
