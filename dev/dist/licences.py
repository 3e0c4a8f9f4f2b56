"""The licence texts of what is bundled. A thing that has none fails the build."""

import re
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from dev.dist import BuildError
from dev.dist.conda import Environment, Package
from dev.dist.wheels import name_of

_LICENCE = re.compile(r"licen[cs]e|copying|copyright", re.IGNORECASE)
_ALSO = re.compile(r"notice|authors|sboms/", re.IGNORECASE)  # An SBOM lists what a wheel has linked statically.


class Licensed(NamedTuple):
    name: str
    version: str
    texts: dict[str, bytes]  # By file name.


def of_package(package: Package, environment: Environment) -> Licensed:
    folder = package.folder / "info/licenses"
    texts = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    texts |= {Path(name).name: package.read(name) for name in package.files if name.startswith("share/licenses/")}
    if "RUNTIME.LIBRARY.EXCEPTION" in texts:  # GCC's libraries come with the exception, but not with what it amends.
        binutils = next(each for name, each in environment.packages.items() if name.startswith("binutils"))
        texts["COPYING3"] = (binutils.folder / "info/licenses/COPYING3").read_bytes()
    if package.name == "libsqlite":  # It is in the public domain, as the first comment of its header says.
        texts["BLESSING"] = b"".join(package.read("include/sqlite3.h").partition(b"*/")[:2]) + b"\n"
    return Licensed(package.name, package.version, texts)


def of_distribution(distribution: Distribution) -> Licensed:
    own = {"/".join(file.parts[1:]): file for file in distribution.files or () if file.parts[0].endswith(".dist-info")}
    names = list(filter(_LICENCE.search, own))
    names += filter(_ALSO.search, own) if names else ()
    texts = {name.removeprefix("licenses/"): own[name].read_binary() for name in names}
    return Licensed(name_of(distribution), distribution.version, texts)


def files(bundled: list[Licensed]) -> dict[str, bytes]:
    """By their names in the archive."""
    if missing := [each.name for each in bundled if not any(text.strip() for text in each.texts.values())]:
        raise BuildError(f"Found no licence for {', '.join(missing)}.")
    return {
        f"licenses/{each.name}-{each.version}/{name}": text for each in bundled for name, text in each.texts.items()
    }
