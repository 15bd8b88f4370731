"""One SQLite file: opening it safely, migrating it, and putting its errors into words."""

import atexit
import logging
import os
import sqlite3
import stat
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from remit.core.errors import StoreError
from remit.store.migrations import APPLICATION_ID, MIGRATIONS

LOCK_WAIT = 10.0
MAX_REWRITTEN_BYTES = 128 * 2**20
"""A rewrite of this much takes a second or two, and other writers wait for only LOCK_WAIT."""


class Database:
    def __init__(self, location: str, create: bool) -> None:
        """Without `create`, a file that is not there reads as empty, and is not made."""
        self.location, self._create = location, create
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._durable: bool | None = None
        self._pid = os.getpid()
        _databases.add(self)

    def another(self) -> "Database":
        """With its own connection, so that neither keeps the other waiting. ":memory:" has only one."""
        return self if self.location == ":memory:" else Database(self.location, self._create)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        if self._pid != os.getpid():  # SQLite forbids using, or even closing, a connection across a fork.
            _inherited.append(self._connection)
            self._lock, self._connection, self._pid = threading.RLock(), None, os.getpid()
        with self._lock:
            try:
                if self._connection is None:
                    self._connection, self._durable = self._open(), None
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise StoreError(_explain(self.location, error)) from None

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as db:
            db.execute("BEGIN")
            try:
                yield db
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    @contextmanager
    def writing(self, durable: bool = False, *, lock: str = "") -> Iterator[sqlite3.Connection]:
        with self.reading() as db:
            if durable != self._durable:
                db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            with _transaction(db):
                yield db

    def now(self) -> float:
        return time.time()

    def compact(self, *, always: bool = False) -> None:
        """Call this after deleting content, so that no copy of it is left in the file or its log.

        `secure_delete` zeroes a row where it lies, but not where it lay before SQLite last balanced its
        pages. Only a rewrite clears those.
        """
        with self.reading() as db:
            (size,) = db.execute(
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            try:
                if always or size <= MAX_REWRITTEN_BYTES:
                    db.execute("VACUUM")
                else:
                    logging.getLogger("remit").warning(
                        "%s is too large to rewrite now, so fragments of what was deleted may be left in it. "
                        "Run `remit tasks compact` at a quiet time.",
                        self.location,
                    )
                problem = "" if _empty_log(db) else "a program that is reading it keeps old pages in its log"
            except sqlite3.OperationalError as error:
                problem = f"it could not be rewritten ({error})"
        if problem:
            raise StoreError(
                f"What was deleted can no longer be read, but copies may be left in {self.location}, because "
                f"{problem}. Put that right, then run `remit tasks compact`."
            )

    def close(self) -> None:
        if self._pid != os.getpid():
            return
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def __del__(self) -> None:
        self.close()

    def _open(self) -> sqlite3.Connection:
        path = Path(self.location)
        on_disk = self.location != ":memory:" and (self._create or path.exists())
        if on_disk:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
        db = sqlite3.connect(
            path if on_disk else ":memory:", timeout=LOCK_WAIT, isolation_level=None, check_same_thread=False
        )
        try:
            version = self._version(db)
            if on_disk:
                _keep_private(path.resolve())
            # Larger pages are left half empty by results of a few KB, and each table and index takes one.
            db.executescript("PRAGMA page_size = 1024; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")
            _use_wal(db)
            if version < len(MIGRATIONS):
                with _transaction(db):
                    for migrate in MIGRATIONS[
                        self._version(db) :
                    ]:  # Another process may have got here first.
                        migrate(db)
                    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        except BaseException:
            db.close()
            raise
        return db

    def _version(self, db: sqlite3.Connection) -> int:
        version, application, tables = db.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if application != APPLICATION_ID and (tables or version or application):
            raise StoreError(f"{self.location} is another program's database. Give remit a file of its own.")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.location} was written by a newer remit (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}). It was left untouched. Upgrade remit to open it."
            )
        return int(version)


_inherited: list[sqlite3.Connection | None] = []
_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The last connection to close folds the log into the file, so that the file alone can be copied."""
    for database in list(_databases):
        database.close()


def _transaction(db: sqlite3.Connection) -> sqlite3.Connection:
    """Use it in a `with`, which commits it or rolls it back."""
    db.execute("BEGIN IMMEDIATE")
    return db


def _empty_log(db: sqlite3.Connection) -> bool:
    """SQLite waits for readers, but gives up at once if another connection is at a checkpoint too."""
    deadline = time.monotonic() + LOCK_WAIT
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)
    return True


def _use_wal(db: sqlite3.Connection) -> None:
    """Switching to WAL ignores the busy timeout, and processes that start together do collide on it."""
    give_up = time.monotonic() + LOCK_WAIT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
        else:
            return


def _keep_private(path: Path) -> None:
    if os.name != "posix":  # On Windows a mode says nothing of who may read: the folder's permissions do.
        return
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(FileNotFoundError):
            mode = file.stat().st_mode
            if stat.S_ISREG(mode) and mode & 0o077:
                file.chmod(mode & 0o700)


def _explain(location: str, error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_CONSTRAINT_TRIGGER":  # Only a store that was copied has triggers.
        return f"The store {location} is read-only: {error}"
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return (
            f"The store {location} has been locked by another program for {LOCK_WAIT:g} s. "
            "Close that program, then try again."
        )
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return (
            f"The store {location} is corrupt, or is not a database. It was left as it is. Restore a backup, "
            "recover it with sqlite3's .recover command, or use another store."
        )
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or "No space" in str(error):
        return (
            f"The store {location} cannot be written: the disk is full or failing ({error}). "
            "What was recorded is safe. Free some space, then try again."
        )
    return f"The store {location} cannot be used ({error}). Check that it is a file that you may write."
