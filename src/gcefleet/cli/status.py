"""gcefleet status"""

import io
import sys

import click

DEFAULT_INTERVAL = 5.0


@click.command()
@click.argument("group", required=False)
@click.option("--project", help="Default: the provider's variables, the credentials, then gcloud's configuration.")
@click.option("--zone", help="Look only in this zone.")
@click.option("--region", help="Look only in this region and its zones.")
@click.option("--endpoint", metavar="URL", help="An emulator's address. Default: GOOGLE_COMPUTE_CUSTOM_ENDPOINT.")
@click.option("--watch", is_flag=True, help="Keep refreshing until Ctrl-C.")
@click.option("--interval", type=float, metavar="SECONDS", help="The pause between refreshes.  [default: 5]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, or one line for each refresh.")
def status(
    group: str | None,
    project: str | None,
    zone: str | None,
    region: str | None,
    endpoint: str | None,
    watch: bool,
    interval: float | None,
    as_json: bool,
) -> None:
    """Show managed groups and pools: their members, queues, time left and errors.

    GROUP is a name, LOCATION/NAME, a path, a URL or a pool's id. Without it, all in the project are shown. Only reads.
    """
    if interval is not None and not watch:
        raise click.UsageError("--interval needs --watch.")
    if interval is not None and not 0.1 <= interval <= 86400:
        raise click.BadParameter("it must be from 0.1 to 86400 seconds.", param_hint="'--interval'")
    try:
        import asyncio

        from rich.console import Console

        from gcefleet.client.errors import ClientError
        from gcefleet.commands.status.display import display, printable, show_once, show_repeatedly
        from gcefleet.commands.status.report import StatusError
        from gcefleet.commands.status.target import find_target

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            target = find_target(group, project, zone, region, endpoint)
            with display(Console(markup=False, highlight=False, emoji=False), as_json=as_json, watch=watch) as show:
                asyncio.run(
                    show_repeatedly(target, show, interval or DEFAULT_INTERVAL) if watch else show_once(target, show)
                )
        except (StatusError, ClientError) as failure:
            raise click.ClickException(printable(str(failure))) from None
    except KeyboardInterrupt:
        if not watch:  # For a watch it is the usual end.
            raise
