"""gcefleet doctor: what stands between this machine and a working plan."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gcefleet import SOURCE
from gcefleet.commands.doctor.clis import UPGRADE, check_configuration, check_program, installed_mirror
from gcefleet.commands.doctor.credentials import check_credentials
from gcefleet.commands.doctor.finding import Finding
from gcefleet.commands.doctor.lock import check_lock_file, own_pin
from gcefleet.commands.doctor.plugin import archive_in, check_archive, check_plugin
from gcefleet.commands.install import mirror
from gcefleet.terraform import UnreadableError

_NAMES = {"terraform": "Terraform", "tofu": "OpenTofu"}


def examine(directory: Path | None, token_seconds: int | None) -> Iterator[Finding]:
    """In the order in which a plan would meet the faults. Without `token_seconds`, nothing leaves this machine."""
    found = {name: path for program, name in _NAMES.items() if (path := shutil.which(program))}
    if not found:
        yield Finding("fault", "CLI", "Neither terraform nor tofu is on PATH.", UPGRADE)
    pin = None
    with suppress(UnreadableError):  # The check of the lock file reports it.
        pin = own_pin()
    default = [installed_mirror() or mirror.default_directory().resolve()]
    is_from_registry = bool(pin and pin.source != SOURCE)
    routes: list[list[Path]] = []  # The mirrors of each CLI, in order. One that asks a server has none.
    for name, path in found.items():
        yield from check_program(name, path)
        if not (directory or is_from_registry):  # -plugin-dir overrides the configuration's ways of installing.
            mirrors = yield from check_configuration(name)
            routes.append([] if mirrors is None else mirrors or default)
    routes = [[]] if is_from_registry else routes or [[directory] if directory else default]
    for each in dict.fromkeys(folder for route in routes for folder in route):
        packed = archive_in(each, pin.version if pin else None)
        yield from check_archive(packed) if packed else check_plugin(each)
    yield from check_lock_file(routes)
    yield check_credentials(token_seconds)
