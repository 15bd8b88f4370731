"""Tables, as spreadsheets save them and as they open them."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import chain

from remit.evals.results import Evaluation

_HEADER_WITHIN = 50
_LINE = re.compile(r".*\n|.+")
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_NOT_KEPT_AS_TEXT = re.compile(
    r"""
    \s* [-+=@\uff0d\uff0b\uff1d\uff20] | [\t\r\n]                           # a formula
    | ( 0\d+ | \d{12,} | \d+[eE]\d+ | \d+ ([-/:]\d+){1,2} ) \Z              # rounded, or made a date
    """,
    re.VERBOSE,
)


def to_csv(evaluation: Evaluation) -> str:
    """A line for each pattern and row. Text that a spreadsheet would run or rewrite gets an apostrophe.

    Save it with `encoding="utf-8-sig"` and `newline=""`, for Excel.
    """
    records = [
        {
            "row": trial.row,
            "pattern": standing.label,
            "goal": trial.goal,
            "expected": trial.expected,
            "answer": trial.answer,
            "score": round(trial.score, 6),
            "ending": trial.ending,
            "steps": trial.usage.steps,
            "calls": trial.usage.tool_calls,
            "tokens": trial.usage.tokens,
            "cost": trial.usage.cost,
            "seconds": trial.usage.seconds,
            "task": trial.task_id,
        }
        for standing in evaluation.standings
        for trial in standing.trials
    ]
    return write_table(records[0], (record.values() for record in records))


def write_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_as_text, row) for row in chain([header], rows))
    return output.getvalue()


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _NOT_KEPT_AS_TEXT.match(cell) else cell
