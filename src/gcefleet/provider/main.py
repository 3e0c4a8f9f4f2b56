"""The terraform-provider-gcefleet executable."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # Imports leave no garbage, so looking for it only delays the launch. `serve` turns it back on.
    from gcefleet.terraform.plugin.key_pair import begin_key_pair

    key_pair = begin_key_pair()
    from gcefleet.provider.provider import FleetProvider
    from gcefleet.terraform.plugin.server import serve

    sys.exit(serve(FleetProvider(os.getppid()), key_pair))
