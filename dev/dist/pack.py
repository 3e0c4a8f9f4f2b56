"""pack.py FOLDER ARCHIVE: zips a folder so that nothing but its names and content decide the bytes.

It runs under the pinned Python, since another zlib may compress differently.
"""

import stat
import sys
import zipfile
from pathlib import Path


def pack(folder: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w") as packed:
        for name in sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()):
            content = (folder / name).read_bytes()
            entry = zipfile.ZipInfo(name)  # It is dated 1980.
            entry.external_attr = (stat.S_IFREG | (0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644)) << 16
            packed.writestr(entry, content, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
