"""All that we know of Terraform and OpenTofu, and nothing of Google."""


class UnreadableError(Exception):
    """A file or variable of Terraform's cannot be read. The text never quotes it, since it may hold a token."""
