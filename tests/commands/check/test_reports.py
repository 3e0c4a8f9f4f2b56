import json
from pathlib import Path

import pytest

from gcefleet.commands.check import review
from tests.commands.check.plans import (
    AUTOSCALER,
    GROUP,
    PLACE,
    RESIZED,
    RUNNING,
    TEMPLATE,
    UPSIDE_DOWN,
    VM,
    change,
    fired,
    plan,
    report,
    run,
)

RULE = "autoscaler-limits-in-order"
FAULTY = change(AUTOSCALER, "create", after=UPSIDE_DOWN)
RESTART = change(VM, "update", RUNNING, RESIZED)
FORMATS = ["text", "json", "sarif"]


def test_text_names_the_place_the_rule_and_the_mend():
    result = run(plan(FAULTY, RESTART, change("google_storage_bucket", "create", after={})))
    assert result.exit_code == 1
    for part in (f"[{RULE}]", f"{AUTOSCALER}.x: autoscaling_policy[0].min_replicas", "Lower min_replicas", "(db-1)"):
        assert part in result.stdout
    assert "Skipped 1 change to other types: google_storage_bucket." in result.stdout
    assert result.stdout.endswith("Checked 2 changes: 1 error, 0 warnings.\n")


def test_repeats_are_folded_in_text_alone():
    scalers = [change(AUTOSCALER, "create", after=UPSIDE_DOWN, index=n) for n in range(200)]
    vms = [change(VM, "delete", RUNNING | {"name": f"vm-{n}"}, index=n) for n in range(200)]
    text = run(plan(*scalers, *vms)).stdout
    assert len(text.splitlines()) < 20
    assert "and 197 more in google_compute_autoscaler.x[*]" in text
    assert "delete 200 VMs (vm-0, vm-1, vm-2 and 197 more)" in text
    assert len(report(plan(*scalers))["findings"]) == 200


@pytest.mark.parametrize(("limit", "code"), [("NONE", 1), ("refresh", 1), ("RESTART", 0), ("REPLACE", 0)])
def test_the_gate(limit, code):
    assert run(plan(RESTART), "--max-disruption", limit).exit_code == code
    assert run(plan(), "--max-disruption", limit).exit_code == 0


@pytest.mark.parametrize(
    ("entry", "worst"),
    [
        (change(VM, "delete create", RUNNING, RUNNING), "REPLACE"),
        (change(VM, "create delete", RUNNING, RUNNING), "REPLACE"),
        (change(VM, "delete", RUNNING, deposed="00ab"), "REPLACE"),
        (change(VM, "forget", RUNNING), "NONE"),
        (change(VM, "create forget", RUNNING, RUNNING), "NONE"),
        (change(VM, "no-op", RUNNING, RUNNING, importing={"id": "db-1"}), "NONE"),
    ],
)
def test_each_action(entry, worst):
    assert report(plan(entry))["disruption"]["worst"] == worst


def test_rules_can_be_turned_off():
    assert run(plan(FAULTY), "--ignore-rule", RULE).exit_code == 0
    assert run(plan(FAULTY), env={"GCEFLEET_IGNORE_RULES": RULE}).exit_code == 0
    configuration = {
        "provider_config": {"google": {"expressions": {"ignore_rules": {"constant_value": [RULE]}}}},
        "root_module": {"resources": [{"type": AUTOSCALER, "name": "x", "provider_config_key": "google"}]},
    }
    assert run(plan(FAULTY, configuration=configuration)).exit_code == 0
    misspelt = run(plan(FAULTY), "--ignore-rule", RULE[:-1])
    assert misspelt.exit_code == 1
    assert f'Did you mean "{RULE}"' in misspelt.stderr


@pytest.mark.parametrize("mode", ["managed", "data"])
def test_a_neighbour_may_be_in_the_state_alone(mode):
    values = {"name": "t", "project": "p", "scheduling": [{"provisioning_model": "FLEX_START"}]}
    template = {"address": "t", "mode": mode, "type": TEMPLATE, "name": "t", "values": values}
    version = [{"instance_template": "projects/p/global/instanceTemplates/t"}]
    group = change(GROUP, "create", after=PLACE | {"name": "g", "version": version})
    state = {"values": {"root_module": {"child_modules": [{"address": "module.m", "resources": [template]}]}}}
    assert fired(plan(group, prior_state=state), "flex-start-group-needs-repairs-off") == {f"{GROUP}.x"}
    assert not fired(plan(group), "flex-start-group-needs-repairs-off")


