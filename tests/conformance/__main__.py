"""Runs folders of Terraform configurations on the emulator: apply, empty plan, and at the end destroy.

CASES/index.json maps each folder to {"types": [...], "expects_error": bool}, with "data.TYPE" for a data source.
The folders acceptance/TEST/NN are the steps of one test, and are applied in order to one state.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.resources.catalogue import DATA_SOURCES, RESOURCES
from tests.conformance.resident import resident_plugin
from tests.support import tools
from tests.support.isolation import isolated
from tests.support.terraform import PROVIDER, REGION, SOURCES, ZONE, run_cli

SERVED = {*RESOURCES, *(f"data.{name}" for name in DATA_SOURCES)}
PROJECT = "corpus-project"
PASS_MARK = 0.95


class Bench:
    """One state on one emulator. Both providers answer to the official address, so either can take a turn."""

    def __init__(self, folder, endpoint, reattach, cli):
        self._folder, self._cli = folder, cli
        self._work = folder / "work"
        self._environments = {"gcefleet": {"TF_REATTACH_PROVIDERS": reattach}}
        arguments = {"project": PROJECT, "region": REGION, "zone": ZONE, "compute_custom_endpoint": endpoint}
        arguments |= {"access_token": "test-token", "poll_interval": "10ms"}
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

    def _environment(self, provider):
        if provider not in self._environments:
            override = f'"{SOURCES["official"]}" = "{tools.official_provider().parent}"'
            (self._folder / "cli.tfrc").write_text(f"provider_installation {{\n dev_overrides {{\n{override}\n}}\n}}\n")
            self._environments[provider] = {"TF_CLI_CONFIG_FILE": str(self._folder / "cli.tfrc")}
        return self._environments[provider]


def run_test(options, steps):
    """Maps each step to why it failed, or to None."""
    faults = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        BackgroundEmulator(strict=options.apply_with == "gcefleet") as emulator,
        resident_plugin(SOURCES["official"]) as reattach,
    ):
        bench, last_good = Bench(Path(folder), emulator.endpoint, reattach, options.cli), None
        for name, expects_error in steps:
            bench.load(options.cases / name)
            applied = bench.run(options.apply_with, "apply", "-auto-approve")
            last_good = name if applied.ok else last_good
            if expects_error:
                faults[name] = _unexpected(applied)
            else:
                emulator.settle()
                faults[name] = _failure("apply", applied) or _unsettled(bench.run(options.plan_with, "plan"))
        if last_good:
            bench.load(options.cases / last_good)
            destroyed = bench.run(options.apply_with, "destroy", "-auto-approve")
            faults[last_good] = faults[last_good] or _failure("destroy", destroyed)
    return faults


def _failure(command, result):
    if result.ok:
        return None
    said = " | ".join(f"{error.summary}: {error.detail}" for error in result.errors) or result.stderr
    return f"{command}: {' '.join(said.split())}"


def _unexpected(result):
    if result.ok:
        return "apply: succeeded, but should have failed"
    return _failure("apply", result) if any("bug in gcefleet" in error.detail for error in result.errors) else None


def _unsettled(plan):
    return _failure("plan", plan) or (f"plan: not empty: {plan.actions}" if plan.actions else None)


def tests_in(options):
    tests, served = defaultdict(list), SERVED
    if "official" in (options.apply_with, options.plan_with):
        # For these it calls Google's own hosts, whatever its Compute Engine endpoint.
        served = {name for name in SERVED if not name.endswith(("_reservation", "_default_service_account"))}
    for name, case in sorted(json.loads((options.cases / "index.json").read_text()).items()):
        test = name.rpartition("/")[0] if name.startswith("acceptance/") else name
        if set(case["types"]) <= served and re.search(options.only, test):
            tests[test].append((name, case["expects_error"]))
    return list(tests.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the tests whose names match")
    parser.add_argument("--cli", default="terraform", choices=["terraform", "tofu"])
    parser.add_argument("--apply-with", default="gcefleet", choices=SOURCES)
    parser.add_argument("--plan-with", default="gcefleet", choices=SOURCES, help="the other one shows a switch")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if not (options.cases / "index.json").is_file():
        parser.error(f"{options.cases} has no index.json")
    if not (tests := tests_in(options)):
        parser.error("no case uses only the types that gcefleet serves")

    passed = failed = 0
    with tempfile.TemporaryDirectory() as home, isolated(Path(home)), ProcessPoolExecutor(options.jobs) as pool:
        for faults in pool.map(partial(run_test, options), tests):
            for name, fault in faults.items():
                passed, failed = passed + (not fault), failed + bool(fault)
                if fault:
                    print(f"{name}: {fault}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 0 if passed >= PASS_MARK * (passed + failed) else 1


if __name__ == "__main__":
    sys.exit(main())
