"""A task as its users see it: a snapshot of the journal's fold."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Generic, Literal

from pydantic import Field
from typing_extensions import TypeVar

from remit.core.budget import Budget, Tokens, Usage
from remit.core.caller import Caller
from remit.core.calls import Authorisation, CallState, outcome_text
from remit.core.events import PlanChanged, TaskTold
from remit.core.guard import origins
from remit.core.messages import TRUSTED, Media, Message, Reasoning, Text, ToolCall, ToolResult
from remit.core.model import Role
from remit.core.once import without
from remit.core.report import Report, build_report
from remit.core.state import QuestionState, State, StepState
from remit.core.status import Status, StopReason, SuspendReason
from remit.core.tool import CallError, Effect, Outcome
from remit.core.values import FrozenModel, Json, digest, moment, shorten

Output = TypeVar("Output", default=Any)
_LANDED_LATE = CallError.model_construct(
    code="landed_late", message="It took effect after it was said to have failed."
)


class Step(FrozenModel):
    number: int
    position: str = Field(default="", repr=False)
    """What its events and deltas name it by."""
    label: str
    role: Role
    status: Literal["running", "succeeded", "failed"]
    model: str | None
    why: str | None
    """Why this model served the step, if it was not the first choice for the role."""
    notice: str | None
    """What the runtime warned the model of."""
    text: str
    reasoning: str
    tools: tuple[str, ...]
    """The tool of each call in its reply."""
    errors: tuple[str, ...]
    tokens: Tokens | None
    cost: float | None
    started_at: datetime
    seconds: float | None


class Call(FrozenModel):
    id: str
    step: int | None
    tool: str
    effect: Effect | None
    arguments: dict[str, Json]
    """Normalised, and as edited by the approver: the ones that ran."""
    generated: tuple[tuple[str | int, ...], ...] = Field(default=(), exclude=True, repr=False)
    """The paths in them that a default factory filled in. Left out of its JSON."""
    proposed_arguments: dict[str, Json] | None
    """What the model asked for, if the approver changed it."""
    edited_by: str | None = None
    decision: Literal["allowed", "denied", "undecided", "approved", "edited", "rejected"]
    decided_by: str
    decided_at: datetime | None = None
    """When a person decided it."""
    authority: Authorisation | None = None
    """On whose authority it ran. None until it has started."""
    approved_by: tuple[str, ...] = ()
    """Everybody whose approval stands."""
    remembered: tuple[str, ...] = ()
    """The ids of the remembered approvals by which it was allowed."""
    outcome: Outcome | None
    """None until there is one. A call that never ran is `failed`, and `error.code` says why."""
    result: Json
    media: tuple[Media, ...] = Field(default=(), exclude=True, repr=False)
    """The images and files that it returned, for each of which `result` has a line. Left out of its JSON."""
    error: CallError | None
    resolved_by: str | None
    repeat_of: str | None
    """The earlier effect that it is the same as, in words. Such a call runs only if a person approves it."""
    undoable: bool = False
    """Its tool has an undo."""
    undone_by: str | None = None
    """The task that has undone it."""
    attempts: int
    setbacks: tuple[str, ...] = ()
    """The error code of each attempt that was retried or resolved, such as "interrupted" after a crash."""
    progress: str | None
    proposed_at: datetime
    started_at: datetime | None
    seconds: float | None

    @property
    def text(self) -> str:
        """The outcome as a model reads it."""
        if self.undone_by:
            return "It was made, and has since been undone."
        edit = None if self.proposed_arguments is None else self.arguments
        under_way = self.attempts and self.decision != "undecided"
        outcome = self.outcome or ("unknown" if under_way else "not_run")
        return outcome_text(self.effect, outcome, self.result, self.error, edit)


class Question(FrozenModel):
    id: str
    step: int
    """How many steps came before it."""
    text: str
    answer: str | None
    answered_by: str | None
    asked_at: datetime


class Told(FrozenModel):
    """A message that the task was told while it was under way."""

    text: str
    by: str
    untrusted: bool
    source: str | None = None
    """Where a gated task's loop read it, if not through the gate."""
    step: int | None
    """The first step that read it, if any has."""
    told_at: datetime


