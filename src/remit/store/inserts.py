"""Adding events to any number of journals, in a number of statements that does not grow with them.

sqlite3 gives up the interpreter's lock several times for each statement and row, and under load has to win it
back from a busy event loop each time. So many rows go in one statement, here and in other busy queries.
"""

import sqlite3
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json, to_json

from remit.core.store import Append
from remit.store import spending
from remit.store.sql import for_rows

_LONG = 1024
_INSERT = "INSERT INTO events (task, seq, kind, body) {}"
_SPEND = spending.adding("{}")
_ADVANCE = (
    "WITH new (last, at, task) AS ({})"
    " UPDATE tasks SET (head, updated) = (SELECT last, at FROM new WHERE task = n)"
    " WHERE n IN (SELECT task FROM new)"
)
_RELEASE = (
    "UPDATE tasks SET status = ?, lease_process = NULL, lease_token = NULL, lease_until = NULL WHERE n = ?"
)


class TaskRow(NamedTuple):
    n: int
    head: int
    lease_token: str | None
    status: str
    project: str
    caller: str
    unindexed: int


_TASK_ROWS = (
    f"SELECT json_group_object(id, json_array({', '.join(TaskRow._fields)})) FROM tasks"
    " WHERE id IN (SELECT value FROM json_each(?))"
)


def task_rows(db: sqlite3.Connection, task_ids: Sequence[str]) -> dict[str, TaskRow]:
    (found,) = db.execute(_TASK_ROWS, [to_json(task_ids).decode()]).fetchone()
    return {task_id: TaskRow(*row) for task_id, row in from_json(found).items()}


def add(db: sqlite3.Connection, appends: Sequence[tuple[Append, TaskRow]], bodies: Sequence[str]) -> None:
    """`bodies` are all their events, encoded."""
    events = [(task, event) for append, task in appends for event in append.events]
    insert(db, [(task.n, e.seq, e.kind, body) for (task, e), body in zip(events, bodies, strict=True)])
    heads = [(append.events[-1].seq, append.events[-1].at, task.n) for append, task in appends]
    if len(heads) == 1:  # This spares SQLite two temporary tables.
        db.execute("UPDATE tasks SET head = ?, updated = ? WHERE n = ?", heads[0])
    else:
        for_rows(db, _ADVANCE, heads)
    for append, task in appends:
        if append.release:
            db.execute(_RELEASE, (append.status, task.n))
        elif append.status != task.status:
            db.execute("UPDATE tasks SET status = ? WHERE n = ?", (append.status, task.n))
        if not task.unindexed:
            db.execute("UPDATE tasks SET unindexed = 1 WHERE n = ?", [task.n])
    spent = [
        (task.project, spending.hour(event.at), task.caller, event.model, *spending.totals(event))
        for task, event in events
        if spending.spends(event)
    ]
    for_rows(db, _SPEND, spent)


def insert(db: sqlite3.Connection, events: Sequence[tuple[int, int, str, str]]) -> None:
    """Each is its task's number, and its `seq`, kind and body."""
    for_rows(db, _INSERT, [(n, seq, kind, _packed(kind, body)) for n, seq, kind, body in events])


def _packed(kind: str, body: str) -> str | bytes:
    """A long result is deflated, as PostgreSQL would by itself. Queries look inside other kinds of event."""
    return zlib.compress(body.encode(), 1) if kind == "call_finished" and len(body) >= _LONG else body


def unpacked(body: str | bytes) -> str:
    """Raises zlib.error."""
    return body if isinstance(body, str) else zlib.decompress(body).decode()
