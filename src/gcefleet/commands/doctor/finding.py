"""What the checks share."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from gcefleet.terraform import UnreadableError

PATIENCE_SECONDS = 60  # For a program on this machine, which may be busy.


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str
    remedy: str = ""


def require_file(path: Path) -> None:
    """A pipe would keep us waiting."""
    if not os.path.isfile(path):
        raise UnreadableError(f"{path} is not a file.")
