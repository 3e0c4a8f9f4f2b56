"""gcefleet run: stand in for the official provider during one command."""

from pathlib import Path

import click


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--emulator", is_flag=True, help="Use a throw-away emulator, and keep the command from Google Cloud.")
@click.option("--scenario", type=click.Path(path_type=Path), help="A TOML file that sets capacity, time and faults.")
@click.option("--catalog", type=click.Path(path_type=Path), help="A TOML file that adds zones, types and images.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="Make ids, names, chance and timestamps repeatable.")
@click.option(
    "--report", type=click.Path(path_type=Path), help="Write what happened on the emulator to this JSON file."
)
@click.option("--record", type=click.Path(path_type=Path), help="Save the Compute Engine traffic in this cassette.")
@click.option("--show-metadata", metavar="KEY", multiple=True, help="Record this key's values as they are. Repeatable.")
@click.option("--replay", type=click.Path(path_type=Path), help="Answer from this cassette, without Google Cloud.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    emulator: bool,
    scenario: Path | None,
    catalog: Path | None,
    seed: int | None,
    report: Path | None,
    record: Path | None,
    show_metadata: tuple[str, ...],
    replay: Path | None,
    command: tuple[str, ...],
) -> None:
    """Run COMMAND with gcefleet in the place of hashicorp/google and hashicorp/google-beta.

    COMMAND is terraform, tofu or a program that runs them, as in: gcefleet run -- terraform plan
    """
    from functools import partial

    from gcefleet.standin import RunError
    from gcefleet.standin.launcher import CommandError, Mode, launch
    from gcefleet.standin.process import end_as
    from gcefleet.terraform import UnreadableError

    for option, value in {"scenario": scenario, "catalog": catalog, "seed": seed, "report": report}.items():
        if value is not None and not emulator:
            raise click.UsageError(f"--{option} needs --emulator.")
    if show_metadata and not record:
        raise click.UsageError("--show-metadata needs --record. A replay finds the keys in the cassette.")
    if sum(map(bool, (emulator, record, replay))) > 1:
        raise click.UsageError("Give only one of --emulator, --record and --replay.")
    modes: list[Mode] = []
    problems: list[str] = []
    expected: tuple[type[Exception], ...] = (RunError, UnreadableError, OSError)
    if emulator:
        from gcefleet.commands.rehearsal.mode import Options, on_emulator

        modes.append(partial(on_emulator, Options(scenario, catalog, seed, report), problems))
    elif file := record or replay:
        from gcefleet.commands.cassettes.format import CassetteError
        from gcefleet.commands.run import recording, replaying

        expected += (CassetteError,)
        modes.append(
            partial(recording, file, show_metadata, problems) if record else partial(replaying, file, problems)
        )
    try:
        status = launch(command, modes)
    except expected as failure:
        error = click.ClickException(str(failure))
        error.show()
        status = failure.code if isinstance(failure, CommandError) else error.exit_code
    for problem in problems:
        click.ClickException(problem).show()
    end_as(status or int(bool(problems)))
