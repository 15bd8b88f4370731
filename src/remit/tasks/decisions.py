"""What people decide, as events. Each function gives None if the same decision is already there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from remit.core.budget import Budget
from remit.core.calls import CallState
from remit.core.errors import DecisionError, did_you_mean
from remit.core.events import (
    BudgetChanged,
    CallDecided,
    CallResolved,
    CancelRequested,
    QuestionAnswered,
    TaskPurged,
    TaskTold,
    UndoRequested,
)
from remit.core.messages import ToolCall
from remit.core.once import Paths, generated, loosely, unchanged
from remit.core.remembered import DAYS
from remit.core.state import QuestionState, State
from remit.core.task import Pending
from remit.core.undo import standing
from remit.core.values import Json
from remit.runtime.agent_spec import AgentSpec
from remit.runtime.verdict import Rules, Verdict, verdict

Calls: TypeAlias = str | Pending | Sequence[str | Pending]
"""One call or several: each by its id, or as its pending item, which also gives the revision."""
Remember: TypeAlias = bool | Sequence[dict[str, Json]] | None
MAX_AT_ONCE = 10_000
"""Limit on calls in one `approve` or `reject`: {MAX_AT_ONCE}. Past it: `DecisionError`.

Limit on calls that one request decides, or names for an undo: {MAX_AT_ONCE}. Past it: 422.
"""
MAX_MESSAGES = 1000
"""Limit on messages told to one task: {MAX_MESSAGES}. Past it: `DecisionError`."""


def each_of(
    calls: Calls, decide: Callable[[State, str, int | None, str], CallDecided | None]
) -> Callable[..., Iterator[CallDecided | None]]:
    """`decide` takes the state, a call's id and revision, and who decides."""
    items: list[Any] = list(calls) if isinstance(calls, list | tuple) else [calls]
    if len(items) > MAX_AT_ONCE:
        raise DecisionError(f"At most {MAX_AT_ONCE:,} calls can be decided at once.")
    named = [(each.id, each.revision) if isinstance(each, Pending) else (each, None) for each in items]
    return lambda state, by: (decide(state, id, revision, by) for id, revision in named)


def approve(
    state: State,
    id: str,
    by: str,
    arguments: dict[str, Json] | None,
    agent: AgentSpec | None,
    revision: int | None = None,
    remember: Remember = None,
    remember_days: float = DAYS,
) -> CallDecided | None:
    call = _call(state, id)
    if revision in call.voided:  # The same approval again. It does not answer what the call has asked since.
        return None
    _require_as_shown(call, by, revision)
    edit, made_up = None, None
    if arguments is not None:
        edit, made_up = _check_edit(state, call, arguments, agent)
        arguments = edit.arguments
    if call.decision and call.decision.approved:
        # A plain approval is of the arguments as they were shown, which an edit may have replaced.
        if revision is None:
            stands = call.decision.arguments is None or by in call.approved_by
        else:
            stands = call.decision.arguments is None and revision == call.revision
        if stands if arguments is None else arguments == call.arguments:
            return None
    _require_undecided(state, call)
    offered = call.request.rememberable if call.request and call.shown == call.arguments else None
    if edit is None or arguments == call.arguments:
        if loosely(by) in map(loosely, call.approved_by):  # Nobody votes twice.
            return None
        arguments = approvers = made_up = None
    elif call.attempts:  # Its idempotency key, and any late result, belong to the arguments that were sent.
        raise DecisionError(
            f"{_named(call)} has been tried with these arguments, so it cannot be edited. "
            "Approve it as it is, or reject it and say what to change."
        )
    else:
        approvers, remember = edit.approvers if edit.approvers > 1 else None, bool(remember)
        offered = edit.rememberable if offered else None
    kept = _to_remember(call, remember, offered or ())
    return CallDecided(
        call=id,
        approved=True,
        by=by,
        arguments=arguments,
        generated=made_up or None,
        approvers=approvers,
        remember=kept or None,
        remember_days=remember_days if kept else None,
    )


def _require_as_shown(call: CallState, by: str, revision: int | None) -> None:
    if not call.needs_approval or revision == call.revision:
        return
    again = f"Look at it again, and decide on revision {call.revision}."
    if call.edit and call.shown != call.arguments and (revision or loosely(by) != loosely(call.edit.by)):
        raise DecisionError(f"{_named(call)} has been edited by {call.edit.by}. {again}")
    if revision is not None:
        raise DecisionError(f"{_named(call)} has asked again since. {again}")


def _named(call: CallState) -> str:
    return f"The call of {call.proposal.tool} ({call.id})"