class TraceEntry(FrozenModel):
    kind: Literal["step", "call", "question"]
    index: int
    """Its place in the task's `steps`, `calls` or `questions`, from 0."""


class Pending(FrozenModel):
    """Something that a person has to decide. `id` is the call's or the question's."""

    id: str
    kind: Literal["approval", "question", "unknown_outcome", "deferred"]
    tool: str | None = None
    effect: Effect | None = None
    arguments: dict[str, Json] | None = None
    message: str | None = None
    """The question, or why the call needs a person. None if policy simply says to ask."""
    origins: dict[str, str] = Field(default_factory=dict)
    """For an approval: where each argument came from, in words."""
    repeat_of: str | None = None
    """For an approval: the earlier effect that it would make again, in words."""
    preview: str | None = None
    """For an approval: what the tool says that it would change."""
    asked_at: datetime | None = None
    """Since when it waits."""
    description: str = Field(default="", repr=False)
    parameters: dict[str, Json] | None = Field(default=None, repr=False)
    """These two are the tool's, as the model was told them."""
    holds_up: dict[str, int] = Field(default_factory=dict)
    """How many effects of each tool, later in the same reply, need nobody and have yet to start."""
    revision: int = 1
    """For an approval: it rises each time that the call asks again. Give it to `approve`."""
    undoable: bool = False
    """For an approval: the tool has an undo."""
    approvers: int = 1
    approved_by: tuple[str, ...] = ()
    """For an approval, these two are how many different people must give it, and who has so far."""
    rememberable: tuple[dict[str, Json], ...] | None = None
    """For an approval: the combinations of targets that `remember` would make known, if it can.
    Private content may then go there unasked."""


class Recalled(FrozenModel):
    """A memory that the task was given."""

    id: str
    text: str
    trusted: bool


class Plan(FrozenModel):
    steps: tuple[str, ...]
    reason: str | None
    """Why it replaced the plan before."""


class TaskSummary(FrozenModel):
    id: str
    agent: str
    project: str
    conversation: str | None = None
    caller: str
    status: Status
    goal: str
    """Its first 200 characters."""
    created_at: datetime
    updated_at: datetime


