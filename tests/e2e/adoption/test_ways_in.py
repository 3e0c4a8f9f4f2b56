"""The steps of docs/getting-started/migrate.md for "side by side" and "alone", with a real `init`."""

import json
import platform
import shlex
import shutil
import sys

import pytest

from gcefleet import SOURCE
from gcefleet.commands.install import mirror
from tests.e2e.adoption.machine import REGISTRIES, Machine
from tests.support.terraform import PROJECT, ZONE

pytestmark = pytest.mark.long

OFFICIAL = "hashicorp/google"
VM = """
resource "google_compute_instance" "{name}" {{
  {provider}
  name         = "{name}"
  machine_type = "e2-small"
  boot_disk {{
    initialize_params {{ image = "debian-cloud/debian-12" }}
  }}
  network_interface {{ network = "default" }}
}}
"""


def requires(**sources):
    lines = "".join(f'    {name} = {{ source = "{source}" }}\n' for name, source in sources.items())
    return f"terraform {{\n  required_providers {{\n{lines}  }}\n}}\n"


def vm(name, provider=None):
    return VM.format(name=name, provider=f"provider = {provider}" if provider else "")


class Repository:
    def __init__(self, path, endpoint):
        self.path, self.endpoint = path, endpoint
        (path / "db").mkdir(parents=True)

    def write(self, sources, root, module):
        arguments = {"project": PROJECT, "zone": ZONE, "compute_custom_endpoint": self.endpoint}
        arguments |= {"access_token": "test-token", "poll_interval": "1s"}
        body = "".join(f'  {name} = "{value}"\n' for name, value in arguments.items())
        blocks = "".join(f'provider "{name}" {{\n{body}}}\n' for name in sources)
        (self.path / "main.tf").write_text(requires(**sources) + blocks + root + 'module "db" { source = "./db" }\n')
        (self.path / "db" / "main.tf").write_text(requires(**sources) + module)

    def owners(self):
        resources = json.loads((self.path / "terraform.tfstate").read_text())["resources"]
        return {resource["name"]: resource["provider"].split('"')[1] for resource in resources}


@pytest.fixture
def repository(tmp_path, emulator):
    return Repository(tmp_path / "repository", emulator.endpoint)


@pytest.fixture
def machine(cli, tmp_path):
    machine = Machine(tmp_path / "home", cli)
    machine.gcefleet("install")
    return machine


def settle(machine, repository):
    """Applies a plan that must be empty, which is what writes the new owners to the state."""
    assert machine.run(repository.path, "plan", "-json", "-out=plan").actions == {}
    machine.run(repository.path, "apply", "plan")


def test_side_by_side_and_back(machine, repository, cloud):
    official, both = f"{REGISTRIES[machine.cli]}/{OFFICIAL}", {"google": OFFICIAL, "gcefleet": SOURCE}
    machine.add_official_provider()
    repository.write({"google": OFFICIAL}, vm("stays") + vm("moves"), vm("inner"))
    machine.run(repository.path, "init")
    machine.run(repository.path, "apply", "-auto-approve")
    before = cloud.vm_ids()

    repository.write(both, vm("stays") + vm("moves", "gcefleet"), vm("inner", "gcefleet"))
    machine.run(repository.path, "init")
    settle(machine, repository)
    assert repository.owners() == {"stays": official, "moves": SOURCE, "inner": SOURCE}

    repository.write(both, vm("stays") + vm("moves"), vm("inner"))
    settle(machine, repository)
    assert set(repository.owners().values()) == {official}

    repository.write({"google": OFFICIAL}, vm("stays") + vm("moves"), vm("inner"))
    machine.gcefleet("uninstall")
    machine.run(repository.path, "init")
    assert machine.run(repository.path, "plan", "-json").actions == {}
    assert len(before) == 3
    assert cloud.vm_ids() == before


def test_alone_and_back(machine, repository, cloud):
    machine.add_official_provider()
    repository.write({"google": OFFICIAL}, vm("outer"), vm("inner"))
    machine.run(repository.path, "init")
    machine.run(repository.path, "apply", "-auto-approve")
    before = cloud.vm_ids()

    for old, new in ((OFFICIAL, SOURCE), (SOURCE, OFFICIAL)):
        repository.write({"google": new}, vm("outer"), vm("inner"))
        machine.run(repository.path, "state", "replace-provider", "-auto-approve", old, new)
        address = new if new == SOURCE else f"{REGISTRIES[machine.cli]}/{new}"
        assert repository.owners() == {"outer": address, "inner": address}
        machine.run(repository.path, "init")
        assert old not in (repository.path / ".terraform.lock.hcl").read_text()
        settle(machine, repository)
    assert len(before) == 2
    assert cloud.vm_ids() == before


def test_one_lock_file_holds_on_another_machine(machine, repository, tmp_path):
    repository.write({"google": SOURCE}, vm("outer"), vm("inner"))
    machine.run(repository.path, "init")
    machine.run(repository.path, "apply", "-auto-approve")
    clone = shutil.copytree(repository.path, tmp_path / "clone", ignore=shutil.ignore_patterns(".terraform"))
    shutil.rmtree(machine.home)

    plugin = tmp_path / "another python" / mirror.EXECUTABLE
    plugin.parent.mkdir()
    start = shlex.join([sys.executable, "-c", "from gcefleet.provider.main import main; main()"])
    plugin.write_text(f'#!/bin/sh\n: >"$0.ran"\nexec {start}\n')
    plugin.chmod(0o755)
    other = Machine(tmp_path / "another home", machine.cli)
    mirror.install(other.home / ".terraform.d" / "plugins", plugin)
    other.run(clone, "init", "-lockfile=readonly")
    assert other.run(clone, "plan", "-json").actions == {}
    assert plugin.with_suffix(".ran").exists()


def test_a_lock_file_made_for_macos_holds_here(machine, repository, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(platform, "system", lambda: "Darwin")
        mirror.install(tmp_path / "mac")
    repository.write({"google": SOURCE}, "", "")
    machine.run(repository.path, "get")
    machine.run(repository.path, "providers", "lock", f"-fs-mirror={tmp_path / 'mac'}", "-platform=darwin_arm64")
    assert (repository.path / ".terraform.lock.hcl").read_text().count('"h1:') == 1
    machine.run(repository.path, "init", "-lockfile=readonly")
    assert "matches gcefleet" in machine.gcefleet("doctor", "--offline", folder=repository.path)
