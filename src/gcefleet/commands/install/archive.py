"""The plugin as the archive of `make dist`, which holds its own Python. A mirror may have it packed or unpacked."""

import hashlib
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gcefleet import SOURCE
from gcefleet.commands.install.mirror import EXECUTABLE, platforms
from gcefleet.terraform import UnreadableError, lock_file


class Archive(NamedTuple):
    path: Path
    version: str

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """Gives the executable."""
        name = f"{EXECUTABLE}_v{self.version}"
        if self.path.is_dir():
            yield self.path / name
            return
        with tempfile.TemporaryDirectory() as folder:
            with self._opened() as packed:
                for entry in packed.infolist():
                    Path(packed.extract(entry, folder)).chmod(0o700)
            yield Path(folder, name)

    def is_admitted(self, pin: lock_file.Pin) -> bool:
        """A lock file has the hash of the content, or of the zip file, or both."""
        if self.path.is_dir():
            return pin.admits(lock_file.digests_of(self.path))
        with self._opened() as packed:
            if f"zh:{hashlib.sha256(self.path.read_bytes()).hexdigest()}" in pin.hashes:
                return True
            return pin.admits({name: hashlib.sha256(packed.read(name)).hexdigest() for name in packed.namelist()})

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as packed:
                yield packed
        except (OSError, zipfile.BadZipFile, zlib.error) as failure:
            raise UnreadableError(f"Cannot unpack {self.path}: {failure}.") from None


def in_mirror(directory: Path) -> dict[str, Archive]:
    """Those for this machine, by version, the newest last. As in Terraform, an unpacked one wins."""
    root, platform = directory / SOURCE, platforms()[0]
    packed = {each.name.split("_")[1]: each for each in root.glob(f"{EXECUTABLE}_*_{platform}.zip")}
    unpacked = {each.parts[-3]: each.parent for each in root.glob(f"*/{platform}/{EXECUTABLE}_v*")}
    found = packed | unpacked
    versions = sorted(found, key=lambda version: [int(number) for number in re.findall(r"[0-9]+", version)])
    return {version: Archive(found[version], version) for version in versions}
