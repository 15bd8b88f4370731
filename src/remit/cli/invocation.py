"""One command's dealings with the user: the trace, the prompts, the result and the exit status."""

import gc
import sys
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout
from typing import Any, NoReturn, Self

import rich.console
from pydantic_core import to_json

from remit.agent import Agent
from remit.cli.agents import Place
from remit.cli.prompts import decide_at_terminal
from remit.cli.terminal import INTERRUPTED, command, complain, errors, note
from remit.cli.views.tasks import next_steps, summary
from remit.cli.views.trace import Trace
from remit.core.budget import Budget
from remit.core.errors import RemitError, StoreError, UsageError
from remit.core.status import ENDED, RUNNABLE
from remit.core.task import Task
from remit.core.values import moment
from remit.runtime.concurrency.blocking import block_on
from remit.tasks.conversations import Conversation
from remit.tasks.create import TaskOptions, local_user
from remit.tasks.service import TaskService
from remit.text.approvals import open_to
from remit.text.wording import inert


def exit_status(task: Task[Any]) -> int:
    if task.undoes and task.status in ENDED and any(call.outcome != "succeeded" for call in task.calls):
        return 1
    if task.idle:
        return 0  # The rest is up to its loop.
    return 0 if task.status == "completed" else 1 if task.status in ENDED else 3


