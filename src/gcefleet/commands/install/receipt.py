"""Installing for a user, the list of what that wrote, and taking it back. A file goes only if it is unchanged."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from gcefleet import SOURCE, __version__
from gcefleet.commands.install import archive, mirror

VERSION = 1

_REQUIREMENT = f"""\
Name it in your configuration, then run `terraform init` or `tofu init`:

terraform {{
  required_providers {{
    google = {{ source = "{SOURCE}" }}
  }}
}}"""

_LONGEST_FILE = 8192


@dataclass
class Receipt:
    mirrors: dict[Path, list[Path]] = field(default_factory=dict)  # The files of each, with links resolved.
    folders: list[Path] = field(default_factory=list)  # Those that were not there before.

    @staticmethod
    def path() -> Path:
        return mirror.user_record().with_name("installs.json")

    @classmethod
    def read(cls) -> Self:
        """Empty if there is none."""
        try:
            stored = json.loads(cls.path().read_bytes())
            if stored["version"] > VERSION:
                raise mirror.InstallError(f"{cls.path()} is from a newer gcefleet.")
            mirrors = {Path(folder): list(map(Path, files)) for folder, files in stored["mirrors"].items()}
            return cls(mirrors, list(map(Path, stored["folders"])))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except OSError as failure:
            raise mirror.InstallError(f"Cannot read {cls.path()}: {failure.strerror}.") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise mirror.InstallError(f"{cls.path()} is damaged. Delete it, and run `gcefleet install`.") from None

    def add(self, directory: Path, files: Iterable[Path], folders: Iterable[Path]) -> None:
        self.mirrors[directory] = sorted({*self.mirrors.get(directory, ()), *(file.resolve() for file in files)})
        self.folders = sorted({*self.folders, *(folder.resolve() for folder in folders)})

    def write(self) -> None:
        mirrors = {str(folder): files for folder, files in self.mirrors.items()}
        text = json.dumps({"version": VERSION, "mirrors": mirrors, "folders": self.folders}, indent=2, default=str)
        mirror.write(self.path(), text.encode() + b"\n", 0o644)


def install(directory: Path) -> Iterator[tuple[bool, str]]:
    """Installs for this user, and says what it did. True marks a warning."""
    packed = archive.in_mirror(directory).get(__version__)
    if packed:  # Terraform would take the shim in its place, whose checksum is another.
        raise mirror.InstallError(
            f"This version is already there as {packed.path}. "
            "Installing would hide it from the lock files that pin it. If none does, delete it."
        )
    files, plugin = mirror.files(directory), mirror.find_plugin()
    absent = [each for file in (*files, mirror.user_record()) for each in file.parents if not os.path.lexists(each)]
    mirror.install(directory, plugin)
    yield False, f"Installed {SOURCE} in {directory}"
    try:
        yield False, f"It starts {plugin}, as noted in {mirror.record_for_user(plugin)}"
    except mirror.InstallError as failure:
        yield True, f"{failure} The mirror works, but a copy of it needs {plugin.name} on PATH."
    try:
        receipt = Receipt.read()
        receipt.add(directory, files, absent)
        receipt.write()
    except mirror.InstallError as failure:
        yield True, f"{failure} The mirror works, but is not listed for `gcefleet uninstall`."
    if mirror.is_in_cache(plugin):
        yield True, mirror.CACHE_WARNING
    yield False, "\n" + _REQUIREMENT
    if directory != mirror.default_directory().resolve():
        advice = "Terraform does not look in that folder unasked. Put this in ~/.terraformrc (for OpenTofu, ~/.tofurc):"
        yield False, f"\n{advice}\n\n{mirror.cli_configuration(directory)}"


def remove(directory: Path | None) -> Iterator[str]:
    """Removes one listed mirror, or every one, and says what it did."""
    receipt = Receipt.read()
    for each in [each for each in receipt.mirrors if directory in (None, each)]:
        files = list(filter(_is_ours, receipt.mirrors.pop(each)))
        for file in files:
            _delete(file)
        _prune(receipt.folders)
        if files:
            yield f"Removed {SOURCE} from {each}"
        with suppress(OSError):
            if any((each / SOURCE).iterdir()):
                yield f"Kept what else is in {each / SOURCE}: it is behind a link, or install did not write it."

    if receipt.mirrors:  # Copies of those mirrors' shims still need the user's record.
        receipt.folders = [folder for folder in receipt.folders if folder.exists()]
        receipt.write()
    elif Receipt.path().exists():
        record = mirror.user_record().parent.resolve() / mirror.RECORD
        if _is_ours(record):
            _delete(record)
            yield f"Removed {record}"
        _delete(Receipt.path())
        _prune(receipt.folders)


def _is_ours(file: Path) -> bool:
    try:
        if Path(os.path.realpath(file)) != file or not file.is_file() or file.stat().st_size > _LONGEST_FILE:
            return False
        content = file.read_bytes()
    except OSError as failure:
        raise mirror.InstallError(f"Cannot read {file}: {failure.strerror}.") from None
    if file.name == mirror.RECORD:
        return bool(re.fullmatch(rb"/[^\n]*\n", content))
    return file.name == mirror.EXECUTABLE and content == mirror.shim()


def _delete(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except OSError as failure:
        raise mirror.InstallError(f"Cannot remove {file}: {failure.strerror}.") from None


def _prune(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):  # It holds something else, is a link, or is gone.
            folder.rmdir()
