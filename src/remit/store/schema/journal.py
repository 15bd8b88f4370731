"""Tasks, their events, and what they have spent."""

import sqlite3

CAN_RUN = "status IN ('pending', 'planning', 'running')"
"""SQLite uses a partial index only for a query that repeats its condition word for word."""
AT_REST = f"NOT {CAN_RUN}"


def create(db: sqlite3.Connection) -> None:
    # Apart from the lease, a row of `tasks` only caches what the task's events say.
    db.execute(
        """CREATE TABLE tasks (
            n INTEGER PRIMARY KEY, id TEXT NOT NULL,
            agent TEXT NOT NULL, project TEXT NOT NULL, caller TEXT NOT NULL, conversation TEXT,
            status TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, head INTEGER NOT NULL,
            lease_process TEXT, lease_token TEXT, lease_until REAL, goal TEXT NOT NULL)"""
    )
    # For a task that runs, none covers `updated` or `head`, which change at every append.
    db.execute("CREATE UNIQUE INDEX tasks_by_id ON tasks (id)")
    db.execute("CREATE INDEX tasks_by_project ON tasks (project)")
    db.execute("CREATE INDEX tasks_by_caller ON tasks (caller, project)")
    db.execute("CREATE INDEX tasks_by_status ON tasks (status, project)")
    db.execute("CREATE INDEX tasks_by_conversation ON tasks (conversation) WHERE conversation IS NOT NULL")
    db.execute(f"CREATE INDEX tasks_in_line ON tasks (agent, project) WHERE {CAN_RUN}")
    db.execute(f"CREATE INDEX tasks_at_rest ON tasks (status, project, n, updated) WHERE {AT_REST}")
    db.execute("CREATE INDEX tasks_by_holder ON tasks (lease_process) WHERE lease_process IS NOT NULL")
    db.execute(
        """CREATE TABLE events (
            task INTEGER NOT NULL REFERENCES tasks, seq INTEGER NOT NULL,
            kind TEXT NOT NULL, body TEXT NOT NULL,
            UNIQUE (task, seq))"""
    )
    # Apart from the events, so that deleting a task gives no quota back. `hour` counts from 1970, in UTC.
    db.execute(
        """CREATE TABLE spending (
            project TEXT NOT NULL, hour INTEGER NOT NULL, caller TEXT NOT NULL, model TEXT NOT NULL,
            steps INTEGER NOT NULL, input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL, estimated_steps INTEGER NOT NULL, unpriced_steps INTEGER NOT NULL,
            known_cost REAL NOT NULL,
            PRIMARY KEY (project, hour, caller, model)) WITHOUT ROWID"""
    )
    db.execute("CREATE INDEX spending_by_caller ON spending (caller, hour)")
