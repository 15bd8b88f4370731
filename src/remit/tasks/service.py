"""`agent.tasks`: the async interface, and all that remit's own server, commands and evaluations use."""

import builtins
import inspect
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from types import EllipsisType
from typing import Any, Generic, Literal, Unpack, get_args, overload

from remit.core.audit import EffectRecord, ListedTask
from remit.core.budget import Budget
from remit.core.errors import DecisionError, TaskBusy, UsageError, did_you_mean
from remit.core.events import Delta, Event, RunPaused, RunStarted
from remit.core.remembered import DAYS, MAX_DAYS, Remembered
from remit.core.secrets import Secrets
from remit.core.spending import GROUPINGS, Grouping, Spending
from remit.core.state import State
from remit.core.status import ENDED, MENDABLE, RUNNABLE, Status
from remit.core.store import Store, TaskFilter
from remit.core.task import Output, Task, TaskSummary, view
from remit.core.values import Json, as_text
from remit.runtime.agent_spec import AgentSpec
from remit.runtime.journal.async_store import AsyncStore
from remit.runtime.journal.leases import this_process
from remit.runtime.journal.observers import observe
from remit.runtime.journal.subscribe import follow
from remit.runtime.journal.writer import Journal, Observer
from remit.runtime.structured_output import schema_of
from remit.runtime.tool_calls.attempts import GRACE_SECONDS
from remit.tasks import alarms, auditing, decisions, forks, retention, running
from remit.tasks.auditing import EffectQuery
from remit.tasks.create import TaskOptions, check_json, check_text, insert, local_user, new_task
from remit.tasks.decisions import Calls, Remember
from remit.tasks.forks import ForkOptions
from remit.tasks.gated import GatedTask, GateOptions, open_gate
from remit.tasks.undo import next_undo
from remit.tasks.worker import Carrier, Embedded, Work

DEFAULT_NAME = "agent"
_SHORT_RESULTS = 100_000
MAX_LISTED = 10_000
"""Limit on tasks in one `list`: {MAX_LISTED}. Past it: `UsageError`. Page with `before`."""


