import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import cache_from_source
from pathlib import Path

import pytest
from click.testing import CliRunner

from gcefleet import SOURCE
from gcefleet.cli.main import main
from gcefleet.commands.install import mirror
from tests.support.terraform import run_cli
from tests.terraform.plugin import toy

CONFIGURATION = f"""
terraform {{
  required_providers {{
    toy = {{ source = "{SOURCE}" }}
  }}
}}
resource "toy_box" "a" {{ name = "a" }}
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The toy provider in the place of ours, in a folder that is not on PATH."""
    path = tmp_path / "my venv's $bin" / mirror.EXECUTABLE
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, toy.__file__])}\n")
    path.chmod(0o755)
    monkeypatch.setattr(mirror, "find_plugin", lambda: path)
    return path


@pytest.fixture
def project(tmp_path):
    (tmp_path / "my project").mkdir()
    (tmp_path / "my project" / "main.tf").write_text(CONFIGURATION)
    return tmp_path / "my project"


def install(*args):
    return CliRunner().invoke(main, ["install", *map(str, args)], catch_exceptions=False)


def plans(cli, project, env=None):
    return run_cli(cli, project, "plan", "-json", env=env).actions == {"toy_box.a": "create"}


def test_init_finds_the_default_folder(cli, plugin, project):
    output = install().output
    assert f'google = {{ source = "{SOURCE}" }}' in output
    assert "provider_installation" not in output
    run_cli(cli, project, "init")
    assert plans(cli, project)


def test_the_printed_cli_configuration_works(cli, plugin, project, tmp_path):
    output = install("--dir", tmp_path / "my mirror").output
    (tmp_path / "cli.tfrc").write_text(output[output.index("provider_installation") :])
    env = {"TF_CLI_CONFIG_FILE": str(tmp_path / "cli.tfrc")}
    run_cli(cli, project, "init", env=env)
    assert plans(cli, project, env)


def test_one_lock_file_holds_wherever_the_plugin_is(cli, plugin, project, tmp_path, home):
    mirror.install(tmp_path / "theirs", tmp_path / "their plugin")
    run_cli(cli, project, "init", f"-plugin-dir={tmp_path / 'theirs'}")
    shutil.rmtree(project / ".terraform")

    mirror.install(tmp_path / "my mirror")
    run_cli(cli, project, "init", "-lockfile=readonly", f"-plugin-dir={tmp_path / 'my mirror'}")
    assert plans(cli, project)
    assert not (home / ".local").exists()


def test_a_copied_package_finds_the_plugin(cli, plugin, project, tmp_path):
    install("--dir", tmp_path / "mirror")
    run_cli(cli, project, "init", f"-plugin-dir={tmp_path / 'mirror'}")
    copy = shutil.copytree(project, tmp_path / "copy", symlinks=False)
    shutil.rmtree(tmp_path / "mirror")
    assert plans(cli, copy)


def test_a_plugin_that_is_gone_is_named(cli, plugin, project):
    install()
    run_cli(cli, project, "init")
    plugin.unlink()
    [found] = run_cli(cli, project, "validate", "-json", check=False).errors
    assert f"gcefleet is no longer at {plugin}. Install it again" in found.summary + found.detail


def test_a_lone_shim_falls_back_to_path(plugin, tmp_path):
    shim = mirror.install(tmp_path / "mirror")
    (tmp_path / "mirror" / SOURCE / mirror.RECORD).unlink()

    def run(path):
        return subprocess.run([shim], env=os.environ | {"PATH": str(path)}, capture_output=True, text=True)

    assert "This is a plugin" in run(plugin.parent).stderr
    assert "gcefleet is not installed for this user" in run(tmp_path).stdout


def test_the_plugin_is_found_when_its_folder_is_not_on_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert str(mirror.find_plugin().parent) == os.path.dirname(sys.executable)


def test_the_plugin_is_found_in_a_folder_whose_name_has_a_colon(tmp_path, monkeypatch):
    (own := tmp_path / "12:30").mkdir()
    (own / mirror.EXECUTABLE).touch(0o755)
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(own))
    assert mirror.find_plugin() == own / mirror.EXECUTABLE


def test_installing_again_moves_the_target(tmp_path):
    assert mirror.install(tmp_path, tmp_path / "old") == mirror.install(tmp_path, tmp_path / "new")
    assert (tmp_path / SOURCE / mirror.RECORD).read_text() == f"{tmp_path / 'new'}\n"


def test_a_folder_that_cannot_be_written_is_one_clear_line(tmp_path):
    (tmp_path / "terraform.local").touch()
    result = install("--dir", tmp_path)
    assert result.exit_code == 1
    assert result.output.startswith(f"Error: Cannot write {tmp_path}")


def test_installing_compiles_the_package_even_when_python_would_not(tmp_path):
    package = tmp_path / "gcefleet"
    (package / "commands/install").mkdir(parents=True)
    shutil.copytree(Path(mirror.__file__).parents[2] / "terraform", package / "terraform")
    for name in ("__init__.py", "text.py", "commands/install/mirror.py", "commands/install/shim.sh"):
        shutil.copy(Path(mirror.__file__).parents[2] / name, package / name)
    code = "from gcefleet.commands.install.mirror import Path, install; install(Path('mirror'), Path('plugin'))"
    subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, check=True)
    assert Path(cache_from_source(package / "__init__.py")).exists()


@pytest.mark.parametrize(("tagged", "warned"), [("cache", True), ("cache/environment", False)])
def test_a_plugin_in_a_cache_is_warned_of(tmp_path, monkeypatch, tagged, warned):
    (tmp_path / "cache/environment").mkdir(parents=True)
    (tmp_path / tagged / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(mirror, "find_plugin", lambda: tmp_path / "cache/environment/bin" / mirror.EXECUTABLE)
    assert ("is in a cache" in install().output) == warned
