"""The part of a journal store that is the same in SQLite and PostgreSQL."""

import zlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from json import dumps
from typing import Any

from pydantic import ValidationError

from remit.core.audit import TaskIndex
from remit.core.caps import CapUse, Charge
from remit.core.conversation import ConversationStore
from remit.core.errors import StoreError, TaskBusy, TaskDeleted, TaskNotFound, UsageError
from remit.core.events import Event, decode, encode, purged, with_referred
from remit.core.once import Claim
from remit.core.remembered import Remembered
from remit.core.spending import Grouping, Spending
from remit.core.state import Alarm
from remit.core.status import ENDED, TRANSITIONS, Status
from remit.core.store import Lease, TaskFilter
from remit.core.task import TaskSummary
from remit.core.values import explain, shorten
from remit.store import (
    alarms,
    briefs,
    claims,
    histories,
    queries,
    remembered,
    reservations,
    restores,
    spending,
)
from remit.store.conversations import SqlConversations
from remit.store.index import LOCK, SqlIndex, forget
from remit.store.inserts import unpacked
from remit.store.sql import IN_NUMBERS, Connection, Database

_READ = """
    SELECT head, kind, body, CASE kind
        WHEN 'task_briefed' THEN (SELECT briefs.body FROM briefs WHERE digest = tasks.brief)
        WHEN 'task_ended' THEN (
            SELECT reply.body FROM events AS reply WHERE reply.task = tasks.n AND reply.seq < events.seq
            AND reply.kind = 'step_finished' AND events.body LIKE '%"is_reply":true%'
            ORDER BY reply.seq DESC LIMIT 1) END
    FROM tasks LEFT JOIN events ON task = n AND seq > ? WHERE id = ? ORDER BY seq"""
"""The last column is what the event refers to, if anything."""


