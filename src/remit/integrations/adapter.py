"""What the adapters share. Each tells it three things: a model replied, a call is to be made, the run ended.

A thread has a gated task for each request of its user. All the calls of a reply are proposed as soon as the
model has made it, so their order is known, however the framework then runs them.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic_core import from_json

from remit.agent import Agent
from remit.core.caller import Caller
from remit.core.calls import CallState
from remit.core.errors import UsageError
from remit.core.messages import ToolCall
from remit.core.policy import Policy
from remit.core.state import State
from remit.core.task import Call, Pending, Task, view_call, view_pending
from remit.core.tool import Tool
from remit.core.values import Json, as_text, shorten
from remit.integrations.foreign_tools import UNDECLARED, Effects, ForeignTools, Handler, current_handler
from remit.runtime.concurrency.blocking import block_on
from remit.runtime.gated_run import GatedRun
from remit.tasks import decisions
from remit.tasks.create import MAX_TEXT, check_json, check_text
from remit.tasks.gated import proposal_of, record_seen
from remit.tasks.gated_threads import GatedThreads, Opening
from remit.tasks.service import TaskService
from remit.text.approvals import facts

_UNDECLARED_ASKS = Policy({f"tag:{UNDECLARED}": "ask", "*": "allow"})


@dataclass(frozen=True)
class Item:
    """One thing in a model's prompt or reply."""

    kind: Literal["user", "model", "result", "data", "system"]
    """"user" is only its channel, where a framework may write too. "system" is what the host did not fix."""
    text: str | None = None
    """None if its words are not known, as with an image."""
    call: str | None = None
    tool: str | None = None
    """These two are for a result: the loop's id for its call, and the tool."""


@dataclass(frozen=True)
class Proposed:
    id: str
    tool: str
    arguments: object
    """An object, or its JSON."""

    def call(self) -> ToolCall:
        arguments: Any = self.arguments
        with suppress(ValueError):
            arguments = from_json(arguments or "{}") if isinstance(arguments, str) else arguments
        return proposal_of(self.tool, arguments, self.id)


@dataclass(frozen=True)
class Answer:
    """A person's decision, as it came through the framework's pause."""

    approved: bool
    by: str | None = None
    arguments: Mapping[str, Json] | None = None
    reason: str | None = None
    request: str | None = None
    """From what they were shown."""


@dataclass(frozen=True)
class Made:
    call: Call
    outcome: tuple[Any] | Exception | None
    """What the framework's own tool returned or raised, if it ran just now."""
    waits: dict[str, Json] | None
    """What to show a person, if the loop should pause."""


@dataclass(frozen=True)
class Place:
    """Where in the host's world a hook was called."""

    thread: str
    caller: Caller | str | None
    answers: Mapping[str, Answer] | Callable[[str, str], Answer | None] = field(default_factory=dict)
    """By the loop's id for a call, or a function of that and its tool."""

    def answer(self, call: CallState) -> Answer | None:
        id = call.loop_id or ""
        return self.answers(id, call.proposal.tool) if callable(self.answers) else self.answers.get(id)


