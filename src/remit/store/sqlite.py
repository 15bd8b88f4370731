"""The journal in SQLite. Any number of processes on one machine may share the file."""

import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from json import dumps, loads
from typing import Any

from pydantic import ValidationError

from remit.core.errors import StoreError, TaskBusy, TaskNotFound, UsageError
from remit.core.events import Event, TaskCreated, decode, encode
from remit.core.spending import Grouping, Spending
from remit.core.status import ENDED, TRANSITIONS, Status
from remit.core.store import Append, Lease, TaskFilter
from remit.core.task import TaskSummary
from remit.core.values import explain, shorten
from remit.store import appending, finding, spending
from remit.store.appending import Standing
from remit.store.database import Database

_READ = "SELECT head, body FROM tasks LEFT JOIN events ON task = n AND seq > ? WHERE id = ? ORDER BY seq"


class SqliteStore:
    def __init__(self, location: str, create: bool = True) -> None:
        self.location = location
        self.database = Database(location, create)
        # On a connection of its own, a read does not wait for a write to reach the disk.
        self._reader = self.database if location == ":memory:" else Database(location, create)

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
                db.execute(appending.INSERT, (row.lastrowid, 1, event.kind, encode(event)))
            return bool(row.rowcount)

    def read(self, task_id: str, after: int = 0) -> list[Event]:
        with self._reader.reading() as db:
            rows = db.execute(_READ, (after, task_id)).fetchall() if _is_id(task_id) else []
        if not rows:
            raise self._not_found(task_id)
        bodies = [body for _, body in rows if body is not None]
        if len(bodies) < rows[0][0] - after:
            raise self._damaged(task_id, "some are missing")
        return [self._decode(task_id, body) for body in bodies]

    def append(
        self, task_id: str, events: Sequence[Event], status: Status, *, lease: Lease | None, durable: bool
    ) -> bool:
        with self.database.writing(durable) as db:
            task = Standing(*self._row(db, task_id, ", ".join(Standing._fields)))
            if lease is not None and lease.token != task.lease_token:
                raise TaskBusy(f"Another process has taken over task {task_id}, so this one has stopped.")
            if events[0].seq != task.head + 1:
                return False
            appending.add(db, [(Append(task_id, events, status, lease, durable), task)])
            return True

    def append_all(self, appends: Sequence[Append]) -> bool:
        with self.database.writing(any(append.durable for append in appends)) as db:
            tasks = appending.standings(db, [append.task_id for append in appends])
            if len(tasks) < len(appends):
                return False
            pairs = [(append, tasks[append.task_id]) for append in appends]
            for append, task in pairs:
                fenced_out = append.lease is not None and append.lease.token != task.lease_token
                if fenced_out or append.events[0].seq != task.head + 1:
                    return False
            appending.add(db, pairs)
            return True

    def heads(self, task_ids: Collection[str]) -> dict[str, int]:
        query = "SELECT json_group_object(id, head) FROM tasks WHERE id IN (SELECT value FROM json_each(?))"
        with self._reader.reading() as db:
            return dict(loads(db.execute(query, [dumps([*task_ids])]).fetchone()[0]))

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
            db.execute(
                "UPDATE tasks SET lease_until = ? WHERE id IN (SELECT value FROM json_each(?))"
                " AND lease_token IN (SELECT value FROM json_each(?))",
                (time.time() + seconds, dumps([x.task_id for x in leases]), dumps([x.token for x in leases])),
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
        with self._reader.reading() as db:
            return finding.runnable(db, agent, limit, skip, is_dead)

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
            return finding.summaries(db, wanted, below, limit)

    def spending(
        self, since: float, by: Sequence[Grouping], *, project: str | None = None, caller: str | None = None
    ) -> list[Spending]:
        with self._reader.reading() as db:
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
        self._reader.close()
        self.database.close()

    def _row(self, db: sqlite3.Connection, task_id: str, columns: str) -> Any:
        query = f"SELECT {columns} FROM tasks WHERE id = ?"
        if not _is_id(task_id) or (row := db.execute(query, (task_id,)).fetchone()) is None:
            raise self._not_found(task_id)
        return row

    def _not_found(self, task_id: object) -> UsageError:
        if not isinstance(task_id, str):
            return UsageError(f"Give the task's id, such as task.id, and not a {type(task_id).__name__}.")
        return TaskNotFound(
            f"There is no task {task_id!r} in {self.location}. Check the id and the store; "
            "`remit tasks` lists what a store has."
        )

    def _decode(self, task_id: str, body: str) -> Event:
        try:
            return decode(body)
        except ValidationError as error:
            raise self._damaged(task_id, shorten(explain(error), 120)) from None

    def _damaged(self, task_id: str, cause: str) -> StoreError:
        return StoreError(
            f"The events of task {task_id} in {self.location} are corrupt ({cause}). Restore a backup."
        )


def _is_id(task_id: object) -> bool:
    return isinstance(task_id, str) and task_id.isascii()


def _is_held(holder: str | None, until: float | None, is_dead: Callable[[str], bool]) -> bool:
    return holder is not None and until is not None and until > time.time() and not is_dead(holder)
