"""The commands for getting started: install, uninstall, doctor and demo."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def mirror_option(help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def resolve(_context: click.Context, _option: click.Parameter, given: str | None) -> Path | None:
        if given == "":  # An unset shell variable would otherwise mean the current folder.
            raise click.BadParameter("it is empty.")
        return Path(os.path.realpath(os.path.expanduser(given))) if given else None

    return click.option("--dir", "directory", type=click.Path(file_okay=False), callback=resolve, help=help)


@click.command()
@mirror_option("Folder of the filesystem mirror.  [default: ~/.terraform.d/plugins]")
def install(directory: Path | None) -> None:
    """Put the provider where Terraform and OpenTofu find it."""
    from gcefleet.commands.install import mirror, receipt

    try:
        for is_warning, text in receipt.install(directory or mirror.default_directory().resolve()):
            click.echo(f"Warning: {text}" if is_warning else text, err=is_warning)
    except mirror.InstallError as failure:
        raise click.ClickException(str(failure)) from None


@click.command()
@mirror_option("Remove only the mirror in this folder.  [default: every one that install made]")
def uninstall(directory: Path | None) -> None:
    """Remove what `gcefleet install` wrote, and nothing else.

    States, lock files, CLI configuration and the Python package stay as they are.
    """
    from gcefleet.commands.install import mirror, receipt

    found = False
    try:
        for line in receipt.remove(directory):
            click.echo(line)
            found = True
    except mirror.InstallError as failure:
        raise click.ClickException(str(failure)) from None
    if not found:
        click.echo("Nothing to remove.")


@click.command()
@mirror_option("Check the mirror that you give to `init -plugin-dir`.")
@click.option("--offline", is_flag=True, help="Do not ask for an access token.")
@click.option("--timeout", type=click.IntRange(1, 600), default=15, show_default=True, help="Seconds to await a token.")
def doctor(directory: Path | None, offline: bool, timeout: int) -> None:
    """Check the CLI, its configuration, the plugin, this folder's lock file and the credentials.

    Says how to mend each fault, and exits with 1 if there is one.
    """
    from gcefleet.commands.doctor import examine
    from gcefleet.commands.status.display import printable

    faults = 0
    for finding in examine(directory, None if offline else timeout):
        faults += finding.level == "fault"
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{finding.subject}: {printable(finding.text)}")
        for line in finding.remedy.splitlines():
            click.echo(" " * (8 + len(line) - len(line.lstrip(" "))) + printable(line.lstrip(" ")))
    click.echo(f"\n{faults or 'No'} fault{'' if faults == 1 else 's'}.")
    sys.exit(1 if faults else 0)


@click.command()
@click.option("--cli", metavar="PROGRAM", help="Terraform or OpenTofu. Default: terraform or tofu from PATH.")
def demo(cli: str | None) -> None:
    """Apply an example fleet to the emulator with real Terraform. Needs no account and no network."""
    from gcefleet.commands.demo import run_demo

    run_demo(cli)
