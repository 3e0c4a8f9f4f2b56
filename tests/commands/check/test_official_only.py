"""What fails only under the official provider, held against its real plans and applies."""

import json

import pytest

from tests.commands.check.plans import GROUP, PLACE, RESIZED, RUNNING, TEMPLATE, VM, change, fired, plan, report
from tests.commands.check.test_real_plans import shown

N2, BIGGER, G2 = (f'machine_type = "{name}"\n' for name in ("n2-standard-2", "n2-standard-4", "g2-standard-4"))
ALLOW, SSD = "allow_stopping_for_update = true\n", 'scratch_disk { interface = "NVME" }\n'
# What exists, what fires, its near miss, and words of the failed apply.
CASES = {
    "gpu-needs-terminate": (None, G2, G2 + 'scheduling { on_host_maintenance = "TERMINATE" }', "live migration"),
    "stop-needs-permission": (N2, BIGGER, BIGGER + ALLOW, "requires stopping"),
    "local-ssd-stop-needs-choice": (N2 + SSD, BIGGER + SSD + ALLOW, N2 + SSD + ALLOW, "discard-local-ssd"),
}


def instance(lines):
    return f"""
    resource "{VM}" "x" {{
      name = "x"
      boot_disk {{
        initialize_params {{ image = "debian-cloud/debian-12" }}
      }}
      network_interface {{ network = "default" }}
      {lines}
    }}
    """


def rules_broken(content):
    return [each["rule"] for each in report(content)["findings"]]


@pytest.mark.long
@pytest.mark.parametrize("rule", CASES)
def test_the_apply_fails_where_a_rule_fires(make_workspace, rule):
    before, fires, passes, words = CASES[rule]
    workspace = make_workspace("terraform", "official")
    if before:
        workspace.write(instance(before))
        workspace.apply()
    workspace.write(instance(fires))
    assert rules_broken(shown(workspace)) == [rule]
    [error] = workspace.apply(check=False).errors
    assert words in error.summary + error.detail
    workspace.write(instance(passes))
    assert rules_broken(shown(workspace)) == []
    workspace.apply()


MOVES = "name-moves-to-another-address"


def shifting(*names):
    return f"""
    resource "google_compute_disk" "d" {{
      count = {len(names)}
      name  = {json.dumps(names)}[count.index]
    }}
    """


@pytest.mark.long
def test_a_count_that_shifts_is_found(make_workspace):
    workspace = make_workspace("terraform", "official")
    workspace.write(shifting("a", "b", "c"))
    workspace.apply()

    workspace.write(shifting("a", "c"))
    assert fired(shown(workspace), MOVES) == {"google_compute_disk.d[1]"}
    workspace.write(shifting("a", "d"))
    assert rules_broken(shown(workspace, "-replace=google_compute_disk.d[0]")) == []
    zones = '["us-central1-a", "us-central1-b"]'
    workspace.write(f'resource "google_compute_region_disk" "r" {{\n name = "a"\n replica_zones = {zones}\n}}')
    assert rules_broken(shown(workspace)) == []


SCRATCH = {"scratch_disk": [{"interface": "NVME"}]}
UNPERMITTED = RESIZED | {"allow_stopping_for_update": None}
GPU = PLACE | {"name": "x", "machine_type": "g2-standard-4"}


@pytest.mark.parametrize(
    ("before", "after", "rules"),
    [
        (None, GPU, ["gpu-needs-terminate"]),
        (None, GPU | {"scheduling": [{"preemptible": True, "automatic_restart": False}]}, []),
        (RUNNING, UNPERMITTED, ["stop-needs-permission"]),
        (RUNNING, UNPERMITTED | {"desired_status": "TERMINATED"}, []),
        (RUNNING | SCRATCH, RESIZED | SCRATCH, ["local-ssd-stop-needs-choice"]),
        (RUNNING | SCRATCH, RUNNING | SCRATCH | {"desired_status": "TERMINATED"}, ["local-ssd-stop-needs-choice"]),
        (RUNNING | SCRATCH | {"current_status": "TERMINATED"}, UNPERMITTED | SCRATCH, []),
    ],
)
def test_they_spare_our_own_plans(before, after, rules):
    action = "update" if before else "create"
    assert rules_broken(plan(change(VM, action, before, after))) == rules
    assert rules_broken(plan(change(VM, action, before, after | {"local_ssd_on_stop": None}))) == []


@pytest.mark.parametrize(("order", "warned"), [("delete create", {f"{TEMPLATE}.x"}), ("create delete", set())])
def test_a_template_in_use_is_found_when_the_configuration_hides_the_reference(order, warned):
    old = {"project": "p", "name": "t-1", "machine_type": "n2-standard-2"}
    group = PLACE | {"name": "g", "version": [{"instance_template": "projects/p/global/instanceTemplates/t-1"}]}
    content = plan(
        change(TEMPLATE, order, old, old | {"name": "t-2"}),
        change(
            GROUP, "update", group, group | {"version": [{}]}, after_unknown={"version": [{"instance_template": True}]}
        ),
    )
    assert fired(content, "template-in-use-cannot-be-deleted") == warned
