"""Tasks and their events."""

import sqlite3


def create(db: sqlite3.Connection) -> None:
    # Apart from the lease, a row of `tasks` only caches what the task's events say.
    db.execute(
        """CREATE TABLE tasks (
            n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
            agent TEXT NOT NULL, project TEXT NOT NULL, caller TEXT NOT NULL, goal TEXT NOT NULL,
            status TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, head INTEGER NOT NULL,
            lease_process TEXT, lease_token TEXT, lease_until REAL)"""
    )
    db.execute("CREATE INDEX tasks_by_status ON tasks (status)")
    db.execute(
        """CREATE TABLE events (
            task INTEGER NOT NULL REFERENCES tasks, seq INTEGER NOT NULL,
            kind TEXT NOT NULL, body TEXT NOT NULL,
            UNIQUE (task, seq))"""
    )
