"""What a task can be found by: its words, tools and people.

Each term is stored as a 64-bit hash of it and its project, in an ordinary table. So both stores run the same
queries, and a purge deletes rows, where a full-text index would keep the words until its next merge.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from json import dumps, loads

from remit.core.guard.matching import leaves
from remit.core.personal import for_others
from remit.core.state import State
from remit.core.store import TaskFilter
from remit.core.values import Json
from remit.store.sql import IN_NUMBERS, NO_LIMIT, Connection

MAX_TEXT = 20_000
"""Limit on text that a search finds a task by: {MAX_TEXT} characters of each text, and {MAX_WORDS} different
words. Past it: the rest is not searched. Effects' arguments come before reads'.
"""
MAX_WORDS = 50_000
COMMON = 3000
"""A term that this many tasks have."""
_TASK_ID = re.compile("[tu][0-9a-f]{12,}")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:(?:(?<=(?P<twice>[bdgmnprt]))(?P=twice))?(?:ings?|ed)|es?|(?<!s)s)$")


def of_task(state: State) -> set[int]:
    words = {state.created.id: None}
    for text in _texts(state):
        if len(words) < MAX_WORDS:
            words |= dict.fromkeys(words_in(text))
    task, found = state.created, [("word", word) for word in islice(words, MAX_WORDS)]
    found += [("agent", task.agent), ("status", state.status), *facets_of(state)]
    found += [("conversation", task.conversation)] if task.conversation else []
    return {key(task.project, kind, name) for kind, name in found}


def facets_of(state: State) -> set[tuple[str, str]]:
    calls = [call for call in state.calls.values() if call.proposal.effect]
    people = [(*call.approved_by, *(call.authority.by if call.authority else ())) for call in calls]
    return {
        ("caller", state.created.caller.id),
        *(("tool", call.proposal.tool) for call in calls),
        *(("approver", name) for names in people for name in names),
    }


def having(db: Connection, task: TaskFilter, first: int, last: int) -> Iterator[list[int]]:
    """The numbers, from `last` down to `first`, of the tasks with all of the filter's terms, in batches."""
    assert task.project is not None
    named = {name: getattr(task, name) for name in ("tool", "approver", "caller", "agent", "conversation")}
    choices = [[term] for term in wanted(task.project, task.search, **named)]
    choices += [[key(task.project, "status", each) for each in task.statuses]] if task.statuses else []
    rarest, *others = sorted(choices, key=lambda either: sum(count(db, term) for term in either))
    size = 200
    while found := [n for term in rarest for n in _tasks_with(db, term, first, last, size)]:
        numbers = sorted(found, reverse=True)[:size]
        last, size = numbers[-1] - 1, min(size * 4, 10_000)
        for either in others:
            numbers = numbers and sorted(
                (n for term in either for n in _among(db, term, numbers)), reverse=True
            )
        if numbers:
            yield numbers


def _tasks_with(db: Connection, term: int, first: int, last: int, limit: int) -> list[int]:
    query = (
        "SELECT task FROM terms WHERE term = ? AND task BETWEEN ? AND ? ORDER BY term DESC, task DESC LIMIT ?"
    )
    return _numbers(db, query, (term, first, last, limit))


def _among(db: Connection, term: int, numbers: list[int]) -> Iterable[int]:
    if numbers[0] - numbers[-1] < 8 * len(numbers):  # It is quicker to read them all than to look each up.
        return set(numbers).intersection(_tasks_with(db, term, numbers[-1], numbers[0], NO_LIMIT))
    return _numbers(
        db, f"SELECT task FROM terms WHERE term = ? AND task {IN_NUMBERS}", (term, dumps(numbers))
    )


def _numbers(db: Connection, query: str, values: Sequence[object]) -> list[int]:
    """They come as one value, since a row costs Python far more than it costs the store."""
    (found,) = db.execute(f"SELECT json_group_array(task) FROM ({query}) AS found", values).fetchone()
    return list(loads(found or "[]"))


def wanted(project: str, search: str | None, **named: str | None) -> list[int]:
    """A search with no word in it is for the empty word, which no task has."""
    words = [] if search is None else words_sought(search)
    return [key(project, "word", word) for word in words] + [
        key(project, kind, name) for kind, name in named.items() if name is not None
    ]


def count(db: Connection, term: int) -> int:
    """How many tasks have it, up to `COMMON`."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM terms WHERE term = ? ORDER BY task LIMIT {COMMON}) AS found"
    return int(db.execute(query, [term]).fetchone()[0])


def words_sought(search: str) -> list[str]:
    """The parts of "INV-2027" count, and not the whole, so that it finds "INV-2027-001"."""
    from remit.text.ranking import query_terms

    if _TASK_ID.fullmatch(search.strip()):
        return [search.strip()]
    return [*map(_stem, query_terms(re.sub("[-_]", " ", search)))] or [""]


def words_in(text: str) -> Iterator[str]:
    from remit.text.ranking import indexed  # Its patterns take long to compile, and few runs search.

    return map(_stem, indexed(text[:MAX_TEXT]).split())


def texts_of_call(tool: str, arguments: Json) -> list[str]:
    return [tool, *(text for _, text in leaves(arguments))]


@lru_cache(20_000)
def key(project: str, kind: str, name: str) -> int:
    text = f"{project} {kind} {name}".encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


def _texts(state: State) -> Iterator[str]:
    yield from (state.created.goal, (state.end and state.end.answer) or "")
    yield from (told.text for told in state.messages)
    yield from (question.answer.text for question in state.questions.values() if question.answer)
    for call in sorted(state.calls.values(), key=lambda call: not call.is_effect):
        yield from texts_of_call(call.proposal.tool, for_others(call.proposal.tool, call.arguments))


def _stem(word: str) -> str:
    """Enough for "refund" to find "refunds" and "refunded"."""
    return _ENDING.sub("", word) if word.isalpha() else word
