import os
import subprocess
import sys
import tomllib

import pytest

from gcefleet.testing import Emulator
from tests.support.tools import ROOT

USERS_TESTS = """
import sys
import pytest

def test_an_unused_plugin_loads_little():
    assert "gcefleet.emulator" not in sys.modules

@pytest.mark.gce_emulator("beside.toml", seed=1)
def test_marked(gce_emulator):
    assert gce_emulator.control("status")["clock"]["mode"] == "manual"

def test_plain(gce_emulator):
    assert gce_emulator.control("status")["clock"]["mode"] == "jumping"
"""


def test_the_fixture_serves_another_project(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (tests := tmp_path / "tests").mkdir()
    (tests / "test_theirs.py").write_text(USERS_TESTS)
    (tests / "beside.toml").write_text('version = 1\nclock.mode = "manual"')
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--strict-markers",
        "-p",
        project["entry-points"]["pytest11"]["gcefleet"],
    ]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "3 passed" in result.stdout


def test_misuse_is_named():
    with Emulator() as emulator:
        with pytest.raises(ValueError, match="no command 'stockot'; did you mean 'stockout'"):
            emulator.control("stockot")
        with pytest.raises(ValueError, match=r"fault\.status: expected a whole number >= 400"):
            emulator.control("fault", status=200)
    with pytest.raises(RuntimeError, match="only inside its `with` block"):
        emulator.control("status")
