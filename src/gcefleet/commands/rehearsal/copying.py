"""Copies the live Compute Engine resources of a Terraform state into an emulator."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from gcefleet.client.settings import Settings
from gcefleet.commands.rehearsal.reading import Reader
from gcefleet.commands.rehearsal.source import ROLE, Source, settings_from
from gcefleet.commands.rehearsal.wanted import Wanted, wanted_by
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.emulator.cloning.listings import getter_of
from gcefleet.emulator.cloning.loading import load
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link
from gcefleet.standin import RunError
from gcefleet.text import inert

SECONDS_BETWEEN_LINES = 10
MOST_NOTES = 10


def copy_live(
    resources: list[dict[str, Any]], emulator: BackgroundEmulator, environment: Mapping[str, str]
) -> set[str]:
    """`resources` is that list of a state file. Returns the projects that were copied whole."""
    wanted = wanted_by(resources)
    if not (wanted.whole or wanted.mentioned or wanted.used):
        return set()
    progress = _Progress()
    progress.say(f"Copying {', '.join(sorted(wanted.whole)) or 'what the state reads'} into the emulator.")
    try:
        with settings_from(environment) as settings:
            reader = asyncio.run(_read(settings, wanted, progress))
        snapshot = reader.snapshot
        kinds = Counter(link.parent.name for link in snapshot.resources)
        made_up = emulator.within(lambda world: load(world, snapshot))
    except (ApiError, AttributeError, LookupError, TypeError, ValueError) as failure:
        raise RunError(f"The source holds a resource of a form that cannot be copied: {failure!r:.200}") from failure
    finally:
        progress.clear()
    notes = [*_absent(wanted, snapshot), *_gaps(snapshot, made_up), *reader.left_out.values()]
    for note in notes[:MOST_NOTES]:
        progress.say(note)
    if len(notes) > MOST_NOTES:
        progress.say(f"{len(notes) - MOST_NOTES} more are missing from the copy in such ways.")
    progress.say(
        f"Copied {kinds.total():,} resources in {progress.seconds:.1f} s "
        f"(VMs: {kinds['instances']:,}, managed groups: {kinds['instanceGroupManagers']:,})."
    )
    return set(snapshot.whole)


def _absent(wanted: Wanted, snapshot: Snapshot) -> Iterator[str]:
    """A rehearsal on the wrong source would show nothing lost."""
    if wanted.read and wanted.read.isdisjoint(snapshot.resources):
        yield "The source has none of the state's resources. Check the credentials, and any custom endpoint."


async def _read(settings: Settings, wanted: Wanted, progress: "_Progress") -> Reader:
    source = Source(settings)
    reader = Reader(source, wanted, progress.count)
    try:
        await reader.read()
    finally:
        await source.close()
    return reader


def _gaps(snapshot: Snapshot, made_up: list[Link]) -> list[str]:
    notes = [
        f"The source does not have {link}, so the copy has a substitute."
        for link in made_up
        if link not in snapshot.denied and link not in snapshot.families.values()
    ]
    for link in sorted(snapshot.denied, key=lambda link: (link not in made_up, link)):
        outcome = "has a substitute" if link in made_up or snapshot.families.get(link) else "lacks it"
        call = f"compute.{getter_of(link)}"
        notes.append(f"The call {call} on {link} was denied, so the copy {outcome}. The role {ROLE} allows it.")
    return notes


class _Progress:
    """A terminal gets one line that is rewritten, and anything else a line now and then."""

    def __init__(self) -> None:
        self._began = self._last_line = time.monotonic()
        self._rewrites = sys.stderr.isatty()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def count(self, resources: int) -> None:
        text = f"Read {resources:,} resources so far."
        if self._rewrites:
            print(f"\r\x1b[Kgcefleet: {text}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self.say(text)

    def clear(self) -> None:
        if self._rewrites:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        print(f"gcefleet: {inert(text)}", file=sys.stderr, flush=True)
