"""The one way for a tool to run.

look up -> validate -> authorise -> reserve budget -> record intent -> execute -> record outcome

`judge` takes a call through the first four and records the verdict. `carry_out` moves judged calls on from
whatever state the journal has them in, so the first run and every resume take the same path. The last three
are one attempt, in calling/attempts.py.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from remit.core import guard
from remit.core.backoff import delay_after
from remit.core.caller import Caller, TaskContext
from remit.core.calls import CallState
from remit.core.errors import did_you_mean
from remit.core.events import CallEscalated, CallFinished, CallProposed
from remit.core.messages import ToolCall
from remit.core.policy import Policy
from remit.core.task import Call
from remit.core.tool import OWN_TOOLS, Tool, declared
from remit.core.values import digest, shorten
from remit.runtime.calling.attempts import Attempts, lost_attempt
from remit.runtime.calling.reconcile import reconcile
from remit.runtime.checks import Denied, authorise, bar, validate
from remit.runtime.concurrency.branches import settle_all
from remit.runtime.journal.writer import Journal
from remit.runtime.sealing import CannotUnseal, unseal
from remit.runtime.unwind import Park, Pause

Delegate: TypeAlias = Callable[[Tool, CallState], Awaitable[CallFinished]]

MAX_DENIALS = 2000
MAX_INTERRUPTIONS = 5
"""A crash is not the call's fault, so it costs no retry. But one call that crashes every process must end."""


@dataclass(frozen=True)
class Terms:
    """What a branch may do, over and above the policy."""

    read_only: bool = False
    done: tuple[Call, ...] = ()
    """Effects that must not be made again."""


