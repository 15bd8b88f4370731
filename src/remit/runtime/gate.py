"""The one way for a tool to run.

    look up -> validate -> authorise -> reserve budget -> record intent -> execute -> record outcome

`propose` takes a call through the first four, and records it under an id. `carry_out` moves calls on from
whatever state the journal has them in, so the first run and every resume take the same path. It needs only
their ids, and returns those that must wait. The first three checks are verdict.py, and the last three
are one attempt, in tool_calls/attempts.py.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeAlias

from remit.core.batch import Batch, calls_under, has_failed
from remit.core.caller import Caller, TaskContext
from remit.core.calls import CallState
from remit.core.events import CallEscalated, CallFinished, CallProposed
from remit.core.messages import ToolCall, make_storable
from remit.core.once import generated, without
from remit.core.policy import Policy
from remit.core.retries import delay_after
from remit.core.state import BRIEF
from remit.core.task import Call, view_call
from remit.core.tool import Tool, declared
from remit.core.values import as_text, digest, shorten
from remit.runtime.concurrency.branches import settle_all
from remit.runtime.interrupts import Suspend, mismatch
from remit.runtime.journal.writer import Journal
from remit.runtime.secret_arguments import CannotUnseal, conceal, unseal
from remit.runtime.tool_calls.approvals import Approvals
from remit.runtime.tool_calls.attempts import Attempts, lost_attempt, overtaken
from remit.runtime.tool_calls.authority import Authority
from remit.runtime.tool_calls.reconcile import reconcile
from remit.runtime.tool_calls.repeats import Elsewhere, Repeats
from remit.runtime.verdict import Rules, Verdict, bar, draft, verdict

Delegate: TypeAlias = Callable[[CallState], Awaitable[CallFinished | None]]
"""Runs a call whose tool is another agent. None if that has to wait for a person."""

MAX_DENIALS = 2000
"""Limit on proposed calls, beyond twice `max_tool_calls`: {MAX_DENIALS}. Past it: the task fails."""
MAX_INTERRUPTIONS = 5
"""A crash is not the call's fault, so it costs no retry. But one call that crashes every process must end.

