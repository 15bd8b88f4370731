"""Full text. Each project has an FTS5 table of its own, so that no score depends on another's words.

Rows are never deleted from such a table: FTS5 would keep their words until it merged its segments, and
SQLite 3.40 corrupts a table that is told to merge a thousand times. A sweep builds the next generation of the
table instead, in batches, and drops the last.
"""

from collections.abc import Mapping, Sequence

from remit.store.knowledge.rows import BATCH, ProjectRow
from remit.store.sql import Connection

CANDIDATES = 5_000
"""About how many passages are scored for one query."""

_COLUMNS = "name_terms, heading_terms, text_terms"


def _table(project: ProjectRow, ahead: int = 0) -> str:
    return f"words_{project.n}_{project.words_generation + ahead}"


def _create(db: Connection, table: str) -> None:
    # The terms are already cut and folded, so the tokenizer has only to stem them.
    db.execute(f"CREATE VIRTUAL TABLE {table} USING fts5({_COLUMNS}, content='', tokenize='porter ascii')")


def _advance(db: Connection, project: ProjectRow) -> None:
    db.execute(
        "UPDATE projects SET words_generation = words_generation + 1, words_copied = NULL WHERE n = ?",
        (project.n,),
    )


def add(db: Connection, project: ProjectRow, file: int, after_piece: int) -> None:
    table = _table(project, ahead=not project.words_generation)
    if not project.words_generation:
        _create(db, table)
        _advance(db, project)
    db.execute(
        f"INSERT INTO {table} (rowid, {_COLUMNS})"
        f" SELECT n, {_COLUMNS} FROM passages WHERE file = ? AND piece > ? ORDER BY piece",
        (file, after_piece),
    )


def begin_rebuilding(db: Connection, project: ProjectRow) -> None:
    _create(db, _table(project, 1))
    db.execute("UPDATE projects SET words_copied = 0 WHERE n = ?", (project.n,))


def rebuild_some(db: Connection, project: ProjectRow) -> None:
    """Passages that arrive meanwhile have higher numbers, so the copy comes to them before it ends."""
    rows = db.execute(
        f"SELECT passages.n, {_COLUMNS} FROM passages CROSS JOIN files ON files.n = file"
        " WHERE passages.project = ? AND passages.n > ? AND state != 'dead' ORDER BY passages.n LIMIT ?",
        (project.n, project.words_copied, BATCH * 5),
    ).fetchall()
    db.executemany(f"INSERT INTO {_table(project, 1)} (rowid, {_COLUMNS}) VALUES (?, ?, ?, ?)", rows)
    if len(rows) == BATCH * 5:
        db.execute("UPDATE projects SET words_copied = ? WHERE n = ?", (rows[-1][0], project.n))
    else:
        drop(db, project)
        _advance(db, project)


def drop(db: Connection, project: ProjectRow) -> None:
    if project.words_generation:
        db.execute(f"DROP TABLE IF EXISTS {_table(project)}")


def matching(db: Connection, project: ProjectRow, terms: Sequence[str], limit: int) -> dict[int, float]:
    if not project.words_generation or not terms:
        return {}
    table, phrases = _table(project), ['"' + term.replace('"', '""') + '"' for term in terms]
    query = (
        f"SELECT rowid, -bm25({table}, 1, 2, 1) AS score FROM {table} WHERE {table} MATCH ?"
        " AND +rowid NOT IN (SELECT passages.n FROM files CROSS JOIN passages ON file = files.n"
        "  WHERE files.project = ? AND state IN ('staged', 'retired', 'dead'))"
        " ORDER BY score DESC, rowid LIMIT ?"
    )

    def best(expression: str) -> dict[int, float]:
        return dict(db.execute(query, (expression, project.n, limit)))

    rare, common = (" OR ".join(some) for some in _by_rarity(db, table, phrases))
    if rare and common and len(found := best(rare)) == limit:
        found |= best(f"({rare}) AND ({common})")  # FTS5 has no optional words, and this is their share.
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0]))[:limit])
    return best(" OR ".join(phrases))


def _by_rarity(db: Connection, table: str, phrases: Sequence[str]) -> tuple[list[str], list[str]]:
    cap = CANDIDATES * 2
    count = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT {cap})"
    counts = {phrase: db.execute(count, (phrase,)).fetchone()[0] for phrase in phrases}
    return split_by_rarity(counts)


def split_by_rarity(counts: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """The words that pick the candidates, and those that only add to their scores.

    Scoring is the cost, and a passage that has only a query's commonest words seldom ranks.
    """
    ordered, total = sorted(counts, key=counts.__getitem__), 0
    for place, phrase in enumerate(ordered):
        if counts[phrase] >= CANDIDATES * 2 or (
            total > CANDIDATES // 10 and total + counts[phrase] > CANDIDATES
        ):
            return ordered[:place], ordered[place:]
        total += counts[phrase]
    return ordered, []