class Gate:
    def __init__(
        self,
        journal: Journal,
        tools: Mapping[str, Tool],
        policy: Policy,
        task: TaskContext,
        recheck: Callable[[], Awaitable[Caller]] | None,
    ) -> None:
        """`tools` holds only what this task may see. `recheck` gives the caller with today's authority."""
        self._journal, self._tools, self._policy = journal, tools, policy
        self._caller, self._recheck = task.caller, recheck
        self._attempts = Attempts(journal, task)

    def judge(self, position: str, proposal: ToolCall, step: int | None, terms: Terms) -> None:
        """Record the call with its verdict: allow, ask or deny. The first check that fails decides."""
        state = self._journal.state
        tool, arguments = self._tools.get(proposal.name), proposal.arguments
        code = message = None
        try:
            # Denied calls cost no budget, but a pattern that retries one for ever must still end.
            if len(state.calls) >= 2 * state.created.budget.max_tool_calls + MAX_DENIALS:
                raise Denied("max_tool_calls", "The task has proposed too many calls.")
            if tool is None:
                hint = did_you_mean(proposal.name, self._tools.keys() - OWN_TOOLS)
                raise Denied("unknown_tool", f'There is no tool "{proposal.name}"{hint}')
            if proposal.problem is not None:
                raise Denied("invalid_parameters", proposal.problem)
            arguments = validate(tool, arguments, state.created.nonce)
            verdict = authorise(tool.spec, self._policy, self._caller, arguments)
            if terms.read_only and tool.spec.effect != "read":
                raise Denied("read_only", "Only tools that read can be used at this point.")
            for done in terms.done:
                if done.tool == proposal.name and tool.spec.aim(done.arguments) == tool.spec.aim(arguments):
                    raise Denied(
                        "already_done", f"This was done earlier, and gave: {shorten(done.text, 1000)}"
                    )
            if state.calls_reserved >= state.created.budget.max_tool_calls:
                raise Denied("max_tool_calls", "The task has used all its tool calls.")
        except Denied as denial:
            verdict, code, message = "deny", denial.code, str(denial)
        event = CallProposed(
            position=position,
            call=f"c{len(state.calls) + 1}",
            step=step,
            tool=proposal.name,
            verdict="allow" if verdict == "guarded" else verdict,
            code=code,
            message=message,
            arguments=arguments,
            proposed=None if arguments == proposal.arguments else digest(proposal.arguments, 8),
            **(declared(tool.spec, arguments) if tool else {}),
        )
        if verdict == "guarded":
            call = CallState(self._journal.secrets.redact_event(event), state.provenance.now)
            if why := guard.objection(self._tools[proposal.name].spec, call, state.provenance):
                event = event.model_copy(update={"verdict": "ask", "message": why})
        # A person may see it from now on, so a power cut must not free its id for another call.
        self._journal.record(event, durable=event.verdict == "ask")

    def permits(self, name: str) -> bool:
        return name in self._tools and not bar(self._tools[name].spec, self._policy, self._caller)

    async def carry_out(self, ids: Sequence[str], delegate: Delegate) -> None:
        """Settle every call that needs no person. Reads next to each other run together, effects in turn."""
        blocked = derailed = False
        for batch in self._batches(ids):
            first = self._call(batch[0])
            if first.is_effect and blocked:
                continue
            if first.is_effect and derailed and first.proposal.verdict == "allow" and not first.settled:
                self._close(first, "not_run", "It was not made, because an earlier call was stopped.")
            await settle_all([self._advance(id, delegate) for id in batch])
            for call in map(self._call, batch):
                blocked |= self._blocks(call)
                derailed |= self._derails(call)

    def drop(self, position: str) -> None:
        """Close the open calls of a branch that will not go on."""
        for call in self._under(position):
            if not call.settled:
                self._close(call, "not_run", "Its branch was dropped.")

    def _batches(self, ids: Sequence[str]) -> Iterator[list[str]]:
        for is_effect, group in groupby(ids, lambda id: self._call(id).is_effect):
            neighbours = list(group)
            yield from [[id] for id in neighbours] if is_effect else [neighbours]

    def _blocks(self, call: CallState) -> bool:
        """Whether later effects must wait: it needs a person, or it is about to end the task."""
        return not call.settled or (call.error is not None and call.error.then == "fail")

    def _derails(self, call: CallState) -> bool:
        """Whether the model planned later effects on a belief that a person has upset, or is about to."""
        if call.error and (call.error.code == "rejected" or call.error.then == "ask"):
            return True
        inner = self._under(call.proposal.position) if call.proposal.delegated else []
        return any(c.decision and not c.decision.approved for c in inner)

    async def _advance(self, id: str, delegate: Delegate) -> None:
        """Take one call from state to state, until it is settled or only a person can move it."""
        while not (call := self._call(id)).settled and not call.needs_approval:
            if self._recheck:
                self._caller = await self._recheck()
                self._attempts = self._attempts.acting_for(self._caller)
                if (call := self._call(id)).settled:
                    break
            self._journal.check()
            if call.in_flight:  # An earlier run recorded the intent, and no outcome.
                self._journal.record(lost_attempt(call, "interrupted"))
            elif call.in_doubt:
                if not await self._clear_doubt(call):
                    break
            elif denial := self._objection(call):
                self._close(call, denial.code, str(denial))
            elif call.proposal.delegated:
                with suppress(Pause):  # The call stays open, like one that waits for approval.
                    self._journal.record(await delegate(self._tools[call.proposal.tool], call))
                break
            elif self._may_retry(call):
                await self._attempt(call)
            else:
                assert call.error is not None
                self._close(call, call.error.code, call.error.message)
        if any(not attempt.stopped for attempt in call.attempts):
            await self._journal.commit()  # A late result may be racing ours. The pattern must see the winner.

    async def _clear_doubt(self, call: CallState) -> bool:
        """An effect may have happened. False if only a person can say."""
        if not self._objection(call):
            tool = self._tools[call.proposal.tool]
            if tool.spec.idempotent and self._may_retry(call):
                await self._attempt(call)
                return True
            if tool.can_reconcile and await reconcile(self._journal, self._attempts, tool, call.id):
                return True
        if not self._call(call.id).escalated:
            self._journal.record(CallEscalated(call=call.id))
        return False

    async def _attempt(self, call: CallState) -> None:
        attempts = self._attempts  # For the caller as authorised, whatever another branch's recheck finds.
        if call.error and call.error.code != "interrupted":
            await asyncio.sleep(delay_after(len(call.attempts)))
        await attempts.make(self._tools[call.proposal.tool], call.id)

    def _objection(self, call: CallState) -> Denied | None:
        """Days may have passed since the verdict, and with them a new release of the agent."""
        tool = self._tools.get(call.proposal.tool)
        if tool is None:
            raise Park("setup_error", f"The agent no longer has the tool {call.proposal.tool}.")
        if tool.spec.fingerprint != call.proposal.fingerprint:
            return Denied("tool_changed", "The tool changed after this call was proposed. It was not made.")
        state = self._journal.state
        try:
            unseal(tool.spec, call.arguments, state.created.nonce)
            rule = authorise(tool.spec, self._policy, self._caller, call.arguments)
        except CannotUnseal as error:
            raise Park("setup_error", f"Call {call.id} cannot be made: {error}.") from None
        except Denied as denial:
            return denial
        if call.proposal.verdict != "allow" or call.attempts:
            return None
        if rule == "ask" or (rule == "guarded" and guard.objection(tool.spec, call, state.provenance)):
            return Denied("not_run", "This call now needs approval, so it was not made. Propose it again.")
        return None

    def _may_retry(self, call: CallState) -> bool:
        interrupted = sum(a.result is not None and a.result.code == "interrupted" for a in call.attempts)
        retries = len(call.attempts) - interrupted
        return retries <= self._journal.state.created.budget.max_retries and interrupted < MAX_INTERRUPTIONS

    def _close(self, call: CallState, code: str, message: str) -> None:
        self._journal.record(CallFinished(call=call.id, outcome="failed", code=code, message=message))

    def _under(self, position: str) -> list[CallState]:
        return [
            c for c in self._journal.state.calls.values() if c.proposal.position.startswith(f"{position}.")
        ]

    def _call(self, id: str) -> CallState:
        return self._journal.state.calls[id]
