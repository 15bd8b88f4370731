"""Projects, documents, memories and experiences. For the full-text tables, see knowledge/words.py."""

import sqlite3

_STATEMENTS = (
    # No number is used twice, so what a process has cached under one cannot come to mean something else.
    """CREATE TABLE projects (
        n INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
        instructions TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0,
        embedder TEXT, vector_bytes INTEGER, vector_epoch INTEGER NOT NULL DEFAULT 0,
        words_generation INTEGER NOT NULL DEFAULT 0, words_copied INTEGER)""",
    # A file goes from staged (being written) to live, to retired (out of sight), to dead (being erased).
    # `unembedded` of its passages lack a vector, and none of the first `embedded_to` does.
    """CREATE TABLE files (
        n INTEGER PRIMARY KEY AUTOINCREMENT, project INTEGER NOT NULL REFERENCES projects,
        kind TEXT NOT NULL, state TEXT NOT NULL, name TEXT NOT NULL, source TEXT NOT NULL,
        size INTEGER NOT NULL, sha256 TEXT NOT NULL, pages INTEGER, passages INTEGER NOT NULL,
        scanned TEXT NOT NULL, added REAL NOT NULL, task TEXT, reader TEXT NOT NULL,
        unembedded INTEGER NOT NULL, embedded_to INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX files_by_name ON files (project, state, kind, name)",
    "CREATE INDEX files_by_source ON files (project, state, kind, source)",
    "CREATE INDEX files_to_embed ON files (project, state, kind, n) WHERE unembedded > 0",
    """CREATE TABLE file_parts (
        file INTEGER NOT NULL REFERENCES files, position INTEGER NOT NULL, data BLOB NOT NULL,
        UNIQUE (file, position))""",
    """CREATE TABLE passages (
        n INTEGER PRIMARY KEY AUTOINCREMENT, project INTEGER NOT NULL, file INTEGER NOT NULL REFERENCES files,
        piece INTEGER NOT NULL, page INTEGER, fingerprint BLOB NOT NULL, heading TEXT, text TEXT NOT NULL,
        name_terms TEXT NOT NULL, heading_terms TEXT NOT NULL, text_terms TEXT NOT NULL,
        UNIQUE (file, piece))""",
    "CREATE INDEX passages_by_project ON passages (project)",
    "CREATE INDEX passages_by_fingerprint ON passages (file, fingerprint)",
    # Only vectors of the project's present epoch count. A change of embedder starts a new one.
    """CREATE TABLE vectors (
        passage INTEGER PRIMARY KEY REFERENCES passages, epoch INTEGER NOT NULL, vector BLOB NOT NULL)""",
    # A forgotten memory keeps its row, without text, so that its holders can still be named.
    """CREATE TABLE memories (
        n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, project TEXT NOT NULL, user TEXT NOT NULL, conversation TEXT NOT NULL,
        trusted INTEGER NOT NULL, task TEXT, created REAL NOT NULL, expires REAL, superseded_by TEXT,
        text TEXT)""",
    "CREATE INDEX memories_by_scope ON memories (project, scope, user, conversation)",
    # For finding a repeat, and counting those in force, without reading the whole scope.
    """CREATE INDEX memories_in_force ON memories (project, scope, user, conversation, substr(text, 1, 40),
        expires) WHERE text IS NOT NULL AND superseded_by IS NULL""",
    """CREATE TABLE memory_vectors (
        memory INTEGER NOT NULL REFERENCES memories, embedder TEXT NOT NULL, vector BLOB NOT NULL,
        UNIQUE (memory, embedder))""",
    """CREATE TABLE memory_holders (
        memory INTEGER NOT NULL REFERENCES memories, task TEXT NOT NULL, UNIQUE (memory, task))""",
    """CREATE TABLE experiences (
        n INTEGER PRIMARY KEY, project TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL,
        UNIQUE (project, key))""",
)


def create(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
