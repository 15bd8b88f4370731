"""The budget of one run, shared by all branches. Tokens and cost are reserved before each request."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from remit.core.budget import Tokens
from remit.core.model import Model
from remit.core.status import StopReason
from remit.runtime.interrupts import Stop
from remit.runtime.journal.writer import Journal

USUAL_OUTPUT = 4096
"""Reserved for a reply when no output limit is set."""
_LEAST_OUTPUT = 16
_LOW = 0.8
_NOTHING = Tokens.model_construct()


@dataclass(frozen=True)
class Allowance:
    output: int
    limited_by: StopReason | None
    """The cap that leaves less output than was wanted."""


class Ledger:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._began = time.monotonic() - journal.state.seconds
        self._unpriced: str | None = None
        self._held: list[tuple[int, float]] = []
        self._released = asyncio.Event()

    @property
    def deadline(self) -> float:
        """A top-up may move it at any time."""
        return self._began + self._journal.state.budget.max_seconds

    @asynccontextmanager
    async def reserve(self, model: Model, input: int, output: int | None) -> AsyncIterator[Allowance]:
        """Hold room for one request. Raises Stop if the task cannot afford even a short reply."""
        wanted = output or USUAL_OUTPUT
        if model.cost(_NOTHING) is None and model.cost_ceiling(_NOTHING) is not None:
            self._unpriced = model.name
        input_cost, token_cost = _prices(model, input, wanted)
        # Requests under way rarely use all that they hold, so wait for them before settling for less.
        while (allowance := self._afford(input, input_cost, wanted, token_cost)).limited_by and self._held:
            await self._released.wait()
        if allowance.limited_by and allowance.output < min(wanted, _LEAST_OUTPUT):
            raise self.spent(allowance.limited_by)
        hold = (input + allowance.output, input_cost + allowance.output * token_cost)
        self._held.append(hold)
        try:
            yield allowance
        finally:
            self._held.remove(hold)
            self._released.set()
            self._released.clear()

    def affords(self, model: Model, input: int, output: int) -> bool:
        """Whether there is room for all of this now."""
        if self._journal.state.created.strict_cost and model.cost_ceiling(_NOTHING) is None:
            return False
        input_cost, token_cost = _prices(model, input, output)
        return not self._afford(input, input_cost, output, token_cost).limited_by

    def spent(self, cap: StopReason) -> Stop:
        limit = getattr(self._journal.state.budget, cap)
        detail = f"The task reached its budget of {cap}={limit:.10g}."
        if cap == "max_cost" and self._unpriced:
            detail += f" Or give {self._unpriced} a price: without one, it counts at its provider's dearest."
        return Stop(cap, detail)

    def warnings(self, given: Collection[str]) -> dict[str, str]:
        """What to tell the model before the next step, by key, apart from those already `given`."""
        state = self._journal.state
        if not (
            era := f" {state.top_ups + bool(state.shared_steps)}" * bool(state.top_ups or state.shared_steps)
        ):
            return self._warnings(given)
        own = {key.removesuffix(era) for key in given if key.endswith(era)}
        raised = {"raised": "Your budget has been renewed. Earlier warnings about it no longer hold."}
        found = (raised if set(given) - {"loop"} and not own else {}) | self._warnings(own)
        return {key + era: text for key, text in found.items()}

    def _warnings(self, given: Collection[str]) -> dict[str, str]:
        state = self._journal.state
        budget, tokens = state.budget, state.tokens
        steps_left = budget.max_steps - state.own_steps
        if steps_left == 1 and "last_step" not in given:
            return {"last_step": "This is the last step in your budget. Answer now with what you have."}
        shares = {
            "steps": (state.own_steps + 2, budget.max_steps),
            "tool calls": (state.calls_reserved, budget.max_tool_calls),
            "tokens": (tokens.input + tokens.output, budget.max_tokens),
            "time": (state.seconds, budget.max_seconds),
            "money": (state.cost_ceiling, budget.max_cost),
        }
        return {
            name: f"Your budget of {name} is running low. Do what matters most, then answer."
            for name, (used, cap) in shares.items()
            if state.steps and used > 0 and used >= cap * _LOW and name not in given
        }

    def _afford(self, input: int, input_cost: float, wanted: int, token_cost: float) -> Allowance:
        state = self._journal.state
        budget, used = state.budget, state.tokens.input + state.tokens.output
        by_tokens = budget.max_tokens - used - sum(tokens for tokens, _ in self._held) - input
        money = budget.max_cost - state.cost_ceiling - sum(cost for _, cost in self._held) - input_cost
        by_cost = -1 if money < 0 else int(min(money / token_cost, wanted)) if token_cost > 0 else wanted
        if min(by_tokens, by_cost) >= wanted:
            return Allowance(wanted, None)
        return Allowance(by_tokens, "max_tokens") if by_tokens <= by_cost else Allowance(by_cost, "max_cost")


def _prices(model: Model, input: int, output: int) -> tuple[float, float]:
    """That of the whole input, and that of one token of the output."""
    input_cost = model.cost_ceiling(Tokens(input=input)) or 0.0
    return input_cost, ((model.cost_ceiling(Tokens(input=input, output=output)) or 0.0) - input_cost) / output
