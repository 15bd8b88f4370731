"""Running totals of model replies, by the hour, kept in the transaction that records each reply."""

import math
import sqlite3
from collections.abc import Sequence

from remit.core.events import StepFinished
from remit.core.spending import Grouping, Spending

_TOTALS = (
    "steps",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "estimated_steps",
    "unpriced_steps",
    "known_cost",
)
_GROUPS: dict[Grouping, str] = {
    "day": "date(hour * 3600, 'unixepoch')",
    "model": "model",
    "project": "project",
    "caller": "caller",
}


def adding(select: str) -> str:
    """The statement that adds to the totals whichever `row`s this query gives."""
    sums = ", ".join(f"{total} = {total} + excluded.{total}" for total in _TOTALS)
    key = "project, hour, caller, model"
    return (
        f"INSERT INTO spending ({key}, {', '.join(_TOTALS)}) {select}"
        f" WHERE 1 ON CONFLICT ({key}) DO UPDATE SET {sums}"
    )


def row(project: str, caller: str, reply: StepFinished) -> tuple[object, ...]:
    # The counts are a provider's word, and one past 64 bits must not cost the task its reply.
    counts = (min(max(n, 0), 10**12) for n in (reply.tokens.input, reply.tokens.cached, reply.tokens.output))
    cost = reply.cost if reply.cost is not None and math.isfinite(reply.cost) else None
    doubts = (reply.tokens.estimated, cost is None)
    return (project, int(reply.at // 3600), caller, reply.model, 1, *counts, *doubts, cost or 0.0)


def add_up(
    db: sqlite3.Connection, since: float, by: Sequence[Grouping], project: str | None, caller: str | None
) -> list[Spending]:
    tests = {"hour >= ?": int(since // 3600), "project = ?": project, "caller = ?": caller}
    used = {test: value for test, value in tests.items() if value is not None}
    groups = [_GROUPS[grouping] for grouping in by]
    query = (
        f"SELECT {', '.join([*groups, *(f'sum({total})' for total in _TOTALS)])} FROM spending"
        f"{' INDEXED BY spending_by_caller' if caller is not None else ''} WHERE {' AND '.join(used)}"
        + (f" GROUP BY {', '.join(groups)} ORDER BY {', '.join(groups)}" if groups else "")
    )
    found = []
    for values in db.execute(query, tuple(used.values())).fetchall():
        sums = dict(zip((*by, *_TOTALS), values, strict=True))
        if sums["steps"]:
            cost = round(sums.pop("known_cost"), 10)
            found.append(Spending(**sums, known_cost=cost, cost=None if sums["unpriced_steps"] else cost))
    return found
