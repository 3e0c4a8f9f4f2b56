"""An initialised folder that pins a version of the official provider, to be run with the prefix and without."""

import json
import shlex
import subprocess
import sys

from gcefleet.standin.overrides import OFFICIAL_SOURCES
from tests.standin import later_version
from tests.standin.conftest import GCEFLEET
from tests.support import tools
from tests.support.cli_output import Result
from tests.support.terraform import PROJECT, ZONE

BLOCK = """
provider "{name}" {{
  {alias}
  project                 = "{project}"
  region                  = "us-central1"
  zone                    = "{zone}"
  access_token            = "test"
  compute_custom_endpoint = "{endpoint}"
  {more}
}}
"""


class Project:
    def __init__(self, user, cli, emulator):
        self.user, self.cli, self.folder, self._endpoint = user, cli, user.folder, emulator.endpoint
        self._log = user.root / "calls"
        user.has(cli)
        user.env |= {"CALLS": str(self._log), "TF_IN_AUTOMATION": "1", "TF_INPUT": "0"}

    def pin(self, version="7.33.0", mode=None, *, installed=False):
        """`mode` puts later_version.py in front. Unless it is `installed`, it is an override, which is quicker."""
        self._name, self._version = "google-beta" if mode == "beta" else "google", version
        package = self.user.root / f"{version}-{mode}"
        package.mkdir(exist_ok=True)
        program = package / f"terraform-provider-{self._name}_v{'8.7.0' if mode else version}"
        if mode:
            line = [sys.executable, later_version.__file__, str(tools.official_provider(version)), mode]
            program.write_text(f"#!/bin/sh\nexec {shlex.join(line)}\n")
            program.chmod(0o755)
        elif not program.exists():
            program.symlink_to(tools.official_provider(version))
        sources = [each for each in OFFICIAL_SOURCES if each.endswith(f"/{self._name}")]
        method = "dev_overrides {\n" + "".join(f'"{each}" = "{package}"\n' for each in sources) + "}"
        if installed:
            native = tools.official_provider(version).parent
            for source in sources:
                (self.user.root / "mirror" / source / version).mkdir(parents=True)
                (self.user.root / "mirror" / source / version / native.name).symlink_to(native)
            method = f'filesystem_mirror {{ path = "{self.user.root}/mirror" }}'
        (self.user.home / ".terraformrc").write_text(f"provider_installation {{\n{method}\n}}\n")
        (self.folder / "provider.tf").write_text(self.block())
        if installed:
            self.alone("init")
        return self

    def with_recent_cli(self):
        if self.cli == "terraform":
            (self.user.bin / self.cli).unlink()
            (self.user.bin / self.cli).symlink_to(tools.recent_terraform())
        return self

    def block(self, project=PROJECT, alias="", more=""):
        more += '\npoll_interval = "1s"' if self._version.startswith("7") else ""
        alias = alias and f'alias = "{alias}"'
        return BLOCK.format(
            name=self._name, alias=alias, project=project, zone=ZONE, endpoint=self._endpoint, more=more
        )

    def write(self, hcl):
        (self.folder / "main.tf").write_text(hcl)

    def alone(self, *arguments, ok=True):
        return self._run([self.cli, *arguments], ok)

    def prefixed(self, *arguments, ok=True):
        return self._run([GCEFLEET, "run", "--", self.cli, *arguments], ok)

    def apply(self, *arguments, ok=True):
        self._log.write_text("")
        return self.prefixed("apply", "-auto-approve", "-json", *arguments, ok=ok)

    def asked(self, action="ApplyResourceChange"):
        """The names about which later_version.py got that call, since the last apply began."""
        return sorted(line.split()[2] for line in self._log.read_text().splitlines() if line.split()[0] == action)

    def assert_no_trace(self):
        self.alone("show", "-json")
        assert not self.alone("plan", "-json").actions, self.alone("plan", "-no-color")

    @property
    def stored(self):
        return json.loads((self.folder / "terraform.tfstate").read_text())

    def instances(self):
        return {
            f"{each['type'].removeprefix('google_compute_')}.{each['name']}": each["instances"][0]
            for each in self.stored["resources"]
        }

    def state(self):
        return {address: each["attributes"] for address, each in self.instances().items()}

    def _run(self, line, ok):
        done = subprocess.run(
            line,
            cwd=self.folder,
            env=self.user.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        result = Result(done)
        assert result.ok == ok, repr(result)
        return result


def summaries(found):
    return sorted(each.summary for each in found)


def vm(name, more="", nic=""):
    return f"""
resource "google_compute_instance" "{name}" {{
  name         = "{name}"
  machine_type = "n2-standard-2"
  boot_disk {{
    initialize_params {{ image = "debian-cloud/debian-12" }}
  }}
  network_interface {{
    network = "default"
    {nic}
  }}
  {more}
}}
"""


def disk(name, more=""):
    return f'resource "google_compute_disk" "{name}" {{\n  name = "{name}"\n  size = 10\n  {more}\n}}\n'


def fleet(template="", config="", group=""):
    return f"""
resource "google_compute_instance_template" "t" {{
  name_prefix  = "t-"
  machine_type = "n2-standard-2"
  disk {{ source_image = "debian-cloud/debian-12" }}
  network_interface {{ network = "default" }}
  lifecycle {{ create_before_destroy = true }}
  {template}
}}
resource "google_compute_instance_group_manager" "g" {{
  name               = "g"
  base_instance_name = "g"
  version {{ instance_template = google_compute_instance_template.t.self_link }}
  {group}
}}
resource "google_compute_per_instance_config" "c" {{
  instance_group_manager = google_compute_instance_group_manager.g.name
  name                   = "db-1"
  {config}
}}
"""
