"""Moving a SQLite store into PostgreSQL, in one transaction on each side.

The file is closed to writers just before the copy is committed. So wherever this is cut short, every row is
still in the file, at most one of the two takes writes, and running it again finishes the move.
"""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from remit.core.errors import StoreError, TaskBusy, UsageError
from remit.knowledge.store.postgres.vectors import PgVector, from_wire, literal
from remit.knowledge.store.rows import ProjectRow
from remit.store.database import Database
from remit.store.export_lock import close_to_writers, require_unmoved
from remit.store.inserts import unpacked
from remit.store.postgres.database import PostgresDatabase, Session
from remit.store.postgres.schema import NAME, TABLES
from remit.store.sql import Connection

_LEFT_BEHIND = {
    "lease_process": "NULL",
    "lease_token": "NULL",
    "lease_until": "NULL",
    "words_generation": "0",
    "words_copied": "NULL",
}
"""Columns about the file's processes and its full-text tables, and what they become."""
_TOLD_EVERY = 2_000

OnProgress = Callable[[str, int], None]
"""A table, and how many of its rows have been copied."""


@dataclass
class Tally:
    """Equal for two tables if they have the same rows, in any order."""

    rows: int = 0
    checksum: int = 0

    def counting(self, rows: Iterable[Any]) -> Iterator[Any]:
        for row in rows:
            self.rows += 1
            self.checksum += int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
            yield row

    @classmethod
    def of(cls, rows: Iterable[Any]) -> "Tally":
        for _ in (tally := cls()).counting(rows):
            pass
        return tally


def copy(
    source: Database, target: PostgresDatabase, is_dead: Callable[[str], bool], tell: OnProgress
) -> dict[str, int]:
    """The rows of each table. A target that already has exactly these rows is left as it is."""
    with source.reading() as old:
        has_vectors = old.execute("SELECT 1 FROM vectors LIMIT 1").fetchone()
    pgvector = PgVector(target, then="copy again") if has_vectors else None
    with target.writing() as new:
        new.execute("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0")
        new.execute(f"LOCK TABLE {', '.join(TABLES)} IN EXCLUSIVE MODE")
        empty = not any(new.execute(f"SELECT 1 FROM {table} LIMIT 1").rowcount for table in TABLES)
        with source.writing(durable=True) as old:
            require_unmoved(old, source.location, unless_to=target.location)
            _require_rest(old, source.location, is_dead)
            counts = {}
            for name in TABLES:
                table = _Table(name, old, new, pgvector)
                sent = table.send(tell) if empty else Tally.of(table.original())
                if sent != Tally.of(table.copied()):
                    raise _differs(name, source, target) if empty else _occupied(target)
                counts[name] = sent.rows
            new.execute("UPDATE home SET id = ?", old.execute("SELECT id FROM home").fetchone())
            close_to_writers(old, TABLES, target.location)
        new.execute(f"ANALYZE {', '.join(TABLES)}")
    if pgvector:
        for row in target.execute(f"SELECT {', '.join(ProjectRow._fields)} FROM projects"):
            pgvector.keep_quick(ProjectRow(*row))
    return counts


class _Table:
    def __init__(self, name: str, old: Connection, new: Session, pgvector: PgVector | None) -> None:
        self._name, self._old, self._new = name, old, new
        self._columns = [column for (column,) in old.execute("SELECT name FROM pragma_table_info(?)", [name])]
        self._listed = ", ".join(f'"{column}"' for column in self._columns)
        self._pgvector = pgvector if name == "vectors" else None

    def original(self) -> Iterable[Any]:
        columns = ", ".join(_LEFT_BEHIND.get(column, f'"{column}"') for column in self._columns)
        rows = self._old.execute(f"SELECT {columns} FROM {self._name} NOT INDEXED")
        return ((*row[:-1], unpacked(row[-1])) for row in rows) if self._name == "events" else rows

    def send(self, tell: OnProgress) -> Tally:
        tally = Tally()
        with self._new.raw.cursor().copy(f"COPY {self._name} ({self._listed}) FROM STDIN".encode()) as stream:
            for row in tally.counting(self.original()):
                stream.write_row((*row[:-1], literal(row[-1])) if self._pgvector else row)
                if not tally.rows % _TOLD_EVERY:
                    tell(self._name, tally.rows)
        tell(self._name, tally.rows)
        if "n" in self._columns:
            sequence = f"pg_get_serial_sequence('{self._name}', 'n')"
            self._new.execute(f"SELECT setval({sequence}, max(n)) FROM {self._name}")
        return tally

    def copied(self) -> Iterator[Any]:
        """Read back from the server, a row at a time."""
        columns = self._listed
        if self._pgvector:
            columns = columns.replace('"vector"', f"{self._pgvector.schema}.vector_send(vector)")
        for row in self._new.raw.cursor().stream(f"SELECT {columns} FROM {self._name}".encode()):
            yield (*row[:-1], from_wire(row[-1])) if self._pgvector else row


def _require_rest(db: Connection, location: str, is_dead: Callable[[str], bool]) -> None:
    held = "SELECT id, lease_process FROM tasks WHERE lease_process > '' AND lease_until > ?"
    for task_id, process in db.execute(held, [time.time()]).fetchall():
        if not is_dead(process):
            raise TaskBusy(
                f"Task {task_id} is being run by process {process.partition('@')[0]}. "
                f"Stop whatever uses {location}, then copy again. Nothing was changed."
            )


def _occupied(target: PostgresDatabase) -> UsageError:
    return UsageError(
        f"{target.location} already holds other data of remit's, and was left untouched. "
        f"Copy into a new database, or one without the schema {NAME}."
    )


def _differs(table: str, source: Database, target: PostgresDatabase) -> StoreError:
    return StoreError(
        f"The table {table} read back from {target.location} differs from that in {source.location}, "
        "so the copy was undone. The file is unchanged, and still in use."
    )
