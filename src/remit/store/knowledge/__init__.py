"""Projects, documents and memories, in the same SQLite file as the journal."""

from remit.core.errors import UsageError
from remit.core.knowledge import KnowledgeStore
from remit.core.store import Store
from remit.store.database import Database
from remit.store.knowledge.files import SqliteFiles
from remit.store.knowledge.index import SqliteIndex
from remit.store.knowledge.memories import SqliteMemories
from remit.store.knowledge.projects import SqliteProjects
from remit.store.sqlite import SqliteStore


class SqliteKnowledge:
    def __init__(self, journal: Database) -> None:
        # With a connection of its own, a search never keeps the journal waiting. ":memory:" has only one.
        self._own = None if journal.location == ":memory:" else Database(journal.location, journal._create)
        database = self._own or journal
        self.projects, self.files = SqliteProjects(database), SqliteFiles(database)
        self.index, self.memories = SqliteIndex(database), SqliteMemories(database)

    def close(self) -> None:
        if self._own:
            self._own.close()


def knowledge_in(store: Store) -> KnowledgeStore:
    if not isinstance(store, SqliteStore):
        raise UsageError(f"A {type(store).__name__} cannot keep documents or memories. Give a file's path.")
    return SqliteKnowledge(store.database)
