"""Runs cases unedited under `gcefleet run --emulator`, with the official provider behind it.

It takes the cases that need more than a fleet's own types. Each is applied and must then plan no change. The steps of
one test share one run and one state, which is destroyed at the end. `python -m dev.conformance --help` describes CASES.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from dev.conformance.bench import SERVED, Bench
from dev.conformance.cases import add_arguments, report, run_steps, tests_in
from tests.support import tools
from tests.support.cli_output import Result
from tests.support.terraform import PATIENCE_SECONDS, SOURCES

# gcefleet serves these too, but they count as further types, so that figures compare across releases.
FLEET_TYPES = SERVED - {
    "google_compute_instance_group",
    "google_compute_instance_group_membership",
    "google_compute_region_disk",
    "google_compute_region_disk_resource_policy_attachment",
}


class Rehearsal(Bench):
    """Inside the run, which chooses the state, the endpoint and the credentials."""

    def run(self, provider, *arguments):
        command = [self._cli, *arguments, "-json"]  # By name, since the run intercepts it on PATH.
        return Result(subprocess.run(command, cwd=self._work, capture_output=True, text=True, timeout=PATIENCE_SECONDS))


def rehearse(folder, cases, cli, steps):
    bench = Rehearsal(Path(folder), None, None, cli)
    faults = run_steps(bench, Path(cases), json.loads(steps), "official", "official")
    Path(folder, "faults.json").write_text(json.dumps(faults))


def run_test(options, steps):
    """Maps each step to why it failed, or to None."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cli.tfrc").write_text(_overrides(options.providers))
        environment = os.environ | {
            "PATH": os.pathsep.join([os.path.dirname(tools.cli(options.cli)), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(tools.ROOT), str(tools.ROOT / "src")]),
            "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc"),
            "TF_INPUT": "0",
        }
        script = "import sys, dev.conformance.rehearsal as it; it.rehearse(*sys.argv[1:])"
        inside = [sys.executable, "-c", script, folder, options.cases.resolve(), options.cli, json.dumps(steps)]
        command = [Path(sys.executable).with_name("gcefleet"), "run", "--emulator", "--", *inside]
        run = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if run.returncode:
            return {step: f"run: {' '.join(run.stderr.split())[-500:]}" for step, _ in steps}
        return json.loads((folder / "faults.json").read_text())


def _overrides(providers):
    """Overrides need no `init`, which would hash the official provider for each test."""
    binaries = providers.resolve().rglob("terraform-provider-*_v*") if providers else []
    folders = {f"hashicorp/{path.name.split('_')[0].removeprefix('terraform-provider-')}": path for path in binaries}
    folders[SOURCES["official"]] = tools.official_provider()
    entries = "\n".join(f'"{source}" = {json.dumps(str(path.parent))}' for source, path in folders.items())
    return f"provider_installation {{\n dev_overrides {{\n{entries}\n}}\n}}\n"


def is_wanted(options, types):
    further = {name.removeprefix("data.") for name in set(types) - FLEET_TYPES}
    return bool(further) and not (options.compute_only and any(not n.startswith("google_compute_") for n in further))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--compute-only", action="store_true", help="leave out cases with types of other services")
    parser.add_argument("--providers", type=Path, metavar="DIR", help="where hashicorp/random and the like lie")
    options = parser.parse_args()
    return report(partial(run_test, options), tests_in(parser, options, partial(is_wanted, options)), options.jobs, 0.9)


if __name__ == "__main__":
    sys.exit(main())
