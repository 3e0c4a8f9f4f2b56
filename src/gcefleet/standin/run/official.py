"""Finds the official binaries that a folder's lock file pins."""

import base64
import hashlib
import os
import platform
from pathlib import Path
from typing import NamedTuple

from gcefleet.standin.run import RunError, hcl

LOCK_FILE = ".terraform.lock.hcl"
OWN_SOURCE = "terraform.local/gcefleet/gcefleet"
SOURCES = tuple(
    f"{registry}/hashicorp/{name}"
    for registry in ("registry.terraform.io", "registry.opentofu.org")
    for name in ("google", "google-beta")
)


class Pin(NamedTuple):
    source: str
    version: str
    hashes: list[str]


def pins(folder: Path) -> dict[str, Pin]:
    items = hcl.read(folder / LOCK_FILE) if (folder / LOCK_FILE).exists() else []
    return {
        item.keys[1]: Pin(item.keys[1], "".join(hcl.strings(item.body, "version")), hcl.strings(item.body, "hashes"))
        for item in items
        if item.keys[:-1] == ("provider",)
    }


def binary(pin: Pin, data: Path) -> Path:
    """Terraform does not check the package of a provider that is overridden, so this does."""
    release = data / "providers" / pin.source / pin.version
    native = "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"
    packages = sorted(release.glob(f"{platform.system().lower()}_*"), key=lambda each: not each.name.endswith(native))
    if not packages or not (found := executable_in(packages[0], pin.source)):
        raise RunError(f"The lock file pins {pin.source} {pin.version}, which is not in {data}. Run `init` first.")
    if pin.hashes and _checksum(packages[0]) not in pin.hashes:
        raise RunError(f"{packages[0]} matches no checksum in the lock file, so it is not run. Run `init` again.")
    return found


def executable_in(package: Path, source: str) -> Path | None:
    name = executable_name(source)
    named = (each for each in package.glob(f"{name}*") if each.name.removeprefix(name)[:1] in ("", "_", "."))
    return min(filter(Path.is_file, named), default=None)


def executable_name(source: str) -> str:
    return f"terraform-provider-{source.rpartition('/')[2]}"


def _checksum(package: Path) -> str:
    """Go's dirhash, which a lock file calls h1."""
    names = (os.path.relpath(Path(root, name), package) for root, _, files in os.walk(package) for name in files)
    summary = hashlib.sha256()
    for name in sorted(names):
        with (package / name).open("rb") as file:
            summary.update(os.fsencode(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n"))
    return "h1:" + base64.b64encode(summary.digest()).decode()
