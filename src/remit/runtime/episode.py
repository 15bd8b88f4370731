"""All that a pattern can do to the world, it does through an episode, which records it and can replay it."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from remit.core.calls import CallState
from remit.core.errors import UsageError
from remit.core.events import CallFinished, Noted, PlanChanged, QuestionAsked, StepRefused
from remit.core.messages import Message, ToolCall, ToolResult
from remit.core.model import Reply, Request, Role, Settings, ToolChoice
from remit.core.state import UNTRUSTED_INPUT
from remit.core.task import Call, view_call
from remit.core.tool import FIND_TOOLS, CallError, Signature, Tool, ToolSpec
from remit.core.values import Json, storable, whole_characters
from remit.runtime.asking.dialogue import Dialogue
from remit.runtime.asking.steps import Asking, make_storable
from remit.runtime.concurrency.branches import settle_all, settle_until
from remit.runtime.concurrency.job import invoke
from remit.runtime.gate import Terms
from remit.runtime.log import describe, log_exception
from remit.runtime.positions import Cursor
from remit.runtime.sealing import conceal
from remit.runtime.stage import Stage
from remit.runtime.typed import Shape, shape_of
from remit.runtime.unwind import GiveUp, Park, Pause, Speculated, Stop

T = TypeVar("T")
BEST_SO_FAR = "best so far"
Branch: TypeAlias = Callable[["Episode"], Awaitable[T]]


@dataclass(frozen=True)
class Result:
    """What a pattern learns from a call. An unknown outcome never gets here: the task waits instead."""

    succeeded: bool
    value: Json
    error: CallError | None
    text: str
    """The value or the error, as a model should read it."""
    message: Message
    """That text as a tool message, to append after the reply that asked for it."""


@dataclass(frozen=True)
class Intent(Generic[T]):
    """A speculative branch that stopped short of an effect, or of a question for the user."""

    calls: tuple[ToolCall, ...]
    question: str | None
    adopt: Callable[[], Awaitable[T]]
    """Let the branch go on for real, from where it stopped."""


class Episode(Cursor):
    goal: str
    context: dict[str, Json]
    tools: tuple[ToolSpec, ...]
    """The tools to show the model. Of many, these are the likeliest, `find_tools` and what that has found."""

    def __init__(
        self, stage: Stage, opening: list[Message], path: str = "", terms: Terms | None = None
    ) -> None:
        super().__init__(stage.journal, path)
        self.goal, self.tools = stage.goal, stage.brief.tools
        self.context = copy.deepcopy(stage.journal.state.created.context)
        self._stage, self._opening, self._terms = stage, opening, terms or Terms()
        self._instructions, self._settings = stage.brief.instructions, stage.setup.settings
        self._dialogue = Dialogue(opening)
        self._found: tuple[ToolSpec, ...] = ()

    @property
    def all_tools(self) -> Mapping[str, ToolSpec]:
        """Every tool that this task may call, by name."""
        return self._stage.specs

    def window(self, role: Role = "default") -> int:
        """The context window, in tokens, of the model that serves this role."""
        return int(self._recall("window", self._stage.setup.router.chain(role)[0].context_window))

    def opening(self) -> list[Message]:
        """The history that the caller attached, then the goal. A new list, to append to."""
        return list(self._opening)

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
    ) -> Reply:
        """One step. `instructions` follow the agent's own, and `settings` override its own.

        Raises GiveUp if the model is in a loop. Budgets, retries and fallbacks are not the pattern's concern.
        """
        if not messages or not isinstance(messages[-1], Message):
            raise UsageError("ask takes a list of Message objects, such as episode.opening().")
        if self._found and any(tool.name == FIND_TOOLS for tool in tools):
            tools = [*tools, *(tool for tool in self._found if tool not in tools)]
        with self._operation("step", label) as position:
            dialogue, journal = self._dialogue, self._journal
            if refusal := journal.state.refusals.get(position):
                dialogue.guard.end_turn()
                raise _exception_for(refusal)
            step = journal.state.steps.get(position)
            try:
                warnings = dialogue.review(messages, step, self._stage.ledger)
                if step is None or step.result is None:
                    request = Request(
                        messages=dialogue.with_warnings(messages),
                        instructions=f"{self._instructions}\n\n{instructions}".strip(),
                        tools=tools,
                        tool_choice=tool_choice,
                        schema=schema,
                        logprobs=logprobs,
                        settings=self._settings.overridden_by(settings),
                    )
                    asking = Asking(
                        position, label, role, request, warnings, dialogue.builder, dialogue.call_ids
                    )
                    await self._stage.stepper.take(asking)
            except (Stop, GiveUp) as stop:
                if stop.reason not in ("model_error", "cancelled"):  # A model may work on the next run.
                    journal.record(
                        StepRefused(position=position, label=label, reason=stop.reason, detail=str(stop))
                    )
                raise
            return dialogue.hear(journal.state.steps[position], messages, tools)

    async def ask_for(self, output: type[T], messages: Sequence[Message], **options: Any) -> T:
        """As `ask`, for a value of a type. An invalid reply is sent back up to `max_retries` times."""
        shape: Shape[T] = shape_of(output)
        return shape.load(await self._ask_for_json(shape, messages, **options))

    async def call(self, tool: str, arguments: Mapping[str, Json] | None = None) -> Result:
        """One call, through the gate."""
        return (await self.call_all([ToolCall(name=tool, arguments=dict(arguments or {}))]))[0]

    async def call_all(self, calls: Iterable[ToolCall]) -> list[Result]:
        """Calls through the gate, in order. If any needs a person, the rest go as far as they may first."""
        journal, proposals, ids = self._journal, list(map(self._prepare, calls)), []
        if self._terms.read_only:
            effects = {tool.name for tool in self.all_tools.values() if tool.effect != "read"}
            with self._exclusively():
                if wanted := tuple(call for call in proposals if call.name in effects):
                    raise Speculated(calls=wanted)
        for proposal in proposals:
            with self._operation("call", proposal.name) as position:
                if position in journal.state.call_ids:
                    self._require_same_arguments(position, proposal)
                else:
                    self._stage.gate.judge(position, proposal, self._dialogue.step, self._terms)
                ids.append(journal.state.call_ids[position])
        with self._exclusively():
            await self._stage.gate.carry_out(ids, self._delegate)
            states = [journal.state.calls[id] for id in ids]
            for call in states:
                if call.settled and call.error and call.error.then == "fail":
                    raise Stop("tool_error", f"{call.proposal.tool} failed: {call.error.message}")
            if not all(call.settled for call in states):
                raise Pause
            if any(call.proposal.code == "max_tool_calls" for call in states):
                raise self._stage.ledger.spent("max_tool_calls")
            self._dialogue.guard.see(states)
            return [await self._result(*pair) for pair in zip(proposals, states, strict=True)]

    async def ask_user(self, question: str) -> str:
        """The user's answer, which may come days later, in another process."""
        with self._operation("question", "") as position:
            journal = self._journal
            if self._terms.read_only:
                raise Speculated(question=question)
            if position not in journal.state.question_ids:
                id, text = f"q{len(journal.state.questions) + 1}", whole_characters(question)
                journal.record(QuestionAsked(position=position, question=id, text=text), durable=True)
            if answer := journal.state.questions[journal.state.question_ids[position]].answer:
                return answer.text
            raise Pause

    async def record(self, label: str, compute: Callable[[], Any]) -> Json:
        """The result of a sync or async function, as JSON, computed once for the task and replayed after.

        For whatever could differ on a second run: the time, a random number, a user's callback. It is no
        place for side effects, since a crash can come between the work and its record. If it raises, the
        task waits, with `setup_error`, until it is resumed.
        """
        with self._operation("value", label) as position:
            if position not in self._journal.state.values:
                try:
                    value = storable(await invoke(compute))
                except Exception as error:  # If a pattern could catch it, a replay might differ.
                    log_exception(f"task {self._journal.task_id}: a callback", error, self._journal.secrets)
                    raise Park(
                        "setup_error", f'"{label}" raised {describe(error, self._journal.secrets)}'
                    ) from None
                self._remember(position, label, value)
                await self._journal.commit()
            return copy.deepcopy(self._journal.state.values[position].value)

    def note(self, label: str, value: Json) -> None:
        """Put something in `task.notes`, and in the live trace."""
        with self._operation("note", label) as position:
            if position not in self._journal.state.operations:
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

    async def branch(
        self,
        work: Branch[T],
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

    async def parallel(self, branches: Iterable[Branch[T]]) -> list[T]:
        """Run branches side by side, each with an episode of its own and all with one budget."""
        work = list(branches)
        with self._enclosing(f"{len(work)} branches") as position:
            return await settle_all([self._fork(f"{position}.{i}")._run(run) for i, run in enumerate(work)])

    async def speculate(
        self,
        branches: Iterable[Branch[T]],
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
            try:
                return await self._fork(f"{position}.{index}", replace(self._terms, read_only=True))._run(
                    work[index]
                )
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

    def calls_so_far(self) -> list[Call]:
        """The settled calls of this episode and its branches, in the order in which they were proposed."""
        state = self._journal.state
        mine = [
            c.id for c in state.calls.values() if c.settled and c.proposal.position.startswith(self._path)
        ]
        return [view_call(state.calls[id]) for id in self._recall("calls so far", mine)]

    def permits(self, tool: str) -> bool:
        """Whether the caller's scopes and the policy leave any way to call this tool."""
        return bool(self._recall(f"permits {tool}", self._stage.gate.permits(tool)))

    def distrust(self) -> None:
        """Say that outside data reaches this task other than through a tool, so that `guarded` will ask."""
        self._recall(UNTRUSTED_INPUT, None)

    def _prepare(self, call: ToolCall) -> ToolCall:
        call, tool = make_storable(call, call.id), self.all_tools.get(call.name)
        if tool is None or not tool.marks_secrets:
            return call
        return call.model_copy(update={"arguments": conceal(self._journal, tool, call.arguments)})

    def _recall(self, label: str, value: Json) -> Json:
        with self._operation("value", label) as position:
            self._remember(position, label, value)
            return self._journal.state.values[position].value

    def _fork(
        self, position: str, terms: Terms | None = None, opening: list[Message] | None = None
    ) -> "Episode":
        episode = self._nested(position)
        episode._terms, episode._opening = terms or self._terms, opening or self._opening
        episode._dialogue = self._dialogue.fork()
        return episode

    async def _ask_for_json(
        self, shape: Shape[Any], messages: Sequence[Message], label: str = "ask", **options: Any
    ) -> Json:
        with self._enclosing(f"{label} (typed)") as position:
            nested = self._nested(position)
            messages = [*messages, Message.instruction(f"Reply with {shape.request}")]
            for _ in range(self._journal.state.created.budget.max_retries + 1):
                reply = await nested.ask(messages, schema=shape.schema, label=label, **options)
                try:
                    return shape.read(reply.text)
                except ValueError as error:
                    problem = "it was cut off" if reply.finish == "length" else str(error)
                advice = Message.instruction("That reply cannot be used. Write it again, corrected.")
                messages = [*messages, reply.message, Message.data(problem, "tool", "validator"), advice]
            raise GiveUp(f"The model's reply did not fit the type asked for: {problem}.", "invalid_output")

    def _change_plan(self, change: Literal["planning", "planned", "advanced"], **fields: Any) -> None:
        with self._operation("plan", change) as position:
            if position not in self._journal.state.operations:
                self._journal.record(PlanChanged(position=position, change=change, **fields))

    async def _delegate(self, tool: Tool, call: CallState) -> CallFinished:
        from remit.runtime.delegation import delegate  # It builds episodes, and so imports this module.

        return await delegate(self, tool, call)

    async def _result(self, proposal: ToolCall, call: CallState) -> Result:
        text, position, succeeded = view_call(call).text, call.proposal.position, call.outcome == "succeeded"
        if proposal.name == FIND_TOOLS and succeeded:
            found = (self.all_tools.get(entry["name"]) for entry in call.value)
            new = tuple(tool for tool in found if tool and tool not in self.tools)
            self.tools, self._found = self.tools + new, self._found + new
        if call.error and call.error.then == "ask":
            answer = await self._nested(position).ask_user(call.error.message)
            text += f"\nThe user was asked, and replied: {answer}"
        part = ToolResult(
            id=proposal.id, name=proposal.name, text=text, failed=not succeeded, position=position
        )
        return Result(
            succeeded, copy.deepcopy(call.value), call.error, text, Message(role="tool", parts=(part,))
        )


def _exception_for(refusal: StepRefused) -> Stop | GiveUp:
    if refusal.reason in ("loop", "invalid_calls"):
        return GiveUp(refusal.detail, refusal.reason)
    return Stop(refusal.reason, refusal.detail)
