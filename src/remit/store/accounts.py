"""Accounts in SQLite, on a connection of their own, so that a request does not wait for a journal's write."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from remit.core.accounts import (
    EVERY_PROJECT,
    Accounts,
    Conversation,
    Key,
    Kind,
    Member,
    Notice,
    Owner,
    Project,
    RaceEntry,
    Ticket,
)
from remit.core.errors import UsageError
from remit.core.values import Frozen
from remit.store.database import Database

V = TypeVar("V", bound=Frozen)

_KEYS = "SELECT id, user, project, at_most, label, created, expires, revoked FROM keys"
_VALID = "revoked IS NULL AND (expires IS NULL OR expires > ?)"
_OWNERS: dict[Kind, str] = {
    "task": "SELECT project, caller, agent, status, head FROM tasks WHERE id = ?",
    "conversation": "SELECT project, user FROM conversations WHERE id = ?",
    "race": "SELECT project, user FROM races WHERE id = ?",
    "key": "SELECT project, user FROM keys WHERE id = ?",
}
_BODIES: dict[type[Frozen], str] = {
    Conversation: "json_set(body, '$.title', coalesce((SELECT goal FROM tasks"
    " WHERE conversation = conversations.id AND project = conversations.project ORDER BY n LIMIT 1), ''))",
    RaceEntry: "json_set(body, '$.goal', coalesce((SELECT goal FROM json_each(body, '$.tasks')"
    " CROSS JOIN tasks ON tasks.id = value), ''))",
}
_PAGE = "AND (? IS NULL OR n < (SELECT n FROM {} WHERE id = ?)) ORDER BY n DESC LIMIT ?"


def open_accounts(location: str, *, create: bool = True) -> Accounts:
    """`location` is that of a store."""
    if location == ":memory:":
        raise UsageError('Keys and served tasks must outlast the process, so the store cannot be ":memory:".')
    return SqliteAccounts(Database(location, create))


class SqliteAccounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def project(self, name: str) -> Project:
        found = self._values(Project, "project_settings WHERE project = ?", name)
        return found[0] if found else Project(name=name)

    def projects(self) -> list[Project]:
        return self._values(Project, "project_settings ORDER BY project")

    def change_project(self, name: str, change: Callable[[Project], Project]) -> Project:
        with self._database.writing(durable=True) as db:
            project = change(self.project(name))
            db.execute("REPLACE INTO project_settings VALUES (?, ?)", (name, project.model_dump_json()))
        return project

    def members(self, project: str) -> list[Member]:
        return self._values(Member, "members WHERE project = ? ORDER BY user", project)

    def memberships(self, user: str) -> list[Member]:
        return self._values(Member, "members WHERE user = ? ORDER BY project", user)

    def change_member(self, project: str, user: str, change: Callable[[Member | None], Member]) -> Member:
        with self._database.writing(durable=True) as db:
            found = self._values(Member, "members WHERE user = ? AND project = ?", user, project)
            member = change(found[0] if found else None)
            db.execute("REPLACE INTO members VALUES (?, ?, ?)", (user, project, member.model_dump_json()))
            if project != EVERY_PROJECT:
                body = Project(name=project).model_dump_json()
                db.execute("INSERT OR IGNORE INTO project_settings VALUES (?, ?)", (project, body))
        return member

    def remove_member(self, project: str, user: str) -> bool:
        whose = "user = ? AND project = ?"
        with self._database.writing(durable=True) as db:
            db.execute(
                f"UPDATE keys SET revoked = ? WHERE {whose} AND revoked IS NULL", (time.time(), user, project)
            )
            return bool(db.execute(f"DELETE FROM members WHERE {whose}", (user, project)).rowcount)

    def add_key(self, key: Key, digest: str) -> None:
        times = key.created_at.timestamp(), key.expires_at and key.expires_at.timestamp()
        self._write(
            "INSERT INTO keys (id, digest, project, user, label, at_most, created, expires)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(key.id, digest, key.project, key.user, key.label, key.limit, *times),
        )

    def keys(self, project: str | None) -> list[Key]:
        return self._keys("? IS NULL OR project = ? ORDER BY n DESC", project, project)

    def find_key(self, digest: str) -> Key | None:
        return next(iter(self._keys(f"digest = ? AND {_VALID}", digest, time.time())), None)

    def revoke_key(self, key_id: str) -> Key | None:
        self._write("UPDATE keys SET revoked = ? WHERE id = ? AND revoked IS NULL", time.time(), key_id)
        return next(iter(self._keys("id = ?", key_id)), None)

    def add_ticket(self, kind: Ticket, digest: str, key_id: str, seconds: float) -> None:
        self._write("INSERT INTO tickets VALUES (?, ?, ?, ?)", digest, kind, key_id, time.time() + seconds)

    def find_ticket(self, kind: Ticket, digest: str, *, spend: bool = False) -> Key | None:
        ticket, now = "SELECT key FROM tickets WHERE digest = ? AND kind = ? AND until > ?", time.time()
        found = self._keys(f"id = ({ticket}) AND {_VALID}", digest, kind, now, now)
        if found and spend and not self._write("DELETE FROM tickets WHERE digest = ?", digest):
            return None
        return next(iter(found), None)

    def owner(self, kind: Kind, id: str) -> Owner | None:
        rows = self._read(_OWNERS[kind], id)
        return Owner(*rows[0]) if rows else None

    def add_conversation(self, conversation: Conversation) -> None:
        self._add("conversations", conversation)

    def conversation(self, id: str) -> Conversation | None:
        return next(iter(self._values(Conversation, "conversations WHERE id = ?", id)), None)

    def conversations(self, project: str, user: str, before: str | None, limit: int) -> list[Conversation]:
        source = f"conversations WHERE project = ? AND user = ? {_PAGE.format('conversations')}"
        return self._values(Conversation, source, project, user, before, before, limit)

    def hold_conversation(self, id: str, seconds: float) -> bool:
        statement, now = (
            "UPDATE conversations SET held_until = ? WHERE id = ? AND held_until < ?",
            time.time(),
        )
        return bool(self._write(statement, now + seconds, id, now, durable=False))

    def release_conversation(self, id: str) -> None:
        self._write("UPDATE conversations SET held_until = 0 WHERE id = ?", id, durable=False)

    def add_race(self, race: RaceEntry) -> None:
        self._add("races", race)

    def race(self, id: str) -> RaceEntry | None:
        return next(iter(self._values(RaceEntry, "races WHERE id = ?", id)), None)

    def races(self, project: str, before: str | None, limit: int) -> list[RaceEntry]:
        source = f"races WHERE project = ? {_PAGE.format('races')}"
        return self._values(RaceEntry, source, project, before, before, limit)

    def post_notices(self, project: str, since: float) -> None:
        self._write(
            "REPLACE INTO notices SELECT id, project, head, 0, updated FROM tasks"
            " WHERE status IN ('approval_required', 'waiting') AND project = ? AND updated >= ?"
            " AND NOT EXISTS (SELECT 1 FROM notices WHERE task = tasks.id AND head = tasks.head)",
            *(project, since),
            durable=False,
        )

    def claim_notices(self, limit: int, seconds: float) -> list[Notice]:
        query = "SELECT task, project, head, attempts + 1 FROM notices WHERE due <= ? ORDER BY due LIMIT ?"
        with self._database.writing() as db:
            notices = [Notice(*row) for row in self._read(query, time.time(), limit)]
            db.executemany(
                "UPDATE notices SET attempts = ?, due = ? WHERE task = ?",
                [(notice.attempt, time.time() + seconds, notice.task_id) for notice in notices],
            )
        return notices

    def settle_notice(self, notice: Notice, retry_in: float | None) -> None:
        due = None if retry_in is None else time.time() + retry_in
        statement = "UPDATE notices SET due = ? WHERE task = ? AND head = ?"
        self._write(statement, due, notice.task_id, notice.head, durable=False)

    def tidy(self) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM tickets WHERE until < ?", (time.time(),))
            db.execute("DELETE FROM notices WHERE head IS NOT (SELECT head FROM tasks WHERE id = task)")

    def close(self) -> None:
        self._database.close()

    def _add(self, table: str, value: Conversation | RaceEntry) -> None:
        self._write(
            f"INSERT OR IGNORE INTO {table} (id, project, user, body) VALUES (?, ?, ?, ?)",
            *(value.id, value.project, value.user, value.model_dump_json()),
        )

    def _keys(self, test: str, *parameters: object) -> list[Key]:
        rows = self._read(f"{_KEYS} WHERE {test}", *parameters)
        return [Key.model_validate(dict(zip(Key.model_fields, row, strict=True))) for row in rows]

    def _values(self, kind: type[V], source: str, *parameters: object) -> list[V]:
        rows = self._read(f"SELECT {_BODIES.get(kind, 'body')} FROM {source}", *parameters)
        return [kind.model_validate_json(body) for (body,) in rows]

    def _read(self, query: str, *parameters: object) -> list[Any]:
        with self._database.reading() as db:
            return db.execute(query, parameters).fetchall()

    def _write(self, statement: str, *parameters: object, durable: bool = True) -> int:
        with self._database.writing(durable) as db:
            return db.execute(statement, parameters).rowcount
