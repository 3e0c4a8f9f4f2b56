"""gcefleet rollout"""

import click

_ACTIONS = click.Choice(("NONE", "REFRESH", "RESTART", "REPLACE"), case_sensitive=False)
_ACTION = "NONE|REFRESH|RESTART|REPLACE"


@click.command()
@click.argument("group")
@click.argument("members", nargs=-1)
@click.option("--restart", is_flag=True, help="Restart MEMBERS, even if they are up to date.")
@click.option("--recreate", is_flag=True, help="Give MEMBERS new VMs, even if they are up to date.")
@click.option(
    "--most-disruptive-allowed-action",
    "allowed",
    type=_ACTIONS,
    metavar=_ACTION,
    help="The most that is done to a member. Default: REFRESH, or what the other flags ask for.",
)
@click.option("--minimal-action", "minimal", type=_ACTIONS, metavar=_ACTION, help="The least that is done to one.")
@click.option("--max-unavailable", type=click.IntRange(1), default=1, show_default=True, help="How many may be down.")
@click.option("--first", multiple=True, metavar="NAME", help="Update this member before the others. Repeatable.")
@click.option("--last", multiple=True, metavar="NAME", help="Update this member after the others. Repeatable.")
@click.option("--min-ready-sec", type=click.IntRange(0, 86400), default=0, help="How long each must stay healthy.")
@click.option("--timeout", default="2h", show_default=True, metavar="DURATION", help="When to give up.")
@click.option("--dry-run", is_flag=True, help="Show what would be done, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before it begins.")
@click.option("--project", help="Default: the provider's variables, the credentials, then gcloud's configuration.")
@click.option("--zone", help="Look for the group only in this zone.")
@click.option("--region", help="Look for the group only in this region and its zones.")
@click.option("--endpoint", metavar="URL", help="An emulator's address. Default: GOOGLE_COMPUTE_CUSTOM_ENDPOINT.")
def rollout(
    group: str,
    members: tuple[str, ...],
    restart: bool,
    recreate: bool,
    allowed: str | None,
    minimal: str | None,
    max_unavailable: int,
    first: tuple[str, ...],
    last: tuple[str, ...],
    min_ready_sec: int,
    timeout: str,
    dry_run: bool,
    yes: bool,
    project: str | None,
    zone: str | None,
    region: str | None,
    endpoint: str | None,
) -> None:
    """Update a managed group's members a few at a time.

    GROUP is a name, LOCATION/NAME, a path or a URL. With MEMBERS, only those are updated. Each must be healthy again
    before the next begins. To resume after a failure or Ctrl-C, run it again.
    """
    from gcefleet.commands.rollout import Request, roll_out
    from gcefleet.compute.groups.actions import exceeds, greatest
    from gcefleet.compute.rollouts.policy import Policy
    from gcefleet.model.resource import check_duration, seconds

    if restart + recreate + bool(minimal) > 1:
        raise click.UsageError("Give only one of --restart, --recreate and --minimal-action.")
    if (restart or recreate) and not members:
        raise click.UsageError("--restart and --recreate need the names of the members.")
    if (problem := check_duration(timeout)) or not seconds(timeout):
        raise click.BadParameter(f"it {problem or 'must be more than 0'}.", param_hint="'--timeout'")
    least = "REPLACE" if recreate else "RESTART" if restart else minimal or "NONE"
    if exceeds(least, most := allowed or greatest(least, "REFRESH")):
        raise click.UsageError(f"{least} is more than --most-disruptive-allowed-action, which is {most}.")
    ahead, behind, named = ([name for each in given for name in each.split(",")] for given in (first, last, members))
    if len({*ahead, *behind}) < len(ahead) + len(behind):
        raise click.UsageError("--first and --last name a member more than once.")
    policy = Policy(most, least, max_unavailable, ahead, behind, min_ready_sec)
    request = Request(policy, list(dict.fromkeys(named)), restart or recreate, seconds(timeout), dry_run, yes)
    roll_out(request, group, project, zone, region, endpoint)
