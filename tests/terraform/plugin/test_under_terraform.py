"""The toy provider under the real CLIs, and our messages against the official provider."""

import json
import shlex

import pytest

from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN
from tests.support import tools
from tests.support.plugin_client import PluginClient
from tests.support.terraform import run_cli

HEADER = """
terraform {
  required_providers {
    toy = { source = "terraform.local/test/toy" }
  }
  provider_meta "toy" { module_name = "test" }
}
provider "toy" { greeting = "Hello" }
"""


@pytest.fixture
def run(cli, tmp_path, toy_command):
    launcher = tmp_path / "terraform-provider-toy"
    launcher.write_text(f"#!/bin/sh\nexec {shlex.join(toy_command)}\n")
    launcher.chmod(0o755)
    config = tmp_path / "cli.tfrc"
    config.write_text(
        f'provider_installation {{\n dev_overrides {{\n "terraform.local/test/toy" = "{tmp_path}"\n}}\n}}'
    )

    def run(hcl, *args, check=True, **env):
        (tmp_path / "main.tf").write_text(HEADER + hcl)
        return run_cli(cli, tmp_path, *args, env={"TF_CLI_CONFIG_FILE": str(config), **env}, check=check)

    return run


def stored(folder):
    resources = json.loads((folder / "terraform.tfstate").read_text())["resources"]
    return {resource["name"]: resource["instances"][0]["attributes"] for resource in resources}


def test_a_whole_life(run, tmp_path):
    hcl = """
    data "toy_greeting" "hi" { name = "Ada" }
    resource "toy_box" "a" {
      name  = "a"
      ratio = 0.6
    }
    resource "toy_box" "b" { name = "in ${toy_box.a.id}" }
    """
    assert run(hcl, "apply", "-json", "-auto-approve").actions == {"toy_box.a": "create", "toy_box.b": "create"}
    assert stored(tmp_path)["b"]["id"] == "in a/0.6/None"
    assert stored(tmp_path)["hi"]["text"].startswith("Hello from 1.")
    assert run(hcl, "plan", "-json").actions == {}
    assert run(hcl.replace('"in ', '"on '), "plan", "-json").actions == {"toy_box.b": "replace"}

    destroyed = run(hcl, "destroy", "-json", "-auto-approve")
    assert {each.summary for each in destroyed.warnings} == {"Box will go"}
    assert stored(tmp_path) == {}


def test_a_crash_is_a_diagnostic_and_loses_no_state(run, tmp_path):
    run('resource "toy_box" "a" { name = "a" }', "import", "toy_box.a", "a")
    before = stored(tmp_path)
    hcl = 'resource "toy_box" "a" {\n name = "a"\n fault = "apply:crash"\n}'
    result = run(hcl, "apply", "-json", "-auto-approve", check=False)
    assert [each.summary for each in result.errors] == ["Unexpected error in the provider"]
    assert "Traceback" not in repr(result)
    assert stored(tmp_path) == before


def test_a_diagnostic_points_at_its_line_even_without_tls(run):
    hcl = 'resource "toy_box" "a" {\n name = "a"\n lid {\n labels = { bad = "x" }\n }\n}'
    [found] = run(hcl, "validate", "-json", check=False, TF_DISABLE_PLUGIN_TLS="1").errors
    assert (found.summary, found.code.strip()) == ("Bad label", 'labels = { bad = "x" }')


def test_parallelism_may_exceed_a_hundred(run):
    hcl = 'resource "toy_box" "a" {\n count = 120\n name = count.index\n crowd = 120\n}'
    assert len(run(hcl, "apply", "-json", "-auto-approve", "-parallelism=150").actions) == 120


def test_the_official_provider_understands_our_messages(closed_port):
    kind, policy = "google_compute_resource_policy", {"name": "p", "region": "us-central1"}
    local = {"compute_custom_endpoint": f"http://127.0.0.1:{closed_port}/compute/v1/"}  # Nothing calls it.
    with PluginClient(tools.official_provider()) as official:
        assert official.schema().resources["google_compute_instance"].version == 6
        assert official.configure({"project": "fleet-test", "access_token": "test-token"} | local) == []
        assert official.validate_resource(kind, policy) == []

        planned = official.plan(kind, Stored(None), policy, policy).stored.state
        assert (planned["id"], planned["project"]) == (UNKNOWN, "fleet-test")

        imported = official.import_resource(kind, "", policy).stored
        assert imported.state["id"] == "projects/fleet-test/regions/us-central1/resourcePolicies/p"
        moved = {"region": "us-east1"}
        assert ("region",) in official.plan(kind, imported, imported.state | moved, policy | moved).requires_replace

        identity, version = policy | {"project": "fleet-test"}, official.identity_schemas()[kind].version
        assert official.upgrade_identity(kind, version, identity) == identity
        assert official.upgrade_state(kind, 0, imported.state)["name"] == "p"
