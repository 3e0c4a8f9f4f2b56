"""gcefleet install"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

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


def cli_configuration(directory: Path) -> str:
    from gcefleet.cli import mirror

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
    from gcefleet.cli import mirror
    from gcefleet.cli.receipt import Receipt
    from gcefleet.commands.doctor.finding import CACHE_WARNING, is_in_cache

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
