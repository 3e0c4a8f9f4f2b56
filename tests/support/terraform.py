"""A folder in which real Terraform or OpenTofu runs one of the two providers.

Providers are given as development overrides. These need no `init` and no lock file, so that no command
copies or hashes the official provider's 200 MB. tests/commands/install covers the usual way.
"""

import json
import os
import re
import subprocess

from gcefleet import SOURCE
from gcefleet.commands.install import mirror
from tests.support import tools
from tests.support.cli_output import Result

PROJECT, REGION, ZONE = "fleet-test", "us-central1", "us-central1-a"
SOURCES = {"gcefleet": SOURCE, "official": "registry.terraform.io/hashicorp/google"}
PATIENCE_SECONDS = 600  # Ends a test that would otherwise hang.

PROVIDER = """\
terraform {{
  required_providers {{
    google = {{ source = "{source}" }}
  }}
}}

provider "google" {{
{arguments}
}}
"""


def run_cli(cli, folder, *args, env=None, check=True):
    process = subprocess.run(
        [tools.cli(cli), *map(str, args)],
        cwd=folder,
        env=os.environ | {"TF_IN_AUTOMATION": "1", "TF_INPUT": "0"} | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    result = Result(process)
    if check and not result.ok:
        raise AssertionError(f"{cli} {' '.join(map(str, args))} failed:\n{result}")
    return result


class Workspace:
    def __init__(self, path, cli, endpoint, provider="gcefleet"):
        self.path, self.cli, self.endpoint, self.provider = path, cli, endpoint, provider
        self.env = {"TF_CLI_CONFIG_FILE": str(path / "cli.tfrc")}  # Tests may add to it.
        self._provider_args = ""
        tools.cli(cli)  # A test that cannot run is skipped before it does any work.
        self._write_provider()

    def write(self, hcl, provider_args=""):
        """Replaces the configuration. An argument in `provider_args` takes the place of the usual one."""
        (self.path / "main.tf").write_text(hcl)
        self._provider_args = provider_args
        self._write_provider()
        if re.search(r'^\s*module\s+"', hcl, re.MULTILINE):
            self.run("get")

    def validate(self, *, check=True):
        return self.run("validate", "-json", check=check)

    def plan(self, *args, check=True):
        return self.run("plan", "-json", *args, check=check)

    def apply(self, *args, check=True):
        return self.run("apply", "-json", "-auto-approve", *args, check=check)

    def destroy(self, *args, check=True):
        return self.run("destroy", "-json", "-auto-approve", *args, check=check)

    def import_(self, address, id, *, check=True):
        return self.run("import", "-no-color", address, id, check=check)

    def run(self, *args, check=True):
        return run_cli(self.cli, self.path, *args, env=self.env, check=check)

    def state(self):
        file = self.path / "terraform.tfstate"
        resources = json.loads(file.read_text() or "{}").get("resources", []) if file.exists() else []
        return {
            _address(resource, instance): instance["attributes"]
            for resource in resources
            for instance in resource["instances"]
            if "deposed" not in instance
        }

    def switch_to(self, provider):
        """Hands the state to the other provider, as a user would."""
        old, self.provider = self.provider, provider
        self._write_provider()
        if old != provider and self.state():
            self.run("state", "replace-provider", "-auto-approve", SOURCES[old], SOURCES[provider])

    def _write_provider(self):
        source = SOURCES[self.provider]
        binary = tools.official_provider() if self.provider == "official" else mirror.install(self.path / ".mirror")
        override = f'"{source}" = {json.dumps(str(binary.parent))}'
        (self.path / "cli.tfrc").write_text(f"provider_installation {{\n  dev_overrides {{\n    {override}\n  }}\n}}\n")
        (self.path / "provider.tf").write_text(PROVIDER.format(source=source, arguments=self._arguments()))

    def _arguments(self):
        usual = {
            "project": PROJECT,
            "region": REGION,
            "zone": ZONE,
            "compute_custom_endpoint": self.endpoint,
            "access_token": "test-token",
            "poll_interval": "1s",
        }
        given = re.findall(r"^\s*(\w+)\s*=", self._provider_args, re.MULTILINE)
        lines = [f'  {name} = "{value}"' for name, value in usual.items() if name not in given]
        return "\n".join([*lines, self._provider_args])


def _address(resource, instance):
    mode = "data" if resource["mode"] == "data" else None
    address = ".".join(filter(None, [resource.get("module"), mode, resource["type"], resource["name"]]))
    return f"{address}[{json.dumps(instance['index_key'])}]" if "index_key" in instance else address
