"""`gcefleet run`: a command in which Terraform and OpenTofu get our plugin in the place of the official one."""


class RunError(Exception):
    """Why the command is not run, and what to do about it."""