def _to_remember(
    call: CallState, remember: Remember, offered: tuple[dict[str, Json], ...]
) -> tuple[dict[str, Json], ...]:
    if not remember:
        return ()
    if not offered:
        raise DecisionError(f"An approval of call {call.id} cannot be remembered. Nothing was approved.")
    if remember is True:
        return offered
    if not isinstance(remember, list | tuple) or any(each not in offered for each in remember):
        raise DecisionError("`remember` is True, or some of the item's `rememberable`. Nothing was approved.")
    return tuple(each for each in offered if each in remember)


def reject(
    state: State, id: str, by: str, reason: str | None, revision: int | None = None
) -> CallDecided | None:
    call = _call(state, id)
    if revision is not None:
        _require_as_shown(call, by, revision)
    if call.decision and not call.decision.approved:
        return None
    _require_undecided(state, call)
    return CallDecided(call=id, approved=False, by=by, reason=reason or None)


def resolve(
    state: State, id: str, by: str, outcome: Literal["succeeded", "failed"], result: Json
) -> CallResolved | None:
    call = _call(state, id)
    if outcome not in ("succeeded", "failed"):
        raise DecisionError(f'An outcome is resolved as "succeeded" or "failed", not {outcome!r}.')
    # A task that has ended can still be told the truth, for its report.
    if call.in_doubt and (call.escalated or state.end):
        return CallResolved(call=id, outcome=outcome, by=by, value=None if state.purged else result)
    if call.settled and call.attempts and call.outcome == outcome:
        return None
    known = f"it {call.outcome}" if call.settled else "it has not been left to a person"
    known += ". If its process has died, resume the task first" * call.in_flight
    known += f", according to {call.resolution.by}" if call.resolution and call.settled else ""
    raise DecisionError(f"{_named(call)} has no unknown outcome to resolve: {known}.")


def answer(
    state: State, id: str | None, by: str, text: str, key: str | None = None
) -> QuestionAnswered | None:
    task_id = state.created.id
    unanswered = [item.asked.question for item in state.waiting_for() if isinstance(item, QuestionState)]
    if id is None and len(unanswered) > 1:
        raise DecisionError(f"Task {task_id} has several questions. Name one: {', '.join(unanswered)}.")
    id = id or next(iter(unanswered), None) or next(reversed(state.questions), None)
    if id is None:
        raise DecisionError(f"Task {task_id} has asked no question; it is {state.status}.")
    if id not in state.questions:
        raise DecisionError(f'Task {task_id} has no question "{id}"{did_you_mean(id, state.questions)}')
    if given := state.questions[id].answer:
        if given.text == text:
            return None
        raise DecisionError(f"The question ({id}) was already answered, by {given.by}.")
    _require_open(state)
    return QuestionAnswered(question=id, by=by, key=key, text=text)


def tell(state: State, by: str, text: str, untrusted: bool) -> TaskTold:
    if state.cancel or not (state.can_go_on or state.is_spent):
        raise DecisionError(f"Task {state.created.id} has ended, so it can be told nothing more.")
    if len(state.messages) >= MAX_MESSAGES:
        raise DecisionError(
            f"Task {state.created.id} has been told {MAX_MESSAGES:,} messages, which is the limit."
        )
    return TaskTold(by=by, text=text, untrusted=untrusted or None)


def top_up(state: State, by: str, budget: Budget) -> BudgetChanged | None:
    task_id, new = state.created.id, state.budget.raised_by(budget)
    if state.undos or state.purged:
        raise DecisionError(
            f"Task {task_id} was {'purged' if state.purged else 'undone'}, so it cannot go on."
        )
    if state.end and state.is_spent and getattr(new, cap := state.end.reason) <= getattr(state.budget, cap):
        raise DecisionError(
            f"Task {task_id} has spent its {cap} of {getattr(state.budget, cap):.10g}. Raise that."
        )
    can_use = state.can_go_on or state.is_spent
    return (
        BudgetChanged(by=by, budget=new)
        if can_use and new.model_dump() != state.budget.model_dump()
        else None
    )


def larger(state: State, by: str, budget: Budget) -> BudgetChanged | None:
    """For a request that is made again: only the caps that it sets higher count."""
    caps = {k: v for k, v in budget.model_dump(exclude_unset=True).items() if v > getattr(state.budget, k)}
    can_use = state.can_go_on or state.is_spent
    return BudgetChanged(by=by, budget=state.budget.model_copy(update=caps)) if caps and can_use else None


def cancel(state: State, by: str) -> CancelRequested | None:
    return CancelRequested(by=by) if state.can_go_on and not state.cancel else None


