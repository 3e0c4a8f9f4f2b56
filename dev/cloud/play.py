"""Plays one scenario. `python -m dev.cloud` starts this under the recorder, and cleans up after it."""

import sys
from pathlib import Path

from dev.cloud.scenarios import SCENARIOS
from dev.cloud.site import Site, StepError
from gcefleet.client.errors import ClientError


def play(cli, folder, project, zone, run, name):
    site, scenario = Site(cli, Path(folder), project, zone, run, name), SCENARIOS[name]
    site.prepare(scenario.files)
    scenario.play(site)
    site.destroy()


if __name__ == "__main__":
    try:
        play(*sys.argv[1:])
    except (StepError, ClientError) as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
