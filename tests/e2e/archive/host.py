"""A machine with a CLI and nothing else: its PATH and its home are empty."""

import json
import os
import subprocess

from gcefleet import SOURCE
from tests.support import tools
from tests.support.cli_output import Result
from tests.support.terraform import PATIENCE_SECONDS, PROJECT, PROVIDER, ZONE

# Of the tests' own environment, only what keeps programs from looking beyond loopback.
ISOLATION = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NO_GCE_CHECK", "GCE_METADATA_HOST", "GCE_METADATA_IP")
FLEET = """
resource "google_compute_instance_template" "node" {
  name         = "node"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  lifecycle { create_before_destroy = true }
}

resource "google_compute_instance_group_manager" "nodes" {
  name               = "nodes"
  base_instance_name = "node"
  target_size        = 2
  wait_for_instances = true
  version { instance_template = google_compute_instance_template.node.id }
}
"""


def bare_environment():
    return {name: os.environ[name] for name in ISOLATION} | {"CHECKPOINT_DISABLE": "1", "PATH": ""}


class Host:
    def __init__(self, root, cli, endpoint, authority):
        self.root, self.cli, self.endpoint = root, cli, endpoint
        self.home, self.folder = root / "home", root / "work"
        self.home.mkdir(parents=True)
        self.folder.mkdir()
        self.env = bare_environment() | {"HOME": str(self.home), "SSL_CERT_FILE": str(authority)}
        self.write()

    def write(self, source=SOURCE, credentials=None):
        signing_in = {"credentials": json.dumps(credentials)} if credentials else {"access_token": "test-token"}
        arguments = {"project": PROJECT, "zone": ZONE, "compute_custom_endpoint": self.endpoint} | signing_in
        lines = "\n".join(f"{name} = {json.dumps(value)}" for name, value in arguments.items())
        (self.folder / "main.tf").write_text(PROVIDER.format(source=source, arguments=lines) + FLEET)

    def install_from(self, method, argument, value):
        file = self.root / "cli.tfrc"
        file.write_text(f'provider_installation {{\n{method} {{\n{argument} = "{value}"\n}}\n}}\n')
        self.env["TF_CLI_CONFIG_FILE"] = str(file)

    def run(self, command, *args, check=True):
        return self.start(tools.cli(self.cli), command, "-no-color", *args, check=check)

    def gcefleet(self, unpacked, *args, check=True):
        """The command needs the CLI on PATH."""
        programs = self.root / "bin"
        if not programs.exists():
            programs.mkdir()
            (programs / self.cli).symlink_to(tools.cli(self.cli))
        return self.start(unpacked / "bin/gcefleet", *args, check=check, PATH=str(programs))

    def start(self, *command, check=True, **env):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
        result = Result(subprocess.run(command, cwd=self.folder, env=self.env | env, **options))
        assert result.ok or not check, result
        return result
