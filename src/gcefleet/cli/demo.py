"""gcefleet demo"""

import click


@click.command()
@click.option("--cli", metavar="PROGRAM", help="Terraform or OpenTofu. Default: terraform or tofu from PATH.")
def demo(cli: str | None) -> None:
    """Apply an example fleet to the emulator with real Terraform. Needs no account and no network."""
    from gcefleet.cli.demo_run import run_demo

    run_demo(cli)
