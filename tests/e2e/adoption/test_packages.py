"""Tries what dev/install_every_way.sh has built and installed."""

import ast
import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

from gcefleet import SOURCE
from tests.e2e.adoption.machine import Machine
from tests.support.tools import ROOT

CHECKOUT = ROOT
PACKAGE = CHECKOUT / "src" / "gcefleet"
JUNK = re.compile(r"__pycache__|\.pyc$|\.tfstate|\.orig$|~$|/\.(?!gitignore$)")


@pytest.fixture
def installs():
    return Path(os.environ.get("GCEFLEET_TEST_INSTALLS") or pytest.skip("Needs `make test-install`."))


@pytest.mark.packages
@pytest.mark.parametrize(
    ("way", "program"), [("pip-wheel-3.12", "terraform"), ("pipx-git-3.11", "tofu"), ("uv-git-3.13", "terraform")]
)
def test_demo_install_doctor_and_uninstall_work(installs, way, program, tmp_path):
    machine = Machine(tmp_path / "home", program, installs / way / ".local" / "bin")
    assert "No VM is left." in machine.gcefleet("demo")
    assert "Warning" not in machine.gcefleet("install")

    plugin = Path((machine.home / ".local/share/gcefleet/plugin-path").read_text().strip())
    assert plugin.resolve().is_relative_to((installs / way).resolve())
    assert way[-4:] in subprocess.check_output([plugin.with_name("python"), "--version"], text=True)

    needs = f'terraform {{\n  required_providers {{\n    google = {{ source = "{SOURCE}" }}\n  }}\n}}\n'
    (tmp_path / "main.tf").write_text(needs + 'resource "google_compute_network" "a" { name = "a" }\n')
    machine.run(tmp_path, "init")
    machine.run(tmp_path, "validate")
    assert "matches gcefleet" in machine.gcefleet("doctor", "--offline", folder=tmp_path)
    machine.gcefleet("uninstall")
    assert not list(machine.home.rglob("*gcefleet*"))


@pytest.mark.packages
@pytest.mark.parametrize("log", ["uvx.log", "pipx-run.log"])
def test_a_passing_environment_is_warned_of(installs, log):
    assert "Warning: The plugin is in a cache" in (installs / log).read_text()


@pytest.mark.packages
def test_the_archives_hold_the_package_and_no_junk(installs):
    tracked = subprocess.check_output(["git", "ls-files", "gcefleet"], cwd=PACKAGE.parent, text=True).splitlines()
    with zipfile.ZipFile(next(installs.glob("dist/*.whl"))) as wheel:
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    with tarfile.open(next(installs.glob("dist/*.tar.gz"))) as sdist:
        in_sdist = sdist.getnames()

    assert "gcefleet/commands/install/shim.sh" in tracked
    assert set(tracked) - in_wheel == set()
    assert [name for name in in_wheel if not name.startswith("gcefleet/")] == []
    assert list(filter(JUNK.search, [*in_wheel, *in_sdist])) == []


@pytest.mark.long
def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    files = [str(file) for each in distributions() if each.name.lower() in declared for file in each.files]
    offered = {_package(file.removesuffix(".py").split("/")) for file in files}

    imported = set()
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "testing" / "_pytest_plugin.py"}:  # Only pytest loads that.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {_package((prefix + alias.name).split(".")) for alias in node.names}
    assert "google.auth" in imported
    assert imported - offered - sys.stdlib_module_names == {"gcefleet"}


def _package(parts):
    return ".".join(parts[: 2 if parts[0] == "google" else 1])  # Many distributions share that name.
