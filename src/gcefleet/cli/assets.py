"""gcefleet assets"""

import re
import sys
from pathlib import Path

import click

from gcefleet.cli.plan_io import plan_argument, plan_file, reading, write


def _project(context: click.Context, option: click.Parameter, value: str | None) -> str:
    if value is not None and not re.fullmatch(r"(projects/)?[a-z0-9][-a-z0-9.:]*", value):
        raise click.BadParameter("Give a project id, such as my-project.")
    return (value or "").removeprefix("projects/")


def _ancestry(context: click.Context, option: click.Parameter, value: str | None) -> list[str]:
    """Nearest first. Google's converter also writes the kinds in the singular."""
    if value is not None and not re.fullmatch(r"(organization|folder)s?/[0-9]+(/folders?/[0-9]+)*/?", value):
        raise click.BadParameter(
            "Give the numbers of what is above the project, from the top: organizations/1/folders/2/folders/3."
        )
    return [f"{kind}s/{number}" for kind, number in reversed(re.findall(r"([a-z]+?)s?/([0-9]+)", value or ""))]


@click.command()
@plan_argument
@click.option("--project", metavar="ID", callback=_project, help="For resources whose project the plan does not give.")
@click.option(
    "--ancestry",
    metavar="PATH",
    callback=_ancestry,
    help="What is above the projects, such as organizations/1/folders/2.  [default: nothing]",
)
@click.option("--include-unchanged", is_flag=True, help="Also print the resources that the plan leaves as they are.")
def assets(plan: Path | None, project: str, ancestry: list[str], include_unchanged: bool) -> None:
    """Print what a plan creates or changes as Cloud Asset Inventory assets, for policy tools.

    PLAN is the output of `terraform show -json tfplan`, from any Google provider; - or a pipe gives it on standard
    input. Needs no credentials and no network. Exits with 1 if a resource could not be converted, and with 2 on input
    that it cannot read.
    """
    from gcefleet.commands.assets import export
    from gcefleet.text import inert

    with reading(plan_file(plan, "assets")) as saved:
        result = export(saved, project, ancestry, include_unchanged)
    write(result.json())
    for note in result.notes:
        click.echo(inert(note), err=True)
    sys.exit(1 if result.failed else 0)
