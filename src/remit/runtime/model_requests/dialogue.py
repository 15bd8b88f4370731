"""What the runtime keeps in mind about one branch's exchange with the model. A replay rebuilds all of it."""

import copy
from collections.abc import Sequence
from contextlib import suppress

from remit.core.events import StepRefused
from remit.core.messages import Message
from remit.core.model import Reply, Request, Role
from remit.core.state import StepState
from remit.runtime.interrupts import GiveUp, Stop
from remit.runtime.journal.writer import Journal
from remit.runtime.model_requests.budget import Ledger
from remit.runtime.model_requests.call_ids import CallIds
from remit.runtime.model_requests.context import ContextBuilder
from remit.runtime.model_requests.loop_detection import LoopDetector
from remit.runtime.model_requests.recap import Recap
from remit.runtime.model_requests.steering import Steering
from remit.runtime.model_requests.steps import Outdated, Stepper, StepRequest
from remit.runtime.structured_output import Answer


class Dialogue:
    def __init__(
        self,
        journal: Journal,
        ledger: Ledger,
        stepper: Stepper,
        opening: Sequence[Message],
        recap: Recap | None = None,
    ) -> None:
        self._journal, self._ledger, self._stepper, self._opening = journal, ledger, stepper, opening
        self._recap = copy.copy(recap) if recap else Recap(journal, lambda tool: stepper.spec_of(tool))
        self._builder = ContextBuilder(opening[-1], self._recap.effects_in, journal.state.summaries)
        self.loops = LoopDetector()
        self._call_ids = CallIds({call.id for message in opening for call in message.calls})
        self._steering = Steering()
        self._warned: set[str] = set()
        self.step: int | None = None
        """The number of the latest step, to which the calls that follow belong."""
        self.latest: Request | None = None
        """What the pattern asked in that step."""
        self._warnings: dict[int, tuple[int, Message, Message]] = {}
        """By the id of the message that each follows: where that was, the message itself, and the warning."""

    def fork(self) -> "Dialogue":
        fork = Dialogue(self._journal, self._ledger, self._stepper, self._opening, self._recap)
        fork._call_ids = self._call_ids.copy()
        fork.step, fork._steering = self.step, Steering(self._steering.placed)
        return fork

    async def reply_to(
        self, request: Request, position: str, label: str, role: Role, answer: Answer | None, final: bool
    ) -> Reply:
        """An answer that was written without the user's latest message is asked for again."""
        while True:
            reply = await self._reply_at(request, position, label, role, answer, final)
            if reply.calls or not self._journal.state.steps[position].missed:
                return reply
            position += "+" if position.endswith("+") else ".+"

    async def _reply_at(
        self, request: Request, position: str, label: str, role: Role, answer: Answer | None, final: bool
    ) -> Reply:
        """What the journal has at this position, be it a reply or a refusal. With neither, take the step."""
        journal = self._journal
        if refusal := journal.state.refusals.get(position):
            self.loops.end_turn()
            raise _exception_for(refusal)
        step = journal.state.steps.get(position)
        try:
            warnings = self._review(request.messages, step)
            if step and step.result:
                self._follow(request, position, step.told)
            while not (step and step.result):
                self._follow(request, position, told := len(journal.state.messages))
                shown = request.replace(messages=self._recap.with_answers(self._opening[-1], position))
                with suppress(Outdated):
                    await self._stepper.take(
                        StepRequest(
                            position,
                            label,
                            role,
                            shown,
                            warnings,
                            self._builder,
                            self._call_ids,
                            answer,
                            told,
                            final,
                        )
                    )
                step = journal.state.steps[position]
                if step.result and step.result.message and not step.result.message.calls:
                    await journal.commit()  # Only now is it certain whether a message came first.
        except (Stop, GiveUp) as stop:
            if stop.reason not in ("model_error", "cancelled"):  # A model may work on the next run.
                journal.record(
                    StepRefused(position=position, label=label, reason=stop.reason, detail=str(stop))
                )
            raise
        return self._hear(journal.state.steps[position], request)

    def _follow(self, request: Request, position: str, told: int) -> None:
        messages = self._with_warnings(request.messages)
        self._recap.follow(self._steering.among(messages, self._journal.state.messages[:told]), position)

    def _review(self, messages: Sequence[Message], recorded: StepState | None) -> dict[str, str]:
        """The new warnings for the next step, by key. Raises GiveUp if the model is past warning.

        A warning is pinned after the last message, and stays there in later steps, so the prompt only grows.
        """
        verdict, warnings = self.loops.end_turn(), {}
        if recorded:
            self._warned.update(recorded.start.warnings or ())
            notice = recorded.start.notice
        elif isinstance(verdict, GiveUp):
            raise verdict
        else:
            warnings = self._ledger.warnings(self._warned) | ({"loop": verdict} if verdict else {})
            self._warned.update(warnings)
            notice = " ".join(warnings.values())
        if notice and messages:
            self._warnings[id(messages[-1])] = (len(messages) - 1, messages[-1], Message.instruction(notice))
        return warnings

    def _with_warnings(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not self._warnings:
            return messages
        messages, found = list(messages), {}
        for place, message, warning in self._warnings.values():
            if place >= len(messages) or messages[place] is not message:  # The pattern has rearranged them.
                place = next((n for n, each in enumerate(messages) if each is message), -1)
            if place >= 0:
                found[place] = warning
        for place in sorted(found, reverse=True):
            messages.insert(place + 1, found[place])
        return messages

    def _hear(self, step: StepState, request: Request) -> Reply:
        result = step.result
        assert result is not None and result.message is not None
        self.step, self.latest = step.number, request.replace(messages=tuple(request.messages))
        self._call_ids.add(result.message.calls, result.model)
        return Reply(
            message=result.message, finish=result.finish, tokens=result.tokens, logprobs=result.logprobs
        )


def _exception_for(refusal: StepRefused) -> Stop | GiveUp:
    if refusal.reason in ("loop", "invalid_calls"):
        return GiveUp(refusal.detail, reason=refusal.reason)
    return Stop(refusal.reason, refusal.detail)
