"""Plans each case that is meant to succeed, and lists those in which the provider or `gcefleet check` finds an error.

Nothing is applied. A case with types that gcefleet does not serve is planned by the official provider.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from dev.conformance.bench import SERVED, SERVED_OFFLINE, Bench
from dev.conformance.resident import resident_plugin
from gcefleet.cli.main import main as gcefleet
from gcefleet.emulator.background import BackgroundEmulator
from tests.support.isolation import isolated
from tests.support.terraform import SOURCES


def provider_for(types):
    """None if planning it would take another provider, or a read from Google's own hosts."""
    if set(types) <= SERVED:
        return "gcefleet"
    offline = all(name.startswith("google_") or name in {*SERVED_OFFLINE, "data.google_iam_policy"} for name in types)
    return "official" if offline else None


def verdict(bench, case, provider):
    bench.load(case)
    if not (plan := bench.run(provider, "plan", "-out=saved")).ok:
        by_rule = [error.summary for error in plan.errors if "ignore_rules" in error.detail]
        return ("refused", by_rule) if by_rule else ("not planned", [error.summary for error in plan.errors])
    if "bug in gcefleet" in plan.stdout:
        return "refused", plan.stdout
    result = CliRunner().invoke(gcefleet, ["check", "-"], input=bench.shown(provider, "saved"), catch_exceptions=False)
    return ("refused", result.output) if result.exit_code else ("clean", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    cases, counts = parser.parse_args().cases, Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        isolated(Path(folder)),
        BackgroundEmulator() as emulator,
        resident_plugin(SOURCES["official"]) as reattach,
    ):
        bench = Bench(Path(folder), emulator.endpoint, reattach, "terraform")
        for name, case in sorted(json.loads((cases / "index.json").read_text()).items()):
            if not case["expects_error"]:
                provider = provider_for(case["types"])
                outcome, why = verdict(bench, cases / name, provider) if provider else ("left out", "")
                counts[outcome] += 1
                if why:
                    print(f"{name}: {outcome}: {why}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return 1 if counts["refused"] or not counts["clean"] else 0


if __name__ == "__main__":
    sys.exit(main())
