"""Whether the current folder's lock file admits the plugin that the CLIs would take."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gcefleet import SOURCE, __version__
from gcefleet.commands.doctor.finding import Finding, require_file
from gcefleet.commands.doctor.plugin import archive_in, has_shim
from gcefleet.commands.install import archive, mirror
from gcefleet.commands.install.archive import Archive
from gcefleet.terraform import UnreadableError, lock_file
from gcefleet.terraform.directory import WorkingDirectory

_LOCK = "Lock file"


def own_pin() -> lock_file.Pin | None:
    """A registry serves the archive under an address of its own, which ends like ours."""
    if not os.path.lexists(lock_file.NAME):
        return None
    require_file(Path(lock_file.NAME))
    pins = lock_file.pins(Path())
    return pins.get(SOURCE) or next((pin for pin in pins.values() if pin.source.endswith("/gcefleet")), None)


def check_lock_file(routes: Sequence[Sequence[Path]]) -> Iterator[Finding]:
    if not os.path.lexists(lock_file.NAME):
        return
    try:
        pin = own_pin()
    except UnreadableError as failure:
        yield Finding("fault", _LOCK, str(failure), "Restore it from version control, or delete it and run init.")
        return
    if not pin:
        yield Finding("ok", _LOCK, f"{lock_file.NAME} does not name gcefleet")
        return
    with suppress(UnreadableError):  # The check of the archive reports it.
        yield from dict.fromkeys(_check_pin(pin, route) if route else _check_fetched(pin) for route in routes)


def _check_pin(pin: lock_file.Pin, mirrors: Sequence[Path]) -> Finding:
    """Against the first mirror that has the version, since init looks no further."""
    name, version = lock_file.NAME, pin.version
    relock = f"Delete the block for {SOURCE} from it, and run init."  # `init -upgrade` would move the others too.
    archives = {each: found for each in mirrors if (found := archive.in_mirror(each).get(version))}
    first = next((each for each in mirrors if each in archives or has_shim(each, version)), None)
    packed = first and archive_in(first, version)
    if not packed and version != __version__:
        text = f"{name} pins gcefleet {version}, and this is {__version__}."
        return Finding("warning" if first else "fault", _LOCK, text, f"{relock} Or install that version.")
    shim = {mirror.EXECUTABLE: hashlib.sha256(mirror.shim()).hexdigest()}
    if packed.is_admitted(pin) if packed else pin.admits(shim):
        return Finding("ok", _LOCK, f"{name} matches {'the archive of ' if packed else ''}gcefleet {version}")
    if packed:
        remedy = f"Get the archive that it pins. If you trust this one, or move from `gcefleet install`:\n{relock}"
        return Finding("fault", _LOCK, f"No checksum in {name} is that of {packed.path}.", remedy)
    if hidden := next((each for each in archives.values() if each.is_admitted(pin)), None):
        text = f"{name} pins {hidden.path}, but init first finds what `gcefleet install` put in {first}."
        return Finding("fault", _LOCK, text, f"Run: gcefleet uninstall --dir {shlex.quote(str(first))}")
    if (fetched := _fetched(pin)) and fetched.is_admitted(pin):
        text = f"{name} matches {fetched.path}, but a new init may take what `gcefleet install` wrote, and refuse it."
        return Finding("warning", _LOCK, text, "Run `gcefleet uninstall`, and name the archive's mirror.")
    remedy = f"If it pins an archive, run `gcefleet uninstall` and name that archive's mirror. Otherwise:\n{relock}"
    return Finding("fault", _LOCK, f"No checksum in {name} is that of gcefleet {version}.", remedy)


def _check_fetched(pin: lock_file.Pin) -> Finding:
    """No server is asked, so there is only the copy that init made."""
    name, fetched = lock_file.NAME, _fetched(pin)
    if not fetched:
        return Finding("ok", _LOCK, f"{name} pins {pin.source} {pin.version}, which init has yet to fetch")
    if not fetched.is_admitted(pin):
        return Finding("fault", _LOCK, f"No checksum in {name} is that of {fetched.path}.", "Run init again.")
    return Finding("ok", _LOCK, f"{name} matches {fetched.path}")


def _fetched(pin: lock_file.Pin) -> Archive | None:
    folder = WorkingDirectory().data / "providers" / pin.source / pin.version / mirror.platforms()[0]
    return Archive(folder, pin.version) if os.path.isdir(folder) else None
