"""Runs folders of Terraform configurations on the emulator: apply, empty plan, and at the end destroy.

CASES/index.json maps each folder to {"types": [...], "expects_error": bool}, with "data.TYPE" for a data source.
The folders acceptance/TEST/NN are the steps of one test, and are applied in order to one state.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from dev.conformance.bench import SERVED, SERVED_OFFLINE, Bench
from dev.conformance.resident import resident_plugin
from gcefleet.emulator.background import BackgroundEmulator
from tests.support.isolation import isolated
from tests.support.terraform import SOURCES

PASS_MARK = 0.95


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
    tests = defaultdict(list)
    served = SERVED_OFFLINE if "official" in (options.apply_with, options.plan_with) else SERVED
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