Limit on crashes during one call that is safe to retry: {MAX_INTERRUPTIONS}. Past it: it is not tried again.
"""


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
        recheck: Callable[[], Awaitable[Caller]] | None = None,
        is_ours: Callable[[CallState], bool] = lambda call: True,
    ) -> None:
        """`tools` holds only what this task may see. `recheck` gives the caller with today's authority."""
        self._journal, self._state, self._tools, self._policy = journal, journal.state, tools, policy
        self._caller, self._recheck = task.caller, recheck
        self._attempts = Attempts(journal, task)
        self._approvals = Approvals(journal, self._attempts)
        self._repeats = Repeats(journal, tools, is_ours)
        self._authority = Authority(journal)
        self._is_contested = False
        """An intent was turned away in this run, so a look at the caps is likely to spare another."""

    def prepare(self, call: ToolCall) -> ToolCall:
        """The call as the journal can hold it, with any secret argument sealed."""
        call, tool = make_storable(call, call.id), self._tools.get(call.name)
        if tool is None or not tool.spec.marks_secrets:
            return call
        return call.model_copy(update={"arguments": conceal(self._journal, tool.spec, call.arguments)})

    async def propose(
        self,
        position: str,
        proposal: ToolCall,
        step: int | None = None,
        terms: Terms = Terms(),
        ahead: Sequence[str] = (),
        batch: str | None = None,
    ) -> str:
        """Record a prepared call with its verdict, unless the position has it already. Gives the call's id.

        `ahead` are the calls that came before it in its reply, which is a `step` or a gated task's `batch`.
        """
        state = self._state
        if position in state.call_ids:
            recorded = state.calls[state.call_ids[position]]
            if not self.is_same(recorded, proposal):
                raise mismatch(position, f"call {proposal.name}", "the same call with other arguments")
            return recorded.id
        tool = self._tools.get(proposal.name)
        found, details = await self._judge(position, proposal, step or batch, terms, ahead)
        event = CallProposed(
            position=position,
            call=f"c{len(state.calls) + 1}",
            step=step,
            batch=batch,
            loop_id=proposal.id if batch else None,
            tool=proposal.name,
            verdict=found.kind,
            code=found.code,
            undoable=(tool and tool.can_undo) or None,
            arguments=found.arguments,
            proposed=None if found.arguments == proposal.arguments else digest(proposal.arguments, 8),
            **(declared(tool.spec, found.arguments) if tool else {}),
            **{"message": found.message, **details},
        )
        # A person may see it from now on, so a power cut must not free its id for another call.
        self._journal.record(event, durable=found.kind == "ask")
        return event.call

    def is_same(self, call: CallState, proposal: ToolCall) -> bool:
        """Whether the call was recorded for a prepared proposal just like this one."""
        recorded, redact = call.proposal, self._journal.secrets.redact  # A key may not have been held then.
        return recorded.tool == proposal.name and (
            proposal.arguments == recorded.arguments
            or redact(proposal.arguments) == redact(recorded.arguments)
            or recorded.proposed == digest(proposal.arguments, 8)
        )

    async def carry_out(
        self,
        ids: Sequence[str],
        batch: Batch,
        delegate: Delegate | None = None,
        is_at_hand: Callable[[CallState], bool] = lambda call: True,
    ) -> list[CallState]:
        """Settle every call that needs neither a person nor more time, and give the others.

        Reads that are next to each other run together, and effects in turn. A call whose tool is not at hand
        waits too.
        """
        calls, waiting, fatal = [self._state.calls[id] for id in ids], list[CallState](), False
        tools = (self._tools.get(call.proposal.tool) for call in calls)
        batch.once.update(name for tool in tools if tool for name in tool.spec.once or ())
        for group in _groups(calls):
            first = group[0]
            if first.is_effect and not first.settled and not fatal:
                await self._heed_failures(first, batch)
            if not first.is_effect or not (fatal or any(batch.depends(first, other) for other in waiting)):
                await settle_all([self._advance(call, delegate, is_at_hand) for call in group])
            elif not fatal:
                await self.foresee(first)
            for call in group:
                if not call.settled:
                    waiting.append(call)
                elif has_failed(call, self._state):
                    batch.failed.append(call.id)
                fatal |= call.error is not None and call.error.then == "fail"  # It is about to end the task.
        return waiting

    def permits(self, name: str) -> bool:
        return name in self._tools and not bar(self._tools[name].spec, self._policy, self._caller)

    def drop(self, position: str) -> None:
        """Close the open calls of a branch that will not go on."""
        for call in list(calls_under(self._state, position)):
            if not call.settled:
                self.close(call, "not_run", "Its branch was dropped.")

    def close(self, call: CallState, code: str | None, message: str | None) -> None:
        self._journal.record(CallFinished(call=call.id, outcome="failed", code=code, message=message))

    # From a proposal to its verdict

    async def _judge(
        self, position: str, proposal: ToolCall, reply: int | str | None, terms: Terms, ahead: Sequence[str]
    ) -> tuple[Verdict, dict[str, Any]]:
        """The policy's verdict, as the task so far changes it; and what else is recorded with the call."""
        state, most = self._state, self._state.budget.max_tool_calls
        # Denied calls cost no budget, but a pattern that retries one for ever must still end.
        if len(state.calls) >= 2 * most + MAX_DENIALS:
            return Verdict(
                "deny", proposal.arguments, "max_tool_calls", "The task has proposed too many calls."
            ), {}
        if (found := verdict(proposal, self._rules(), state)).kind == "deny":
            return found, {}
        tool, arguments = self._tools[proposal.name], self._journal.secrets.redact(found.arguments)
        found = await self._with_evidence(found, tool, position)
        spec, earlier, details = tool.spec, None, _grounds(found)
        details["generated"] = made_up = (
            tuple(generated(proposal.arguments, arguments, spec.parameters)) or None
        )
        if spec.effect != "read":
            if terms.read_only:
                return Verdict(
                    "deny", found.arguments, "read_only", "Only tools that read can be used at this point."
                ), {}
            intended = without(arguments, made_up or ())
            elsewhere = await self._repeats.elsewhere(spec, intended)
            earlier = self._repeats.find(spec, intended, elsewhere, ahead=[state.calls[id] for id in ahead])
            earlier = earlier or self._repeats.among(terms.done, spec, intended)
            if not earlier and state.created.gated and spec.is_counted:
                # Its loop goes on past an unknown outcome, and a second try may differ from the first.
                doubtful = [view_call(call) for call in state.open_calls() if call.in_doubt]
                earlier = self._repeats.among(doubtful, spec, intended)
        if earlier and (same := earlier.call):
            is_new_turn = state.created.gated and same.heard < state.steered
            is_meant = is_new_turn or self._repeats.was_turned_down(same, reply)
            if (same.id in ahead or same.was_made) and not is_meant:
                return Verdict("deny", found.arguments), {**details, "duplicate_of": same.id}
            if same.in_flight and found.kind == "allow":  # Another branch has it: see when its turn comes.
                earlier = None
        by_policy = found.kind
        if earlier:
            found = replace(
                found, kind="ask", message=" ".join(filter(None, [earlier.warning, found.message]))
            )
        if found.kind == "ask":
            call = draft(spec, arguments, state.provenance.now, made_up)
            details |= await self._approvals.request(
                tool, call, found.message, earlier.name if earlier else None, replace(found, kind=by_policy)
            )
        if state.calls_reserved >= most:
            return Verdict(
                "deny", found.arguments, "max_tool_calls", "The task has used all its tool calls."
            ), {}
        if spec.effect != "read":
            details["occurrence"] = self._repeats.occurrence(spec.name, intended)
        return found, details

    async def _with_evidence(
        self, found: Verdict, tool: Tool, position: str, moment: int | None = None
    ) -> Verdict:
        """Most verdicts need none, so it is gathered only for a call that would ask."""
        if found.kind != "ask" or not found.targets:
            return found
        evidence = await self._authority.gather(tool.spec, found, position)
        if not evidence.known and not evidence.remembered:
            return found
        call = ToolCall(name=tool.spec.name, arguments=found.arguments)
        return verdict(call, self._rules(), self._state, moment=moment, normalised=True, evidence=evidence)

    # From a verdict to an outcome

    async def _heed_failures(self, call: CallState, batch: Batch) -> None:
        """After a failure, an effect runs only if a person approves it later than that."""
        if self._has_begun(call) or call.proposal.duplicate_of:
            return
        if (failure := batch.failure_before(call, self._state)) is None:
            return
        if call.request is None:
            advice = "Propose it again if it is still right."
            self.close(call, "not_run", f"It was not made, because it was to follow {failure.what}. {advice}")
        elif call.decided_at < failure.at if call.decision else "earlier_failure" not in call.causes:
            tool, why = self._tools.get(call.proposal.tool), f"It was planned to follow {failure.what}."
            await self._approvals.reopen(tool, call, "earlier_failure", why)

    async def foresee(self, call: CallState) -> None:
        """A call that is held up, and already past its cap, asks now: all can then be decided at once."""
        tool = self._tools.get(call.proposal.tool)
        is_untouched = not (call.settled or call.request or call.attempts or call.proposal.duplicate_of)
        if tool and is_untouched and self._policy.mandates_for(tool.spec):
            now = await self._with_evidence(
                self._verdict_now(call), tool, call.proposal.position, call.moment
            )
            await self._is_over_cap(call, now)

    async def _is_over_cap(self, call: CallState, now: Verdict) -> bool:
        wanted = self._authority.charges(now.mandates, call) if now.kind == "allow" else {}
        if why := await self._authority.cap_missed(wanted):
            await self._approvals.reopen(self._tools[call.proposal.tool], call, "cap", why, found=now)
        return why is not None

    async def _advance(
        self, call: CallState, delegate: Delegate | None, is_at_hand: Callable[[CallState], bool]
    ) -> None:
        """Take one call from state to state, until it is settled or only a person can move it."""
        if call.proposal.duplicate_of and not call.settled:
            self._turn_down(call, self._state.calls[call.proposal.duplicate_of])
        elif not call.settled and not call.needs_approval:
            async with self._turn_of(call):
                while not call.settled and not call.needs_approval and is_at_hand(call):
                    if not await self._move(call, delegate):
                        break
        if any(not attempt.stopped for attempt in call.attempts):
            await self._journal.commit()  # A late result may be racing ours. The pattern must see the winner.

    async def _move(self, call: CallState, delegate: Delegate | None) -> bool:
        """One change of state. False if the call can go no further in this run."""
        if self._recheck:
            self._caller = await self._recheck()
            self._attempts = self._attempts.acting_for(self._caller)
            if call.settled:
                return False
        self._journal.check()
        if call.in_flight:  # An earlier run recorded the intent, and no outcome.
            self._journal.record(lost_attempt(call, "interrupted"))
        elif call.in_doubt:
            return await self._clear_doubt(call)
        elif await self._is_asleep(call):
            return False
        elif not call.proposal.delegated and (why := overtaken(call, self._state)):
            self.close(call, "not_run", why)
        elif (now := self._verdict_now(call)).kind == "deny":
            self.close(call, now.code, now.message)
        elif call.attempts and not self._may_retry(call):
            last = call.error or call.attempts[-1].result
            assert last is not None
            self.close(call, last.code, last.message)
        elif not call.proposal.delegated:
            await self._start(call, now)
        elif self._has_begun(call) or not await self._asks_after_all(call, now):
            assert delegate is not None
            if finished := await delegate(call):
                self._journal.record(finished)
            return False
        return True

    async def _is_asleep(self, call: CallState) -> bool:
        """A deferred read is, until its time comes or the user has something to say."""
        io, state = self._journal.io, self._state
        if call.deferred is None or (until := call.deferred.until) is None:
            return False
        if state.steered > call.heard or until <= await io.read(io.store.now):
            return False
        self._journal.alarms.append(until)
        return True

    async def _start(self, call: CallState, now: Verdict) -> None:
        """Make an attempt, unless the call has become a repeat, or must ask after all."""
        tool = self._tools[call.proposal.tool]
        elsewhere = await self._repeats.elsewhere(tool.spec, call.intended)
        earlier = self._repeats.find(tool.spec, call.intended, elsewhere, but=call.id)
        if earlier is None or earlier.name == call.repeat_of:
            now = await self._with_evidence(now, tool, call.proposal.position, call.moment)
            if await self._asks_after_all(call, now) or (
                self._is_contested and await self._is_over_cap(call, now)
            ):
                return
            attempts, charges = len(call.attempts), tuple(self._authority.charges(now.mandates, call))
            grounds = {k: v for k, v in _grounds(now).items() if v != getattr(call.proposal, k)}
            if not call.decision and now.evidence.remembered:
                grounds |= {"under": "remembered", "given_by": now.evidence.given_by}
            elif not call.decision and now.mandates:
                grounds["under"] = "mandate"
            await self._attempt(call, elsewhere, charges=charges or None, **grounds)
            self._is_contested |= len(call.attempts) == attempts
        elif earlier.call and earlier.call.was_made and _is_unseen_copy(call, earlier.call):
            self._turn_down(call, earlier.call)
        else:
            await self._approvals.reopen(tool, call, "repeat", earlier.warning, earlier.name)

    async def _asks_after_all(self, call: CallState, now: Verdict) -> bool:
        tool = self._tools[call.proposal.tool]
        lapse = await self._approvals.lapse(tool, call)
        if lapse is None and now.kind == "ask":
            lapse = (
                "policy",
                f"What allowed this call has changed, and it now asks. {now.message or ''}".strip(),
            )
        elif lapse is None and call.decision and len(call.votes) < now.approvers:
            lapse = (
                "policy",
                f"The policy has changed, and now wants {now.approvers} approvers for this call.",
            )
        if lapse:
            await self._approvals.reopen(tool, call, *lapse, found=now)
        return lapse is not None

    async def _clear_doubt(self, call: CallState) -> bool:
        """An effect may have happened. False if only a person can say."""
        is_deferred = call.error is not None and call.error.code in ("deferred", "deferred_effect")
        if not is_deferred and self._verdict_now(call).kind != "deny":
            tool, doubtful = self._tools[call.proposal.tool], [a for a in call.attempts if a.in_doubt]
            is_safe = tool.spec.idempotent and all(attempt.idempotent for attempt in doubtful)
            is_safe &= not overtaken(call, self._state)  # It may not have happened, nor be wanted any more.
            if is_safe and self._may_retry(call) and not await self._approvals.has_changed(tool, call):
                await self._attempt(call, Elsewhere())
                return True
            had_hook = tool.can_reconcile and all(attempt.reconcile_after for attempt in doubtful)
            if had_hook and await reconcile(self._journal, self._attempts, tool, call):
                return True
        if not call.escalated:
            self._journal.record(CallEscalated(call=call.id))
        return False

    async def _attempt(self, call: CallState, elsewhere: Elsewhere, **authority: Any) -> None:
        attempts = self._attempts  # For the caller as authorised, whatever another branch's recheck finds.
        if call.error and call.error.code != "interrupted":
            await asyncio.sleep(delay_after(len(call.attempts)))
        await attempts.make(self._tools[call.proposal.tool], call, elsewhere, **authority)

    def _verdict_now(self, call: CallState) -> Verdict:
        """Days may have passed since the first one, and with them a new release of the agent."""
        tool = self._tools.get(call.proposal.tool)
        if tool is None:
            raise Suspend("setup_error", f"The agent no longer has the tool {call.proposal.tool}.")
        if tool.spec.fingerprint != call.proposal.fingerprint:
            why = "The tool changed after this call was proposed. It was not made."
            return Verdict("deny", call.arguments, "tool_changed", why)
        try:
            unseal(tool.spec, call.arguments, self._state.created.nonce)
        except CannotUnseal as error:
            raise Suspend("setup_error", f"Call {call.id} cannot be made: {error}.") from None
        stored, approved = ToolCall(name=tool.spec.name, arguments=call.arguments), call.decision is not None
        return verdict(
            stored, self._rules(), self._state, moment=call.moment, normalised=True, approved=approved
        )

    def _turn_of(self, call: CallState) -> AbstractAsyncContextManager[object]:
        """Branches that want the same effect take turns, so that the second sees what became of the first."""
        tool = self._tools.get(call.proposal.tool)
        slot = self._repeats.identity(tool.spec, call).slot if tool and tool.spec.is_counted else call.id
        return self._journal.turns.setdefault(slot, asyncio.Lock())

    def _turn_down(self, call: CallState, same: CallState) -> None:
        if not same.was_made or (same.edited and same.reply == call.reply):
            became = "was changed by a person" if same.was_made else "did not succeed"
            self.close(call, "not_run", f"It was not made. It is the same as call {same.id}, which {became}.")
            return
        other = "" if same.intended == call.intended else f" with {shorten(as_text(same.arguments), 500)}"
        advice = "If it really is needed a second time, propose it again, and a person will decide."
        result = shorten(view_call(same).text, 1000)
        self.close(
            call,
            "already_done",
            f"This was done already{other}, and was not done again. {advice} It gave: {result}",
        )

    def _may_retry(self, call: CallState) -> bool:
        interrupted = sum(a.result is not None and a.result.code == "interrupted" for a in call.attempts)
        retries = len(call.attempts) - interrupted - call.deferrals
        return retries <= self._state.budget.max_retries and interrupted < MAX_INTERRUPTIONS

    def _has_begun(self, call: CallState) -> bool:
        return bool(call.attempts) or f"{call.proposal.position}.{BRIEF}" in self._state.values

    def _rules(self) -> Rules:
        return Rules(self._tools, self._policy, self._caller, self._journal.secrets)


def _grounds(found: Verdict) -> dict[str, Any]:
    """What the journal keeps of a verdict's evidence."""
    return {
        "known": tuple(found.evidence.known) or None,
        "remembered": tuple(found.evidence.remembered) or None,
    }


def _is_unseen_copy(call: CallState, same: CallState) -> bool:
    """Whether it can be turned down with no word to a person, and nothing lost."""
    return not call.request and not call.attempts and call.intended == same.intended


def _groups(calls: Sequence[CallState]) -> Iterator[list[CallState]]:
    for is_effect, group in groupby(calls, lambda call: call.is_effect):
        neighbours = list(group)
        yield from [[call] for call in neighbours] if is_effect else [neighbours]
