"""The prefix under Terraform and OpenTofu, after a real `init` from a mirror."""

import json
import os
import pty
import shutil
import subprocess
import time

import psutil
import pytest

from tests.support import tools
from tests.support.tools import ROOT

EXAMPLE = ROOT / "examples" / "flex-start"
CONFIGURATION = """
provider "google" {{
  project                 = "demo"
  zone                    = "us-central1-a"
  compute_custom_endpoint = "{endpoint}"
  {login}
}}
resource "google_compute_disk" "data" {{
  name = "data"
  size = 10
}}
data "google_client_config" "forwarded" {{}}
output "project" {{ value = data.google_client_config.forwarded.project }}
"""
OURS = "COLLOCATED places the VMs close together."  # A description that only our plugin has.


def prepare(user, cli, endpoint, login='access_token = "test"'):
    """The mirror is named in the CLI configuration, so `init` fails unless that stays in effect."""
    user.has(cli)
    package = tools.official_provider().parent
    for registry in ("registry.terraform.io", "registry.opentofu.org"):
        release = user.root / "mirror" / registry / "hashicorp/google/7.33.0"
        release.mkdir(parents=True)
        (release / package.name).symlink_to(package)
    installation = f'provider_installation {{\n filesystem_mirror {{ path = "{user.root}/mirror" }}\n}}\n'
    (user.home / (".tofurc" if cli == "tofu" else ".terraformrc")).write_text(installation)
    (user.folder / "main.tf").write_text(CONFIGURATION.format(endpoint=endpoint, login=login))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.long
def test_stands_in_and_leaves_a_way_back(user, cli, emulator):
    prepare(user, cli, emulator.endpoint)
    user.env["TF_DATA_DIR"] = "data dir"
    lock = user.folder / ".terraform.lock.hcl"
    user.call(cli, "init")
    usual = lock.read_bytes()
    lock.unlink()
    user.run("--", "sh", "-c", f"{cli} init && {cli} workspace new staging")
    (user.folder / "gcefleet.py").write_text("raise SystemExit('the wrong module')")
    chdir = ("--", "sh", "-c", f'cd / && {cli} -chdir="$0" plan -out=saved -detailed-exitcode', user.folder)
    user.run(*chdir, code=2)
    user.run("--", cli, "apply", "saved")
    assert list(user.folder.glob("data dir/gcefleet")), "only our plugin keeps a journal"
    assert user.run("--", cli, "output", "-raw", "project").stdout == "demo"
    by_path = user.run("--", "env", tools.cli(cli), "providers", "schema", "-json")
    assert OURS in by_path.stdout
    user.call(cli, "plan", "-detailed-exitcode")
    user.run("--", cli, "plan", "-destroy", "-out=saved")
    assert "1 destroyed" in user.run("--", cli, "apply", "saved").stdout
    assert lock.read_bytes() == usual


@pytest.mark.long
def test_a_script_on_the_emulator_shares_a_state_and_leaves_none(user, cli, emulator):
    prepare(user, cli, emulator.endpoint, 'impersonate_service_account = "a@demo.iam.gserviceaccount.com"')
    user.call(cli, "init")
    before = files(user.folder)
    steps = ["plan -out=../saved", "apply ../saved", "plan -detailed-exitcode", "state list", "state pull", "show"]
    done = user.run("--emulator", "--", "sh", "-ec", ";".join(f"{cli} {step}" for step in steps))
    assert "\ngoogle_compute_disk.data\n" in done.stdout
    assert '"lineage"' in done.stdout
    assert "# google_compute_disk.data:" in done.stdout
    unguarded = user.run("--emulator", "--", "env", tools.cli(cli), "apply", "-auto-approve", code=1)
    assert "gcefleet-guards-state" in "".join(unguarded.stderr.split())
    assert files(user.folder) == before
    assert not emulator.calls, "the endpoint in the provider block is not used"


@pytest.mark.long
def test_the_example_runs_with_nothing_installed(user, cli):
    user.has(cli)
    shutil.copytree(EXAMPLE, user.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".terraform*"))
    script = f'{cli} init && echo "emulator = \\"$GCEFLEET_EMULATOR\\"" > e.tfvars && {cli} test -var-file=e.tfvars'
    done = user.run("--emulator", "--scenario", "scenario.toml", "--", "sh", "-c", script)
    assert "3 passed" in done.stdout


