"""One step: pick a model, fit the prompt, reserve the budget, ask, retry or fall back, record the reply."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from remit.core.budget import Tokens
from remit.core.errors import UsageError
from remit.core.events import Delta, StepFailed, StepFinished, StepStarted, Summarised
from remit.core.messages import Message, Part, Reasoning, Text, ToolCall, make_storable
from remit.core.model import Channel, Model, ModelError, ModelFault, Reply, Request, Role
from remit.core.retries import delay_after, is_transient
from remit.core.tool import ToolSpec
from remit.core.values import fix_surrogates
from remit.runtime.interrupts import Stop
from remit.runtime.journal.writer import Journal
from remit.runtime.model_requests.budget import USUAL_OUTPUT, Ledger
from remit.runtime.model_requests.call_ids import CallIds
from remit.runtime.model_requests.context import ContextBuilder, room_in
from remit.runtime.model_requests.earlier_turns import without_erased
from remit.runtime.model_requests.own_tools import unwrapped
from remit.runtime.model_requests.prompt_escaping import clip_length, count_tokens, size_of
from remit.runtime.model_requests.router import Router
from remit.runtime.model_requests.summary import Wanted
from remit.runtime.secret_arguments import conceal
from remit.runtime.structured_output import Answer, AnswerDelta
from remit.runtime.telemetry.log import log_exception

MAX_CALLS_PER_REPLY = 1000


class Outdated(Exception):
    """The task was told something while the request was being made ready, or before its retry."""


@dataclass(eq=False)
class SentRequest:
    model: Model
    size: int
    streamed: dict[Channel, list[str]] = field(default_factory=dict)

    def estimate(self) -> dict[str, Any]:
        """What it has used so far, as the fields of an event."""
        output = sum(count_tokens("".join(pieces)) for pieces in self.streamed.values())
        return _spending(self.model, Tokens(input=self.size, output=output, estimated=True))


@dataclass
class StepRequest:
    position: str
    label: str
    role: Role
    request: Request
    warnings: Mapping[str, str]
    builder: ContextBuilder
    call_ids: CallIds
    answer: Answer | None = None
    told: int = 0
    final: bool = False
    started: bool = False
    asked: list[SentRequest] = field(default_factory=list)
    """The requests that are under way."""
    streaming: object = None
    """Stands for the one request of those whose words readers are being sent."""

    def request_for(self, model: Model) -> Request:
        """With the answer's schema, unless that would stop this model from calling its tools."""
        if self.answer is None or (self.request.tools and not model.takes_schema_with_tools):
            return self.request
        return replace(self.request, schema=self.answer.output.schema)


