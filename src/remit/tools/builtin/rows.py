"""A query's rows, within limits. It imports only the standard library, so that a child starts quickly."""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any


def take(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], max_rows: int, max_chars: int
) -> dict[str, Any]:
    """Reads one row more than it keeps, at most. `truncated` says what was left out."""
    kept: list[list[Any]] = []
    result: dict[str, Any] = {"columns": [column[:200] for column in columns], "rows": kept}
    room = max_chars
    for row in rows:
        if len(kept) == max_rows or room <= 0:
            return {"truncated": f"There are more rows than these {len(kept)}.", **result}
        kept.append([])
        for value in row:
            if isinstance(value, bytes):
                value = f"({len(value):,} bytes)"
            elif isinstance(value, float) and not isfinite(value):  # in JSON it would pass for NULL
                value = str(value)
            elif isinstance(value, str) and len(value) > max(room, 100):
                value = value[: max(room, 100)] + "… (cut)"
            room -= len(str(value)) + 1
            kept[-1].append(value)
    return result
