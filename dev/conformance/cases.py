"""Choosing cases, taking them through their steps, and counting those that pass."""

import json
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support.isolation import isolated


def add_arguments(parser):
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the tests whose names match")
    parser.add_argument("--cli", default="terraform", choices=["terraform", "tofu"])
    parser.add_argument("--jobs", type=int, default=2)


def tests_in(parser, options, is_wanted):
    """For each test, the steps whose types are wanted."""
    if not (options.cases / "index.json").is_file():
        parser.error(f"{options.cases} has no index.json")
    tests = defaultdict(list)
    for name, case in sorted(json.loads((options.cases / "index.json").read_text()).items()):
        test = name.rpartition("/")[0] if name.startswith("acceptance/") else name
        if is_wanted(case["types"]) and re.search(options.only, test):
            tests[test].append((name, case["expects_error"]))
    if not tests:
        parser.error("no case has the types that this run is about")
    return list(tests.values())


def run_steps(bench, cases, steps, apply_with, plan_with, settle=lambda: None):
    """Maps each step to why it failed, or to None."""
    faults, last_good = {}, None
    for name, expects_error in steps:
        bench.load(cases / name)
        applied = bench.run(apply_with, "apply", "-auto-approve")
        last_good = name if applied.ok else last_good
        if expects_error:
            faults[name] = _unexpected(applied)
        else:
            settle()
            faults[name] = _failure("apply", applied) or _unsettled(bench.run(plan_with, "plan"))
    if last_good:
        bench.load(cases / last_good)
        destroyed = bench.run(apply_with, "destroy", "-auto-approve")
        faults[last_good] = faults[last_good] or _failure("destroy", destroyed)
    return faults


def report(run_test, tests, jobs, pass_mark):
    """Runs the tests, prints each fault, and returns the exit status."""
    passed = failed = 0
    with tempfile.TemporaryDirectory() as home, isolated(Path(home)), ProcessPoolExecutor(jobs) as pool:
        for faults in pool.map(run_test, tests):
            for name, fault in faults.items():
                passed, failed = passed + (not fault), failed + bool(fault)
                if fault:
                    print(f"{name}: {fault}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 0 if passed >= pass_mark * (passed + failed) else 1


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
