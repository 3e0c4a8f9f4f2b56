"""Plays the histories of some seeds: python -m dev.histories 0 200"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from dev.histories.core import hosted
from dev.histories.history import ViolationError, play
from dev.histories.shrinking import shrunk, violation
from dev.histories.steps import history
from tests.support.isolation import isolated


@click.command()
@click.argument("first", type=int)
@click.argument("last", type=int, required=False)
@click.option("--steps", default=8, show_default=True, help="The length of each history.")
@click.option("--explain", is_flag=True, help="Shrink each history that fails, and print its plans and applies.")
def main(first, last, steps, explain):
    """Play the histories of the seeds from FIRST to LAST, and print each invariant that one breaks."""
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder, isolated(Path(folder)), hosted() as host:
        for seed in range(first, (last or first) + 1):
            tally["histories"] += 1
            if found := violation(host, history(seed, steps), tally):
                tally["violations"] += 1
                print(f"Seed {seed}: {found}", flush=True)
                if explain:
                    try:
                        play(host, shrunk(host, history(seed, steps), found.invariant), log=print)
                    except ViolationError as shortest:
                        print(f"{shortest}\n", flush=True)
    print(", ".join(f"{what}: {count:,}" for what, count in tally.items()))
    sys.exit(bool(tally["violations"]))


main()