class Task(FrozenModel, Generic[Output]):
    id: str
    status: Status
    stop_reason: StopReason | SuspendReason | None
    detail: str | None
    """The stop reason in words, with the next step if there is one."""
    goal: str
    attachments: tuple[str, ...] = ()
    """The name of each file that came with the goal, or "" for one without."""
    answer: str | None
    """Unless the task completed, this is its partial result: the last thing that the model wrote."""
    output: Output | None
    """The answer as the agent's `output` type."""
    pending: tuple[Pending, ...]
    unresolved: tuple[Pending, ...] = ()
    """Once it has ended: its unknown outcomes, which `resolve` still takes."""
    report: Report
    usage: Usage
    budget: Budget
    steps: tuple[Step, ...]
    calls: tuple[Call, ...]
    questions: tuple[Question, ...]
    trace: tuple[TraceEntry, ...] = ()
    """The steps, calls and questions in the order to show them: each step, then what came of it."""
    plans: tuple[Plan, ...]
    """Every revision of the plan, the current one last."""
    progress: str | None
    """How far the plan has got, such as "2 of 5"."""
    notes: dict[str, Json]
    """What the pattern reported about its work, by label."""
    memories: tuple[Recalled, ...]
    agent: str
    pattern: str | None
    project: str
    conversation: str | None
    caller: Caller
    cancelled_by: str | None
    undoes: str | None = None
    """The task whose effects this one takes back."""
    undos: tuple[str, ...] = ()
    """The tasks that were started to take back its own."""
    messages: tuple[Told, ...] = ()
    wakes_at: datetime | None = None
    """When it will be woken, if it is asleep."""
    gated: bool = False
    """Its calls come from a loop that is not ours."""
    idle: bool = False
    """It is gated, and waits for that loop alone."""
    forked_from: str | None = None
    shared_steps: int = 0
    """How many of its steps are those of the task that it was forked from."""
    forks: tuple[str, ...] = ()
    purged: bool
    created_at: datetime
    updated_at: datetime
    seq: int = 0
    """That of its last event."""
    opening: tuple[Message, ...] = Field(default=(), exclude=True, repr=False)
    """The history and the goal, as the task was given them. Left out of its JSON."""

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Not the trace, which can be megabytes long: `asyncio.run` takes the repr of what it returns.
        names = ("id", "status", "stop_reason", "detail", "answer", "pending", "usage")
        return ((name, getattr(self, name)) for name in names)

    def in_order(self) -> list[Step | Call | Question]:
        """The steps, calls and questions themselves, in the order of `trace`."""
        return [getattr(self, f"{entry.kind}s")[entry.index] for entry in self.trace]

    def transcript(self) -> list[Message]:
        """The conversation up to and including this task, with origins, to pass on as `history`."""
        said: list[tuple[tuple[float, float], Text | ToolCall | None, Message | None]] = [
            ((step.number, 0), Text(text=step.text, origin="model"), None)
            for step in self.steps
            if (step.tools or step.status == "failed") and step.text.strip()
        ]
        for call in self.calls:
            if call.effect is not None:
                wire_id = digest([self.id, len(self.opening), call.id], 9)
                made_at = call.started_at.timestamp() if call.started_at and call.effect != "read" else None
                failed = call.outcome != "succeeded" or bool(call.undone_by)
                result = ToolResult(id=wire_id, name=call.tool, text=call.text, failed=failed, at=made_at)
                proposal = ToolCall(
                    id=wire_id, name=call.tool, arguments=without(call.arguments, call.generated)
                )
                order = (call.step or 0, call.proposed_at.timestamp())
                said.append((order, proposal, Message(role="tool", parts=(result,))))
        said += [
            (
                (each.step, each.asked_at.timestamp()),
                Text(text=each.text, origin="model"),
                None if each.answer is None else Message.user(each.answer),
            )
            for each in self.questions
        ]
        said += [
            (((each.step or len(self.steps) + 1) - 0.5, each.told_at.timestamp()), None, as_message(each))
            for each in self.messages
        ]
        ending = self.answer if self.status == "completed" else f"(I did not finish: {self.status}.)"
        messages, parts = list(self.opening), list[Text | ToolCall]()
        for _, part, response in sorted(said, key=lambda item: item[0]):
            if parts and isinstance(part, Text):  # Adjacent texts are read as one.
                part = Text(text=f"\n\n{part.text}", origin="model")
            parts += [part] if part else []
            if response:
                messages += [*([Message(role="assistant", parts=tuple(parts))] if parts else []), response]
                parts = []
        last_words = [part.text.strip() for part in parts if isinstance(part, Text)]
        if self.status != "completed" and self.answer:  # Its partial result, unless that is there already.
            is_said = any(isinstance(part, Text) and self.answer in part.text for _, part, _ in said)
            last_words += [] if is_said else [self.answer]
        return [*messages, Message.assistant("\n\n".join([*last_words, ending or ""]))]


def as_message(told: Told | TaskTold) -> Message:
    return Message.data(told.text, "unknown", "message") if told.untrusted else Message.user(told.text)


def opening(state: State, memories: Sequence[Text] = ()) -> list[Message]:
    """The history, then the goal after its memories and attachments."""
    created = state.created
    goal = Text(text=created.goal, origin="user")
    if created.untrusted_goal:
        goal = Text(text=created.goal, origin="unknown", source="request")
    return [*created.past, Message(role="user", parts=(*memories, *created.attachments, goal))]


