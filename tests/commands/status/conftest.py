import json

import pytest
from click.testing import CliRunner

from gcefleet.cli.status import status
from gcefleet.commands.status import display
from tests.support.cloud import IN_ZONE
from tests.support.terraform import PROJECT, ZONE

PLAIN = {
    "machineType": "n2-standard-2",
    "disks": [
        {"boot": True, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}
    ],
    "networkInterfaces": [{"network": "global/networks/default"}],
}
FLEX = PLAIN | {
    "machineType": "g2-standard-8",
    "reservationAffinity": {"consumeReservationType": "NO_RESERVATION"},
    "scheduling": {
        "provisioningModel": "FLEX_START",
        "instanceTerminationAction": "DELETE",
        "onHostMaintenance": "TERMINATE",
        "automaticRestart": False,
        "maxRunDuration": {"seconds": 4 * 3600},
    },
}


class Fleet:
    """An emulator whose clock moves only when told, and the command pointed at it."""

    def __init__(self, emulator, cloud, monkeypatch):
        self._emulator, self._cloud, self._monkeypatch = emulator, cloud, monkeypatch
        for name, properties in (("plain", PLAIN), ("flex", FLEX)):
            cloud.write("POST", "global/instanceTemplates", {"name": name, "properties": properties})
        self.control("clock", mode="manual")

    def control(self, command, **keys):
        return self._emulator.control(command, keys)

    def post(self, path, body):
        self._cloud.request("POST", path, body)
        self.control("advance", by="2m")

    def group(self, name, size, scope=IN_ZONE, template="plain", **more):
        if template == "flex":
            more["instanceLifecyclePolicy"] = {"defaultActionOnFailure": "DO_NOTHING"}
        body = {"name": name, "baseInstanceName": name, "targetSize": size, **more}
        self.post(f"{scope}/instanceGroupManagers", body | {"instanceTemplate": f"global/instanceTemplates/{template}"})
        return f"{scope}/instanceGroupManagers/{name}"

    def lone_vm(self, name):
        machine = {"name": name, "machineType": f"zones/{ZONE}/machineTypes/g2-standard-8"}
        self.post(f"{IN_ZONE}/instances", FLEX | machine | {"params": {"requestValidForDuration": {"seconds": 7200}}})

    def run(self, *arguments):
        env = {"GOOGLE_PROJECT": PROJECT, "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": self._emulator.endpoint, "COLUMNS": "80"}
        return CliRunner().invoke(status, arguments, env=env, catch_exceptions=False)

    def text(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.output
        assert max(map(len, result.stdout.splitlines())) <= 80
        return " ".join(result.stdout.split())

    def json(self, *arguments):
        return json.loads(self.run("--json", *arguments).stdout)

    def watch(self, steps, *arguments):
        """Takes one step after each refresh, and then presses Ctrl-C."""
        steps, watch = iter(steps), display.show_repeatedly

        def stepping(target, show, _interval):
            def show_and_step(report):
                show(report)
                if (step := next(steps, None)) is None:
                    raise KeyboardInterrupt
                step()

            return watch(target, show_and_step, 0)

        self._monkeypatch.setattr(display, "show_repeatedly", stepping)
        return self.run("--watch", *arguments)


@pytest.fixture
def fleet(emulator, cloud, monkeypatch):
    return Fleet(emulator, cloud, monkeypatch)
