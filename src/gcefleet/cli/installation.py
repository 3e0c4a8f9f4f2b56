"""The commands for getting started: install, uninstall, doctor and demo."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gcefleet import __version__

REQUIREMENT = """\
Name it in your configuration, then run `terraform init` or `tofu init`:

terraform {{
  required_providers {{
    google = {{ source = "{source}" }}
  }}
}}"""

CLI_CONFIGURATION = """\
provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = ["{source}"]
  }}
  direct {{
    exclude = ["{source}"]
  }}
}}"""

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def cli_configuration(directory: Path) -> str:
    from gcefleet.commands.install import mirror

    return CLI_CONFIGURATION.format(source=mirror.SOURCE, path=json.dumps(str(directory), ensure_ascii=False))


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
    from gcefleet.commands.doctor.finding import CACHE_WARNING, is_in_cache
    from gcefleet.commands.install import mirror
    from gcefleet.commands.install.receipt import Receipt

    directory = directory or mirror.default_directory().resolve()
    files = mirror.files(directory)
    absent = [
        folder for file in (*files, mirror.user_record()) for folder in file.parents if not os.path.lexists(folder)
    ]
    try:
        plugin = mirror.find_plugin()
        mirror.install(directory, plugin)
    except mirror.InstallError as failure:
        raise click.ClickException(str(failure)) from None
    click.echo(f"Installed {mirror.SOURCE} in {directory}")
    try:
        click.echo(f"It starts {plugin}, as noted in {mirror.record_for_user(plugin)}")
    except mirror.InstallError as failure:
        click.echo(f"Warning: {failure} The mirror works, but a copy of it needs {plugin.name} on PATH.", err=True)
    try:
        receipt = Receipt.read()
        receipt.add(directory, files, absent)
        receipt.write()
    except mirror.InstallError as failure:
        click.echo(f"Warning: {failure} The mirror works, but is not listed for `gcefleet uninstall`.", err=True)
    if is_in_cache(plugin):
        click.echo(f"Warning: {CACHE_WARNING}", err=True)

    click.echo("\n" + REQUIREMENT.format(source=mirror.SOURCE))
    if directory != mirror.default_directory().resolve():
        click.echo(
            "\nTerraform does not look in that folder unasked. Put this in ~/.terraformrc (for OpenTofu, ~/.tofurc):"
        )
        click.echo("\n" + cli_configuration(directory))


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
        click.echo("Nothing to remove." + ("" if directory else " For a mirror in another folder, give --dir."))


@click.command()
@mirror_option("Check the mirror that you give to `init -plugin-dir`.")
@click.option("--offline", is_flag=True, help="Do not ask for an access token.")
@click.option("--timeout", type=click.IntRange(1, 600), default=15, show_default=True, help="Seconds to await a token.")
def doctor(directory: Path | None, offline: bool, timeout: int) -> None:
    """Check the CLI, its configuration, the plugin, this folder's lock file and the credentials.

    Says how to mend each fault, and exits with 1 if there is one.
    """
    from contextlib import suppress

    from gcefleet.commands.doctor.examination import examine
    from gcefleet.commands.doctor.finding import Package
    from gcefleet.commands.install import mirror
    from gcefleet.commands.install.receipt import Receipt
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


@click.command()
@click.option("--cli", metavar="PROGRAM", help="Terraform or OpenTofu. Default: terraform or tofu from PATH.")
def demo(cli: str | None) -> None:
    """Apply an example fleet to the emulator with real Terraform. Needs no account and no network."""
    from gcefleet.commands.demo import run_demo

    run_demo(cli)
