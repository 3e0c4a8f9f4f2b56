"""gcefleet doctor"""

import sys
from pathlib import Path

import click

from gcefleet import __version__
from gcefleet.cli.install import cli_configuration, mirror_option

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@mirror_option("Check the mirror that you give to `init -plugin-dir`.")
@click.option("--offline", is_flag=True, help="Do not ask for an access token.")
@click.option("--timeout", type=click.IntRange(1, 600), default=15, show_default=True, help="Seconds to await a token.")
def doctor(directory: Path | None, offline: bool, timeout: int) -> None:
    """Check the CLI, its configuration, the plugin, this folder's lock file and the credentials.

    Says how to mend each fault, and exits with 1 if there is one.
    """
    from contextlib import suppress

    from gcefleet.cli import mirror
    from gcefleet.cli.receipt import Receipt
    from gcefleet.commands.doctor.examination import examine
    from gcefleet.commands.doctor.finding import Package
    from gcefleet.commands.status.display import printable

    plugin, known = None, [mirror.default_directory().resolve()]
    with suppress(mirror.InstallError):
        plugin = mirror.find_plugin()
    with suppress(mirror.InstallError):
        known += Receipt.read().mirrors
    package = Package(
        source=mirror.SOURCE,
        version=__version__,
        shim=mirror.shim(),
        shim_path=mirror.files(Path())[1],
        record_path=mirror.files(Path())[0],
        user_record=mirror.user_record(),
        plugin=plugin,
        mirrors=known,
        configuration_for=cli_configuration,
    )
    faults = 0
    for finding in examine(package, directory, None if offline else timeout):
        faults += finding.level == "fault"
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{finding.subject}: {printable(finding.text)}")
        for line in finding.remedy.splitlines():
            click.echo(" " * (8 + len(line) - len(line.lstrip(" "))) + printable(line.lstrip(" ")))
    click.echo(f"\n{faults or 'No'} fault{'' if faults == 1 else 's'}.")
    sys.exit(1 if faults else 0)
