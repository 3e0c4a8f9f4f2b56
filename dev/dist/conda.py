"""The pinned packages from conda-forge, as an environment to build with and as files to bundle."""

import json
import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from dev.dist import BuildError

# Stands where conda would write the environment's path. Nobody can make a folder here, so OpenSSL finds no
# configuration, modules or authorities in it, and gcefleet turns to certifi's.
NOWHERE = b"/dev/null"


class Package:
    def __init__(self, record: Path) -> None:
        found = json.loads(record.read_bytes())
        self.name: str = found["name"]
        self.version: str = found["version"]
        self.folder = Path(found["extracted_package_dir"])  # As published, with no path of this machine.

    @cached_property
    def files(self) -> dict[str, dict[str, str]]:
        return {each["_path"]: each for each in json.loads((self.folder / "info/paths.json").read_bytes())["paths"]}

    def read(self, name: str) -> bytes:
        """Follows links, since the CLIs unpack none."""
        file = (self.folder / name).resolve()
        entry, content = self.files[str(file.relative_to(self.folder.resolve()))], file.read_bytes()
        if placeholder := entry.get("prefix_placeholder"):
            return without_prefix(content, placeholder.encode(), binary=entry["file_mode"] == "binary")
        return content


def without_prefix(content: bytes, prefix: bytes, *, binary: bool) -> bytes:
    """In a binary, each C string is padded to its old length, so that nothing after it moves."""
    if not binary:
        return content.replace(prefix, NOWHERE)
    strings = re.compile(re.escape(prefix) + rb"[^\0]*")
    return strings.sub(lambda found: found[0].replace(prefix, NOWHERE).ljust(len(found[0]), b"\0"), content)


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.packages = {each.name: each for each in map(Package, sorted(folder.glob("conda-meta/*.json")))}

    @property
    def python(self) -> list[str | Path]:
        return [self.folder / "bin/python3", "-I", "-B"]

    def binutil(self, name: str) -> Path:
        return next(self.folder.glob(f"bin/*-conda-linux-gnu-{name}"))


def create(platform: str, folder: Path) -> Environment:
    pins = Path(__file__).with_name("pins") / f"{platform}.txt"
    if not pins.exists():
        known = " and ".join(sorted(each.stem for each in pins.parent.iterdir()))
        raise BuildError(f"An archive can be built on {known}, and this is {platform}.")
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        raise BuildError("The archive's Python comes from conda-forge. Put micromamba, mamba or conda on PATH.")
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    specifications = [line for line in pins.read_text().splitlines() if not line.startswith("#")]
    subprocess.run([conda, "create", *options, "--prefix", folder, *specifications], check=True)
    return Environment(folder)
