"""The part of an episode that makes others: one at a time, side by side, or on trial.

Branches share the task's journal, budget and gate. Each has its own positions, opening, terms and dialogue.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Self, TypeVar

from remit.core.messages import Message, ToolCall
from remit.core.model import Settings
from remit.core.task import Call
from remit.runtime.asking.dialogue import Dialogue
from remit.runtime.concurrency.branches import settle_all, settle_until
from remit.runtime.gate import Terms
from remit.runtime.positions import Cursor
from remit.runtime.stage import Stage
from remit.runtime.unwind import Speculated

T = TypeVar("T")


@dataclass(frozen=True)
class Intent(Generic[T]):
    """A speculative branch that stopped short of an effect, or of a question for the user."""

    calls: tuple[ToolCall, ...]
    question: str | None
    adopt: Callable[[], Awaitable[T]]
    """Let the branch go on for real, from where it stopped."""


class Branching(Cursor):
    def __init__(self, stage: Stage, opening: list[Message], path: str, terms: Terms) -> None:
        super().__init__(stage.journal, path)
        self._stage, self._opening, self._terms = stage, opening, terms
        self._settings = stage.setup.settings
        self._dialogue = Dialogue(stage.journal, stage.ledger, stage.stepper, opening)

    async def branch(
        self,
        work: Callable[[Self], Awaitable[T]],
        *,
        context: Sequence[Message] = (),
        settings: Settings | None = None,
        not_again: Iterable[Call] = (),
    ) -> T:
        """Run `work` on an episode of its own, with `context` added to its opening.

        The gate turns down any call there that would repeat the effect of one in `not_again`.
        """
        with self._enclosing("branch") as position:
            terms = replace(self._terms, done=(*self._terms.done, *not_again))
            episode = self._fork(position, terms, [*self._opening, *context])
            episode._settings = self._settings.overridden_by(settings)
            return await episode._run(work)

    async def parallel(self, branches: Iterable[Callable[[Self], Awaitable[T]]]) -> list[T]:
        """Run branches side by side, each with an episode of its own and all with one budget."""
        work = list(branches)
        with self._enclosing(f"{len(work)} branches") as position:
            return await settle_all([self._fork(f"{position}.{i}")._run(run) for i, run in enumerate(work)])

    async def speculate(
        self,
        branches: Iterable[Callable[[Self], Awaitable[T]]],
        *,
        until: Callable[[dict[int, T | Intent[T]]], bool] | None = None,
    ) -> dict[int, T | Intent[T]]:
        """As `parallel`, for branches that may only read. One that wants more gives an Intent instead.

        Once `until` accepts the results so far, by index, the other branches are dropped.
        """
        work = dict(enumerate(branches))

        async def adopt(index: int) -> T:
            with self._exclusively():  # The same positions again: what it has done so far is replayed.
                return await self._fork(f"{position}.{index}")._run(work[index])

        async def explore(index: int) -> T | Intent[T]:
            reader = self._fork(f"{position}.{index}", replace(self._terms, read_only=True))
            try:
                return await reader._run(work[index])
            except Speculated as stop:
                return Intent(stop.calls, stop.question, partial(adopt, index))

        with self._enclosing(f"{len(work)} speculations") as position:
            won = self._journal.state.values.get(f"{position}.won")
            results = await settle_until(
                {i: explore(i) for i in (won.value if won else work)}, None if won else until
            )
            for index in work.keys() - results.keys():
                self._stage.gate.drop(f"{position}.{index}")
            self._remember(f"{position}.won", "winners", list(results))
            return results

    def _fork(self, position: str, terms: Terms | None = None, opening: list[Message] | None = None) -> Self:
        episode = self._nested(position)
        episode._terms, episode._opening = terms or self._terms, opening or self._opening
        episode._dialogue = self._dialogue.fork()
        return episode
