"""gcefleet install"""

import json
from pathlib import Path

import click

REQUIREMENT = """\
Name it in your configuration, then run `terraform init` or `tofu init`:

terraform {{
  required_providers {{
    google = {{ source = "{source}" }}
  }}
}}"""

CLI_CONFIGURATION = """\
Terraform does not look in that folder unasked. Put this in ~/.terraformrc (for OpenTofu, ~/.tofurc):

provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = ["{source}"]
  }}
  direct {{
    exclude = ["{source}"]
  }}
}}"""


@click.command()
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder of the filesystem mirror.  [default: ~/.terraform.d/plugins]",
)
def install(directory: Path | None) -> None:
    """Put the provider where Terraform and OpenTofu find it."""
    from gcefleet.cli import mirror

    directory = (directory or mirror.default_directory()).expanduser().resolve()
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

    click.echo("\n" + REQUIREMENT.format(source=mirror.SOURCE))
    if directory != mirror.default_directory().resolve():
        path = json.dumps(str(directory), ensure_ascii=False)
        click.echo("\n" + CLI_CONFIGURATION.format(source=mirror.SOURCE, path=path))
