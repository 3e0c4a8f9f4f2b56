"""Plans that Terraform and OpenTofu make, with the official provider and with ours."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

from gcefleet.compute.rules.check import rule_sets
from tests.commands.check.plans import GROUP, fired, report, run
from tests.support import tools

CONFIGURATIONS = Path(__file__).with_name("configurations")
REPAIRS = "flex-start-group-needs-repairs-off"
MAKERS = [(cli, provider) for cli in ("terraform", "tofu") for provider in ("7.33.0", "5.42.0", "gcefleet")]


@pytest.fixture(params=[MAKERS[0], *(pytest.param(each, marks=pytest.mark.long) for each in MAKERS[1:])], ids="-".join)
def maker(request, make_workspace, monkeypatch):
    cli, provider = request.param
    if provider != "gcefleet":
        monkeypatch.setattr(tools, "official_provider", partial(tools.official_provider, provider))
    workspace = make_workspace(cli, "gcefleet" if provider == "gcefleet" else "official")
    if provider == "5.42.0":
        usual = workspace._arguments
        monkeypatch.setattr(workspace, "_arguments", lambda: usual().replace("poll_interval", "# poll_interval"))
        workspace.write("")
    # Or ours would refuse to plan what the check is to find.
    workspace.env["GCEFLEET_IGNORE_RULES"] = ",".join(rule.id for rules in rule_sets() for rule in rules)
    return workspace


def load(workspace, name):
    shutil.copytree(CONFIGURATIONS / name, workspace.path, dirs_exist_ok=True)
    requirement = (workspace.path / "provider.tf").read_text().partition('provider "google"')[0]
    for module in workspace.path.glob("*/main.tf"):
        module.with_name("versions.tf").write_text(requirement)
    workspace.run("get")


def shown(workspace, *options):
    workspace.run("plan", "-out=tfplan", *options)
    return workspace.run("show", "-json", "tfplan").stdout


def test_references_are_followed_where_they_are_certain(maker):
    load(maker, "links")
    plan = shown(maker)
    assert {each.removeprefix("module.").removesuffix(f".{GROUP}.g") for each in fired(plan, REPAIRS)} == {
        "literal",
        "by_index[1]",
        'by_key["flex"]',
        'by_value["flex"]',
        'by_setting["b"]',
        "output",
        "whole",
        'output_by_key["flex"]',
        'over_modules["flex"]',
        *(f"any_twin[{index}]" for index in range(3)),
        "outer.module.inner[1]",
    }
    results = json.loads(run(plan, "--format=sarif", "--source", maker.path).stdout)["runs"][0]["results"]
    places = [each["locations"][0]["physicalLocation"] for each in results if each["ruleId"] == REPAIRS]
    assert {(each["artifactLocation"]["uri"][-14:], each["region"]["startLine"]) for each in places} == {
        ("/group/main.tf", 3)
    }
    assert "a binary plan" in run(None, maker.path / "tfplan").stderr


@pytest.mark.long
def test_what_google_chooses_is_told_from_what_is_not_known_yet(maker):
    load(maker, "unknowns")
    plan = shown(maker)
    assert fired(plan, REPAIRS, "--source", maker.path) == {f"{GROUP}.unset"}
    # Without the files, a dynamic block cannot be told from none.
    assert fired(plan, REPAIRS) == set()
    assert fired(json.loads(plan) | {"configuration": None}, REPAIRS) == set()


LIFE = """
variable "secret" {{
  default   = "hunter2"
  sensitive = true
}}
resource "google_compute_instance" "{label}" {{
  for_each                  = toset({keys})
  name                      = lookup({{ hidden = var.secret }}, each.key, each.key)
  machine_type              = each.key == "resized" ? "{machine}" : "n2-standard-2"
  allow_stopping_for_update = true
  boot_disk {{
    initialize_params {{ image = "debian-cloud/debian-12" }}
  }}
  network_interface {{ network = "default" }}
}}
"""
MOVED = "moved {\n from = google_compute_instance.old\n to = google_compute_instance.vm\n}\n"


@pytest.mark.long
def test_changes_to_running_vms(maker):
    keys = ["kept", "resized", "tainted"]
    maker.write(LIFE.format(label="old", keys=json.dumps([*keys, "hidden"]), machine="n2-standard-2"))
    maker.apply()
    assert report(shown(maker))["checked"] == 0
    maker.run("taint", 'google_compute_instance.old["tainted"]')
    maker.write(LIFE.format(label="vm", keys=json.dumps(keys), machine="n2-standard-4") + MOVED)
    plan = shown(maker)
    changes = report(plan)["disruption"]["changes"]
    assert {each["address"].split('"')[1]: each["verb"] for each in changes} == {
        "resized": "restart",
        "tainted": "recreate",
        "hidden": "delete",
    }
    for style in ("text", "json", "sarif"):
        result = run(plan, "--format", style, "--max-disruption", "RESTART")
        assert (result.exit_code, "hunter2" in plan, "hunter2" in result.output) == (1, True, False)
    assert "a state file" in run(None, maker.path / "terraform.tfstate").stderr
    assert "shows a state" in run(maker.run("show", "-json").stdout).stderr
    assert "log lines" in run(maker.plan().stdout).stderr
    assert "text for people" in run(maker.run("show", "tfplan").stdout).stderr
