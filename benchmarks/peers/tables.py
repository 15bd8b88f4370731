"""What a part of the benchmark gives, and how it is printed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    measure: str
    figure: str
    must: tuple[str, bool]
    """In words, and whether it is reached."""
    aim: tuple[str, bool] | None = None


@dataclass(frozen=True)
class Findings:
    targets: Sequence[Target] = ()
    tables: Sequence[str] = ()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def targets_table(targets: Iterable[Target]) -> str:
    def verdict(goal: tuple[str, bool] | None) -> str:
        return f"{goal[0]}: {'met' if goal[1] else '**missed**'}" if goal else ""

    rows = [(each.measure, each.figure, verdict(each.must), verdict(each.aim)) for each in targets]
    return table(("Measure", "remit", "Must reach", "Aim"), rows)