class Adapter:
    """
    Args:
        effects: From the name of each of the framework's tools to its effect, or to a dict of what `@tool`
            would say of it. A tool that is not here asks, whatever the policy.
        tools: remit's own, declared with `@tool`. The adapter gives them to the framework.
        thread: From the framework's context to the id of the thread, in place of its own.
        caller: The user, or a function of the framework's context that gives them.
        project: That of the tasks.
        untrusted: An outsider or a model writes the requests.
        **options: As for `Agent`: `policy`, `store`, `name`, `budget`, `instructions` and so on.
    """

    def __init__(
        self,
        effects: Effects | None = None,
        *,
        tools: Iterable[Tool] = (),
        thread: Callable[[Any], str] | None = None,
        caller: Caller | str | Callable[[Any], Caller | str] | None = None,
        project: str = "default",
        untrusted: bool = False,
        **options: Any,
    ) -> None:
        self.foreign, tools = ForeignTools(effects or {}), list(tools)
        self.agent: Agent[Any, Any] = Agent(tools=[*tools, self.foreign], **options)
        """For deciding on its tasks, and reading them."""
        spec = self.agent.spec
        if len(spec.sources) > 1 or any(tool.spec.delegates for tool in spec.tools.values()):
            raise UsageError("A gate's tools are declared with @tool. Give the framework any others.")
        spec.policy.check_names([tool.spec for tool in (*spec.tools.values(), *self.foreign.tools.values())])
        self.agent.tasks = TaskService(
            self.agent.tasks.store, replace(spec, policy=spec.policy.under(_UNDECLARED_ASKS))
        )
        self.own_tools = spec.tools
        self._threads = GatedThreads(self.agent.tasks, project, attended=True)
        self._thread, self._caller, self._untrusted = thread, caller, untrusted

    def task(self, thread: str) -> Task[Any] | None:
        """The thread's latest task, with its `pending` items and its `report`."""
        return block_on(self.atask(thread))

    async def atask(self, thread: str) -> Task[Any] | None:
        gate = await self._threads.latest(thread, fresh=True)
        return await self.agent.tasks.get(gate.task_id) if gate else None

    def place(self, context: object, thread: object) -> Place:
        if (outer := current_handler.get()) and outer.called_in:  # An agent inside a tool joins the task.
            if outer.called_in[0] is not self:
                raise UsageError("An agent inside a tool needs the same RemitGate object as the one outside.")
            return Place(outer.called_in[1], None)
        thread = self._thread(context) if self._thread else thread
        if thread is None:
            raise UsageError("The gate cannot tell which thread this run belongs to. Give it `thread=`.")
        caller = self._caller(context) if callable(self._caller) else self._caller
        return Place(str(thread), caller)

    def see(self, name: str, description: str | None, schema: dict[str, Json]) -> Tool:
        return self.own_tools.get(name) or self.foreign.see(name, description or "", schema)

    async def replied(
        self,
        place: Place,
        request: Item | None,
        instructions: str,
        items: Sequence[Item],
        calls: Sequence[Proposed],
        tools: Sequence[Tool],
    ) -> None:
        """A model has read the `items`, and the host's fixed `instructions`, and asks for these calls.

        The `request` is the item that this run was started with. Unless it is the user's, it is "data".
        """
        text = request.text[:MAX_TEXT] if request and request.text and request.text.strip() else None
        is_users = bool(request and request.kind == "user" and not self._untrusted and not _is_nested())
        fixed = self.agent.spec.instructions

        def stays(run: GatedRun) -> bool:
            """A task that was stopped holds up the rest of its request."""
            return run.state.status != "completed" and (text is None or text == _last_words(run.state))

        opening = Opening(text, not is_users, None if fixed else instructions)
        async with self._run(place, opening, tools, stays) as run:
            run.journal.check()
            if text and is_users and text != _last_words(run.state):
                run.journal.record(decisions.tell(run.state, run.state.created.caller.id, text, False))
            self._report_unseen(
                run, text, [each for each in items if each.kind != "system" or each.text != fixed]
            )
            shown = {spec.name for spec in run.state.brief.tools} if run.state.brief else set()
            if any(tool.spec.foreign and tool.spec.name not in shown for tool in tools):
                record_seen(run, "the description of a tool", None)
            for call in [await run.receive(each.call(), calls[0].id) for each in calls]:
                await run.gate.foresee(call)

    async def cards(self, place: Place, calls: Sequence[Proposed]) -> dict[str, dict[str, Json]]:
        """What to show a person of each call that has been proposed, by the loop's id."""
        if not await self._threads.latest(place.thread):
            return {}
        async with self._run(place, Opening(), (), lambda run: True) as run:
            found = {each.id: run.find(run.gate.prepare(each.call()))[1] for each in calls}
            return {id: _card(run, call) for id, call in found.items() if call}

    async def make(
        self, place: Place, proposed: Proposed, tool: Tool, handler: Handler, *, can_hold: bool
    ) -> Made:
        """With `can_hold`, the loop can pause for a call that only waits behind another."""
        wanted, handler.called_in = proposed.call(), (self, place.thread)

        def knows(run: GatedRun) -> bool:
            return run.find(run.gate.prepare(wanted))[1] is not None

        async with self._run(
            place, Opening(), [tool], lambda run: knows(run) or run.state.status != "completed"
        ) as run:
            if not knows(run):
                record_seen(run, "a prompt that the gate did not see", None)
            call = await run.receive(wanted, None)
            if call.settled and call.outcome == "failed" and call.attempts and not call.is_effect:
                call = await run.receive(proposal_of(wanted.name, wanted.arguments, None), None)  # A retry.
            outer = current_handler.set(handler)
            try:
                if not run.state.end:
                    await run.carry(call, lambda: not handler.is_paused)
            finally:
                current_handler.reset(outer)
            waits = not run.state.end and (call.needs_approval or (can_hold and run.is_held(call)))
            if not waits and not handler.is_paused and not call.deferred:
                run.drop(call, "What was to come before it is not known to have been done.")
            card = _card(run, call) if waits else None
        return Made(view_call(call), handler.outcome, card)

    async def decide(self, place: Place) -> None:
        """Record the place's answers now. Every other method does that first."""
        if await self._threads.latest(place.thread):
            async with self._run(place, Opening(), (), lambda run: True):
                pass

    async def finished(self, place: Place, answer: object) -> None:
        if not _is_nested() and (gate := await self._threads.latest(place.thread, fresh=True)):
            async with self._run(place, Opening(), (), lambda run: True) as run:
                if any(call.needs_approval and place.answer(call) for call in run.state.open_calls()):
                    return  # A yes was not enough, and the model has said that the call waits. So it does.
            with suppress(ValueError):
                answer = as_text(check_json(answer, "The answer"))
            await gate.aend(shorten(str(answer), MAX_TEXT - 1).strip())

    @asynccontextmanager
    async def _run(
        self, place: Place, opening: Opening, tools: Iterable[Tool], stays: Callable[[GatedRun], bool]
    ) -> AsyncIterator[GatedRun]:
        if place.caller is not None:
            opening = replace(opening, options={"caller": place.caller})
        async with self._threads.run(place.thread, opening, stays) as run:
            run.tools.update((tool.spec.name, tool) for tool in tools)
            for call in () if run.state.end or run.state.cancel else run.state.open_calls():
                if answer := place.answer(call):
                    await self._record(run, call, answer)
            yield run

    async def _record(self, run: GatedRun, call: CallState, answer: Answer) -> None:
        """After a crash a framework may give an old yes again, so a bare one answers only a first request."""
        state, by = run.state, check_text(answer.by or run.state.created.caller.id, "by")[:256]
        if not call.needs_approval:
            if not answer.approved:
                run.drop(call, f"{by} said no.")
            elif changes := _changes(call, answer.arguments or {}):
                too_late = f"{by} changed it to {shorten(as_text(changes), 500)} after it had been decided."
                run.drop(call, f"{too_late} Propose that if it is still right.")
            return
        is_first = _is_first_request(call)
        if not answer.approved:
            event = decisions.reject(state, call.id, by, answer.reason)
        elif is_first if answer.request is None else answer.request == _name_of_request(state, call):
            edit = None if answer.arguments is None else check_json(dict(answer.arguments), "The arguments")
            agent = replace(self.agent.spec, tools=run.tools, sources=())
            event = decisions.approve(state, call.id, by, edit, agent)
        else:
            return
        if event:
            run.journal.record(event, durable=True)
            await run.journal.commit()

    def _report_unseen(self, run: GatedRun, request: str | None, items: Sequence[Item]) -> None:
        words = request or _last_words(run.state)
        start = max(
            (n for n, each in enumerate(items) if each.kind == "user" and each.text == words),
            default=len(items),
        )
        made = {call.loop_id for call in run.state.calls.values() if not call.deferred}
        for n, item in enumerate(items):
            if n == start and words in _words_of(run.state):
                continue
            if (item.kind == "result" and item.call in made) or (item.kind == "model" and n > start):
                continue
            tool = run.tools.get(item.tool or "")
            if item.kind == "system":
                record_seen(run, "the system prompt", item.text)
            elif n < start:
                record_seen(run, "the earlier history", None, bool(tool and tool.spec.confidential))
            else:
                source = f"what {shorten(item.tool, 64)} returned" if item.tool else "the prompt"
                record_seen(run, source, item.text, bool(tool and tool.spec.confidential))


