"""Users, keys and conversations."""

import sqlite3


def create(db: sqlite3.Connection) -> None:
    pass
