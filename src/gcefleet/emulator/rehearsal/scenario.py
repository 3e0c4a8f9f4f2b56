"""Scenario files."""

from pathlib import Path

from gcefleet.emulator.rehearsal.director import begin
from gcefleet.emulator.rehearsal.reading import ScenarioError, read
from gcefleet.emulator.rehearsal.toml_file import load
from gcefleet.emulator.rehearsal.vocabulary import FORMAT_VERSION, Scenario
from gcefleet.emulator.world import World


def stage(world: World, path: Path | None, seed: int | None) -> None:
    """Set a new world up as the file says. `seed` wins over the file's."""
    seed = read({"seed": seed}, Scenario).seed
    try:
        scenario = read(load(path, FORMAT_VERSION), Scenario) if path else Scenario()
        if seed is not None:
            scenario.seed = seed
        begin(world, scenario)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None