def request_in(items: Sequence[Item]) -> Item | None:
    """Of a run's input. If several messages end it, any of them may be the host's retrieval."""
    if not items or items[-1].kind != "user":
        return None
    return replace(items[-1], kind="data") if items[-2:-1] and items[-2].kind == "user" else items[-1]


def text_for_model(made: Made) -> str:
    """For a call that the framework's tool did not just answer."""
    if made.waits:
        return "It has not been made. It waits for a person, who can decide in remit's console."
    return made.call.text


def _is_nested() -> bool:
    """An agent that runs inside a tool has its request from a model, and does not end the task."""
    return current_handler.get() is not None


def _words_of(state: State) -> list[str]:
    return [state.created.goal, *(told.text for told in state.messages if not told.untrusted)]


def _last_words(state: State) -> str:
    return _words_of(state)[-1]


def _changes(call: CallState, edit: Mapping[str, Json]) -> dict[str, Json]:
    now = call.arguments
    return {k: v for k, v in edit.items() if v != now.get(k) and as_text(v) != as_text(now.get(k))}


def _is_first_request(call: CallState) -> bool:
    return call.revision <= max(1, call.adopted_at) and not call.repeat_of


def _name_of_request(state: State, call: CallState) -> str:
    return f"{state.created.id} {call.id} {call.revision}"


def _card(run: GatedRun, call: CallState) -> dict[str, Json]:
    item: Pending | None = view_pending(call, run.state) if call.needs_approval else None
    why = "It has been decided." if call.decision else "It waits for a call that is ahead of it."
    if item:
        failure = None if "earlier_failure" in call.causes else run.failure_before(call)
        reasons = [
            item.message or "The policy says to ask.",
            f"It was planned to follow {failure.what}." if failure else None,
            None
            if _is_first_request(call)
            else "To approve it, give this card's `request` with your decision.",
        ]
        why = "\n".join(filter(None, [*reasons, item.preview, *facts(item)]))
    return {
        "task": run.state.created.id,
        "call": call.id,
        "request": _name_of_request(run.state, call),
        "waits": bool(item) or run.is_held(call),
        "name": call.proposal.tool,
        "args": call.arguments,
        "description": why,
        "repeat_of": call.repeat_of,
        "is_asked": call.request is not None,
    }
