"""Where a case runs."""

import shutil

from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from tests.support import tools
from tests.support.terraform import PROVIDER, REGION, SOURCES, ZONE, run_cli

SERVED = {*RESOURCES, *(f"data.{name}" for name in DATA_SOURCES)}
# For the others the official provider calls Google's own hosts, whatever its Compute Engine endpoint.
SERVED_OFFLINE = {name for name in SERVED if not name.endswith(("_reservation", "_default_service_account"))}
PROJECT = "corpus-project"


class Bench:
    """One state on one emulator. Both providers answer to the official address, so either can take a turn."""

    def __init__(self, folder, endpoint, reattach, cli):
        self._folder, self._cli = folder, cli
        self._work = folder / "work"
        self._environments = {"gcefleet": {"TF_REATTACH_PROVIDERS": reattach}}
        arguments = {"project": PROJECT, "region": REGION, "zone": ZONE, "poll_interval": "10ms"}
        if endpoint:
            arguments |= {"compute_custom_endpoint": endpoint, "access_token": "test-token"}
        lines = "\n".join(f'  {name} = "{value}"' for name, value in arguments.items())
        self._provider = PROVIDER.format(source=SOURCES["official"], arguments=lines)

    def load(self, case):
        shutil.rmtree(self._work, ignore_errors=True)
        shutil.copytree(case, self._work)
        (self._work / "conformance_provider.tf").write_text(self._provider)
        if any(path.is_dir() for path in case.iterdir()):
            run_cli(self._cli, self._work, "get")

    def run(self, provider, *arguments):
        state = f"-state={self._folder / 'terraform.tfstate'}"
        return run_cli(self._cli, self._work, *arguments, "-json", state, env=self._environment(provider), check=False)

    def shown(self, provider, plan):
        return run_cli(self._cli, self._work, "show", "-json", plan, env=self._environment(provider)).stdout

    def _environment(self, provider):
        if provider not in self._environments:
            override = f'"{SOURCES["official"]}" = "{tools.official_provider().parent}"'
            (self._folder / "cli.tfrc").write_text(f"provider_installation {{\n dev_overrides {{\n{override}\n}}\n}}\n")
            self._environments[provider] = {"TF_CLI_CONFIG_FILE": str(self._folder / "cli.tfrc")}
        return self._environments[provider]
