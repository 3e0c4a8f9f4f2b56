"""Standing in for hashicorp/google: the launcher behind `gcefleet run`, and the plugin that relays what we lack."""

FORWARD_ALL = "GCEFLEET_FORWARD_ALL"


class RunError(Exception):
    """Why the command is not run, and what to do about it."""