@pytest.mark.long
def test_our_own_source_is_sealed_and_prompts_on_a_terminal(user, emulator):
    user.has("terraform")
    source = 'terraform {\n required_providers { google = { source = "terraform.local/gcefleet/gcefleet" } }\n}'
    hcl = CONFIGURATION.format(endpoint=emulator.endpoint, login='credentials = "no-such-key.json"')
    (user.folder / "main.tf").write_text(source + hcl.partition('data "google_client')[0])
    keyboard, terminal = pty.openpty()
    with user.start("--emulator", "--", "terraform", "apply", stdin=terminal, stdout=subprocess.PIPE, text=True) as run:
        os.write(keyboard, b"yes\n")
        output = run.communicate()[0]
    os.close(keyboard)
    os.close(terminal)
    assert "Enter a value" in output
    assert "1 added" in output
    assert not emulator.calls
    assert [each.name for each in user.folder.iterdir()] == ["main.tf"]


@pytest.mark.long
@pytest.mark.parametrize("form", ["hcl", "json"])
def test_the_users_overrides_and_tokens_stay_in_effect(user, cli, form):
    user.has(cli)
    theirs = user.root / "their build"
    theirs.mkdir()
    text = {
        "hcl": f'provider_installation {{\n dev_overrides {{ "acme/thing" = "{theirs}" }} # }}\n direct {{}}\n}}',
        "json": json.dumps({"provider_installation": [{"dev_overrides": {"acme/thing": str(theirs)}, "direct": [{}]}]}),
    }
    (user.home / ".terraform.d").mkdir()
    (user.home / ".terraform.d/extra.tfrc").write_text(text[form], "utf-8-sig", newline="\r\n")
    (user.home / ".terraform.d/credentials.tfrc.json").write_text('{"credentials": {"h.test": {"token": "s3cret"}}}')
    provisioner = 'provisioner "local-exec" { command = "cat $TF_CLI_CONFIG_FILE" }'
    (user.folder / "main.tf").write_text(f'resource "terraform_data" "a" {{\n{provisioner}\n}}')
    done = user.run("--", "sh", "-c", f"{cli} apply -auto-approve -no-color")
    assert f"acme/thing in {theirs}" in " ".join(done.stdout.split())
    assert "s3cret" in done.stdout
    assert done.stderr == ""


@pytest.mark.long
def test_a_terraform_inside_a_provisioner_is_guarded_too(user, cli):
    user.has(cli)
    (user.root / "terraform.tfstate").write_text('{"version": 4, "resources": [{}]}')
    provisioner = f'provisioner "local-exec" {{ command = "{cli} -chdir=.. destroy -auto-approve" }}'
    (user.folder / "main.tf").write_text(f'resource "terraform_data" "a" {{\n{provisioner}\n}}')
    done = user.run("--emulator", "--", "sh", "-c", f"{cli} apply -auto-approve -no-color", code=1)
    assert "would write over real state" in done.stdout


def test_a_version_manager_that_searches_the_path_finds_the_real_program(user):
    manager = user.bin / "terraform"
    manager.write_text(f'#!/bin/sh\nPATH=$(echo "$PATH" | sed "s|{user.bin}:||"); command -v terraform || true')
    manager.chmod(0o755)
    assert "gcefleet-run-" not in user.run("--", "terraform", "version").stdout


@pytest.mark.long
@pytest.mark.parametrize("victim", ["terraform", "plugin"])
def test_nothing_outlives_a_kill(user, emulator, victim):
    prepare(user, "terraform", emulator.endpoint)
    user.call("terraform", "init")
    with (user.folder / "main.tf").open("a") as file:
        file.write('resource "google_compute_address" "a" {\n name = "a"\n region = "us-central1"\n')
        file.write(' provisioner "local-exec" { command = "touch held; while [ -e held ]; do sleep 0.1; done" }\n}')
    with user.start("--", "terraform", "apply", "-auto-approve", stdout=subprocess.DEVNULL) as run:
        while not (user.folder / "held").exists():
            assert run.poll() is None
            time.sleep(0.05)
        below = psutil.Process(run.pid).children(recursive=True)
        lines = {each: " ".join(each.cmdline()) for each in below if each.name() not in ("sh", "sleep")}
        (socket,) = user.temp.glob("gcefleet-run-*/resident")
        assert socket.parent.stat().st_mode & 0o077 == 0
        word = "standin/client.py" if victim == "plugin" else "terraform apply"
        next(each for each, line in lines.items() if word in line and "gcefleet run" not in line).kill()
        (user.folder / "held").unlink()
    psutil.wait_procs(lines, 30, lambda _: None)
    assert [line for each, line in lines.items() if each.is_running() and each.status() != "zombie"] == []
