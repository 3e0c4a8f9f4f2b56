"""The terraform-provider-gcefleet executable."""

import sys

from gcefleet.plugin.server import serve
from gcefleet.provider.provider import FleetProvider


def main() -> None:
    sys.exit(serve(FleetProvider()))
