"""gcefleet emulator: serve a local Compute Engine API."""

import click


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8787, show_default=True, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--strict", is_flag=True, help="Refuse unknown fields and parameters instead of ignoring them.")
def emulator(port: int, host: str, strict: bool) -> None:
    """Serve a local Compute Engine API until interrupted."""
    import logging

    from gcefleet.emulator.http import endpoint_of, listen, serve_until_signalled

    try:
        listener = listen(host, port)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise click.ClickException(f"Cannot listen on {host}:{port}: {reason}") from None

    def announce() -> None:
        click.echo(endpoint_of(listener))
        click.echo("The emulator has no authentication: whoever reaches this address can change everything.", err=True)

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    serve_until_signalled(listener, strict=strict, on_ready=announce)