class Stepper:
    def __init__(
        self,
        journal: Journal,
        router: Router,
        ledger: Ledger,
        spec_of: Callable[[str], ToolSpec | None],
    ) -> None:
        self._journal, self._router, self._ledger = journal, router, ledger
        self.spec_of = spec_of
        self._outrun: set[int] = set()
        """The ids of models that go last for the rest of the run, or each step would lose as much time."""

    async def take(self, step: StepRequest) -> None:
        """Leaves a reply in the journal, or raises Stop or Outdated."""
        chain, why = self._choose(step)
        first, *rest = sorted(chain, key=lambda model: id(model) in self._outrun)
        if first is not chain[0]:
            why = f"{chain[0].name} was too slow"
        if rest:
            return await self._fall_back([first, *rest], why, step)
        try:
            await self._ask(first, why, step)
        except ModelError as error:
            raise Stop("model_error", _blame(first, error)) from None

    async def _fall_back(self, chain: list[Model], why: str | None, step: StepRequest) -> None:
        """The next model is asked when one fails, or has used its share of the time that the task has left.

        Nothing tells a long reply from an endless one, so the slow request goes on, and the first reply wins.
        """
        running: dict[asyncio.Task[None], Model] = {}
        failures = []
        try:
            while chain or running:
                if chain:
                    model = chain.pop(0)
                    running[asyncio.create_task(self._ask(model, why, step))] = model
                    why = f"{model.name} was too slow"
                share = (self._ledger.deadline - time.monotonic()) / (len(chain) + 1) if chain else None
                await asyncio.wait(running, timeout=share, return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in running if task.done()]:
                    ended = running.pop(task)
                    try:
                        task.result()
                    except ModelError as error:
                        failures.append(_blame(ended, error))
                        why = f"{ended.name} failed"
                    else:
                        self._outrun.update(map(id, running.values()))
                        return
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        raise Stop("model_error", " ".join(failures))

    def _choose(self, step: StepRequest) -> tuple[list[Model], str | None]:
        chain, larger = self._router.chain(step.role), self._router.long_context
        window = self._window(chain[0])
        if larger and larger is not chain:
            size = step.builder.full_size(step.request, window)
            if size > room_in(window, step.request):
                return larger, f"a prompt of about {size:,} tokens is too large for {chain[0].name}"
        return chain, None

    async def _ask(self, model: Model, why: str | None, step: StepRequest) -> None:
        failures, compacted = 0, False
        while True:
            sent = SentRequest(model, 0)
            try:
                try:
                    await model.prepare()
                except UsageError as error:
                    raise ModelError(str(error)) from None
                request = await without_erased(self._journal, step.request_for(model))
                fit = partial(step.builder.fit, request, self._window(model))
                request, sent.size, wanted = fit()
                if wanted:
                    await self._summarise(wanted, sent, step)
                    request, sent.size, _ = fit()
                return await self._request(sent, why, step, step.call_ids.fit(request, model.name))
            except ModelError as error:
                self._start(step)
                too_long = error.fault == "context_length"
                self._journal.record(
                    StepFailed(
                        position=step.position,
                        model=model.name,
                        fault=error.fault,
                        window=sent.size * 3 // 4 if too_long else None,
                        detail=fix_surrogates(str(error))[:2000],
                        **(sent.estimate() if error.abandoned or sent.streamed else {}),
                    )
                )
                if too_long and not compacted:
                    compacted = True
                    if (larger := self._choose(step))[1] and model not in larger[0]:
                        return await self.take(step)
                    continue
                failures += 1
                wait = max(delay_after(failures), error.retry_after or 0)
                if error.fault != "transient" or failures > self._journal.state.budget.max_retries:
                    raise
                if time.monotonic() + wait >= self._ledger.deadline:
                    raise ModelError(f"{error} A retry in {wait:.0f} s would pass the deadline.") from None
                await asyncio.sleep(wait)

    async def _summarise(self, wanted: Wanted, then: SentRequest, step: StepRequest) -> None:
        """One try, and only if the step can still be taken after it. The task can do without a summary."""
        journal, model, request = self._journal, then.model, wanted.request
        sent = SentRequest(model, count_tokens(request.instructions) + sum(map(size_of, request.messages)))
        most = request.settings.max_output_tokens or 0
        output = most + (step.request.settings.max_output_tokens or USUAL_OUTPUT)
        self._check_steps(step)
        if not self._ledger.affords(model, sent.size + then.size + most, output):
            return
        made = partial(Summarised, position=step.position, model=model.name, covers=wanted.covers)
        async with self._ledger.reserve(model, sent.size, most), self._router.slot(model, sent.size):
            await journal.commit()
            journal.check()
            try:
                patience = (self._ledger.deadline - time.monotonic()) / 4
                reply = await asyncio.wait_for(model.complete(request, None), patience)
            except asyncio.CancelledError:
                if journal.state.run is not None:  # It covers nothing, so the next run asks again.
                    journal.record(made(covers=None, detail="The request was abandoned.", **sent.estimate()))
                raise
            except Exception as error:
                is_known = isinstance(error, ModelError)
                detail = str(error) if is_known else f"The request raised {type(error).__name__}."
                spent = sent.estimate() if getattr(error, "abandoned", True) else {}
                journal.record(made(detail=fix_surrogates(detail)[:2000], **spent))
                return
            text = "" if reply.finish == "refusal" else fix_surrogates(reply.text).strip()
            tokens = reply.tokens or Tokens(input=sent.size, output=size_of(reply.message), estimated=True)
            journal.record(
                made(
                    text=text[: clip_length(text, most)] or None,
                    detail=None if text else "The model gave no summary.",
                    **_spending(model, tokens, reply.cost),
                )
            )

    async def _request(self, sent: SentRequest, why: str | None, step: StepRequest, request: Request) -> None:
        journal, model, size = self._journal, sent.model, sent.size
        if journal.state.created.strict_cost and model.cost_ceiling(Tokens()) is None:
            raise ModelError("Its price is unknown, so max_cost cannot be kept. Give the model a price.")
        async with self._ledger.reserve(model, size, request.settings.max_output_tokens) as allowance:
            if allowance.limited_by:
                settings = request.settings.model_copy(update={"max_output_tokens": allowance.output})
                request = replace(request, settings=settings, hard_limit=True)
            self._start(step)
            await journal.commit()
            async with self._router.slot(model, size):
                journal.check()
                if len(journal.state.messages) > step.told and not step.asked:
                    raise Outdated
                reply = await self._complete(sent, request, step)
            if journal.state.steps[step.position].result:  # Another model replied a moment sooner.
                return
            for slower in step.asked:
                self._abandon(slower, step, f"{model.name} replied first.")
            message = _tidy(reply.message, step, self._sealed)
            tokens = reply.tokens or Tokens(input=size, output=size_of(message), estimated=True)
            journal.record(
                StepFinished(
                    position=step.position,
                    model=model.name,
                    why=why,
                    finish=reply.finish,
                    **_spending(model, tokens, reply.cost),
                    message=message,
                    logprobs=reply.logprobs and {k: v for k, v in reply.logprobs.items() if math.isfinite(v)},
                )
            )
        if reply.finish == "length" and allowance.limited_by:
            raise self._ledger.spent(allowance.limited_by)

    def _abandon(self, sent: SentRequest, step: StepRequest, detail: str) -> None:
        model, text = sent.model.name, "".join(sent.streamed.get("text", ())) or None
        self._journal.record(
            StepFailed(
                position=step.position,
                model=model,
                fault="transient",
                detail=detail,
                text=text,
                **sent.estimate(),
            )
        )

    async def _complete(self, sent: SentRequest, request: Request, step: StepRequest) -> Reply:
        position, readers = step.position, self._journal.delta_readers()
        model, streamed = sent.model, sent.streamed

        def piece(kind: Channel, text: str) -> Delta:
            if kind != "text" or (answer := step.answer) is None or not answer.is_the_tasks:
                return Delta(kind=kind, position=position, text=text)
            pieces, count = streamed[kind], len(streamed[kind])
            return AnswerDelta(
                kind=kind,
                position=position,
                text=text,
                read=lambda: answer.output.so_far("".join(pieces[:count])),
            )

        def send(delta: Delta) -> None:
            for read in readers:
                read(delta)

        def take_over() -> None:
            """Readers that are new to this reply are first given what they missed."""
            earlier = set(readers) if step.streaming is streamed else set()
            step.streaming, readers[:] = streamed, self._journal.delta_readers()
            for read in set(readers) - earlier:
                for kind, pieces in streamed.items():
                    read(piece(kind, "".join(pieces)))

        def on_delta(channel: Channel, text: str) -> None:
            text = fix_surrogates(text)
            if is_heard := step.streaming is None or step.streaming is streamed:
                take_over()
            streamed.setdefault(channel, []).append(text)
            if is_heard:
                send(piece(channel, text))

        step.asked.append(sent)
        try:
            reply = await model.complete(
                request, on_delta if readers or self._journal.expects_reader() else None
            )
        except asyncio.CancelledError:
            state = self._journal.state
            if state.run is not None and not state.steps[position].result:  # Or the winner has recorded it.
                self._abandon(sent, step, "The request was abandoned.")
            raise
        except Exception as error:
            if step.streaming is streamed:
                step.streaming = None
                send(Delta(kind="reset", position=position))
            if isinstance(error, ModelError):
                raise
            log_exception(
                f"task {self._journal.task_id}: the model {model.name}", error, self._journal.secrets
            )
            fault: ModelFault = "transient" if is_transient(error) else "rejected"
            raise ModelError(f"The request raised {type(error).__name__}.", fault) from None
        finally:
            step.asked.remove(sent)
        if step.streaming is not streamed and not self._journal.state.steps[position].result:
            if step.streaming is not None:
                readers[:] = self._journal.delta_readers()
                send(Delta(kind="reset", position=position))
            take_over()
        return reply

    def _sealed(self, call: ToolCall) -> ToolCall:
        meant = unwrapped(call)
        if meant.problem and not call.problem:
            return meant
        if (spec := self.spec_of(meant.name)) is None or not spec.marks_secrets:
            return call
        sealed = conceal(self._journal, spec, meant.arguments)
        arguments = sealed if meant is call else {"tool": meant.name, "arguments": sealed}
        return call.model_copy(update={"arguments": arguments})

    def _check_steps(self, step: StepRequest) -> None:
        state = self._journal.state
        if step.position not in state.steps and state.own_steps >= state.budget.max_steps:
            raise self._ledger.spent("max_steps")

    def _start(self, step: StepRequest) -> None:
        if step.started:
            return
        self._check_steps(step)
        step.started = True
        self._journal.record(
            StepStarted(
                position=step.position,
                label=step.label,
                role=step.role,
                warnings=tuple(step.warnings) or None,
                notice=" ".join(step.warnings.values()) or None,
                told=step.told or None,
                final=step.final or None,
            )
        )

    def _window(self, model: Model) -> int:
        return min(model.context_window, self._journal.state.windows.get(model.name, model.context_window))


