"""Tokens and cost over many tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from remit.core.events import StepFinished
from remit.core.task import moment
from remit.core.values import Frozen

Grouping = Literal["day", "model", "project"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


class Spending(Frozen):
    day: str | None = None
    model: str | None = None
    project: str | None = None
    steps: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    estimated_steps: int
    """Steps whose tokens were estimated."""
    unpriced_steps: int
    known_cost: float
    """Of the steps that have a price."""
    cost: float | None
    """None if any step has no price."""


def add_up(replies: Iterable[tuple[str, StepFinished]], by: Sequence[Grouping]) -> list[Spending]:
    counts: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    costs: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for project, reply in replies:
        facts = {"day": moment(reply.at).date().isoformat(), "model": reply.model, "project": project}
        key = tuple(facts[grouping] for grouping in by)
        costs[key] += reply.cost or 0.0
        counts[key].update(
            steps=1,
            input_tokens=reply.tokens.input,
            cached_tokens=reply.tokens.cached,
            output_tokens=reply.tokens.output,
            estimated_steps=int(reply.tokens.estimated),
            unpriced_steps=int(reply.cost is None),
        )
    rows = []
    for key, count in sorted(counts.items()):
        cost = round(costs[key], 10)
        money = {"known_cost": cost, "cost": None if count["unpriced_steps"] else cost}
        rows.append(Spending.model_validate({**dict(zip(by, key, strict=True)), **count, **money}))
    return rows
