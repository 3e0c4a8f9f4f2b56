import os
import re
import subprocess
from pathlib import Path

import pytest

from gcefleet.terraform import cli_config
from tests.support import tools


@pytest.mark.parametrize("data_home", ["", "data"])
def test_the_implied_mirrors_are_those_that_the_cli_searches(cli, tmp_path, monkeypatch, data_home):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    environment = os.environ | {"XDG_DATA_HOME": data_home and str(tmp_path / data_home), "TF_LOG": "debug"}
    environment["TF_CLI_CONFIG_FILE"] = os.devnull
    log = subprocess.run([tools.cli(cli), "version"], env=environment, capture_output=True, text=True).stderr
    searched = [Path(each).absolute() for each in re.findall(r"(?:search directory|provider plugins in) (.*)", log)]

    *ours, _on_macos = cli_config.implied_mirrors(environment, Path.cwd(), tofu=cli == "tofu")
    assert ours == searched
