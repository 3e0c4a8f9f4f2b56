"""`python -m gcefleet.standin OFFICIAL_BINARY [CHECKSUM]`: one launch of the plugin, in that binary's place."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path


def main(arguments: list[str], terraform_pid: int, has_left: Callable[[], bool] | None = None) -> int:
    gc.disable()  # As in the provider's own entry point.
    from gcefleet.standin.official import Launch, Official
    from gcefleet.terraform.plugin import handshake
    from gcefleet.terraform.plugin.server import serve_routes

    if len(arguments) not in (1, 2) or handshake.refusal(os.environ):
        print("This is a plugin that Terraform and OpenTofu start under `gcefleet run`.", file=sys.stderr)
        return 1
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The official binary inherits this, and waits for Stop too.
    launch = Launch(Path(arguments[0]), os.environ, *arguments[1:])
    if launch.sealed and not launch.endpoint:
        print("GCEFLEET_SEALED needs GCEFLEET_ENDPOINT, or calls would go to Google Cloud.", file=sys.stderr)
        return 1
    official = Official(launch)
    official.start_if_expected()  # It starts up while we import.

    from gcefleet.standin.relay import Relay

    relay = Relay(launch, official, terraform_pid)
    return serve_routes(relay.with_control, relay.close, has_left)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], os.getppid()))