def undo(state: State, by: str, calls: Sequence[str] | None, id: str = "") -> UndoRequested | None:
    task_id = state.created.id
    if id in state.undos:
        return None
    if state.created.undoes:
        raise DecisionError(f"Task {task_id} is itself an undo, which cannot be undone.")
    if state.purged:
        raise DecisionError(f"Task {task_id} was purged, so what it did can no longer be undone.")
    if state.end is None:
        raise DecisionError(f"Task {task_id} is {state.status}. Cancel it before you undo it.")
    effects = [call.id for call in standing(state.calls.values(), state.started)]
    for call in (_call(state, each) for each in {*(calls or ())}.difference(effects)):
        why = f"task {call.undone_by} has undone it" if call.undone_by else "it made no effect"
        raise DecisionError(f"Call {call.id} of task {task_id} cannot be undone: {why}.")
    chosen = set(effects if calls is None else calls)
    return UndoRequested(task=id, calls=tuple(each for each in effects if each in chosen), by=by)


def purge(state: State, by: str) -> TaskPurged | None:
    if state.end is None:
        raise DecisionError(f"Task {state.created.id} is {state.status}. Cancel it before you purge it.")
    return None if state.purged else TaskPurged(by=by)


def _call(state: State, id: str) -> CallState:
    if not isinstance(id, str):
        raise DecisionError("Give the call's id, such as task.pending[0].id.")
    if id not in state.calls:
        waiting = [item.id for item in state.waiting_for() if isinstance(item, CallState)]
        hint = (
            f"Waiting for a decision: {', '.join(waiting)}." if waiting else "None is waiting for a decision."
        )
        raise DecisionError(f"Task {state.created.id} has no call {id!r}. {hint}")
    return state.calls[id]


def _require_undecided(state: State, call: CallState) -> None:
    which = _named(call)
    if decision := call.decision:
        verb = "rejected" if not decision.approved else "approved with edits" if call.edited else "approved"
        raise DecisionError(f"{which} was already {verb}, by {', '.join(call.approved_by) or decision.by}.")
    _require_open(state)
    if not call.needs_approval:
        advice = " Its outcome is unknown: resolve it." if call.in_doubt else ""
        raise DecisionError(f"{which} is not waiting for approval.{advice}")


def _require_open(state: State) -> None:
    if state.end or state.cancel:
        raise DecisionError(f"Task {state.created.id} is {'cancelled' if state.cancel else state.status}.")


def _as_briefed(state: State, call: CallState, agent: AgentSpec) -> AgentSpec | None:
    """Only its loop has another framework's tool, but the journal has its schema."""
    for spec in state.brief.tools if state.brief and state.created.attended else ():
        if (spec.name, spec.fingerprint) == (call.proposal.tool, call.proposal.fingerprint):
            from remit.tools.described import DescribedTool  # It needs an extra.

            return replace(agent, tools={spec.name: DescribedTool(spec)}, sources=())
    return None


def _check_edit(
    state: State, call: CallState, arguments: dict[str, Json], agent: AgentSpec | None
) -> tuple[Verdict, Paths]:
    """The verdict, with the arguments as they will run; and the paths that default factories filled."""
    if state.created.undoes:
        raise DecisionError("An undo cannot be edited. Approve it as it is, or reject it.")
    name, agents = call.proposal.tool, agent.reach() if agent else ()
    owners = (
        a for a in agents if name in a.tools and a.tools[name].spec.fingerprint == call.proposal.fingerprint
    )
    if agent is None or (owner := next(owners, None) or _as_briefed(state, call, agent)) is None:
        raise DecisionError(
            f"Edited arguments must be checked by the same version of {name}, and that is not at hand here. "
            "Edit the call where its agent runs, or reject it with a reason."
        )
    if not isinstance(arguments, dict):
        raise DecisionError('Edited arguments are an object, such as {"to": "ann@example.com"}.')
    rules = Rules(owner.tools, owner.policy.under(agent.policy), state.created.caller, agent.secrets)
    edited = ToolCall(name=name, arguments=agent.secrets.redact(call.arguments | arguments))
    if (found := verdict(edited, rules, state, approved=True)).kind == "deny":
        raise DecisionError(f"{found.message} Nothing was approved.")
    normal = dict(agent.secrets.redact(found.arguments))
    new = generated(edited.arguments, normal, owner.tools[name].spec.parameters)
    return replace(found, arguments=normal), tuple(
        dict.fromkeys([*unchanged(call.generated, call.arguments, normal), *new])
    )
