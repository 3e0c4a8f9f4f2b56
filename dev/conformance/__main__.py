"""Runs folders of Terraform configurations on the emulator: apply, empty plan, and at the end destroy.

CASES/index.json maps each folder to {"types": [...], "expects_error": bool}, with "data.TYPE" for a data source.
The folders acceptance/TEST/NN are the steps of one test, and are applied in order to one state.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from dev.conformance.bench import SERVED, SERVED_OFFLINE, Bench
from dev.conformance.cases import add_arguments, report, run_steps, tests_in
from dev.conformance.resident import resident_plugin
from gcefleet.emulator.background import BackgroundEmulator
from tests.support.terraform import SOURCES

PASS_MARK = 0.95


def run_test(options, steps):
    with (
        tempfile.TemporaryDirectory() as folder,
        BackgroundEmulator(strict=options.apply_with == "gcefleet") as emulator,
        resident_plugin(SOURCES["official"]) as reattach,
    ):
        bench = Bench(Path(folder), emulator.endpoint, reattach, options.cli)
        return run_steps(bench, options.cases, steps, options.apply_with, options.plan_with, emulator.settle)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--apply-with", default="gcefleet", choices=SOURCES)
    parser.add_argument("--plan-with", default="gcefleet", choices=SOURCES, help="the other one shows a switch")
    options = parser.parse_args()
    served = SERVED_OFFLINE if "official" in (options.apply_with, options.plan_with) else SERVED
    return report(partial(run_test, options), tests_in(parser, options, served.issuperset), options.jobs, PASS_MARK)


if __name__ == "__main__":
    sys.exit(main())
