"""A user's machine: a home, a gcefleet command, and providers that a real `init` takes from filesystem mirrors."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import tools
from tests.support.terraform import run_cli

REGISTRIES = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}


class Machine:
    def __init__(self, home, cli, scripts=Path(sys.executable).parent):
        self.home, self.cli, self.scripts = home, cli, scripts
        (home / "bin").mkdir(parents=True)
        (home / "bin" / cli).symlink_to(tools.cli(cli))
        self.env = {"HOME": str(home), "PATH": str(home / "bin"), "XDG_DATA_HOME": "", "TF_CLI_CONFIG_FILE": ""}
        self.env["XDG_CONFIG_HOME"] = ""

    def add_official_provider(self):
        """In the place of the registry. Tests cannot reach that."""
        folder = self.home / ".terraform.d" / "plugins" / REGISTRIES[self.cli] / "hashicorp" / "google"
        binary = tools.official_provider()
        package = folder / binary.parts[-3] / binary.parts[-2]
        package.mkdir(parents=True)
        (package / binary.name).symlink_to(binary)

    def gcefleet(self, *args, folder=None):
        command = [self.scripts / "gcefleet", *args]
        done = subprocess.run(
            command, cwd=folder or self.home, env=os.environ | self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def run(self, folder, *args, check=True):
        return run_cli(self.cli, folder, *args, env=self.env, check=check)