def view(state: State) -> Task[Any]:
    created, end, pause = state.created, state.end, state.pause
    parked = (
        pause.reason if pause and pause.reason not in ("person", "sleep", "interrupted", "idle") else None
    )
    changes = [change for change in state.plan_changes if change.change != "planning"]
    return Task(
        id=created.id,
        status=state.status,
        stop_reason=end.reason if end else parked,
        detail=end.detail if end else pause.detail if pause else None,
        goal=created.goal,
        attachments=tuple(map(_file_name, created.attachments)),
        answer=end.answer if end else None,
        output=end.output if end else None,
        pending=pending_items(state.waiting_for(), state),
        unresolved=pending_items(state.unresolved(), state),
        report=build_report(state),
        usage=state.usage(),
        budget=state.budget,
        steps=tuple(_step(step, state.run is not None) for step in state.steps.values()),
        calls=tuple(map(view_call, state.calls.values())),
        questions=tuple(map(_question, state.questions.values())),
        trace=_trace(state),
        plans=tuple(Plan(steps=c.steps or (), reason=c.reason) for c in changes if c.change == "planned"),
        progress=describe_progress(changes[-1]) if changes else None,
        notes={note.label: note.value for note in state.notes},
        memories=tuple(
            Recalled(id=memory.source or "", text=memory.text, trusted=memory.origin in TRUSTED)
            for memory in (state.brief.memories if state.brief else ())
        ),
        agent=created.agent,
        pattern=state.brief.pattern if state.brief else None,
        project=created.project,
        conversation=created.conversation,
        caller=created.caller,
        cancelled_by=state.cancel.by if state.cancel else None,
        undoes=created.undoes,
        undos=tuple(state.undos),
        messages=tuple(_told(state)),
        wakes_at=None if state.wakes_at is None else moment(state.wakes_at),
        gated=bool(created.gated),
        idle=state.is_idle,
        forked_from=created.forked_from,
        shared_steps=state.shared_steps,
        forks=tuple(state.forks),
        purged=state.purged,
        created_at=moment(created.at),
        updated_at=moment(state.updated),
        seq=len(state.events),
        opening=tuple(opening(state)),  # A later task recalls its own.
    )


def _file_name(attached: Media | Text) -> str:
    return (
        (attached.name or "") if isinstance(attached, Media) else (attached.source or "").partition(": ")[2]
    )


def _trace(state: State) -> tuple[TraceEntry, ...]:
    """By step, then by place in the journal. Not by time, which ties, and can go back on another machine."""
    starts = [step.start.seq for step in state.steps.values()]
    proposals = (call.proposal for call in state.calls.values())
    places: dict[Literal["step", "call", "question"], list[tuple[int, int]]] = {
        "step": list(enumerate(starts, 1)),
        "call": [(each.step or bisect(starts, each.seq), each.seq) for each in proposals],
        "question": [(each.step, each.asked.seq) for each in state.questions.values()],
    }
    entries = sorted((place, kind, index) for kind in places for index, place in enumerate(places[kind]))
    return tuple(TraceEntry(kind=kind, index=index) for _, kind, index in entries)


def describe_progress(change: PlanChanged) -> str:
    return f"{change.done} of {change.total} {change.unit or ''}".rstrip()


def view_call(call: CallState) -> Call:
    proposal, started = call.proposal, call.attempts[0].started if call.attempts else None
    if call.decision is None:
        decision = "undecided" if call.request else "allowed" if proposal.verdict == "allow" else "denied"
    else:
        decision = "rejected" if not call.decision.approved else "edited" if call.edited else "approved"
    return Call(
        id=call.id,
        step=proposal.step,
        tool=proposal.tool,
        effect=proposal.effect,
        arguments=call.arguments,
        generated=call.generated,
        proposed_arguments=proposal.arguments if call.edited else None,
        edited_by=call.edit.by if call.edit else None,
        decision=decision,
        decided_by=call.decision.by if call.decision else "policy",
        decided_at=moment(call.decision.at) if call.decision else None,
        authority=call.authority,
        approved_by=call.approved_by,
        remembered=proposal.remembered or () if decision == "allowed" else (),
        outcome="succeeded" if call.late else call.outcome,
        result=call.late.value if call.late else call.value,
        media=call.late.media or () if call.late else call.media,
        error=_LANDED_LATE if call.late else call.error,
        resolved_by=call.resolution.by if call.resolution else None,
        repeat_of=call.repeat_of,
        undoable=bool(proposal.undoable),
        undone_by=call.undone_by,
        attempts=len(call.attempts),
        setbacks=_setbacks(call),
        progress=call.progress,
        proposed_at=moment(proposal.at),
        started_at=moment(started) if started else None,
        seconds=round(call.ended - started, 3) if started and call.ended else None,
    )


def _setbacks(call: CallState) -> tuple[str, ...]:
    ends = (each.result for each in (call.attempts if call.resolution else call.attempts[:-1]))
    return tuple(end.code for end in ends if end and end.code and end.code != "deferred")