class TaskService(Generic[Output]):
    """A store, and the agent whose tasks are run in it. Without an agent, tasks can be read and decided on.

    The host authenticates people: `caller` and `by` are recorded as given. A decision only records itself,
    unless it is told to `resume` the task here too.
    """

    def __init__(self, store: Store, agent: AgentSpec | None = None) -> None:
        self.store, self.io = store, AsyncStore(store)
        self._agent, self._name = agent, agent.name if agent else None
        self._secrets = agent.secrets if agent else Secrets({})

    @property
    def has_agent(self) -> bool:
        return self._agent is not None

    @property
    def spec(self) -> AgentSpec:
        if self._agent is None:
            raise UsageError("This needs the task's agent.")
        return self._agent

    # Starting and running

    async def start(self, goal: str, **options: Unpack[TaskOptions]) -> Task[Output]:
        """Record a task and return at once. With the id or key of an earlier one, return that one."""
        return await self.viewed(await self.io.write(self.create, goal, options))

    def create(self, goal: str, options: TaskOptions) -> State:
        """As `start`. This blocks."""
        return insert(self.io, new_task(self.spec, goal, options), for_worker=True)

    async def run(
        self,
        goal: str,
        *,
        on_event: Callable[[Event], object] | None = None,
        on_delta: Callable[[Delta], object] | None = None,
        wait_out: bool | float = True,
        **options: Unpack[TaskOptions],
    ) -> Task[Output]:
        """Start a task and run it here, until it ends or needs a person.

        If it sleeps, so does this, for up to `wait_out` seconds in all. After that a worker has to wake it.
        """
        running.check_wait_out(wait_out)
        observer = Observer(on_event, on_delta)
        created = await self.io.write(new_task, self.spec, goal, options)
        # A missing key should not leave a task behind.
        await self.spec.with_pattern(created.pattern).prepare()
        state = await self.io.write(insert, self.io, created)
        if state.created.nonce == created.nonce:
            observer.tell(state.created)
        state = await running.run(self.io, self.spec, created.id, observer, running.FOR_EVER)
        return await self.viewed(await running.sleep_through(self.io, self.spec, state, observer, wait_out))

    async def gate(
        self, key: str, *, goal: str | None = None, untrusted: bool = False, **options: Unpack[GateOptions]
    ) -> GatedTask:
        """The task with this key, whose calls come from a loop that is not ours. It needs no model."""
        return await self.io.write(open_gate, self.io, self.spec, key, goal, untrusted, options)

    async def resume(
        self,
        task_id: str,
        *,
        on_event: Callable[[Event], object] | None = None,
        on_delta: Callable[[Delta], object] | None = None,
        wait: bool = False,
        wait_out: bool | float = True,
        budget: Budget | None = None,
    ) -> Task[Output]:
        """Run the task here, until it ends or needs a person. Raises TaskBusy if it is running elsewhere.

        With `wait`, wait for whoever is running it, and do nothing more if they bring it to rest.
        A `budget` is given to `top_up` first. `wait_out` is as for `run`.
        """
        running.check_wait_out(wait_out)
        observer = Observer(on_event, on_delta)
        if budget is not None:
            await self.top_up(task_id, budget)
        state, wait = await self.io.read(self.load, task_id), wait or budget is not None
        return await self.viewed(await running.resume(self.io, self.spec, state, observer, wait, wait_out))

    async def top_up(self, task_id: str, budget: Budget, *, by: str | None = None) -> Task[Output]:
        """Replace the caps that `budget` sets, which are totals. A task that had spent one goes on."""
        if not isinstance(budget, Budget):
            raise UsageError(f"budget must be a Budget, not {type(budget).__name__}.")
        return await self.decide(task_id, partial(decisions.top_up, budget=budget), by)

    async def fork(
        self,
        task_id: str,
        *,
        step: int,
        by: str | None = None,
        resume: bool = False,
        **options: Unpack[ForkOptions],
    ) -> Task[Output]:
        """A new task that shares all that came before `step`, and takes that step anew."""
        id, agent = forks.new_id(), await self.spec.resolved((await self.get(task_id)).caller)
        await self.decide(task_id, partial(forks.request, id=id, step=step, agent=agent, options=options), by)
        return await self._hand_over(id, resume)

    async def retry(self, task_id: str) -> Task[Output]:
        """Give a task back to the workers after `model_error`, or after it was suspended with an error."""
        async with Journal.open(self.io, task_id, self._secrets, Observer()) as journal:
            state = journal.state
            if not state.can_go_on or view(state).stop_reason not in MENDABLE:
                raise DecisionError(
                    f"Task {task_id} is {state.status}, and not for an error that may have passed."
                )
            # An empty run leaves it as a shutdown would, so no carrier needs a way in of its own.
            journal.record(RunStarted(process=this_process()))
            journal.record(RunPaused(reason="interrupted"), durable=True)
        self.io.notifier.wake_workers()
        return await self.viewed(state)

    @asynccontextmanager
    async def worker(
        self, *, concurrency: int = 100, drain: float = 20.0, carrier: Carrier | None = None
    ) -> AsyncIterator[None]:
        """While this is open, the agent's new, decided and crashed tasks are run in the background.

        On leaving, tasks get `drain` seconds to finish. The rest are interrupted, for the next worker.
        With a `carrier` such as `remit.cluster.Temporal`, a `concurrency` of 0 only hands tasks to others.
        """
        agent = self.spec
        if agent.name == DEFAULT_NAME:
            raise UsageError(
                "A worker takes tasks by their agent's name, so give Agent(name=...) one of its own."
            )
        if concurrency < (0 if carrier else 1):
            raise UsageError("A worker's concurrency must be at least 1.")
        await self.io.write(self.store.heads, ())  # A store that cannot be opened should stop the start-up.
        if concurrency and not agent.loads_late:
            await agent.router.default.prepare()

        async def run_task(task_id: str, patience: float) -> None:
            await running.run(self.io, agent, task_id, Observer(), patience, in_worker=True)

        work = Work(self.io, agent.name, run_task, concurrency, drain)
        async with (carrier or Embedded()).carrying(work), alarms.alarm_clock(self.io, agent.name):
            yield

    async def _hand_over(self, task_id: str, resume: bool) -> Task[Any]:
        """A task that another's event has created: to this process with `resume`, or else to the workers."""
        state = await self.io.read(self.load, task_id)
        if resume:
            return await self.viewed(await running.resume(self.io, self.spec, state, Observer(), wait=True))
        self.io.notifier.wake_workers()
        return await self.viewed(state)

    # Deciding

    async def approve(
        self,
        task_id: str,
        call_id: Calls,
        *,
        arguments: Mapping[str, Json] | None = None,
        revision: int | None = None,
        remember: Remember = None,
        remember_days: float = DAYS,
        by: str | None = None,
        resume: bool = False,
    ) -> Task[Output]:
        """`arguments` replace those of the same name, and are validated and authorised like the model's.

        With the pending item's `revision`, the approval cannot be taken for a later request of the same call.
        With `remember`, later calls of this caller with the same targets need not ask.
        Several calls are approved all or none.
        """
        if isinstance(call_id, list | tuple) and len(call_id) > 1 and (arguments is not None or revision):
            raise UsageError("`arguments` and `revision` are for one call. Approve it by itself.")
        if not isinstance(remember_days, int | float) or not 0 < remember_days <= MAX_DAYS:
            raise UsageError(f"An approval is remembered for more than 0 days, and at most {MAX_DAYS}.")
        edit, agent = check_json(arguments, "The arguments"), self._agent
        if agent and edit is not None:
            agent = await agent.resolved((await self.get(task_id)).caller)
        decision = decisions.each_of(
            call_id,
            lambda state, id, seen, by: decisions.approve(
                state, id, by, edit, agent, seen if revision is None else revision, remember, remember_days
            ),
        )
        return await self.decide(task_id, decision, by, resume)

    async def reject(
        self,
        task_id: str,
        call_id: Calls,
        reason: str | None = None,
        *,
        by: str | None = None,
        resume: bool = False,
    ) -> Task[Output]:
        """The model reads the reason, and plans again."""
        reason = check_text(reason, "The reason") if reason and reason.strip() else None
        decision = decisions.each_of(
            call_id, lambda state, id, seen, by: decisions.reject(state, id, by, reason, seen)
        )
        return await self.decide(task_id, decision, by, resume)

    async def answer(
        self,
        task_id: str,
        text: str,
        *,
        question_id: str | None = None,
        by: str | None = None,
        resume: bool = False,
    ) -> Task[Output]:
        """Name the question, and a repeated answer cannot be taken for the next one's."""
        text = self._secrets.redact(check_text(text, "The answer"))
        return await self.decide(task_id, partial(decisions.answer, id=question_id, text=text), by, resume)

    async def resolve(
        self,
        task_id: str,
        call_id: str,
        outcome: Literal["succeeded", "failed"],
        *,
        result: Json = None,
        by: str | None = None,
        resume: bool = False,
    ) -> Task[Output]:
        """Say what became of an effect. It is not run again either way; the model is told."""
        decision = partial(
            decisions.resolve, id=call_id, outcome=outcome, result=check_json(result, "The result")
        )
        return await self.decide(task_id, decision, by, resume)

    async def tell(
        self, task_id: str, text: str, *, untrusted: bool = False, by: str | None = None
    ) -> Task[Output]:
        """The model reads it before its next step: as the user's words, or as data if it is `untrusted`."""
        decision = partial(decisions.tell, text=check_text(text, "The message"), untrusted=bool(untrusted))
        return await self.decide(task_id, decision, by)

    async def cancel(self, task_id: str, *, by: str | None = None) -> Task[Output]:
        """No call starts after this is recorded. Waits a few seconds for whoever runs the task to stop."""
        task = await self.decide(task_id, decisions.cancel, by)
        if task.status not in RUNNABLE and task.stop_reason != "model_error":
            return task
        with suppress(TaskBusy):
            await running.run(self.io, self._agent, task_id, Observer(), GRACE_SECONDS + 3, at_rest_too=True)
        return await self.get(task_id)

    async def undo(
        self, task_id: str, *, calls: Sequence[str] | None = None, by: str | None = None, resume: bool = False
    ) -> Task[Any]:
        """The linked task that takes back an ended task's effects, or the `calls` among them, newest first.

        Asked again, it is the same task, unless that has left something untried. A task that its model let
        down is cancelled first.
        """
        if calls is not None and not (isinstance(calls, list | tuple) and {*map(type, calls)} == {str}):
            raise UsageError('`calls` is a list of one or more calls\' ids, such as ["c2"].')
        state = await self.io.read(self.load, task_id)
        id = await self.io.write(next_undo, self.io, state, calls)
        if state.end and state.can_go_on:
            decisions.undo(state, "", calls, id)  # A mistake in the request must not cancel it.
            await self.cancel(task_id, by=by)
        await self.decide(task_id, partial(decisions.undo, id=id, calls=calls), by)
        return await self._hand_over(id, resume)

    async def purge(self, task_id: str, *, by: str | None = None) -> Task[Output]:
        """Erase an ended task's content for good. Who did what and when, and the usage, remain."""
        async with Journal.open(self.io, task_id, self._secrets, Observer()) as journal:
            for fork in await self.io.read(self.store.heads, journal.state.forks):
                if not (await self.io.read(self.load, fork)).purged:
                    raise DecisionError(
                        f"Task {fork}, a fork of {task_id}, holds a copy of it. Purge that first."
                    )
            task = await self.decide(task_id, decisions.purge, by)
            await self.io.write(self.store.purge, task_id)
        for undo in await self.io.read(self.store.heads, task.undos):  # They show what they take back.
            await self.cancel(undo, by=by)
            await self.purge(undo, by=by)
        await self.io.write(self.store.compact, always=False)
        return await self.get(task_id)

    async def decide(
        self, task_id: str, decision: Callable[..., Any], by: str | None, resume: bool = False
    ) -> Task[Output]:
        """Append the events that `decision(state, by=)` gives, if any, for the task as it is just then."""
        who = check_text(by, "by")[:256] if by is not None else local_user()
        state = await self.io.write(self.io.amend, task_id, self._secrets, partial(decision, by=who))
        return (
            await self.viewed(await running.resume(self.io, self.spec, state, Observer(), wait=True))
            if resume
            else await self.viewed(state)
        )

    # Remembered approvals

    async def remembered(self, *, project: str = "default") -> builtins.list[Remembered]:
        """Those of the project that have not expired, whichever agent they were given to."""
        return await self.io.read(self.store.remembered, project)

    async def revoke(self, id: str, *, project: str = "default") -> Remembered:
        """Calls with its targets ask again."""
        return await self._change_remembered(project, id, widen=False)

    async def widen(self, id: str, *, project: str = "default") -> Remembered:
        """Let it serve every caller in the project."""
        return await self._change_remembered(project, id, widen=True)

    async def _change_remembered(self, project: str, id: str, *, widen: bool) -> Remembered:
        id = check_text(id, "A remembered approval's id")
        if found := await self.io.write(self.store.change_remembered, project, id, widen=widen):
            return found
        raise DecisionError(f'The project "{project}" has no remembered approval {id[:40]!r}.')

    # Reading one task

    async def get(self, task_id: str) -> Task[Output]:
        return await self.viewed(await self.io.read(self.load, task_id))

    def has(self, task_id: str) -> bool:
        """This blocks."""
        return bool(self.store.heads([task_id]))

    def load(self, task_id: str) -> State:
        """This blocks."""
        return self.io.load(task_id)

    async def viewed(self, state: State) -> Task[Any]:
        """As `view`. To check an answer against long results takes a while, so that is done on a thread."""
        if state.end and sum(len(as_text(call.value)) for call in state.calls.values()) > _SHORT_RESULTS:
            return await self.io.write(self.view, state)
        return self.view(state)

    def view(self, state: State) -> Task[Any]:
        task, agent = view(state), self._agent
        if agent is None or agent.output is None or task.output is None or task.agent != agent.name:
            return task
        try:
            return task.model_copy(update={"output": schema_of(agent.output).load(task.output)})
        except ValueError:  # The type has changed since. The answer still holds the JSON.
            return task.model_copy(update={"output": None})

    @overload
    def events(
        self, task_id: str, *, after: int = 0, through_waits: bool = False
    ) -> AsyncIterator[Event]: ...
    @overload
    def events(
        self, task_id: str, *, after: int = 0, through_waits: bool = False, deltas: bool
    ) -> AsyncIterator[Event | Delta]: ...
    def events(
        self, task_id: str, *, after: int = 0, through_waits: bool = False, deltas: bool = False
    ) -> AsyncIterator[Event | Delta]:
        """The events with `seq` above `after`, then new ones, until the task ends or waits for a person.

        With `deltas`, also replies as they are written, if this agent object is the one running the task.
        """
        return follow(self.io, task_id, max(after, 0), deltas=deltas, through_waits=through_waits)

    # Many tasks at once

    async def list(
        self,
        *,
        project: str | None = "default",
        status: Status | Collection[Status] | None = None,
        agent: str | None = None,
        caller: str | None = None,
        conversation: str | None = None,
        updated_before: datetime | None = None,
        search: str | None = None,
        tool: str | None = None,
        approver: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> builtins.list[TaskSummary]:
        """This agent's tasks or another's, newest first, in one project or (None) all.

        `search` has words that must all be in a task's goal, answer, messages or calls' arguments. `since`
        and `until` are about its start. `before` is the last id of the previous page.
        """
        statuses = None if status is None else {status} if isinstance(status, str) else set(status)
        for unknown in (statuses or set()) - set(get_args(Status)):
            raise UsageError(f'Unknown status "{unknown}"{did_you_mean(str(unknown), get_args(Status))}')
        _check_limit(limit)
        wanted = TaskFilter(
            project=project,
            agent=agent or self._name,
            caller=caller,
            conversation=conversation,
            statuses=statuses,
            updated_before=updated_before.timestamp() if updated_before else None,
            search=auditing.check_search(search),
            tool=tool,
            approver=approver,
            since=auditing.seconds(since),
            until=auditing.seconds(until),
        )
        if wanted.needs_index:
            if project is None:
                raise UsageError("`search`, `tool` and `approver` look in one project. Name it.")
            await auditing.catch_up(self.io, project)
        return await self.io.read(self.store.summaries, wanted, before, limit)

    async def outlined(self, tasks: Sequence[TaskSummary]) -> builtins.list[ListedTask]:
        """Each with its effects, since when it needs a person, and when it wakes."""
        outlines = await self.io.write(self.store.index.outlines, [task.id for task in tasks])
        return [ListedTask(**dict(task), **dict(outlines[task.id])) for task in tasks]

    async def effects(
        self, *, before: str | None = None, limit: int = 50, **query: Unpack[EffectQuery]
    ) -> builtins.list[EffectRecord]:
        """What a project's tasks, of any agent, set out to change: newest first, and on whose authority.

        `before` is the last id of the previous page.
        """
        _check_limit(limit)
        await auditing.catch_up(self.io, (wanted := auditing.effect_filter(query)).project)
        return await self.io.write(self.store.index.effects, wanted, before, limit)

    def effects_csv(self, **query: Unpack[EffectQuery]) -> AsyncIterator[str]:
        """All of those, as pieces of CSV that is safe to open in a spreadsheet."""
        return auditing.effects_csv(self.io, auditing.effect_filter(query))

    async def queued(self, *, project: str | None = None) -> int:
        """How many tasks, of any agent in the store, wait for a worker: in one project or (None) all."""
        return await self.io.read(self.store.queued, project)

    async def usage(
        self,
        *,
        by: Sequence[Grouping] = ("day", "model", "project"),
        days: int = 30,
        since: datetime | None = None,
        project: str | None = None,
        caller: str | None = None,
    ) -> builtins.list[Spending]:
        """What every agent in the store has spent on models, today (UTC) and in the `days - 1` before.

        `since`, which is rounded down to the hour, replaces `days`. Deleted tasks still count.
        """
        for grouping in set(by) - set(GROUPINGS):
            raise UsageError(f'Usage cannot be grouped by "{grouping}"{did_you_mean(grouping, GROUPINGS)}')
        start = since.timestamp() if since else (time.time() // 86_400 - days + 1) * 86_400
        return await self.io.read(self.store.spending, start, by, project=project, caller=caller)

    def observe(self, callback: Callable[[str, Event], object]) -> Callable[[], None]:
        """Call `callback(task_id, event)` for every event that this process records in the store.

        It is called on any thread, and must be quick. Returns the function that stops this.
        """
        if inspect.iscoroutinefunction(callback):
            raise UsageError("observe takes a plain function. In async code, use agent.tasks.events.")
        return observe(self.store, lambda state, event: callback(state.created.id, event))

    async def delete(
        self, *task_ids: str, project: str | None = None, dry_run: bool = False
    ) -> builtins.list[str]:
        """Delete ended tasks for good. If one has not ended, or is not in `project`, none is deleted."""
        ids = await self.io.write(retention.named, self.store, task_ids, project, ended=True)
        return ids if dry_run else await retention.delete(self.io, ids)

    async def prune(
        self, older_than: timedelta, *, project: str | None = "default", dry_run: bool = False
    ) -> builtins.list[str]:
        """Delete the agent's tasks that ended longer ago than that, in one project or (None) all.

        One with an unknown outcome is kept until that is resolved.
        """
        wanted = self._ended(older_than, project)
        ids = await self.io.write(retention.prunable, self.io, wanted)
        return ids if dry_run else await retention.delete(self.io, ids, wanted.updated_before)

    async def export(
        self,
        task_ids: Sequence[str] | None = None,
        *,
        project: str | EllipsisType | None = ...,
        older_than: timedelta | None = None,
    ) -> AsyncIterator[str]:
        """Lines of JSON, one for each task, with its events: those named, or else the agent's, oldest first.

        With `older_than`, the tasks that `prune` would delete. A `project` of None is every project. Left
        out, it is "default", as for `list` and `prune`, but tasks that are named may be in any.
        """
        if project is ...:
            project = "default" if task_ids is None else None
        if task_ids is not None and older_than is not None:
            raise UsageError("Give either the ids of the tasks to export or an age, not both.")
        if task_ids is not None:
            task_ids = [task_ids] if isinstance(task_ids, str) else task_ids
            ids = await self.io.write(retention.named, self.store, task_ids, project, ended=False)
        elif older_than is not None:
            ids = await self.io.write(retention.prunable, self.io, self._ended(older_than, project))
        else:
            ids = await self.io.write(
                retention.matching, self.store, TaskFilter(project=project, agent=self._name)
            )
        for task_id in ids:
            if line := await self.io.write(retention.line, self.io, task_id):
                yield line

    async def compact(self) -> None:
        """Rewrite the store, whatever its size, without what was deleted. Every writer waits meanwhile."""
        await self.io.write(self.store.compact, always=True)

    def _ended(self, age: timedelta, project: str | None) -> TaskFilter:
        cutoff = retention.cutoff(age)
        return TaskFilter(project=project, agent=self._name, statuses=ENDED, updated_before=cutoff)


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LISTED:
        raise UsageError(f"The limit must be between 1 and {MAX_LISTED:,}.")
