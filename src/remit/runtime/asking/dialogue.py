"""What the runtime keeps in mind about one branch's exchange with the model. A replay rebuilds all of it."""

from collections.abc import Sequence

from remit.core.messages import Message
from remit.core.model import Reply
from remit.core.state import StepState
from remit.core.tool import Signature
from remit.runtime.asking.context import ContextBuilder
from remit.runtime.asking.ledger import Ledger
from remit.runtime.asking.loops import LoopGuard
from remit.runtime.unwind import GiveUp


class Dialogue:
    def __init__(self, opening: Sequence[Message]) -> None:
        self._opening = opening
        self.builder = ContextBuilder(goal=opening[-1])
        self.guard = LoopGuard()
        self.call_ids = {call.id for message in opening for call in message.calls}
        self._warned: set[str] = set()
        self.step: int | None = None
        """The number of the latest step, to which the calls that follow belong."""
        self.latest: tuple[Sequence[Message], Sequence[Signature]] = (opening, ())
        """The messages and tools of that step."""
        self._warnings: dict[int, tuple[Message, Message]] = {}

    def fork(self) -> "Dialogue":
        fork = Dialogue(self._opening)
        fork.call_ids |= self.call_ids
        fork.step = self.step
        return fork

    def review(
        self, messages: Sequence[Message], recorded: StepState | None, ledger: Ledger
    ) -> dict[str, str]:
        """The new warnings for the next step, by key. Raises GiveUp if the model is past warning.

        A warning is pinned after the last message, and stays there in later steps, so the prompt only grows.
        """
        verdict, warnings = self.guard.end_turn(), {}
        if recorded:
            self._warned.update(recorded.start.warnings or ())
            notice = recorded.start.notice
        elif isinstance(verdict, GiveUp):
            raise verdict
        else:
            warnings = ledger.warnings(self._warned) | ({"loop": verdict} if verdict else {})
            self._warned.update(warnings)
            notice = " ".join(warnings.values())
        if notice and messages:
            self._warnings[id(messages[-1])] = (messages[-1], Message.instruction(notice))
        return warnings

    def with_warnings(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not self._warnings:
            return messages
        return [shown for message in messages for shown in self._warnings.get(id(message), (message,))]

    def hear(self, step: StepState, messages: Sequence[Message], tools: Sequence[Signature]) -> Reply:
        result = step.result
        assert result is not None and result.message is not None
        self.step, self.latest = step.number, (tuple(messages), tools)
        self.call_ids.update(call.id for call in result.message.calls)
        return Reply(
            message=result.message, finish=result.finish, tokens=result.tokens, logprobs=result.logprobs
        )