def _step(step: StepState, task_runs: bool) -> Step:
    result = step.result
    message = result.message if result and result.message else Message(role="assistant", parts=())
    last = result or (step.failures[-1] if step.failures else None)
    return Step(
        number=step.number,
        position=step.start.position,
        label=step.start.label,
        role=step.start.role,
        status="succeeded" if result else "running" if task_runs else "failed",
        model=last.model if last else None,
        why=result.why if result else None,
        notice=step.start.notice,
        text=message.text if result else next((f.text for f in reversed(step.failures) if f.text), ""),
        reasoning="".join(part.text for part in message.parts if isinstance(part, Reasoning)),
        tools=tuple(call.name for call in message.calls),
        errors=tuple(failure.detail or failure.fault for failure in step.failures),
        tokens=result.tokens if result else None,
        cost=result.cost if result else None,
        started_at=moment(step.start.at),
        seconds=round(max(0.0, last.at - step.began), 3) if last else None,
    )


def _told(state: State) -> Iterator[Told]:
    for n, told in enumerate(state.messages):
        step = next((step.number for step in state.steps.values() if step.told > n), None)
        yield Told(
            text=told.text,
            by=told.by,
            untrusted=bool(told.untrusted),
            source=told.source,
            step=step,
            told_at=moment(told.at),
        )


def _question(question: QuestionState) -> Question:
    asked, answer = question.asked, question.answer
    return Question(
        id=asked.question,
        step=question.step,
        text=asked.text,
        answer=answer.text if answer else None,
        answered_by=answer.by if answer else None,
        asked_at=moment(asked.at),
    )


def waits_since(item: CallState | QuestionState) -> float:
    if isinstance(item, QuestionState):
        return item.asked.at
    return item.request.at if item.request and item.needs_approval else item.attempts[-1].started


def view_pending(item: CallState | QuestionState, state: State) -> Pending:
    return pending_items([item], state)[0]


def pending_items(items: Sequence[CallState | QuestionState], state: State) -> tuple[Pending, ...]:
    if not items:
        return ()
    held: dict[int | str | None, Counter[str]] = {}
    behind = {}
    for call in reversed(state.open_calls()):
        later = held.setdefault(call.reply, Counter())
        if call.needs_approval or call.in_doubt:
            behind[call.id] = dict(later)
        elif call.is_effect and not (call.attempts or call.proposal.delegated):
            later[call.proposal.tool] += 1
    return tuple(_pending(item, state, behind) for item in items)


def _pending(item: CallState | QuestionState, state: State, behind: dict[str, dict[str, int]]) -> Pending:
    asked_at = moment(waits_since(item))
    if isinstance(item, QuestionState):
        return Pending(id=item.asked.question, kind="question", message=item.asked.text, asked_at=asked_at)
    briefed = (tool for tool in (state.brief.tools if state.brief else ()) if tool.name == item.proposal.tool)
    tool = (item.request and item.request.signature) or next(briefed, None)
    call = {
        "asked_at": asked_at,
        "description": tool.description if tool else "",
        "parameters": tool.parameters if tool else None,
        "holds_up": behind.get(item.id, {}),
        "id": item.id,
        "tool": item.proposal.tool,
        "effect": item.proposal.effect,
        "arguments": item.arguments,
    }
    if (request := item.request) is None or not item.needs_approval:
        message = item.error.message if item.error else None
        return Pending(kind="deferred" if item.deferred else "unknown_outcome", message=message, **call)
    told = (each for each in state.messages[item.heard :] if not each.untrusted)
    since = [f'The user has since said: "{shorten(each.text, 500)}"' for each in told]
    is_as_shown = item.shown == item.arguments  # Not if one of several approvers has edited it.
    why = request.message if is_as_shown else f"It was edited, and needs {item.approvers} approvers."
    reasons = dict.fromkeys([why, state.hold if item.is_effect else None, *since])
    return Pending(
        kind="approval",
        message=" ".join(filter(None, reasons)) or None,
        origins=request.origins
        if is_as_shown and request.origins is not None
        else origins(item, state.provenance),
        repeat_of=request.repeat_of,
        preview=request.preview if is_as_shown else None,
        undoable=bool(item.proposal.undoable),
        approvers=item.approvers,
        approved_by=item.approved_by,
        rememberable=request.rememberable if is_as_shown else None,
        revision=item.revision,
        **call,
    )
