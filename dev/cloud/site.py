"""Where a scenario plays: Terraform in a folder, and the API beside it."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.commands.install import mirror
from gcefleet.commands.status.target import find_target

CONFIGURATIONS = Path(__file__).with_name("configurations")
PATIENCE_SECONDS = 900


class StepError(Exception):
    pass


def with_api(project, work):
    """Runs `await work(api)`, with the endpoint and the credentials that the provider would take."""

    async def run():
        api = Compute(find_target(None, project, None, None, None).settings)
        try:
            return await work(api)
        finally:
            await api.close()

    return asyncio.run(run())


class Site:
    """Paths start below the project."""

    def __init__(self, cli, folder, project, zone, run, scenario):
        self._cli, self._folder, self._project = cli, folder, project
        self.name = f"{run}-{scenario}"
        self._variables = {"project": project, "zone": zone, "run": run, "name": self.name}
        self.in_zone, self.in_region = f"zones/{zone}", f"regions/{zone.rpartition('-')[0]}"
        self.group = f"{self.in_zone}/instanceGroupManagers/{self.name}"
        self.subnetwork = f"{self.in_region}/subnetworks/{self.name}"

    def prepare(self, files):
        for name in ("base", *files):
            shutil.copy(CONFIGURATIONS / f"{name}.tf", self._folder)
        mirror.install(self._folder / "plugins")
        self._terraform("init", "-plugin-dir=plugins")

    def apply(self, **variables):
        print(f"  apply {json.dumps(variables)}", flush=True)
        (self._folder / "terraform.tfvars.json").write_text(json.dumps(self._variables | variables))
        self._terraform("apply", "-auto-approve")
        self._terraform("plan", "-detailed-exitcode")

    def destroy(self):
        print("  destroy", flush=True)
        self._terraform("destroy", "-auto-approve")

    def link(self, path):
        return f"projects/{self._project}/{path}"

    def vm_link(self, name):
        return self.link(f"{self.in_zone}/instances/{name}")

    def probe(self, method, path, body=None, params=None):
        """A write whose refusal is as good an answer as its success."""
        with suppress(ApiError):
            self._call(lambda api: api.write(method, self.link(path), body, params, idempotent=False))

    def read(self, method, path, params=None):
        with suppress(ApiError):
            self._call(lambda api: api.list(self.link(path), method=method, params=params))

    def vm_ids(self):
        own = {"filter": f'name eq "{self.name}.*"'}
        vms = self._call(lambda api: api.list(self.link(f"{self.in_zone}/instances"), params=own))
        return {vm["name"]: vm["id"] for vm in vms}

    def wait_until_stable(self):
        async def stable(api):
            status = (await api.get(self.link(self.group)))["status"]
            return (status.get("isStable") and status["versionTarget"].get("isReached")) or None

        self._call(lambda api: api.poll(lambda: stable(api), "the group to be stable"))

    def _call(self, work):
        return with_api(self._project, lambda api: work(api.within(PATIENCE_SECONDS)))

    def _terraform(self, command, *arguments):
        # Arguments, a workspace or a data folder meant for the user's own configurations have no part in this.
        theirs = ("TF_CLI_ARGS", "TF_VAR_", "TF_WORKSPACE", "TF_DATA_DIR")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        done = subprocess.run(
            [self._cli, command, "-no-color", "-input=false", *arguments],
            cwd=self._folder,
            env=environment | {"CHECKPOINT_DISABLE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        with (self._folder / "terraform.log").open("a") as log:
            log.write(done.stdout)
        if done.returncode:
            raise StepError(f"{command} ended with code {done.returncode}:\n{done.stdout[-2000:]}")
