"""What `gcefleet install` wrote, and how `uninstall` takes it back. A file goes only if it is unchanged."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from gcefleet.commands.install import mirror

VERSION = 1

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
        """Empty if there is none, as after an install that kept no list."""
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
            raise mirror.InstallError(f"{cls.path()} is damaged. Delete it.") from None

    def add(self, directory: Path, files: Iterable[Path], folders: Iterable[Path]) -> None:
        self.mirrors[directory] = sorted({*self.mirrors.get(directory, ()), *(file.resolve() for file in files)})
        self.folders = sorted({*self.folders, *(folder.resolve() for folder in folders)})

    def write(self) -> None:
        mirrors = {str(folder): files for folder, files in self.mirrors.items()}
        text = json.dumps({"version": VERSION, "mirrors": mirrors, "folders": self.folders}, indent=2, default=str)
        mirror.write(self.path(), text.encode() + b"\n", 0o644)


def remove(directory: Path | None) -> Iterator[str]:
    """Removes one mirror, or every known one, and says what it did."""
    receipt = Receipt.read()
    default = mirror.default_directory().resolve()
    for each in [directory] if directory else dict.fromkeys([default, *receipt.mirrors]):
        yield from _remove_mirror(each, receipt.mirrors.pop(each, []))

    if receipt.mirrors or _files_in(default):  # Copies of those mirrors' shims still need the user's record.
        _prune(receipt.folders)
        receipt.folders = [folder for folder in receipt.folders if folder.exists()]
        if Receipt.path().exists():
            receipt.write()
        return
    record = mirror.user_record().parent.resolve() / mirror.RECORD
    if _is_ours(record):
        _delete(record)
        yield f"Removed {record}"
    if Receipt.path().exists():
        _delete(Receipt.path())
    _prune([mirror.user_record().parent, *receipt.folders])


def _remove_mirror(directory: Path, listed: list[Path]) -> Iterator[str]:
    root = directory / mirror.SOURCE
    files = {*_files_in(directory), *filter(_is_ours, listed)}
    for file in files:
        _delete(file)
    if files:
        # These folders are named after the provider, so they are ours even where no list says so.
        _prune(folder for file in files for folder in file.parents if directory in folder.parents)
        yield f"Removed {mirror.SOURCE} from {directory}"
    with suppress(OSError):
        if any(root.iterdir()):
            yield f"Kept what else is in {root}: it is behind a link, or install did not write it."


def _files_in(directory: Path) -> list[Path]:
    root = directory / mirror.SOURCE
    return list(filter(_is_ours, [root / mirror.RECORD, *root.glob(f"*/*/{mirror.EXECUTABLE}")]))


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
