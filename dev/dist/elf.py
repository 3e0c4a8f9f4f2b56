"""What the archive's programs and libraries ask of the machine that runs them."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|util|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d")


class Needs(NamedTuple):
    libraries: list[str]  # Beyond glibc.
    glibc: tuple[int, ...]  # The newest version of any symbol.


def files_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.rglob("*")) if file.is_file() and _is_elf(file)]


def _is_elf(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def needs(file: Path, readelf: Path) -> Needs:
    command: list[str | Path] = [readelf, "--wide", "--dynamic", "--version-info", file]
    listing = subprocess.check_output(command, env={"LC_ALL": "C"}, text=True)
    libraries = [name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", listing) if not _OF_GLIBC.fullmatch(name)]
    versions = [tuple(map(int, each.split("."))) for each in re.findall(r"Name: GLIBC_([\d.]+)", listing)]
    return Needs(libraries, max(versions, default=()))
