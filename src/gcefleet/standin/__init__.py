"""Standing in for hashicorp/google: the launcher behind `gcefleet run`, and the plugin that relays what we lack."""

from collections.abc import Mapping

FORWARD_ALL = "GCEFLEET_FORWARD_ALL"

# In the run's folder.
MOCKED = "mocked"  # The types that were mocked, one a line.
CLONED_STATE = "cloned.tfstate"  # As it was pulled.


def forwards_all(environment: Mapping[str, str]) -> bool:
    return environment.get(FORWARD_ALL) == "1"


class RunError(Exception):
    """Why the command is not run, and what to do about it."""
