"""The files that a registry takes: the archives, the manifest, their checksums and the signature of those."""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from dev.dist import BuildError
from gcefleet import __version__
from gcefleet.commands.install.mirror import EXECUTABLE
from gcefleet.terraform.plugin.handshake import PROTOCOL

STEM = f"{EXECUTABLE}_{__version__}"
LARGEST = 60_000_000


def write(folder: Path, archives: Sequence[Path], key: str | None) -> list[Path]:
    """Replaces this version's files in the folder. If anything fails, the earlier ones stay as they were."""
    check(archives)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        files = [Path(shutil.copyfile(each, Path(scratch, each.name))) for each in archives]
        files.append(manifest := Path(scratch, f"{STEM}_manifest.json"))
        manifest.write_text(json.dumps({"version": 1, "metadata": {"protocol_versions": [f"{PROTOCOL}.0"]}}) + "\n")
        lines = [f"{hashlib.sha256(each.read_bytes()).hexdigest()}  {each.name}\n" for each in sorted(files)]
        files.append(sums := Path(scratch, f"{STEM}_SHA256SUMS"))
        sums.write_text("".join(lines))
        if key:
            files.append(signature := Path(f"{sums}.sig"))
            options = ["--batch", "--no-armor", "--no-textmode", f"--local-user={key}", f"--output={signature}"]
            subprocess.run(["gpg", *options, "--detach-sign", sums], check=True)

        for old in sorted(folder.glob(f"{STEM}_*")):  # The checksums go first and come last, so they are never wrong.
            old.unlink()
        return [each.replace(folder / each.name) for each in files]


def check(archives: Sequence[Path]) -> None:
    for each in archives:
        if not re.fullmatch(rf"{re.escape(STEM)}_[a-z]+_[a-z0-9]+\.zip", each.name):
            raise BuildError(f"{each} is not named {STEM}_OS_ARCH.zip.")
        if [other.name for other in archives].count(each.name) > 1:
            raise BuildError(f"There are two of {each.name}.")
        if (size := each.stat().st_size) >= LARGEST:
            raise BuildError(f"{each.name} has {size:,} bytes, and must stay under {LARGEST:,}.")
        if not zipfile.is_zipfile(each):
            raise BuildError(f"{each} is not a whole zip file.")
