"""The programs that tests run: from .tools/, where `make test` puts what is missing, or else from PATH."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
OLDEST_CLI = (1, 11)


def cli(name):
    """The path of terraform or tofu."""
    return _find_cli(name) or _missing(f"{name} 1.11 or later")


def recent_terraform():
    """The path of a Terraform that stores resource identities, which the usual one may not."""
    return shutil.which("terraform", path=TOOLS / "terraform-1.15.5/bin") or _missing("Terraform 1.15.5")


def official_provider(version="7.33.0"):
    """The path of the hashicorp/google binary."""
    found = sorted(TOOLS.glob(f"google-{version}/plugins/*/hashicorp/google/*/*/terraform-provider-google*"))
    return found[-1] if found else _missing(f"the official provider {version}")


@functools.cache
def version_of(path):
    """Of a CLI, as (major, minor). One that does not run is older than any."""
    answer = subprocess.run([path, "version", "-json"], capture_output=True, text=True)
    return () if answer.returncode else tuple(map(int, json.loads(answer.stdout)["terraform_version"].split(".")[:2]))


@functools.cache
def _find_cli(name):
    path = shutil.which(name, path=TOOLS / name / "bin") or shutil.which(name)
    return path if path and version_of(path) >= OLDEST_CLI else None


def _missing(what):
    message = f"Needs {what}, which `make test` fetches when it finds micromamba, mamba or conda."
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