class SqlJournal:
    _LOCKING = ""
    """Ends a query whose rows must not change before its transaction ends."""

    def __init__(self, address: str, database: Database, reader: Database) -> None:
        self.address, self.location = address, database.location
        self.database, self._reader = database, reader
        self._backfilled: set[str] = set()

    @property
    def conversations(self) -> ConversationStore:
        # Not kept: it refers back to the store, and that cycle would hold a dropped store's connections open.
        return SqlConversations(self.database, self._reader, self._require_no_tombstone)

    @property
    def index(self) -> TaskIndex:
        return SqlIndex(self.database, self._reader, self.read, self._LOCKING)

    def now(self) -> float:
        return self.database.now()

    def identity(self) -> str:
        with self._reader.reading() as db:
            return str(db.execute("SELECT id FROM home").fetchone()[0])

    def hold(self, reason: str | None) -> int:
        with self.database.writing(durable=True, lock="home") as db:
            return restores.hold(db, reason, self.now())

    def claims(self, slots: Sequence[str]) -> list[Claim]:
        now = self.now()
        with self._reader.reading() as db:
            return claims.in_slots(db, slots, now)

    def used(self, charge: Charge) -> list[Decimal]:
        now = self.now()
        with self._reader.snapshot() as db:
            return reservations.used(db, charge, now)

    def uses(self, family: str, period: str, seconds: float) -> list[CapUse]:
        now = self.now()
        with self._reader.snapshot() as db:
            return reservations.uses(db, family, period, now - seconds, now)

    def remembered_in(self, slots: Sequence[str]) -> list[Remembered]:
        now = self.now()
        with self._reader.reading() as db:
            return remembered.in_slots(db, slots, now)

    def remembered(self, project: str) -> list[Remembered]:
        now = self.now()
        with self._reader.reading() as db:
            return remembered.in_project(db, project, now)

    def change_remembered(self, project: str, id: str, *, widen: bool) -> Remembered | None:
        with self.database.writing(durable=True) as db:
            return remembered.change(db, project, id, self.now(), widen=widen)

    def due(self, agent: str, limit: int) -> list[Alarm]:
        now = self.now()
        with self._reader.reading() as db:
            return alarms.due(db, agent, now, limit)

    def clear_alarm(self, alarm: Alarm) -> None:
        with self.database.writing() as db:
            alarms.clear(db, alarm)

    def backfill(self, name: str, find: Callable[[], Sequence[Claim]]) -> None:
        if name in self._backfilled:
            return
        with self._reader.reading() as db:
            done = db.execute("SELECT 1 FROM backfills WHERE name = ?", [name]).fetchone()
        if not done:
            found = find()
            with self.database.writing(durable=True) as db:
                if db.execute("INSERT INTO backfills VALUES (?) ON CONFLICT DO NOTHING", [name]).rowcount:
                    claims.keep(db, found, self.now())
        self._backfilled.add(name)

    def mentioning(self, wanted: TaskFilter, kind: str, text: str) -> list[str]:
        with self._reader.reading() as db:
            found = "EXISTS (SELECT 1 FROM events WHERE task = n AND kind = ? AND body LIKE ?)"
            return [id for (id,) in queries.select(db, "id", wanted, also=(found, kind, f"%{text}%"))]

    def read(self, task_id: str, after: int = 0) -> list[Event]:
        with self._reader.reading() as db:
            rows = db.execute(_READ, (after, task_id)).fetchall() if _is_id(task_id) else []
        if not rows:
            raise self._not_found(task_id)
        stored = [(kind, body, referred) for _, kind, body, referred in rows if body is not None]
        if len(stored) < rows[0][0] - after:
            raise self._damaged(task_id, "some are missing")
        try:
            return [
                with_referred(decode(body, kind), referred) if referred else decode(unpacked(body), kind)
                for kind, body, referred in stored
            ]
        except ValidationError as error:
            raise self._damaged(task_id, shorten(explain(error), 120)) from None
        except zlib.error:
            raise self._damaged(task_id, "a result cannot be unpacked") from None

    def queued(self, project: str | None) -> int:
        query = "SELECT count(*) FROM tasks INDEXED BY tasks_by_status WHERE status = 'pending'"
        with self._reader.reading() as db:
            rows = db.execute(query) if project is None else db.execute(f"{query} AND project = ?", [project])
            return int(rows.fetchone()[0])

    def unfinished(self) -> dict[Status, int]:
        statuses = sorted(TRANSITIONS.keys() - ENDED)
        query = f"SELECT status, count(*) FROM tasks WHERE status IN ({', '.join('?' * len(statuses))})"
        with self._reader.reading() as db:
            return dict(db.execute(f"{query} GROUP BY status", statuses))

    def summaries(self, wanted: TaskFilter, before: str | None, limit: int) -> list[TaskSummary]:
        with self._reader.reading() as db:
            below = None if before is None else self._row(db, before, "n")[0]
            return queries.summaries(db, wanted, below, limit)

    def spending(
        self, since: float, by: Sequence[Grouping], *, project: str | None = None, caller: str | None = None
    ) -> list[Spending]:
        with self._reader.reading() as db:
            return spending.add_up(db, since, by, project, caller)

    def purge(self, task_id: str) -> None:
        with self.database.writing(durable=True, lock=LOCK) as db:
            (n,) = self._row(db, task_id, "n", self._LOCKING)
            histories.erase_copies(db, [task_id], self._LOCKING)
            db.executemany(
                "UPDATE events SET body = ? WHERE task = ? AND seq = ?",
                [(encode(purged(event)), n, event.seq) for event in self.read(task_id)],
            )
            briefs.release(db, [n], self._LOCKING)
            forget(db, [n])
            db.execute("UPDATE tasks SET goal = '', unindexed = 1 WHERE n = ?", (n,))
            db.execute("DELETE FROM remembered WHERE task = ?", [task_id])

    def delete(self, wanted: TaskFilter) -> list[str]:
        with self.database.writing(durable=True, lock=LOCK) as db:
            rows = queries.select(db, "n, id", wanted, ending=self._LOCKING)[::-1]
            histories.erase_copies(db, [task_id for _, task_id in rows], self._LOCKING)
            briefs.release(db, [n for n, _ in rows], self._LOCKING)
            forget(db, [n for n, _ in rows])
            numbers = [dumps([n for n, _ in rows])]
            db.execute(f"INSERT INTO tombstones SELECT id FROM tasks WHERE n {IN_NUMBERS}", numbers)
            db.execute("DELETE FROM claims WHERE lapses < ?", [self.now()])
            db.execute(f"DELETE FROM events WHERE task {IN_NUMBERS}", numbers)
            db.execute(f"DELETE FROM tasks WHERE n {IN_NUMBERS}", numbers)
        return [task_id for _, task_id in rows]

    def compact(self, *, always: bool) -> None:
        self.database.compact(always=always)

    def close(self) -> None:
        self._reader.close()
        self.database.close()

    def was_deleted(self, task_id: str) -> bool:
        with self.database.reading() as db:
            return bool(db.execute("SELECT 1 FROM tombstones WHERE id = ?", [task_id]).fetchone())

    def _require_no_tombstone(self, task_id: str) -> None:
        if self.was_deleted(task_id):
            raise TaskDeleted(
                f"Task {task_id} was deleted, and may have made its effects, so it is not started again. "
                "For new work, use a new task id or idempotency key."
            )

    def _release(self, db: Connection, lease: Lease) -> None:
        db.execute(
            "UPDATE tasks SET lease_process = NULL, lease_token = NULL, lease_until = NULL"
            " WHERE id = ? AND lease_token = ?",
            (lease.task_id, lease.token),
        )

    def _row(self, db: Connection, task_id: str, columns: str, ending: str = "") -> Any:
        query = f"SELECT {columns} FROM tasks WHERE id = ?{ending}"
        if not _is_id(task_id) or (row := db.execute(query, (task_id,)).fetchone()) is None:
            raise self._not_found(task_id)
        return row

    def _not_found(self, task_id: object) -> UsageError:
        if not isinstance(task_id, str):
            return UsageError(f"Give the task's id, such as task.id, and not a {type(task_id).__name__}.")
        return TaskNotFound(
            f"There is no task {task_id!r} in {self.location}. "
            "Check the id, and that this is the store that the task was started in."
        )

    def _damaged(self, task_id: str, cause: str) -> StoreError:
        return StoreError(
            f"The events of task {task_id} in {self.location} are corrupt ({cause}). Restore a backup."
        )


def taken_over(task_id: str) -> TaskBusy:
    return TaskBusy(f"Another process has taken over task {task_id}, so this one has stopped.")


def held_by(holder: str, task_id: str) -> TaskBusy:
    return TaskBusy(
        f"Task {task_id} is being run by process {holder.partition('@')[0]}. Wait for it, or cancel the task."
    )


def _is_id(task_id: object) -> bool:
    return isinstance(task_id, str) and task_id.isascii()
