"""The modes of `gcefleet run` that record and replay, and what all the modes that serve the API locally share."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from gcefleet import SOURCE, __version__
from gcefleet.commands.cassettes import format as cassette
from gcefleet.commands.install import mirror
from gcefleet.standin import RunError, state_guard
from gcefleet.standin.launcher import sealed
from gcefleet.standin.process import exec_line, write_script


@contextmanager
def recording(
    file: Path, shown: Collection[str], problems: list[str], environment: dict[str, str], folder: Path
) -> Iterator[None]:
    from gcefleet.client.urls import RECORDER_VARIABLE
    from gcefleet.commands.cassettes.recorder import Recorder
    from gcefleet.commands.cassettes.server import serving

    with closing(cassette.Writer(file)) as writer:
        recorder = Recorder(writer, shown)
        offer_own_source(folder)
        with serving(recorder) as environment[RECORDER_VARIABLE]:
            yield
    problems += recorder.problems
    if not (writer.count or problems):
        click.echo(f"Warning: no provider called Compute Engine, so {file} was not written.", err=True)


@contextmanager
def replaying(file: Path, problems: list[str], environment: dict[str, str], folder: Path) -> Iterator[None]:
    from gcefleet.commands.cassettes.player import Player
    from gcefleet.commands.cassettes.server import serving

    player = Player(cassette.read(file), folder / state_guard.PLANNED_ON)
    offer_own_source(folder)
    with serving(player) as address, sealed(environment, folder):
        send_to(f"{address}/compute/v1/", environment)
        environment[state_guard.VARIABLE] = state_guard.REPLAY
        yield
    problems += player.problems
    if not problems and (left := player.left_out()):
        click.echo(f"Warning: the command left out {len(left)} of the recorded writes, first {left[0]}.", err=True)


def send_to(endpoint: str, environment: dict[str, str]) -> None:
    variables = ("GCEFLEET_ENDPOINT", "GOOGLE_COMPUTE_CUSTOM_ENDPOINT", "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE")
    environment |= state_guard.tripwires(environment) | dict.fromkeys(variables, endpoint)


def offer_own_source(folder: Path) -> None:
    """Lets a configuration that names our own source run without `gcefleet install`."""
    try:
        plugin = mirror.find_plugin()
        shim = mirror.install(folder / "unpacked", plugin)
    except mirror.InstallError as failure:
        raise RunError(str(failure)) from None
    write_script(folder / "plugins" / SOURCE / mirror.EXECUTABLE, exec_line([str(plugin)]))
    # Packed, so that `init` copies it. A link would dangle once the folder is gone.
    packed = folder / "mirror" / SOURCE
    packed.mkdir(parents=True)
    for platform in shim.parents[1].iterdir():
        with zipfile.ZipFile(packed / f"{mirror.EXECUTABLE}_{__version__}_{platform.name}.zip", "w") as archive:
            archive.write(shim, shim.name)
