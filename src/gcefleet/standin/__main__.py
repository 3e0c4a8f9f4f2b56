"""`python -m gcefleet.standin OFFICIAL_BINARY`, which Terraform starts in that binary's place."""

import gc
import os
import signal
import sys
from pathlib import Path


def main() -> int:
    gc.disable()  # As in the provider's own entry point.
    from gcefleet.standin.official import Launch, Official
    from gcefleet.terraform.plugin import handshake
    from gcefleet.terraform.plugin.server import serve_routes

    if len(sys.argv) != 2 or handshake.refusal(os.environ):
        print("This is a plugin that Terraform and OpenTofu start under `gcefleet run`.", file=sys.stderr)
        return 1
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The official binary inherits this, and waits for Stop too.
    launch = Launch(Path(sys.argv[1]), os.environ)
    if launch.sealed and not launch.endpoint:
        print("GCEFLEET_SEALED needs GCEFLEET_ENDPOINT, or calls would go to Google Cloud.", file=sys.stderr)
        return 1
    official = Official(launch)
    official.start_if_expected()  # It starts up while we import.

    from gcefleet.standin.relay import Relay

    relay = Relay(launch, official, os.getppid())
    return serve_routes(relay.with_control, relay.close)


if __name__ == "__main__":
    sys.exit(main())
