import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools

GCEFLEET = str(Path(sys.executable).with_name("gcefleet"))


class User:
    """Someone with a home, a temporary folder and a project of their own."""

    def __init__(self, root):
        self.root = root
        self.home, self.temp, self.folder, self.bin = (root / name for name in ("home", "tmp", "my project", "bin"))
        for each in (self.home, self.temp, self.folder, self.bin):
            each.mkdir()
        path = os.pathsep.join([str(self.bin), str(Path(GCEFLEET).parent), os.environ["PATH"]])
        self.env = os.environ | {"HOME": str(self.home), "TMPDIR": str(self.temp), "PATH": path}
        for name in ("TF_CLI_CONFIG_FILE", "XDG_CONFIG_HOME"):
            self.env.pop(name, None)

    def has(self, cli):
        (self.bin / cli).symlink_to(tools.cli(cli))

    def call(self, *command, code=0, stdin="", **env):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env | env, input=stdin, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def run(self, *arguments, **options):
        done = self.call(GCEFLEET, "run", *arguments, **options)
        assert not list(self.temp.glob("gcefleet-*"))
        return done

    def start(self, *arguments, **options):
        return subprocess.Popen([GCEFLEET, "run", *arguments], cwd=self.folder, env=self.env, **options)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def project(user, cli, emulator):
    from tests.standin.project import Project

    return Project(user, cli, emulator)
