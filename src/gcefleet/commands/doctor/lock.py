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
    if not os.path.lexists(lock_file.NAME):
        return None
    require_file(Path(lock_file.NAME))
    return lock_file.own(lock_file.pins(Path()))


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
    held = {each: archive.in_mirror(each) for each in mirrors}
    archives = {each: found[version] for each, found in held.items() if version in found}
    first = next((each for each in mirrors if each in archives or has_shim(each, version)), None)
    if not first and (team := next(filter(held.get, mirrors), None)):
        text = f"{name} pins gcefleet {version}, and {team} has only {' and '.join(held[team])}."
        return Finding("fault", _LOCK, text, f"{relock} Or put that version there.")
    packed = first and archive_in(first, version)
    if not packed and version != __version__:
        text = f"{name} pins gcefleet {version}, and this is {__version__}."
        return Finding("warning" if first else "fault", _LOCK, text, f"{relock} Or install that version.")

    is_for_shim = pin.admits({mirror.EXECUTABLE: hashlib.sha256(mirror.shim()).hexdigest()})
    if packed.is_admitted(pin) if packed else is_for_shim:
        text = f"{name} matches {'the archive of ' if packed else ''}gcefleet {version}"
        return _altered_copy(pin) or Finding("ok", _LOCK, text)
    relock = f"{_delete_copies(pin)}\n{relock}"
    if packed and is_for_shim:
        text = f"{name} pins what `gcefleet install` writes, but init first finds the archive {packed.path}."
        remedy = f"To move to the archive:\n{relock}"
        if packed.path.is_dir() and (packed.path.parents[1] / mirror.RECORD).exists():  # init wrote through its link.
            remedy = f"Delete {packed.path}, and run `gcefleet install` again. {remedy}"
        return Finding("fault", _LOCK, text, remedy)
    if packed:
        remedy = f"Get the archive that it pins. If you trust this one:\n{relock}"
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
    return _altered_copy(pin) or Finding("ok", _LOCK, f"{name} matches {fetched.path}")


def _altered_copy(pin: lock_file.Pin) -> Finding | None:
    if (fetched := _fetched(pin)) and not fetched.is_admitted(pin):
        text = f"No checksum in {lock_file.NAME} is that of {fetched.path}."
        return Finding("fault", _LOCK, text, f"{_delete_copies(pin)} Then run init.")
    return None


def _delete_copies(pin: lock_file.Pin) -> str:
    """init unpacks an archive over the copy that it has, even through a link, and leaves the other files there."""
    return f"Delete {_copies(pin)}, and {pin.source} in your plugin cache if you have one."


def _copies(pin: lock_file.Pin) -> Path:
    return WorkingDirectory().data / "providers" / pin.source


def _fetched(pin: lock_file.Pin) -> Archive | None:
    folder = _copies(pin) / pin.version / mirror.platforms()[0]
    return Archive(folder, pin.version) if os.path.isdir(folder) else None