def _spending(model: Model, tokens: Tokens, stated: float | None = None) -> dict[str, Any]:
    cost = model.cost(tokens) if stated is None else stated
    return {
        "tokens": tokens,
        "cost": cost,
        "cost_ceiling": model.cost_ceiling(tokens) if cost is None else None,
    }


def _blame(model: Model, error: ModelError) -> str:
    return str(error) if model.name in str(error) else f"{model.name}: {error}"


def _tidy(message: Message, step: StepRequest, seal: Callable[[ToolCall], ToolCall]) -> Message:
    """Whatever the adapter gave: text that can be stored, a true origin, and a distinct id on every call."""
    if len(message.calls) > MAX_CALLS_PER_REPLY:
        raise ModelError(f"The reply has {len(message.calls):,} calls; the limit is {MAX_CALLS_PER_REPLY:,}.")
    parts: list[Part] = []
    ids: set[str] = set()
    for part in message.parts:
        if isinstance(part, Text):
            part = Text(text=fix_surrogates(part.text), origin="model")
        elif isinstance(part, Reasoning):
            part = Reasoning(text=fix_surrogates(part.text))
        elif isinstance(part, ToolCall):
            ids.add(id := step.call_ids.distinct(part.id, step.position, ids))
            part = seal(make_storable(part, id))
        parts.append(part)
    return Message(role="assistant", parts=tuple(parts))
