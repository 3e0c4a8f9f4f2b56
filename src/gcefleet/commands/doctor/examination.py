"""Every check, in the order in which a plan would meet the faults."""

from collections.abc import Iterator
from pathlib import Path

from gcefleet.commands.doctor import programs
from gcefleet.commands.doctor.configuration import check_configuration
from gcefleet.commands.doctor.credentials import check_credentials
from gcefleet.commands.doctor.finding import Finding, Package
from gcefleet.commands.doctor.lock_file import check_lock_file
from gcefleet.commands.doctor.plugin import check_plugin


def examine(package: Package, directory: Path | None, token_seconds: int | None) -> Iterator[Finding]:
    """Without `token_seconds`, nothing leaves this machine."""
    found = programs.on_path()
    if not found:
        yield Finding("fault", "CLI", "Neither terraform nor tofu is on PATH.", programs.UPGRADE)
    mirrors = [directory] if directory else []
    for name, path in found.items():
        yield from programs.check_program(name, path)
        if not directory:  # -plugin-dir overrides the configuration's ways of installing.
            mirrors += yield from check_configuration(name, package)
    mirrors = mirrors or [next(filter(package.is_in, package.mirrors), package.mirrors[0])]
    for mirror in dict.fromkeys(mirrors):
        yield from check_plugin(package, mirror)
    yield from check_lock_file(package, mirrors)
    yield check_credentials(token_seconds)
