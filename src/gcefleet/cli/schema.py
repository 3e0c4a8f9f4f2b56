"""gcefleet schema"""

import sys

import click

from gcefleet.cli.plan_io import write


class _Unreadable(click.ClickException):
    exit_code = 2


@click.group()
def schema() -> None:
    """Save the provider's schema, and find what breaks between two versions."""


@schema.command()
def dump() -> None:
    """Print this version's schema as JSON, with its defaults, constraints and import forms."""
    from gcefleet.commands.schema import dump as own
    from gcefleet.commands.schema import format

    write(format.as_text(own.dump()))


@schema.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"]),
    default="text",
    show_default=True,
    help="markdown drafts the release note.",
)
@click.option("--provider", metavar="NAME", help="The provider to take from Terraform's form, such as google-beta.")
def diff(old: str, new: str, style: str, provider: str | None) -> None:
    """List the additions and breaking changes from OLD to NEW.

    Each is the output of `gcefleet schema dump` or of `terraform providers schema -json`; - gives one on standard
    input. Exits with 1 on a breaking change, and with 2 on input that it cannot read.
    """
    from gcefleet.commands.schema import format
    from gcefleet.commands.schema.diff import as_markdown, as_text, compare
    from gcefleet.commands.schema.format import SchemaError
    from gcefleet.text import inert

    if old == new == "-":
        raise click.UsageError("Only one of OLD and NEW can be standard input.")
    if "-" in (old, new) and sys.stdin is None:
        raise _Unreadable("Standard input is closed.")
    sides = []
    for file in (old, new):
        name = "Standard input" if file == "-" else file
        try:
            with click.open_file(file, "rb") as stream:
                sides.append(format.read(stream, provider))
        except OSError as failure:
            raise _Unreadable(inert(f"Cannot read {name}: {failure.strerror}.")) from None
        except SchemaError as failure:
            raise _Unreadable(inert(f"{name} {failure}")) from None
    comparison = compare(*sides)
    render = as_markdown if style == "markdown" else as_text
    write(render(comparison))
    sys.exit(int(comparison.breaks))
