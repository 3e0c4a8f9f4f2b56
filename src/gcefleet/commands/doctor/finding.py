"""What the checks are given, and what they answer."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

PATIENCE_SECONDS = 60  # For a program on this machine, which may be busy.
CACHE_WARNING = (
    "The plugin is in a cache, as under uvx or `pipx run`, and stops working when that is cleared. "
    "Use `uv tool install` or `pipx install`, then run `gcefleet install` again."
)


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str
    remedy: str = ""


class Package(NamedTuple):
    """What this gcefleet's `install` writes. The shim's and the record's paths are relative to a mirror."""

    source: str
    version: str
    shim: bytes
    shim_path: Path
    record_path: Path
    user_record: Path
    plugin: Path | None
    mirrors: Sequence[Path]  # The default one, and then those that install has listed.
    configuration_for: Callable[[Path], str]

    def is_in(self, mirror: Path) -> bool:
        return os.path.isdir(mirror / self.source)

    def install_command(self, mirror: Path) -> str:
        default = os.path.realpath(mirror) == str(self.mirrors[0])
        return "gcefleet install" + ("" if default else f" --dir {shlex.quote(str(mirror))}")


def is_in_cache(plugin: Path) -> bool:
    """uv tags each environment too, so only a tag above the environment counts."""
    return any(os.path.isfile(folder / "CACHEDIR.TAG") for folder in list(plugin.parents)[2:])
