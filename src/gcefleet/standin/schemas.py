"""The official provider's schemas, kept on disk so that most commands need not start it to read them."""

import hashlib
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from gcefleet.terraform.plugin import protocol_pb2 as pb

VERSION = 1
_MOST_KEPT = 8


class Schemas:
    def __init__(self, whole: bytes, identities: bytes) -> None:
        self.index = pb.SchemaIndex.FromString(whole)
        self.identities = pb.IdentitySchemasResponse.FromString(identities)

    @property
    def whole(self) -> bytes:
        """The index keeps the fields that it does not know. Only one launch in a command needs these megabytes."""
        return self.index.SerializeToString()


class _Entry(msgspec.Struct):
    version: int
    key: str
    crc: int
    whole: bytes
    identities: bytes

    def is_sound(self, key: str) -> bool:
        return (self.version, self.key, self.crc) == (VERSION, key, _crc(self.whole, self.identities))


class SchemaCache:
    """A file that cannot be read or written only costs the time to ask again."""

    def __init__(self, binary: Path, checksum: str, environment: Mapping[str, str]) -> None:
        self._key = hashlib.sha256(os.fsencode(checksum or binary)).hexdigest()[:32]
        self._folders = [Path(run, "schemas")] if (run := environment.get("GCEFLEET_RUN_DIR")) else []
        home = Path(environment.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        if checksum and home.is_absolute() and not _is_script(binary):
            self._folders.insert(0, home / "gcefleet" / "schemas")

    @cached_property
    def schemas(self) -> Schemas | None:
        for folder in self._folders:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                entry = msgspec.msgpack.decode((folder / self._key).read_bytes(), type=_Entry)
                if entry.is_sound(self._key):
                    return Schemas(entry.whole, entry.identities)
        return None

    def keep(self, whole: bytes, identities: bytes) -> Schemas:
        self.schemas = schemas = Schemas(whole, identities)
        if schemas.index.diagnostics:  # They may be of this one run.
            return schemas
        entry = _Entry(VERSION, self._key, _crc(whole, identities), whole, identities)
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(0o700, parents=True, exist_ok=True)
                for old in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)[_MOST_KEPT - 1 :]:
                    old.unlink()
                (draft := folder / f"{self._key}.{os.getpid()}").write_bytes(msgspec.msgpack.encode(entry))
                draft.replace(folder / self._key)
                break
        return schemas


def _crc(whole: bytes, identities: bytes) -> int:
    return zlib.crc32(identities, zlib.crc32(whole))


def _is_script(binary: Path) -> bool:
    """Its checksum says nothing of the program that it starts."""
    with suppress(OSError), binary.open("rb") as file:
        return file.read(2) == b"#!"
    return True
