"""Scenario files."""

import json
import tomllib
from pathlib import Path

from gcefleet.emulator.rehearsal.director import begin
from gcefleet.emulator.rehearsal.reading import ScenarioError, check, read
from gcefleet.emulator.rehearsal.vocabulary import FORMAT_VERSION, Scenario, check_version
from gcefleet.emulator.world import World

MAX_BYTES = 2**20


def stage(world: World, path: Path | None, seed: int | None) -> None:
    """Set a new world up as the file says. `seed` wins over the file's."""
    seed = read({"seed": seed}, Scenario).seed
    try:
        scenario = _parse(path) if path else Scenario()
        if seed is not None:
            scenario.seed = seed
        begin(world, scenario)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None


def _parse(path: Path) -> Scenario:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ScenarioError(error.strerror) from None
    if len(data) > MAX_BYTES:
        raise ScenarioError(f"a scenario may have at most {MAX_BYTES} bytes")
    try:
        document = tomllib.loads(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise ScenarioError(f"byte {error.start} is not {error.encoding.upper()}; save the file as UTF-8") from None
    except RecursionError:
        raise ScenarioError("it is nested too deeply") from None
    except ValueError as error:
        raise ScenarioError(f"not valid TOML: {error}") from None
    check("version", "version" in document, f"is required; begin the file with version = {FORMAT_VERSION}")
    if isinstance(document["version"], int):
        check_version(document["version"])  # First, because a newer format's keys would be called unknown.
    return read(document, Scenario)
