"""All that a pattern can do to the world, it does through an episode, which records it and can replay it.

Every operation has one shape: take the cursor's next position, and do the work only if the journal has no
result there. Four reach outside: `ask` a model, `call` a tool, `ask_user`, and `record` a value. The rest
make branches, or tell people how the work is going.
"""

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from remit.core.batch import Batch
from remit.core.calls import CallState
from remit.core.errors import UsageError
from remit.core.events import CallFinished, Noted, PlanChanged, QuestionAsked, TaskEnded
from remit.core.messages import Media, Message, Text, ToolCall, ToolResult
from remit.core.model import Reply, Request, Role, Settings, ToolChoice
from remit.core.state import BEST_SO_FAR, UNTRUSTED_INPUT
from remit.core.task import Call, view_call
from remit.core.tool import CALL_FOUND_TOOL, FIND_TOOLS, READ_ON, CallError, Signature, ToolSpec, check_sleep
from remit.core.values import Json, as_text, fix_surrogates, storable
from remit.runtime.concurrency.branches import settle_all, settle_until
from remit.runtime.concurrency.job import invoke
from remit.runtime.cursor import Cursor
from remit.runtime.gate import Terms
from remit.runtime.interrupts import GiveUp, Speculated, Stop, Suspend, WaitForInput
from remit.runtime.model_requests.dialogue import Dialogue
from remit.runtime.model_requests.own_tools import unwrapped
from remit.runtime.pattern import Refusal
from remit.runtime.run_context import RunContext
from remit.runtime.structured_output import Answer, OutputSchema, schema_of
from remit.runtime.telemetry.log import describe, log_exception

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """What a pattern learns from a call. An unknown outcome never gets here: the task waits instead."""

    succeeded: bool
    value: Json
    """For a call that was `already_done`, the earlier one's."""
    error: CallError | None
    text: str
    """The value or the error, as a model should read it."""
    message: Message
    """That text as a tool message, to append after the reply that asked for it."""
    media: tuple[Media, ...] = ()
    """The images and files that the tool returned. `message` has them too."""


@dataclass(frozen=True)
class Intent(Generic[T]):
    """A speculative branch that stopped short of an effect, or of a question for the user."""

    calls: tuple[ToolCall, ...]
    question: str | None
    adopt: Callable[[], Awaitable[T]]
    """Let the branch go on for real, from where it stopped."""


@dataclass
class ReplyCalls:
    """The calls that the model decided on in one step. A pattern may ask more before it makes them."""

    step: int | None = None
    calls: Sequence[tuple[str, Json]] = ()
    batch: Batch = field(default_factory=Batch)
    proposed: list[tuple[str, Json]] = field(default_factory=list)

    def drop_proposed(self) -> None:
        self.calls = [call for call in self.calls if call not in self.proposed]


@dataclass
class Branch:
    """What an episode has to itself. All branches share the run: its journal, budget and gate."""

    opening: list[Message]
    terms: Terms
    settings: Settings
    instructions: str
    context: dict[str, Json]
    dialogue: Dialogue
    answer: Answer | None = None
    """None unless the agent has an `output` type."""
    found: tuple[ToolSpec, ...] = ()
    """The tools that `find_tools` has given."""
    reply: ReplyCalls = field(default_factory=ReplyCalls)


