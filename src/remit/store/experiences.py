"""What the explorer has learnt in each project. A body is the JSON of an Experience."""

from collections.abc import Collection, Mapping

from remit.core.errors import UsageError
from remit.core.store import Store
from remit.store.journal import SqlJournal
from remit.store.sql import Database


class SqlExperiences:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self, project: str) -> list[str]:
        with self._database.reading() as db:
            rows = db.execute("SELECT body FROM experiences WHERE project = ? ORDER BY n", (project,))
            return [body for (body,) in rows]

    def change(self, project: str, put: Mapping[str, str], drop: Collection[str], limit: int) -> None:
        """By key. Past the limit, the oldest go."""
        with self._database.writing(lock=f"project {project}") as db:
            gone = [(project, key) for key in (*drop, *put)]
            db.executemany("DELETE FROM experiences WHERE project = ? AND key = ?", gone)
            rows = [(project, key, body) for key, body in put.items()]
            db.executemany("INSERT INTO experiences (project, key, body) VALUES (?, ?, ?)", rows)
            db.execute(
                "DELETE FROM experiences WHERE project = ? AND n <="
                " (SELECT n FROM experiences WHERE project = ? ORDER BY n DESC LIMIT 1 OFFSET ?)",
                (project, project, limit),
            )


def experiences_in(store: Store) -> SqlExperiences:
    if not isinstance(store, SqlJournal):
        raise UsageError(f"A {type(store).__name__} cannot keep experiences. Give a path or a URL.")
    return SqlExperiences(store.database)
