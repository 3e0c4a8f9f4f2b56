"""The current folder's lock file."""

import base64
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from gcefleet.commands.doctor import hcl
from gcefleet.commands.doctor.finding import Finding, Package

_FILE = Path(".terraform.lock.hcl")
_SUBJECT = "Lock file"


def check_lock_file(package: Package, mirrors: Sequence[Path]) -> Iterator[Finding]:
    if not os.path.lexists(_FILE):
        return
    try:
        entries = [
            entry for each in hcl.blocks(hcl.read(_FILE), "provider") for entry in hcl.blocks(each, package.source)
        ]
    except hcl.UnreadableError as failure:
        yield Finding("fault", _SUBJECT, str(failure), "Restore it from version control, or delete it and run init.")
        return
    if not entries:
        yield Finding("ok", _SUBJECT, f"{_FILE} does not name gcefleet")
        return

    version, hashes = "".join(hcl.strings(entries[0], "version")), hcl.strings(entries[0], "hashes")
    # `init -upgrade` would move every other provider too.
    relock = f"Delete the block for {package.source} from it, and run init."
    if version != package.version:
        text = f"{_FILE} pins gcefleet {version}, and this is {package.version}."
        present = any(os.path.isdir(mirror / package.source / version) for mirror in mirrors)
        yield Finding("warning" if present else "fault", _SUBJECT, text, f"{relock} Or install that version.")
    elif hashes and _hash(package) not in hashes:
        yield Finding("fault", _SUBJECT, f"No checksum in {_FILE} is that of gcefleet {version}.", relock)
    else:
        yield Finding("ok", _SUBJECT, f"{_FILE} matches gcefleet {version}")


def _hash(package: Package) -> str:
    """Go's dirhash of a folder that holds the shim alone."""
    listing = f"{hashlib.sha256(package.shim).hexdigest()}  {package.shim_path.name}\n"
    return "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()
