"""gcefleet emulator: serve a local Compute Engine API."""

import errno
from pathlib import Path

import click


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8787, show_default=True, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--strict", is_flag=True, help="Refuse unknown fields and parameters instead of ignoring them.")
@click.option("--scenario", type=click.Path(path_type=Path), help="A TOML file that sets capacity, time and faults.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="Make ids, names, chance and timestamps repeatable.")
@click.option("--state", type=click.Path(path_type=Path), help="Keep the world in this SQLite file, across restarts.")
@click.option("--catalog", type=click.Path(path_type=Path), help="A TOML file that adds zones, types and images.")
@click.option("--verify", type=click.Path(path_type=Path), help="Serve nothing: list where this cassette differs.")
def emulator(
    port: int,
    host: str,
    strict: bool,
    scenario: Path | None,
    seed: int | None,
    state: Path | None,
    catalog: Path | None,
    verify: Path | None,
) -> None:
    """Serve a local Compute Engine API until interrupted."""
    if verify:
        if state:
            raise click.UsageError("--verify plays against a fresh emulator, and takes no --state.")
        raise SystemExit(_verify(verify, strict, scenario, seed, catalog))

    import logging
    from functools import partial

    from gcefleet.emulator.api import Emulator
    from gcefleet.emulator.catalog_file import extend
    from gcefleet.emulator.http import endpoint_of, listen, serve_until_signalled
    from gcefleet.emulator.scenarios.changes import set_up_world
    from gcefleet.emulator.scenarios.parsing import ScenarioError

    if not host:  # An unset shell variable would otherwise open every interface.
        raise click.BadParameter("it is empty; 0.0.0.0 means every address.", param_hint="'--host'")

    api = Emulator(strict)
    set_up = partial(set_up_world, api.world, scenario, seed)
    try:
        extend(api.world.catalog, catalog)
        if not state:
            set_up()
    except ScenarioError as error:
        raise click.ClickException(str(error)) from None

    try:
        listener = listen(host, port)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            reason = "the port is in use, perhaps by an earlier emulator. Stop that, or give another --port."
        raise click.ClickException(f"Cannot listen on {host}:{port}: {reason}") from None

    if state:
        from gcefleet.emulator.state.file import StateError

        try:
            file = api.keep_in(state, set_up)
        except (StateError, ScenarioError) as error:
            listener.close()
            raise click.ClickException(str(error)) from None
        click.get_current_context().call_on_close(file.close)
        if file.resumed and (scenario or seed is not None):
            click.echo(f"Resuming {state}: the scenario and the seed apply only to a new state file.", err=True)

    def announce() -> None:
        click.echo(endpoint_of(listener))
        click.echo("The emulator has no authentication: whoever reaches this address can change everything.", err=True)

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    serve_until_signalled(api, listener, on_ready=announce)


def _verify(cassette: Path, strict: bool, scenario: Path | None, seed: int | None, catalog: Path | None) -> int:
    from gcefleet.commands.cassettes.format import CassetteError
    from gcefleet.commands.cassettes.verify.player import play
    from gcefleet.commands.cassettes.verify.recording import read_steps
    from gcefleet.emulator.api import Emulator
    from gcefleet.emulator.catalog_file import extend
    from gcefleet.emulator.scenarios.changes import set_up_world
    from gcefleet.emulator.scenarios.parsing import ScenarioError

    api = Emulator(strict)
    try:
        extend(api.world.catalog, catalog)
        set_up_world(api.world, scenario, seed)
        steps = read_steps(cassette)
    except (ScenarioError, CassetteError) as error:
        click.ClickException(str(error)).show()
        return 2
    report = play(steps, api, keeps_own_date=scenario is not None)
    click.echo(report)
    return 0 if report.agrees else 1