def test_a_failure_inside_a_rule_does_not_pass_the_plan(monkeypatch):
    monkeypatch.setattr(review, "preview", lambda _: {}["hunter2"])
    result = run(plan(RESTART))
    assert result.exit_code == 2
    assert f"{VM}.x" in result.stdout
    assert "hunter2" not in result.output
    assert "disrupts no VM" not in result.stdout
    assert report(plan(RESTART), "--max-disruption=RESTART")["disruption"]["exceeded"]


def test_sarif_points_at_the_block_or_else_at_the_plan():
    Path("my infra").mkdir()
    Path("my infra/main.tf").write_text(f'# Scaling\n\nresource "{AUTOSCALER}" "x" {{\n}}\n')
    Path("my infra/plan.json").write_text(json.dumps(plan(FAULTY, RESTART)))
    (sarif,) = json.loads(run(None, "my infra/plan.json", "--format=sarif", "--max-disruption=NONE").stdout)["runs"]
    seen = []
    for result in sarif["results"]:
        assert sarif["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        place = result["locations"][0]["physicalLocation"]
        seen.append((result["ruleId"], result["level"], place["artifactLocation"]["uri"], place["region"]["startLine"]))
    assert seen == [
        (RULE, "error", "my%20infra/main.tf", 3),
        ("disruption-replace", "error", "my%20infra/main.tf", 3),
        ("disruption-restart", "error", "my%20infra/plan.json", 1),
    ]


@pytest.mark.parametrize("style", FORMATS)
def test_control_characters_stay_text(style):
    nasty = "a\x1b[2J\x9b\u202e\x7f\r\n::error::b"
    entries = [
        FAULTY | {"address": nasty},
        change(VM, "delete", RUNNING | {"name": nasty}),
        change(nasty, "delete", {}),
    ]
    for document in (plan(*entries), plan(change(nasty, "?"))):
        output = run(document, "--format", style).output
        assert "[2J" in output
        assert all(line.isprintable() and not line.startswith("::") for line in output.split("\n"))


SIZED = PLACE | {"name": "g", "target_size": 987, "version": [{"instance_template": "t"}]}
LIMITS = {"distribution_policy_zones": list("abcdefghijk"), "update_policy": [{"max_surge_fixed": 1}]}
HUSHED = RUNNING | {"name": "hunter2"}


@pytest.mark.parametrize("style", FORMATS)
@pytest.mark.parametrize(
    ("entry", "side", "marks", "secret"),
    [
        (change(VM, "delete", HUSHED), "before", {"name": True}, "hunter2"),
        (change(VM, "delete", HUSHED), "before", True, "hunter2"),
        (change(VM, "delete create", HUSHED, RUNNING), "after", {"name": True}, "hunter2"),
        (change(VM, "delete", HUSHED | {"hostname": "hunter2"}), "before", {"hostname": True}, "hunter2"),
        (change(GROUP, "update", SIZED, SIZED | {"target_size": 333}), "after", {"target_size": True}, " 654"),
        (
            change("google_compute_region_instance_group_manager", "create", after=SIZED | LIMITS),
            "after",
            {"distribution_policy_zones": True},
            "11 zones",
        ),
    ],
)
def test_a_secret_and_what_follows_from_it_are_not_printed(style, entry, side, marks, secret):
    marked = entry | {"change": entry["change"] | {f"{side}_sensitive": marks}}
    shown, hidden = (run(plan(each), "--format", style, "--max-disruption=NONE") for each in (entry, marked))
    assert secret in shown.output
    assert secret not in hidden.output
    assert hidden.exit_code == shown.exit_code == 1


def test_a_secret_elsewhere_costs_no_detail():
    script = {"metadata": {"password": "hunter2"}}
    entry = change(VM, "update", RUNNING | script, RESIZED | script, after_sensitive={"metadata": True})
    assert run(plan(entry, FAULTY)).stdout == run(plan(RESTART, FAULTY)).stdout


def test_a_sensitive_project_costs_no_link():
    project = {"project": "hunter2"}
    flex = project | {"name": "t", "scheduling": [{"provisioning_model": "FLEX_START"}]}
    version = [{"instance_template": "projects/hunter2/global/instanceTemplates/t"}]
    entries = (
        change(TEMPLATE, "no-op", flex, flex, before_sensitive={"project": True}),
        change(GROUP, "create", after=PLACE | project | {"name": "g", "version": version}),
    )
    output = run(plan(*entries)).output
    assert "DO_NOTHING" in output
    assert "hunter2" not in output
