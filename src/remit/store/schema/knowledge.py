"""Projects, documents and memories."""

import sqlite3


def create(db: sqlite3.Connection) -> None:
    pass
