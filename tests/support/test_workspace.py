"""The harness itself, with the official binary on both sides so that nothing of our provider is in play."""

import pytest

from gcefleet import SOURCE
from gcefleet.commands.install import mirror
from tests.support import tools
from tests.support.terraform import Workspace

CONFIGURATION = """
data "google_client_config" "current" {}
resource "terraform_data" "note" {
  for_each = toset(["a"])
  input    = data.google_client_config.current.zone
}
"""


@pytest.fixture
def workspace(cli, tmp_path, closed_port, monkeypatch):
    monkeypatch.setattr(mirror, "find_plugin", tools.official_provider)
    return Workspace(tmp_path, cli, f"http://127.0.0.1:{closed_port}/compute/v1/")


def test_a_state_moves_between_providers(workspace):
    workspace.write(CONFIGURATION, provider_args='zone = "us-central1-b"')
    applied = workspace.apply()
    assert (applied.actions, applied.warnings) == ({'terraform_data.note["a"]': "create"}, [])
    assert workspace.state()["data.google_client_config.current"]["zone"] == "us-central1-b"

    workspace.switch_to("official")
    assert SOURCE not in (workspace.path / "terraform.tfstate").read_text()
    assert workspace.destroy().actions == {'terraform_data.note["a"]': "delete"}
    assert workspace.state() == {}


def test_failures_are_reported(workspace):
    workspace.write('resource "google_compute_resource_policy" "p" {\n  name = "p"\n}')
    [found] = workspace.import_("google_compute_resource_policy.p", "a/b/c/d", check=False).errors
    assert "a/b/c/d" in found.summary + found.detail

    workspace.write('resource "terraform_data" "note" {\n  colour = "red"\n}')
    with pytest.raises(AssertionError, match='Unsupported argument\n  colour = "red"'):
        workspace.validate()
