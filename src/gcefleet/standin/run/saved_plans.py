"""Keeps a plan that was made on an emulator or a cassette away from real projects.

Terraform applies a saved plan only to the state whose lineage it holds. A plan of no state holds none and fits any new
folder, so such a plan is made on an empty state with a lineage that no real state has. Terraform itself then refuses
it, and there is no moment at which the file exists unmarked.
"""

import json
import os
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

_PREFIX = "gcefleet-throw-away-"
_LINEAGE = re.compile(rf'"lineage":\s*"({_PREFIX}\w+)"'.encode())
_LARGEST_PLAN = 256 << 20


def start_state(file: Path, lineage: str | None = None) -> None:
    """Writes the empty state, unless there is a state already."""
    state = {"version": 4, "serial": 0, "lineage": lineage or _PREFIX + os.urandom(16).hex(), "resources": []}
    with suppress(FileExistsError), file.open("x", encoding="utf-8") as stream:
        json.dump(state, stream)


def throw_away_lineage(plan: Path) -> str | None:
    found = _LINEAGE.search(_part(plan, "tfstate", 4096))
    return found[1].decode() if found else None


def is_for_remote_state(plan: Path) -> bool:
    changes = _part(plan, "tfplan", _LARGEST_PLAN)
    return bool(changes) and b"\n\x05local\x12" not in changes  # The backend's type, in protobuf.


def _part(plan: Path, name: str, most: int) -> bytes:
    """Nothing, if it is no plan that we can read. Terraform will say what is wrong with it."""
    with suppress(OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if plan.is_file():
            with zipfile.ZipFile(plan) as archive, archive.open(name) as part:
                return part.read(most)
    return b""
