"""The dependency lock file, and the checksums that it holds."""

import base64
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gcefleet.terraform import hcl

NAME = ".terraform.lock.hcl"


class Pin(NamedTuple):
    source: str
    version: str
    hashes: list[str]

    def admits(self, digests: Mapping[str, str]) -> bool:
        return not self.hashes or checksum(digests) in self.hashes


def checksum(digests: Mapping[str, str]) -> str:
    """Of a package of files with these names and SHA-256 digests. An h1 hash is Go's dirhash."""
    listing = os.fsencode("".join(f"{digests[name]}  {name}\n" for name in sorted(digests)))
    return f"h1:{base64.b64encode(hashlib.sha256(listing).digest()).decode()}"


def pins(folder: Path) -> dict[str, Pin]:
    """By source address. A folder without the file has none."""
    items = hcl.read_settings(folder / NAME) if (folder / NAME).exists() else []
    return {
        item.keys[1]: Pin(item.keys[1], "".join(hcl.strings(item.body, "version")), hcl.strings(item.body, "hashes"))
        for item in items
        if item.keys[:-1] == ("provider",)
    }


def own(pinned: Mapping[str, Pin]) -> Pin | None:
    """A registry serves the archive under an address of its own, which ends like ours."""
    return next((pin for pin in pinned.values() if pin.source.endswith("/gcefleet")), None)


def digests_of(package: Path) -> dict[str, str]:
    found = {}
    for path in (Path(root, name) for root, _, files in os.walk(package) for name in files):
        with path.open("rb") as file:
            found[str(path.relative_to(package))] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
