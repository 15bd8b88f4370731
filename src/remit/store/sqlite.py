"""The journal in SQLite. Any number of processes on one machine may share the file."""

import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from json import dumps

from pydantic import ValidationError

from remit.core.errors import StoreError, TaskBusy, TaskNotFound, UsageError
from remit.core.events import Event, StepFinished, TaskCreated, decode, encode
from remit.core.spending import Grouping, Spending
from remit.core.status import ENDED, TRANSITIONS, Status
from remit.core.store import Lease, TaskFilter
from remit.core.task import TaskSummary
from remit.core.values import explain, shorten
from remit.store import finding, spending
from remit.store.database import Database

_INSERT = "INSERT INTO events (task, seq, kind, body) VALUES (?, ?, ?, ?)"


class SqliteStore:
    def __init__(self, location: str, create: bool = True) -> None:
        self.location = location
        self.database = Database(location, create)

    def create(self, event: TaskCreated) -> bool:
        with self.database.writing(durable=True) as db:
            owner = (event.agent, event.project, event.caller.id, event.conversation)
            row = db.execute(
                "INSERT OR IGNORE INTO tasks"
                " (id, agent, project, caller, conversation, goal, status, created, updated, head)"
                " VALUES (?, ?, ?, ?, ?, ?, 'pending', ?, ?, 1)",
                (event.id, *owner, shorten(event.goal, 200), event.at, event.at),
            )
            if row.rowcount:
                db.execute(_INSERT, (row.lastrowid, 1, event.kind, encode(event)))
            return bool(row.rowcount)

    def read(self, task_id: str, after: int = 0) -> list[Event]:
        with self.database.reading() as db:
            n, head = self._row(db, task_id, "n, head")
            rows = db.execute(
                "SELECT body FROM events WHERE task = ? AND seq > ? AND seq <= ? ORDER BY seq",
                (n, after, head),
            ).fetchall()
        if len(rows) < head - after:
            raise self._damaged(task_id, "some are missing")
        return [self._decode(task_id, body) for (body,) in rows]

    def append(
        self, task_id: str, events: Sequence[Event], status: Status, *, lease: Lease | None, durable: bool
    ) -> bool:
        bodies = [encode(event) for event in events]
        with self.database.writing(durable) as db:
            n, head, token, old_status, project, caller = self._row(
                db, task_id, "n, head, lease_token, status, project, caller"
            )
            if lease is not None and lease.token != token:
                raise TaskBusy(f"Another process has taken over task {task_id}, so this one has stopped.")
            if events[0].seq != head + 1:
                return False
            db.executemany(
                _INSERT, [(n, e.seq, e.kind, body) for e, body in zip(events, bodies, strict=True)]
            )
            db.execute(
                "UPDATE tasks SET head = ?, updated = ? WHERE n = ?", (events[-1].seq, events[-1].at, n)
            )
            if status != old_status:
                db.execute("UPDATE tasks SET status = ? WHERE n = ?", (status, n))
            for event in events:
                if isinstance(event, StepFinished):
                    spending.add(db, project, caller, event)
            return True

    def heads(self, task_ids: Collection[str]) -> dict[str, int]:
        with self.database.reading() as db:
            query = "SELECT id, head FROM tasks WHERE id IN (SELECT value FROM json_each(?))"
            return dict(db.execute(query, (dumps(list(task_ids)),)))

    def acquire(self, lease: Lease, seconds: float, is_dead: Callable[[str], bool]) -> None:
        with self.database.writing() as db:
            n, holder, until = self._row(db, lease.task_id, "n, lease_process, lease_until")
            if _is_held(holder, until, is_dead):
                raise TaskBusy(
                    f"Task {lease.task_id} is being run by process {holder.partition('@')[0]}. "
                    "Wait for it, or cancel the task."
                )
            db.execute(
                "UPDATE tasks SET lease_process = ?, lease_token = ?, lease_until = ? WHERE n = ?",
                (lease.process, lease.token, time.time() + seconds, n),
            )

    def renew(self, leases: Collection[Lease], seconds: float) -> None:
        with self.database.writing() as db:
            db.executemany(
                "UPDATE tasks SET lease_until = ? WHERE id = ? AND lease_token = ?",
                [(time.time() + seconds, lease.task_id, lease.token) for lease in leases],
            )

    def release(self, lease: Lease) -> None:
        with self.database.writing() as db:
            db.execute(
                "UPDATE tasks SET lease_process = NULL, lease_token = NULL, lease_until = NULL"
                " WHERE id = ? AND lease_token = ?",
                (lease.task_id, lease.token),
            )

    def runnable(
        self, agent: str, limit: int, skip: Collection[str], is_dead: Callable[[str], bool]
    ) -> dict[str, list[str]]:
        with self.database.reading() as db:
            return finding.runnable(db, agent, limit, skip, is_dead)

    def queued(self, project: str | None) -> int:
        query = "SELECT count(*) FROM tasks INDEXED BY tasks_by_status WHERE status = 'pending'"
        with self.database.reading() as db:
            rows = db.execute(query) if project is None else db.execute(f"{query} AND project = ?", [project])
            return int(rows.fetchone()[0])

    def unfinished(self) -> dict[Status, int]:
        statuses = sorted(TRANSITIONS.keys() - ENDED)
        query = f"SELECT status, count(*) FROM tasks WHERE status IN ({', '.join('?' * len(statuses))})"
        with self.database.reading() as db:
            return dict(db.execute(f"{query} GROUP BY status", statuses))

    def summaries(self, wanted: TaskFilter, before: str | None, limit: int) -> list[TaskSummary]:
        with self.database.reading() as db:
            below = None if before is None else self._row(db, before, "n")[0]
            return finding.summaries(db, wanted, below, limit)

    def spending(
        self, since: float, by: Sequence[Grouping], *, project: str | None = None, caller: str | None = None
    ) -> list[Spending]:
        with self.database.reading() as db:
            return spending.add_up(db, since, by, project, caller)

    def purge(self, task_id: str) -> None:
        with self.database.writing(durable=True) as db:
            (n,) = self._row(db, task_id, "n")
            db.executemany(
                "UPDATE events SET body = ? WHERE task = ? AND seq = ?",
                [(encode(event.purged()), n, event.seq) for event in self.read(task_id)],
            )
            db.execute("UPDATE tasks SET goal = '' WHERE n = ?", (n,))

    def delete(self, wanted: TaskFilter) -> list[str]:
        with self.database.writing(durable=True) as db:
            rows = finding.select(db, "n, id", wanted)[::-1]
            db.executemany("DELETE FROM events WHERE task = ?", [(n,) for n, _ in rows])
            db.executemany("DELETE FROM tasks WHERE n = ?", [(n,) for n, _ in rows])
        return [task_id for _, task_id in rows]

    def compact(self, *, always: bool) -> None:
        self.database.compact(always=always)

    def close(self) -> None:
        self.database.close()

    def _row(self, db: sqlite3.Connection, task_id: str, columns: str) -> sqlite3.Row:
        if not isinstance(task_id, str):
            raise UsageError(f"Give the task's id, such as task.id, and not a {type(task_id).__name__}.")
        query = f"SELECT {columns} FROM tasks WHERE id = ?"
        row: sqlite3.Row | None = db.execute(query, (task_id,)).fetchone() if task_id.isascii() else None
        if row is None:
            raise TaskNotFound(
                f"There is no task {task_id!r} in {self.location}. Check the id and the store; "
                "`remit tasks` lists what a store has."
            )
        return row

    def _decode(self, task_id: str, body: str) -> Event:
        try:
            return decode(body)
        except ValidationError as error:
            raise self._damaged(task_id, shorten(explain(error), 120)) from None

    def _damaged(self, task_id: str, cause: str) -> StoreError:
        return StoreError(
            f"The events of task {task_id} in {self.location} are corrupt ({cause}). Restore a backup."
        )


def _is_held(holder: str | None, until: float | None, is_dead: Callable[[str], bool]) -> bool:
    return holder is not None and until is not None and until > time.time() and not is_dead(holder)
