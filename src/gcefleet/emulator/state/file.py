"""The SQLite file: who may open it, and writes that survive the death of the process."""

import fcntl
import gc
import hashlib
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.state.codec import UnknownNameError, Writer, restore
from gcefleet.emulator.state.schema import VERSION, Stored
from gcefleet.emulator.state.tracking import Rows
from gcefleet.emulator.world import World

log = logging.getLogger("gcefleet.emulator")

APPLICATION_ID = int.from_bytes(b"GCEF")

_CREATE = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE world (id INTEGER PRIMARY KEY, parent INTEGER, data TEXT NOT NULL)",
    "CREATE TABLE checksum (total INTEGER NOT NULL)",
    "INSERT INTO checksum VALUES (0)",
)
_IN_USE = "another emulator or program has it open"
_FOREIGN = "it is not a state file of the gcefleet emulator"

# A process loses its locks on a file when it closes any descriptor of it, so it must not look at one that it holds.
_held: set[tuple[int, int]] = set()


class StateError(Exception):
    """Its message is one line for the user."""


class _RefusedError(Exception):
    pass


class StateFile:
    def __init__(self, path: Path, world: World, set_up: Callable[[], object] | None = None) -> None:
        """Load the file into a new world or, if there is none, call `set_up` and then start one.

        After a refusal the world is of no use.
        """
        self._path = path
        self._unsaved: dict[int, Stored | None] = {}
        with ExitStack() as cleanup:
            try:
                # Not `resolve`, which reports a loop of links as a RuntimeError.
                self._open(Path(os.path.realpath(path)), world, set_up, cleanup)
            except _RefusedError as refusal:
                raise StateError(f"Cannot use {path}: {refusal}.") from None
            except (OSError, sqlite3.Error) as error:
                busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                reason = _IN_USE if busy else getattr(error, "strerror", None) or error
                raise StateError(f"Cannot use {path}: {reason}.") from None
            self._cleanup = cleanup.pop_all()

    def save(self) -> None:
        """Write all that has changed, or nothing. What fails to be written is tried again next time."""
        self._writer.collect(self._unsaved)
        if self._unsaved:
            try:
                with self._database:
                    self._database.execute("BEGIN")
                    self._write()
            except sqlite3.Error as error:
                log.error(message := f"Cannot write {self._path}: {error}.")
                raise ApiError(503, "backendError", message) from None
            self._unsaved.clear()

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, path: Path, world: World, set_up: Callable[[], object] | None, cleanup: ExitStack) -> None:
        rows = _inspect(path) if path.exists() else None
        self.resumed = rows is not None
        if rows is None and set_up:
            set_up()
        self._writer = Writer(world, Rows() if rows is None else _load(world, rows))
        _note_catalog(world)

        if not path.exists():
            path.touch(0o600)  # Metadata and startup scripts often hold secrets.
        # The server's thread need not be the one that opens the file.
        database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        self._database = cleanup.enter_context(closing(database))
        # A commit is on disk before its call is answered; macOS needs fullfsync for that. It is in the file itself,
        # under the checksum, because SQLite passes over the damaged part of a write-ahead log without a word.
        for setting in ("locking_mode = EXCLUSIVE", "journal_mode = DELETE", "synchronous = FULL", "fullfsync = ON"):
            database.execute(f"PRAGMA {setting}")
        with database:
            database.execute("BEGIN EXCLUSIVE")
            if (None if _is_blank(database) else _total(database)) != (None if rows is None else _checksum(rows)):
                raise _RefusedError(_IN_USE)  # It has changed since it was read.
            for statement in _CREATE if rows is None else ():
                database.execute(statement)
            self._writer.collect(self._unsaved)
            self._write()
        self._unsaved.clear()
        _held.add(identity := _identity(path))
        cleanup.callback(_held.discard, identity)

    def _write(self) -> None:
        database, total = self._database, _total(self._database)
        for number, row in self._unsaved.items():
            total ^= _checksum(database.execute("SELECT * FROM world WHERE id = ?", (number,)).fetchall())
            if row is None:
                database.execute("DELETE FROM world WHERE id = ?", (number,))
            else:
                database.execute("REPLACE INTO world VALUES (?, ?, ?)", row)
                total ^= _checksum([row])
        database.execute("UPDATE checksum SET total = ?", (total,))


def _inspect(path: Path) -> list[Stored] | None:
    """The rows, read in a way that cannot change the file. None if it is blank."""
    if not path.is_file():
        raise _RefusedError("it is not a regular file")
    if _identity(path) in _held:
        raise _RefusedError(_IN_USE)
    with path.open("r+b") as file, ExitStack() as cleanup:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise _RefusedError(_IN_USE) from None
        if (header := file.read(16)) != b"SQLite format 3\0":
            if header:
                raise _RefusedError(_FOREIGN)
            return None
        address = f"{path.as_uri()}?immutable=1"
        if left := [suffix for suffix in ("-journal", "-wal") if Path(f"{path}{suffix}").exists()]:
            # Left by a kill. SQLite would apply it to the file, even one that is then refused, so it gets a copy.
            copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "state")
            for suffix in left:
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
            shutil.copyfile(path, copy)
            address = copy.as_uri()
        try:
            return _read(cleanup.enter_context(closing(sqlite3.connect(address, uri=True))))
        except (sqlite3.Error, UnicodeError):
            raise _RefusedError("it is damaged (SQLite cannot read it)") from None


def _read(database: sqlite3.Connection) -> list[Stored] | None:
    if _is_blank(database):
        return None
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise _RefusedError(_FOREIGN)
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise _RefusedError(f"it has format {version}, from a newer gcefleet; this one reads up to {VERSION}")
    if version < 1 or database.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
        raise _RefusedError("it is damaged (it fails SQLite's check)")
    rows = list(map(Stored._make, database.execute("SELECT id, parent, data FROM world")))
    if _checksum(rows) != _total(database):
        raise _RefusedError("it is damaged (its checksum is wrong)")
    return rows


def _load(world: World, rows: list[Stored]) -> Rows:
    collecting = gc.isenabled()
    gc.disable()  # All that is read stays, so looking for garbage in it only slows a restart.
    try:
        return restore(world, rows)
    except UnknownNameError as error:
        raise _RefusedError(f"it holds {error.args[0]!r}, from a newer gcefleet") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _RefusedError("it is damaged (its rows do not make a world)") from None
    finally:
        if collecting:
            gc.enable()


def _note_catalog(world: World) -> None:
    offered = world.catalog.entries()
    if missing := [entry for entry in world.catalog_additions if entry not in offered]:
        raise _RefusedError(f"it needs the --catalog that adds the {missing[0]}")
    world.catalog_additions = sorted(offered - Catalog().entries())


def _is_blank(database: sqlite3.Connection) -> bool:
    """As a file is left by a kill during its first write."""
    queries = ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    return not any(database.execute(query).fetchone()[0] for query in queries)


def _total(database: sqlite3.Connection) -> int:
    total: int = (database.execute("SELECT total FROM checksum").fetchone() or (-1,))[0]
    return total


def _checksum(rows: list[Stored]) -> int:
    """SQLite notices broken pages, but not a changed byte within a value."""
    total = 0
    for number, parent, data in rows:
        total ^= int.from_bytes(hashlib.blake2b(f"{number} {parent or 0} {data}".encode(), digest_size=7).digest())
    return total


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
