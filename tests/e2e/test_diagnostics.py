"""Errors as a user sees them: on the line at fault, in Google's words, with what exists still in state."""

import pytest

from gcefleet.compute.rules.check import rule_sets
from tests.e2e.template_hcl import BASICS, GLOBAL, REGIONAL


def template(kind, name, extra=""):
    return f'resource "{kind}" "{name}" {{\n  name = "{name}"\n{BASICS}\n{extra}\n}}\n'


def by_line(result):
    assert "Traceback" not in result.stdout + result.stderr
    assert "bug in gcefleet" not in result.stdout
    return {error.code.strip(): error.detail for error in result.errors}


def test_bad_input(workspace):
    workspace.write(
        template(GLOBAL, "Loud")
        + template(GLOBAL, "boots", "disk {\nboot = true\n}")
        + template(REGIONAL, "scratch", 'disk {\ntype = "SCRATCH"\ndisk_type = "pd-ssd"\n}')
        + template(REGIONAL, "model", 'scheduling {\nprovisioning_model = "CHEAP"\n}')
        # Variables are unknown to validate, so they cannot conflict yet.
        + template(GLOBAL, "fine", 'disk {\nsource = "data"\ndisk_size_gb = var.size\n}')
        + 'variable "size" { default = null }'
    )
    errors = by_line(workspace.validate(check=False))
    assert errors.keys() == {'name = "Loud"', "boot = true", 'disk_type = "pd-ssd"', 'provisioning_model = "CHEAP"'}
    assert "STANDARD, SPOT, FLEX_START, RESERVATION_BOUND" in errors['provisioning_model = "CHEAP"']


@pytest.mark.long_under_tofu
def test_api_errors_and_a_timeout(workspace, emulator):
    emulator.fail("regionOperations.wait", 503, "backendError", "Try later.", times=1000)
    emulator.fail("regionOperations.list", 403, "forbidden", times=1000)
    workspace.env["GCEFLEET_IGNORE_RULES"] = ",".join(rule.id for rules in rule_sets() for rule in rules)
    workspace.write(
        template(GLOBAL, "fine")
        + template(GLOBAL, "image", 'disk {\nsource_image = "nothing"\n}')
        + template(REGIONAL, "limit", "scheduling {\nmax_run_duration {\nseconds = 600\n}\n}")
        + template(REGIONAL, "slow", 'timeouts { create = "3s" }')
        + 'resource "google_compute_resource_policy" "wide" {\nname = "wide"\n'
        + "group_placement_policy {\navailability_domain_count = 99\n}\n}"
    )
    errors = by_line(workspace.apply(check=False))
    assert len(errors) == 4
    assert "No image or family" in errors['source_image = "nothing"']
    assert "instanceTerminationAction" in errors["scheduling {"]
    assert "Invalid value for field" in errors["availability_domain_count = 99"]
    assert "Timed out" in errors[f'resource "{REGIONAL}" "slow" {{']
    assert "The next apply keeps it and carries on" in errors[f'resource "{REGIONAL}" "slow" {{']
    assert workspace.state().keys() == {f"{GLOBAL}.fine", f"{REGIONAL}.slow"}
