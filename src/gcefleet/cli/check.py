"""gcefleet check"""

import sys
from pathlib import Path

import click

from gcefleet.cli.plan_io import plan_argument, plan_file, reading, write


@click.command()
@plan_argument
@click.option("--format", "style", type=click.Choice(["text", "json", "sarif"]), default="text", show_default=True)
@click.option(
    "--max-disruption",
    type=click.Choice(["NONE", "REFRESH", "RESTART", "REPLACE"], case_sensitive=False),
    metavar="NONE|REFRESH|RESTART|REPLACE",
    help="Fail a plan that may do more than this to VMs, disks or addresses.",
)
@click.option("--ignore-rule", multiple=True, metavar="ID", help="Turn a rule off, as GCEFLEET_IGNORE_RULES does.")
@click.option(
    "--source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The root module's folder.  [default: the plan's if it has .tf files, or else the current one]",
)
def check(
    plan: Path | None, style: str, max_disruption: str | None, ignore_rule: tuple[str, ...], source: Path | None
) -> None:
    """Say what Google would refuse in a plan, and what it does to running VMs.

    PLAN is the output of `terraform show -json tfplan`, from any Google provider; - or a pipe gives it on standard
    input. Needs no credentials and no network. Exits with 1 on errors, and with 2 on input that it cannot read.
    """
    from gcefleet.commands.check import review
    from gcefleet.commands.check.report import as_json, as_sarif, as_text
    from gcefleet.compute.rules.check import ignored_by_environment, unknown_rules
    from gcefleet.terraform.plans.sources import Sources

    file = plan_file(plan, "check")
    ignored = {*" ".join(ignore_rule).replace(",", " ").split(), *ignored_by_environment()}
    for problem in unknown_rules(ignored):
        click.echo(f"Warning: {problem}", err=True)

    with reading(file) as saved:
        sources = Sources(saved, source or (file.parent if file and any(file.parent.glob("*.tf")) else Path()))
        report = review.check(saved, sources, ignored, max_disruption)

    if style == "sarif":
        write(as_sarif(report, sources, file or Path("plan.json")))
    else:
        write(as_json(report) if style == "json" else as_text(report))
    sys.exit(report.exit_code)