class Episode:
    def __init__(self, run: RunContext, cursor: Cursor, branch: Branch) -> None:
        self._run, self._cursor, self._branch = run, cursor, branch
        self._journal, self._state = run.journal, run.journal.state
        self.goal, self.context = run.goal, branch.context
        self.format = self._state.created.format
        """That of the store when the task began."""

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools to show the model, the same all through the task. Of many, a few and `find_tools`."""
        return self._run.brief.tools + (self.found if self.format == 1 else ())

    @property
    def found(self) -> tuple[ToolSpec, ...]:
        """The other tools that `find_tools` has given in this branch."""
        return self._branch.found

    @property
    def all_tools(self) -> Mapping[str, ToolSpec]:
        """Every tool that this task may call, by name."""
        return self._run.tools

    def opening(self) -> list[Message]:
        """The history that the caller attached, then the goal. A new list, to append to."""
        return list(self._branch.opening)

    # Reaching outside

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        instructions: str = "",
        tools: Sequence[Signature] = (),
        tool_choice: ToolChoice = "auto",
        schema: dict[str, Json] | None = None,
        logprobs: bool = False,
        settings: Settings | None = None,
        role: Role = "default",
        label: str = "ask",
        final: bool = False,
    ) -> Reply:
        """One step. `instructions` follow the agent's own, and `settings` override its own.

        With `final`, a reply without calls is the answer, so it is asked for as the agent's `output`.
        Raises GiveUp if the model is in a loop. Budgets, retries and fallbacks are not the pattern's concern.
        """
        if not messages or not isinstance(messages[-1], Message):
            raise UsageError("ask takes a list of Message objects, such as episode.opening().")
        branch = self._branch
        if branch.answer and role == "fast" and not (final or schema):
            aside = "This reply is not your final answer, so that answer's schema does not apply to it."
            messages = [*messages, Message.instruction(aside)]
        with self._cursor.operation("step", label) as position:
            request = Request(
                messages=messages,
                instructions=f"{branch.instructions}\n\n{instructions}".strip(),
                tools=tools,
                tool_choice=tool_choice,
                schema=schema,
                logprobs=logprobs,
                settings=branch.settings.overridden_by(settings),
                hard_limit=not (settings and settings.max_output_tokens),  # The user's own is sent as it is.
            )
            answer, for_user = branch.answer if final else None, final and not self._cursor.path
            reply = await branch.dialogue.reply_to(request, position, label, role, answer, for_user)
        if reply.calls:
            named = [(call.name, call.arguments) for call in map(unwrapped, reply.calls)]
            branch.reply = ReplyCalls(branch.dialogue.step, named)
        else:  # This step may have checked the calls, but it did not decide on those that are still to come.
            branch.reply.drop_proposed()
        return reply

    async def ask_for(self, output: type[T], messages: Sequence[Message], **options: Any) -> T:
        """As `ask`, for a value of a type. An invalid reply is sent back up to `max_retries` times."""
        schema: OutputSchema[T] = schema_of(output)
        return schema.load(await self.ask_for_json(schema, messages, **options))

    async def ask_for_json(
        self, output: OutputSchema[Any], messages: Sequence[Message], label: str = "ask", **options: Any
    ) -> Json:
        with self._cursor.enclosing(f"{label} (typed)") as position:
            ask = partial(self._nested(position).ask, schema=output.schema, label=label, **options)
            return await output.obtain(ask, messages, self._state.budget.max_retries)

    async def call(
        self, tool: str, arguments: Mapping[str, Json] | None = None, *, batch: Batch | None = None
    ) -> Result:
        """One call, through the gate."""
        return (await self.call_all([ToolCall(name=tool, arguments=dict(arguments or {}))], batch=batch))[0]

    async def call_all(self, calls: Iterable[ToolCall], *, batch: Batch | None = None) -> list[Result]:
        """Calls through the gate, in order. If any needs a person, the rest go as far as they may first.

        They are one batch, with any others of the same reply. Give a `batch` to join them to earlier calls.
        """
        gate, branch, calls = self._run.gate, self._branch, list(calls)
        meant = list(map(unwrapped, calls))
        proposals, ids = [gate.prepare(call) for call in meant], list[str]()
        if branch.terms.read_only:
            self._stop_before_effects(proposals)
        named = [(call.name, call.arguments) for call in meant]
        reply = branch.reply if named and named[0] in branch.reply.calls else ReplyCalls(branch.dialogue.step)
        reply.proposed += named
        for proposal in proposals:
            with self._cursor.operation("call", proposal.name) as position:
                ids.append(await gate.propose(position, proposal, reply.step, branch.terms, ids))
        with self._cursor.exclusively():
            waiting = await gate.carry_out(ids, batch or reply.batch, self._delegate)
            states = [self._state.calls[id] for id in ids]
            for call in states:
                if call.settled and call.error and call.error.then == "fail":
                    raise Stop("tool_error", f"{call.proposal.tool} failed: {call.error.message}")
            if waiting:
                raise WaitForInput
            if any(call.proposal.code == "max_tool_calls" for call in states):
                raise self._run.ledger.spent("max_tool_calls")
            branch.dialogue.loops.see(states)
            return [await self._result(*pair) for pair in zip(calls, states, strict=True)]

    async def ask_user(self, question: str) -> str:
        """The user's answer, which may come days later, in another process."""
        with self._cursor.operation("question", "") as position:
            state = self._state
            if self._branch.terms.read_only:
                raise Speculated(question=question)
            if position not in state.question_ids:
                id, text = f"q{len(state.questions) + 1}", fix_surrogates(question)
                self._journal.record(QuestionAsked(position=position, question=id, text=text), durable=True)
            if answer := state.questions[state.question_ids[position]].answer:
                return answer.text
            raise WaitForInput

    async def sleep(self, seconds: float) -> None:
        """Wait without holding a thread or using working time. The task may wake in another process."""
        journal, io = self._journal, self._journal.io
        with self._cursor.operation("value", "sleep") as position:
            if f"{position}.woke" not in self._state.values:
                now = await io.read(io.store.now)
                self._cursor.remember(position, "sleep", now + check_sleep(seconds, "sleep: the time"))
                if now < (until := self._state.values[position].value):
                    journal.alarms.append(until)
                    raise WaitForInput
                self._cursor.remember(f"{position}.woke", "woke", None)
            self._branch.dialogue.loops.rest()

    async def record(
        self, label: str, compute: Callable[[], Any], returns: TypeAdapter[Any] | None = None
    ) -> Json:
        """The result of a sync or async function, as JSON, computed once for the task and replayed after.

        For whatever could differ on a second run: the time, a random number, a user's callback. It is no
        place for side effects, since a crash can come between the work and its record. If it raises, or its
        result does not fit `returns`, the task waits, with `setup_error`, until it is resumed.
        """
        journal = self._journal
        with self._cursor.operation("value", label) as position:
            if position not in self._state.values:
                try:
                    value = storable(await invoke(compute))
                except Exception as error:  # If a pattern could catch it, a replay might differ.
                    log_exception(f"task {journal.task_id}: a callback", error, journal.secrets)
                    raise Suspend(
                        "setup_error", f'"{label}" raised {describe(error, journal.secrets)}'
                    ) from None
                try:
                    value = returns.validate_python(value) if returns else value
                except ValidationError as error:
                    fault = error.errors()[0]["msg"]
                    raise Suspend("setup_error", f'"{label}" gave an unusable result. {fault}.') from None
                self._cursor.remember(position, label, value)
                await journal.commit()
            return copy.deepcopy(self._state.values[position].value)

    # Facts that a replay must find as they were

    def window(self, role: Role = "default") -> int:
        """The context window, in tokens, of the model that serves this role."""
        return int(self._cursor.recall("window", self._run.agent.router.chain(role)[0].context_window))

    def calls_so_far(self) -> list[Call]:
        """The settled calls of this episode and its branches, in the order in which they were proposed."""
        calls, path = self._state.calls, self._cursor.path
        mine = [
            call.id for call in calls.values() if call.settled and call.proposal.position.startswith(path)
        ]
        return [view_call(calls[id]) for id in self._cursor.recall("calls so far", mine)]

    def permits(self, tool: str) -> bool:
        """Whether the caller's scopes and the policy leave any way to call this tool."""
        return bool(self._cursor.recall(f"permits {tool}", self._run.gate.permits(tool)))

    def distrust(self) -> None:
        """Say that outside data reaches this task other than through a tool, so that `guarded` will ask."""
        self._cursor.recall(UNTRUSTED_INPUT, None)

    # Branches

    async def branch(
        self,
        work: Callable[["Episode"], Awaitable[T]],
        *,
        context: Sequence[Message] = (),
        settings: Settings | None = None,
        not_again: Iterable[Call] = (),
    ) -> T:
        """Run `work` on an episode of its own, with `context` added to its opening.

        The gate turns down any call there that would repeat the effect of one in `not_again`.
        """
        branch = self._branch
        with self._cursor.enclosing("branch") as position:
            return await self._fork(
                position,
                work,
                terms=replace(branch.terms, done=(*branch.terms.done, *not_again)),
                opening=[*branch.opening, *context],
                settings=branch.settings.overridden_by(settings),
            )

    async def parallel(self, branches: Iterable[Callable[["Episode"], Awaitable[T]]]) -> list[T]:
        """Run branches side by side, each with an episode of its own and all with one budget."""
        work = list(branches)
        with self._cursor.enclosing(f"{len(work)} branches") as position:
            return await settle_all([self._fork(f"{position}.{i}", each) for i, each in enumerate(work)])

    async def speculate(
        self,
        branches: Iterable[Callable[["Episode"], Awaitable[T]]],
        *,
        until: Callable[[dict[int, T | Intent[T]]], bool] | None = None,
    ) -> dict[int, T | Intent[T]]:
        """As `parallel`, for branches that may only read. One that wants more gives an Intent instead.

        Once `until` accepts the results so far, by index, the other branches are dropped.
        """
        work, reading = dict(enumerate(branches)), replace(self._branch.terms, read_only=True)

        async def adopt(index: int) -> T:
            with self._cursor.exclusively():  # The same positions again: what it has done is replayed.
                return await self._fork(f"{position}.{index}", work[index])

        async def explore(index: int) -> T | Intent[T]:
            try:
                return await self._fork(f"{position}.{index}", work[index], terms=reading)
            except Speculated as stop:
                return Intent(stop.calls, stop.question, partial(adopt, index))

        with self._cursor.enclosing(f"{len(work)} speculations") as position:
            won = self._state.values.get(f"{position}.won")
            results = await settle_until(
                {i: explore(i) for i in (won.value if won else work)}, None if won else until
            )
            for index in work.keys() - results.keys():
                self._run.gate.drop(f"{position}.{index}")
            self._cursor.remember(f"{position}.won", "winners", list(results))
            return results

    # Telling people how the work is going

    def note(self, label: str, value: Json) -> None:
        """Put something in `task.notes`, and in the live trace."""
        with self._cursor.operation("note", label) as position:
            if position not in self._state.operations:
                self._journal.record(Noted(position=position, label=label, value=storable(value)))

    def keep(self, answer: str) -> None:
        """The partial result, should the task end without an answer. By default, the model's last text."""
        self.note(BEST_SO_FAR, answer)

    def begin_planning(self) -> None:
        """The task's status is `planning` until the next `set_plan` or `progress`."""
        self._change_plan("planning")

    def set_plan(self, steps: Sequence[str], *, done: int = 0, reason: str | None = None) -> None:
        """Store a plan on the task. Earlier revisions are kept."""
        self._change_plan(
            "planned", **storable({"steps": steps, "reason": reason}), done=done, total=len(steps)
        )

    def progress(self, done: int, total: int, unit: str | None = None) -> None:
        """Shown as "2 of 5 documents"."""
        self._change_plan("advanced", done=done, total=total, unit=storable(unit))

    def _change_plan(self, change: Literal["planning", "planned", "advanced"], **fields: Any) -> None:
        with self._cursor.operation("plan", change) as position:
            if position not in self._state.operations:
                self._journal.record(PlanChanged(position=position, change=change, **fields))

    def _nested(self, position: str) -> "Episode":
        """For the parts of one operation. It shares this episode's dialogue."""
        return Episode(self._run, self._cursor.under(position), self._branch)

    async def _fork(self, position: str, work: Callable[["Episode"], Awaitable[T]], **changes: Any) -> T:
        branch = replace(self._branch, dialogue=self._branch.dialogue.fork(), **changes)
        cursor = self._cursor.under(position)
        return await cursor.run(partial(work, Episode(self._run, cursor, branch)))

    def _stop_before_effects(self, proposals: Sequence[ToolCall]) -> None:
        effects = {tool.name for tool in self.all_tools.values() if tool.effect != "read"}
        with self._cursor.exclusively():
            if wanted := tuple(call for call in proposals if call.name in effects):
                raise Speculated(calls=wanted)

    async def _result(self, asked: ToolCall, call: CallState) -> Result:
        text, position, succeeded = call.text, call.proposal.position, call.outcome == "succeeded"
        if call.proposal.tool == FIND_TOOLS and succeeded:
            found = (self.all_tools.get(entry["name"]) for entry in call.value)
            known = {tool.name for tool in (*self.tools, *self.found)}
            self._branch.found += tuple(tool for tool in found if tool and tool.name not in known)
        if call.error and call.error.then == "ask":
            answer = await self._nested(position).ask_user(call.error.message)
            text += f"\nThe user was asked, and replied: {answer}"
        name = asked.name if asked.name == CALL_FOUND_TOOL else call.proposal.tool
        media = call.media
        if call.proposal.tool == READ_ON and succeeded and not call.arguments.get("offset"):
            # From where they are stored, so that to look again stores nothing.
            read = self._state.call_ids.get(str(call.arguments["result"]))
            media = self._state.calls[read].media if read else ()
        part = ToolResult(
            id=asked.id, name=name, text=text, failed=not succeeded, position=position, media=media
        )
        value = self._state.calls[call.proposal.duplicate_of or call.id].value
        return Result(
            succeeded, copy.deepcopy(value), call.error, text, Message(role="tool", parts=(part,)), media
        )

    async def _delegate(self, call: CallState) -> CallFinished | None:
        """Run another agent as a branch of the task. None if it has to wait for a person."""
        finished = partial(CallFinished, call=call.id)
        try:
            async with self._run.delegated(call) as run:
                asked = Text(text=run.goal, origin="model", source="request")
                opening = [Message(role="user", parts=(*run.brief.memories, asked))]
                ended = await run_pattern(
                    run, self._cursor.under(call.proposal.position), opening, self._branch.terms
                )
        except WaitForInput:
            return None
        except GiveUp as failure:
            return finished(outcome="failed", code="agent_failed", message=str(failure))
        if ended.reason == "refused":
            return finished(outcome="failed", code="agent_failed", message=f"It refused: {ended.answer}")
        return finished(outcome="succeeded", value=ended.answer if ended.output is None else ended.output)