class Invocation:
    """While it is open, whatever an agent's code prints goes to standard error, with the trace."""

    def __init__(
        self, as_json: bool, stream: bool | None = None, by: str | None = None, wait_out: bool = True
    ) -> None:
        self._wait_out = wait_out
        self._by = local_user() if by is None else by
        self.interactive = (
            not as_json and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        )
        self.as_json, self._out, self._trace = as_json, sys.stdout, Trace()
        streaming = sys.stderr.isatty() if stream is None else stream
        self._on_delta = self._trace.on_delta if streaming else None
        self._redirect = redirect_stdout(sys.stderr)
        self._store = ""
        self._flags: list[str] = []

    def __enter__(self) -> Self:
        # remit is loaded now, and an agent's code is not. This spares the exit a search of all that.
        gc.freeze()
        self._redirect.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._trace.pause()
        self._redirect.__exit__(None, None, None)
        if not isinstance(error, KeyboardInterrupt | StoreError) or not self._trace.task_id:
            return
        if isinstance(error, StoreError):
            complain(str(error))
        resume = command("resume", self._trace.task_id, *self._flags, store=self._store)
        note(f"\nThe task is saved. To go on:\n  {resume}", "")
        sys.exit(1 if isinstance(error, StoreError) else INTERRUPTED)

    def run(self, agent: Agent[Any], goal: str, options: TaskOptions) -> Task[Any]:
        tasks, self._store = agent.tasks, agent.tasks.store.location
        self._trace.read = tasks.store.read
        if (task_id := options.get("task_id")) and tasks.has(task_id):
            self._catch_up(tasks, task_id)
        return self._attend(
            tasks,
            block_on(
                tasks.run(
                    goal,
                    on_event=self._trace.on_event,
                    on_delta=self._on_delta,
                    wait_out=self._wait_out,
                    **options,
                )
            ),
        )

    def send(self, agent: Agent[Any], chat: Conversation[Any], text: str, options: TaskOptions) -> Task[Any]:
        self._store = agent.tasks.store.location
        task = chat.send(text, on_event=self._trace.on_event, on_delta=self._on_delta, **options)
        return self._attend(agent.tasks, task)

    def answer(self, agent: Agent[Any], task: Task[Any], text: str) -> Task[Any]:
        block_on(agent.tasks.answer(task.id, text, question_id=task.pending[0].id))
        return self._attend(agent.tasks, self._carry_on(agent.tasks, task.id))

    def resume(
        self,
        place: Place,
        task_id: str,
        decide: Callable[[TaskService[Any]], Coroutine[Any, Any, Any]] | None = None,
        *,
        model: str | None = None,
        budget: Budget | None = None,
    ) -> Task[Any]:
        """A decision is recorded even if the agent cannot be loaded, and the task then stays resumable."""
        tasks, problem, self._store = place.tasks, None, place.tasks.store.location
        state = tasks.load(task_id)
        self._flags = ["--agent", place.file] if place.file else []
        if decide or budget or state.can_go_on or state.purged:
            try:
                tasks = place.agent_of(task_id, model).tasks
            except UsageError as error:
                if decide is None:
                    raise
                problem = error
        if budget:
            self._catch_up(tasks, task_id)
            block_on(tasks.top_up(task_id, budget, by=self._by))
            self._trace.show_news()
        task: Task[Any] = block_on(decide(tasks) if decide else tasks.get(task_id))
        if decide and task.updated_at == moment(state.updated):
            note("That decision was already recorded. It counts once.")
        if decide and state.run is not None and task.status in RUNNABLE:
            note("If another process is still running the task, this one waits for its result.")
        try:
            if problem and task.status in RUNNABLE:
                self._flags = ["--agent", "FILE.py:NAME"]
                raise problem
            if not tasks.has_agent:
                return task
            wait = decide is not None or (budget is not None and task.status in RUNNABLE)
            return self._attend(tasks, self._carry_on(tasks, task_id, wait))
        except RemitError as error:
            if decide is None or isinstance(error, StoreError):
                raise
            complain(f"The decision is recorded, but the task cannot go on yet. {error}")
            return task

    def carry_on(self, place: Place, tasks: TaskService[Any], task_id: str) -> Task[Any]:
        """Run a task that this command has brought about. With no agent in `tasks`, it is left to resume."""
        self._store, self._flags = tasks.store.location, ["--agent", place.file] if place.file else []
        if not tasks.has_agent:
            self._flags = ["--agent", "FILE.py:NAME"]
            return block_on(tasks.get(task_id))
        return self._attend(tasks, self._carry_on(tasks, task_id))

    def finish(self, task: Task[Any]) -> NoReturn:
        self.present(task)
        sys.exit(exit_status(task))

    def present(self, task: Task[Any], compact: bool = False) -> None:
        already_shown = (
            self._out.isatty() and errors.is_terminal and self._trace.streamed.strip() == task.answer
        )
        if self.as_json:
            self.print_json(task, compact)
        elif task.answer and not already_shown:
            if task.status != "completed":
                note("The partial result:")
            self.print_text(task.answer)
        self.summarise(task)

    def summarise(self, task: Task[Any]) -> None:
        for line in (
            *summary(task, self._store, self._flags),
            *(next_steps(task, self._store, self._flags) if self._store else ()),
        ):
            errors.print(line)

    def show(self, result: object, text: rich.console.RenderableType) -> None:
        """The result with --json, and else the text."""
        if self.as_json:
            self.print_json(result)
        elif isinstance(text, str):
            self.print_text(text)
        else:
            self.print_page(text)

    def announce(self, result: object, text: str) -> None:
        """As `show`, for a command that goes on running. A script can read the JSON as one line."""
        if self.as_json:
            self.print_json(result, compact=True)
        else:
            self.print_text(text)

    def print_json(self, value: object, compact: bool = False) -> None:
        data = to_json(value, indent=None if compact else 2, ensure_ascii=True)
        print(data.decode(), file=self._out, flush=True)

    def print_text(self, text: str) -> None:
        print(inert(text), file=self._out, flush=True)

    def print_page(self, page: rich.console.RenderableType) -> None:
        width = None if self._out.isatty() else 400  # A pipe has no edge to wrap at.
        out = rich.console.Console(file=self._out, width=width, markup=False, highlight=False, emoji=False)
        with out.capture() as captured:
            out.print(page)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()), file=self._out, flush=True)

    def _attend(self, tasks: TaskService[Any], task: Task[Any]) -> Task[Any]:
        self._trace.pause()
        while self.interactive and (items := open_to(task.pending, self._by)):
            if not decide_at_terminal(tasks, task.id, items, self._by):
                break
            task = self._carry_on(tasks, task.id)
        return task

    def _carry_on(self, tasks: TaskService[Any], task_id: str, wait: bool = True) -> Task[Any]:
        self._catch_up(tasks, task_id)
        on_event, wait_out = self._trace.on_event, self._wait_out
        try:
            return block_on(
                tasks.resume(
                    task_id, wait=wait, wait_out=wait_out, on_event=on_event, on_delta=self._on_delta
                )
            )
        finally:
            self._trace.pause()

    def _catch_up(self, tasks: TaskService[Any], task_id: str) -> None:
        state, self._trace.read = tasks.load(task_id), tasks.store.read
        self._trace.catch_up(state.events)
        if state.wakes_at is not None and not state.waiting_for():
            self._trace.asleep(state.wakes_at)
