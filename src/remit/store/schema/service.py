"""What a server keeps beside the journals. A `body` is the JSON of a value in core/accounts.py."""

import sqlite3

_STATEMENTS = (
    "CREATE TABLE project_settings (project TEXT PRIMARY KEY, body TEXT NOT NULL)",
    """CREATE TABLE members (
        user TEXT NOT NULL, project TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (user, project))""",
    """CREATE TABLE keys (
        n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL UNIQUE,
        project TEXT NOT NULL, user TEXT NOT NULL, label TEXT NOT NULL, at_most TEXT,
        created REAL NOT NULL, expires REAL, revoked REAL)""",
    """CREATE TABLE tickets (
        digest TEXT PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, until REAL NOT NULL)""",
    """CREATE TABLE conversations (
        n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL, user TEXT NOT NULL,
        body TEXT NOT NULL, held_until REAL NOT NULL DEFAULT 0)""",
    "CREATE INDEX conversations_by_user ON conversations (project, user)",
    """CREATE TABLE races (
        n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL, user TEXT NOT NULL,
        body TEXT NOT NULL)""",
    "CREATE INDEX races_by_project ON races (project)",
    # `due` is null once the notice is delivered or given up on.
    """CREATE TABLE notices (
        task TEXT PRIMARY KEY, project TEXT NOT NULL, head INTEGER NOT NULL,
        attempts INTEGER NOT NULL, due REAL)""",
    "CREATE INDEX notices_by_due ON notices (due) WHERE due IS NOT NULL",
)


def create(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