async def run_pattern(run: RunContext, cursor: Cursor, opening: list[Message], terms: Terms) -> TaskEnded:
    """Run the agent's pattern to its answer. Typed output is checked here, so that no pattern need do it."""
    agent, instructions = run.agent, run.brief.instructions
    output = None if agent.output is None else schema_of(agent.output)
    if output:
        instructions += f"\n\nGive your final answer as {output.request}"
    dialogue = Dialogue(run.journal, run.ledger, run.stepper, opening)
    context = copy.deepcopy(run.journal.state.created.context)
    typed = Answer(output, is_the_tasks=not cursor.path) if output else None
    branch = Branch(opening, terms, agent.settings, instructions, context, dialogue, typed)
    episode = Episode(run, cursor, branch)

    result = await cursor.run(partial(agent.pattern, episode))
    if result is None:
        raise Stop(
            "pattern_error", f"The pattern {agent.pattern.name} returned None. It must return the answer."
        )
    answer = as_text(storable(result))
    if isinstance(result, Refusal):
        return TaskEnded(reason="refused", answer=answer)
    if output is None:
        return TaskEnded(reason="answered", answer=answer)
    try:
        return TaskEnded(reason="answered", answer=answer, output=output.read(answer))
    except ValueError as error:
        fault = Message.data(str(error), "tool", "validator")
    # It goes on from the pattern's last request, with the same instructions and tools.
    last = dialogue.latest or Request(messages=opening, instructions=instructions)
    branch.instructions, messages = last.instructions, [*last.messages, Message.assistant(answer), fault]
    value = await episode.ask_for_json(
        output, messages, label="repair", tools=last.tools, tool_choice="none", final=True
    )
    return TaskEnded(reason="answered", answer=as_text(value), output=value)
