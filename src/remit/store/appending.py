"""Adding events to any number of journals, in a number of statements that does not grow with them.

sqlite3 gives up the interpreter's lock several times for each statement and row, and under load has to win it
back from a busy event loop each time. So rows cross over as one JSON value, here and in other busy queries.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from remit.core.events import StepFinished, encode
from remit.core.store import Append
from remit.store import spending

INSERT = "INSERT INTO events (task, seq, kind, body) VALUES (?, ?, ?, ?)"
_SMALL = 2**20


class Standing(NamedTuple):
    n: int
    head: int
    lease_token: str | None
    status: str
    project: str
    caller: str


def _table(width: int) -> str:
    columns = ", ".join(f"json_extract(value, '$[{column}]')" for column in range(width))
    return f"SELECT {columns} FROM json_each(?)"


_STANDINGS = (
    f"SELECT json_group_object(id, json_array({', '.join(Standing._fields)})) FROM tasks"
    " WHERE id IN (SELECT value FROM json_each(?))"
)
_INSERT_ALL = f"INSERT INTO events (task, seq, kind, body) {_table(4)}"
_ADVANCE = (
    f"WITH new (task, last, at) AS ({_table(3)})"
    " UPDATE tasks SET (head, updated) = (SELECT last, at FROM new WHERE task = n)"
    " WHERE n IN (SELECT task FROM new)"
)
_SPEND = spending.adding(f"{_table(11)} WHERE 1")
_SPEND_ONE = spending.adding(f"VALUES ({', '.join('?' * 11)})")


def standings(db: sqlite3.Connection, task_ids: Sequence[str]) -> dict[str, Standing]:
    (found,) = db.execute(_STANDINGS, [_json(task_ids)]).fetchone()
    return {task_id: Standing(*row) for task_id, row in from_json(found).items()}


def add(db: sqlite3.Connection, appends: Sequence[tuple[Append, Standing]]) -> None:
    events = [(task, event) for append, task in appends for event in append.events]
    rows = [(task.n, event.seq, event.kind, encode(event)) for task, event in events]
    if sum(len(row[-1]) for row in rows) < _SMALL:
        db.execute(_INSERT_ALL, [_json(rows)])
    else:
        db.executemany(INSERT, rows)
    db.execute(_ADVANCE, [_json([(task.n, a.events[-1].seq, a.events[-1].at) for a, task in appends])])
    for append, task in appends:
        if append.status != task.status:
            db.execute("UPDATE tasks SET status = ? WHERE n = ?", (append.status, task.n))
    replies = [(task, event) for task, event in events if isinstance(event, StepFinished)]
    if spent := [
        (t.project, spending.hour(e.at), t.caller, e.model, *spending.totals(e)) for t, e in replies
    ]:
        if "\\u0000" in (packed := _json(spent)):  # json_extract would cut a name there.
            db.executemany(_SPEND_ONE, spent)
        else:
            db.execute(_SPEND, [packed])


def _json(value: Any) -> str:
    return to_json(value).decode()
