"""The journal in SQLite. Any number of processes on one machine may share the file."""

import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from json import dumps

from pydantic import ValidationError

from remit.core.errors import StoreError, TaskBusy, TaskNotFound, UsageError
from remit.core.events import Event, StepFinished, TaskCreated, decode, encode
from remit.core.status import RUNNABLE, Status
from remit.core.store import Lease
from remit.core.task import TaskSummary, moment
from remit.core.values import explain, shorten
from remit.store.database import Database

_INSERT = "INSERT INTO events (task, seq, kind, body) VALUES (?, ?, ?, ?)"
_PAGE = 1000


class SqliteStore:
    def __init__(self, location: str, create: bool = True) -> None:
        self.location = location
        self.database = Database(location, create)

    def create(self, event: TaskCreated) -> bool:
        with self.database.writing(durable=True) as db:
            goal = shorten(event.goal, 200)
            row = db.execute(
                "INSERT OR IGNORE INTO tasks"
                " (id, agent, project, caller, goal, status, created, updated, head)"
                " VALUES (?, ?, ?, ?, ?, 'pending', ?, ?, 1)",
                (event.id, event.agent, event.project, event.caller.id, goal, event.at, event.at),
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
            n, head, token, old_status = self._row(db, task_id, "n, head, lease_token, status")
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

    def runnable(self, agent: str, limit: int, is_dead: Callable[[str], bool]) -> list[str]:
        found: list[str] = []
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT id, lease_process, lease_until FROM tasks"
                " WHERE status IN (?, ?, ?) AND agent = ? ORDER BY n",
                (*RUNNABLE, agent),
            )
            for task_id, holder, until in rows:
                if len(found) == limit:
                    break
                if not _is_held(holder, until, is_dead):
                    found.append(task_id)
            rows.close()
        return found

    def summaries(
        self,
        *,
        project: str | None,
        agent: str | None,
        caller: str | None,
        status: Status | None,
        before: str | None,
        limit: int,
    ) -> list[TaskSummary]:
        with self.database.reading() as db:
            filters = {"project =": project, "agent =": agent, "caller =": caller, "status =": status}
            if before is not None:
                (filters["n <"],) = self._row(db, before, "n")
            used = {test: value for test, value in filters.items() if value is not None}
            rows = db.execute(
                "SELECT id, agent, project, caller, status, goal, created, updated FROM tasks"
                f" WHERE {' AND '.join(f'{test} ?' for test in used) or 1} ORDER BY n DESC LIMIT ?",
                (*used.values(), limit),
            ).fetchall()
        fields = TaskSummary.model_fields
        return [
            TaskSummary(**dict(zip(fields, (*row, moment(created), moment(updated)), strict=True)))
            for *row, created, updated in rows
        ]

    def spending(self, since: float) -> Iterator[tuple[str, StepFinished]]:
        last = 0
        while True:
            with self.database.reading() as db:
                rows = db.execute(
                    "SELECT events.rowid, id, project, body FROM events CROSS JOIN tasks ON task = n"
                    " WHERE events.rowid > ? AND kind = 'step_finished' AND updated >= ?"
                    " ORDER BY events.rowid LIMIT ?",
                    (last, since, _PAGE),
                ).fetchall()
            for _, task_id, project, body in rows:
                event = self._decode(task_id, body)
                if isinstance(event, StepFinished) and event.at >= since:
                    yield project, event
            if len(rows) < _PAGE:
                return
            last = rows[-1][0]

    def purge(self, task_id: str) -> None:
        with self.database.writing(durable=True) as db:
            (n,) = self._row(db, task_id, "n")
            db.executemany(
                "UPDATE events SET body = ? WHERE task = ? AND seq = ?",
                [(encode(event.purged()), n, event.seq) for event in self.read(task_id)],
            )
            db.execute("UPDATE tasks SET goal = '' WHERE n = ?", (n,))
        with self.database.reading() as db:
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError(
                    f"Task {task_id} is purged, but a program that is reading {self.location} keeps old "
                    "pages in its log. Close that program, then purge again."
                )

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
