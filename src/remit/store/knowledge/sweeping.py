"""Erasing retired files, in short transactions. Any process can carry on from where another stopped."""

import sqlite3
import time

from remit.store.database import Database
from remit.store.knowledge import words
from remit.store.knowledge.rows import BATCH, find_project

_ABANDONED_AFTER = 3_600


def sweep(database: Database, name: str, thorough: bool = False) -> None:
    erased = False
    while True:
        started = time.monotonic()
        with database.writing() as db:
            if not _step(db, name):
                break
        erased = True
        give_way(started)
    if erased and thorough:
        database.compact()


def give_way(started: float) -> None:
    """SQLite's writers poll for the lock, so one that took it back at once would starve the rest."""
    time.sleep(min((time.monotonic() - started) / 3, 0.1))


def _step(db: sqlite3.Connection, name: str) -> bool:
    project = find_project(db, name)
    if project is None:
        return False
    if project.words_copied is not None:
        words.rebuild_some(db, project)
        return True
    if _erase_some(db, project.n):
        return True
    condemned = db.execute(
        "UPDATE files SET state = 'dead' WHERE project = ? AND state IN ('retired', 'staged')"
        " AND (state = 'retired' OR added < ?) RETURNING passages",
        (project.n, time.time() - _ABANDONED_AFTER),
    ).fetchall()
    if project.words_generation and any(passages for (passages,) in condemned):
        words.begin_rebuilding(db, project)
    return bool(condemned)


def _erase_some(db: sqlite3.Connection, project: int) -> bool:
    dead = db.execute(
        "SELECT n FROM files WHERE project = ? AND state = 'dead' LIMIT ?", (project, BATCH)
    ).fetchall()
    stop = time.monotonic() + 0.05
    for (file,) in dead:
        while _erase_part(db, file):
            if time.monotonic() > stop:
                return True
        db.execute("DELETE FROM files WHERE n = ?", (file,))
    return bool(dead)


def _erase_part(db: sqlite3.Connection, file: int) -> bool:
    passages = db.execute("SELECT n FROM passages WHERE file = ? LIMIT ?", (file, BATCH)).fetchall()
    db.executemany("DELETE FROM vectors WHERE passage = ?", passages)
    db.executemany("DELETE FROM passages WHERE n = ?", passages)
    part = "DELETE FROM file_parts WHERE rowid = (SELECT rowid FROM file_parts WHERE file = ? LIMIT 1)"
    return bool(db.execute(part, (file,)).rowcount or passages)
