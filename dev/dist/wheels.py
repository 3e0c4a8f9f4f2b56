"""The Python packages that gcefleet needs, at the versions in constraints.txt."""

import os
import platform
import re
import subprocess
import tomllib
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

from dev.dist import CHECKOUT, BuildError
from dev.dist.conda import Environment

# In order of preference. Left to itself, pip would choose by the glibc of the machine that builds.
TAGS = ("manylinux2014", "manylinux_2_28")
# rich needs these only to show source code and Markdown, and they would add a third to the archive's files.
UNUSED = ("pygments", "markdown-it-py", "mdurl")


def install(environment: Environment, folder: Path) -> list[Distribution]:
    requirements = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    constraints = CHECKOUT / "constraints.txt"
    pip = [*environment.python, "-m", "pip", "--disable-pip-version-check", "install", "--root-user-action=ignore"]
    options = ["--quiet", "--no-compile", "--only-binary=:all:", f"--target={folder}", f"--constraint={constraints}"]
    tags = [f"--platform={tag}_{platform.machine()}" for tag in TAGS]
    # The user's settings name the index, but those for where packages go have no part in this.
    settings = os.environ | {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0"}
    subprocess.run([*pip, *options, *tags, *requirements], env=settings, check=True)
    found = sorted((each for each in distributions(path=[str(folder)]) if name_of(each) not in UNUSED), key=name_of)
    require_pinned(found, constraints.read_text())
    return found


def require_pinned(found: Iterable[Distribution], constraints: str) -> None:
    """pip takes the newest version of a package that the constraints do not name."""
    pinned = {_plain(line.partition("==")[0]) for line in constraints.splitlines()}
    if loose := [name for name in map(name_of, found) if name not in pinned]:
        raise BuildError(f"constraints.txt does not pin {', '.join(loose)}. Run `make constraints`.")


def name_of(distribution: Distribution) -> str:
    return _plain(distribution.name)


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
