import json
import os
import subprocess
import sys
from types import SimpleNamespace

from gcefleet.emulator.scenarios.control import carry_out
from gcefleet.emulator.world import World
from gcefleet.testing import Emulator
from tests.emulator.support import REGION, Client, ManagedGroup
from tests.emulator.worlds import Shadow

SCENARIO = """
version = 1
seed = 99
stockout = [{ location = "us-central1-b", lasts = "1h" }]
preempt = [{ count = 2, after = "30m" }]
"""


def transcript(endpoint):
    spot = {"provisioningModel": "SPOT", "automaticRestart": False, "onHostMaintenance": "TERMINATE"}
    with Client(SimpleNamespace(endpoint=endpoint)) as api:
        group = ManagedGroup.create(api, REGION, api.template(scheduling=spot), targetSize=9)
        seen = [group.members() for _ in range(4)]
        seen += [api.get(f"aggregated/{kind}") for kind in ("instances", "disks", "operations")]
    return json.dumps(seen)


def test_the_same_seed_gives_the_same_answers_in_another_process(tmp_path):
    (scenario := tmp_path / "s.toml").write_text(SCENARIO)
    command = [sys.executable, "-c", "from gcefleet.cli.main import main; main()", "emulator", "--port", "0"]
    command += ["--scenario", scenario, "--seed", "7"]
    env = os.environ | {"PYTHONHASHSEED": "12345", "TZ": "Asia/Tokyo"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=env) as process:
        try:
            theirs = transcript(process.stdout.readline().strip())
        finally:
            process.terminate()
    with Emulator(scenario, seed=7) as same, Emulator(scenario) as other:
        assert transcript(same.endpoint) == theirs != transcript(other.endpoint)
    assert theirs.count('"compute.instances.preempted"') == 2


def test_a_scenario_carries_on_in_a_reloaded_world():
    first = World()
    shadow = Shadow(first)
    shadow.save()
    changes = {
        "clock": {"mode": "manual"},
        "stockout": [{"location": "us-east1-b", "lasts": "2h"}],
        "rate_limit": [{"calls": 1, "after": "1h"}],
        "fault": [{"drop": True, "after": "1h"}],
    }
    before = carry_out(first, "scenario", changes)
    second = shadow.reload()
    assert carry_out(second, "status", {}) == before
    after = carry_out(second, "advance", {"by": "2h"})
    assert (after["stockouts"], after["faults"], len(second.conditions.rate_limits)) == ([], 1, 1)
