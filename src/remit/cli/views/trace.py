"""The live trace: a line on standard error for each event that a person would want to see."""

import re
from collections.abc import Callable, Iterable, Sequence

from remit.cli.terminal import errors, styled
from remit.cli.views.activity import Activity
from remit.cli.views.tasks import call_line, caps_line
from remit.core import events as e
from remit.core.budget import Budget
from remit.core.task import describe_progress
from remit.core.values import as_text, moment, shorten
from remit.text.waiting import until
from remit.text.wording import duration, inert


class Trace:
    def __init__(self) -> None:
        self.task_id: str | None = None
        self.streamed = ""
        """The text of the latest step, as far as it was shown while being written."""
        self._steps: dict[str, tuple[int, float]] = {}
        self._calls: dict[str, str] = {}
        self.read: Callable[[str, int], Sequence[e.Event]] | None = None
        """Gives a task's events after a `seq`. No run hears of those that others add while it sleeps."""
        self._seq = 0
        self._awaited: set[str] = set()
        self._wakes_at: float | None = None
        self._budget: Budget | None = None
        self._activity = Activity()
        self._writing: tuple[str, str] | None = None

    def catch_up(self, events: Iterable[e.Event]) -> None:
        """Learn what an earlier run did, without showing it."""
        for event in events:
            self._remember(event)

    def show_news(self, before: float = float("inf")) -> None:
        """Show the messages, top-ups and forks that the journal has gained since the last event."""
        if self.read and self.task_id:
            for event in self.read(self.task_id, self._seq):
                if event.seq < before:
                    self._announce(event)
                    self._remember(event)

    def asleep(self, wakes_at: float) -> None:
        if wakes_at != self._wakes_at:
            self._line(("sleeping", "bold"), (f"  {until(moment(wakes_at))}", "dim"))
        self._wakes_at = wakes_at
        self._activity.begin("sleep", "asleep; Ctrl-C leaves it to be resumed")
        self._activity.show()

    def on_event(self, event: e.Event) -> None:
        if event.seq > self._seq + 1:
            self.show_news(event.seq)
        self._announce(event)
        self._remember(event)
        self._show(event)
        if not self._writing:
            self._activity.show()

    def _announce(self, event: e.Event) -> None:
        match event:
            case e.TaskTold():
                who = event.by + ", untrusted" * bool(event.untrusted)
                self._line((f"message ({who})", "bold"), f"  {shorten(event.text, 200)}")
            case e.BudgetChanged():
                self._line((f"top-up ({event.by})", "bold"), f"  {caps_line(event.budget, self._budget)}")
            case e.ForkRequested():
                self._line((f"fork ({event.by})", "bold"), f"  task {event.task}, at step {event.step}")

    def _show(self, event: e.Event) -> None:
        match event:
            case e.TaskCreated():
                self._line(("task ", "dim"), event.id)
            case e.TaskBriefed():
                for memory in event.memories:
                    self._line((f"memory {memory.source}", "bold"), (f"  {shorten(memory.text, 110)}", "dim"))
            case e.StepStarted():
                self.streamed = ""
                if event.notice:
                    self._line((f"  ! {event.notice}", "yellow"))
                self._activity.begin(event.position, f"step {self._steps[event.position][0]}")
            case e.Summarised():
                self._line(
                    (f"  {'summarised' if event.text else 'could not summarise'} earlier steps", "dim")
                )
            case e.StepFailed():
                self._line((f"  ! {shorten(event.detail, 110)}", "yellow"))
            case e.StepFinished():
                self._activity.end(event.position)
                number, began = self._steps[event.position]
                facts = f"{event.model}, {event.tokens.input:,} in, {event.tokens.output:,} out"
                self._line((f"step {number}", "bold"), (f"  {facts}, {duration(event.at - began)}", "dim"))
                if event.message and event.message.calls and event.message.text.strip() and not self.streamed:
                    self._line((f"  {shorten(event.message.text, 200)}", "italic"))
            case e.CallProposed():
                self._line((f"  {event.call} ", "dim"), (call_line(event.tool, event.arguments, 140), "cyan"))
                if event.verdict == "ask":
                    self._line(
                        ("     needs approval", "yellow"), (f"  {shorten(event.message or '', 140)}", "dim")
                    )
                elif event.verdict == "allow" and event.remembered:
                    self._line((f"     by the remembered approval {', '.join(event.remembered)}", "dim"))
                elif event.verdict == "deny":
                    colour = "dim" if event.code == "already_done" else "red"
                    self._line((f"     {event.code}: {shorten(event.message or '', 140)}", colour))
            case e.CallReopened():
                why = f"  {shorten(event.message, 140)}"
                self._line((f"  {event.call} ", "dim"), ("needs approval", "yellow"), (why, "dim"))
            case e.CallStarted():
                if event.charges:
                    self._line((f"  {event.call} is within its mandate's caps", "dim"))
                self._activity.begin(event.call, self._calls[event.call])
            case e.UndoRequested():
                self._line(("undo", "bold"), (f"  of {', '.join(event.calls)}, as task {event.task}", "dim"))
            case e.CallProgressed():
                self._line((f"  {event.call} {event.message}", "dim"))
            case e.CallFinished(code="deferred"):
                self._activity.end(event.call)
                why = f"  {shorten(event.message or '', 110)}"
                self._line((f"  {event.call} ", "dim"), ("waits", "yellow"), (why, "dim"))
            case e.CallFinished() | e.CallResolved():
                self._activity.end(event.call)
                problem = getattr(
                    event, "code", None
                ) and f"{event.code}: {event.message or ''}".removesuffix(": ")  # type: ignore[union-attr]
                detail = problem or ("" if event.value is None else as_text(event.value))
                colour = {"succeeded": "green", "failed": "red", "unknown": "yellow"}[event.outcome]
                self._line(
                    (f"  {event.call} ", "dim"), (event.outcome, colour), (f"  {_both_ends(detail)}", "dim")
                )
            case e.PlanChanged(change="planned"):
                self._line(("plan", "bold"), (f"  {shorten(event.reason or '', 110)}", "dim"))
                for number, step in enumerate(event.steps or (), 1):
                    self._line((f"  {number}. {shorten(step, 140)}", "dim" if number <= event.done else ""))
            case e.PlanChanged(change="advanced"):
                self._line((f"{describe_progress(event)} done", "bold"))
            case e.Noted():
                self._line((event.label, "bold"), (f"  {shorten(as_text(event.value), 200)}", "dim"))
            case e.RunStarted() | e.RunPaused() | e.TaskEnded():
                self._activity.end()
                self.pause()
                # With a result awaited, the time is only a deadline, and the command does not stay for it.
                if (
                    isinstance(event, e.RunPaused)
                    and event.reason == "sleep"
                    and event.until
                    and not self._awaited
                ):
                    self.asleep(event.until)

    def on_delta(self, delta: e.Delta) -> None:
        if delta.kind == "reset":
            self.streamed = ""
            self._line(("  ! That reply broke off, and is void.", "yellow"))
            return
        if self._writing != (delta.position, delta.kind):
            self.pause()
            self._writing = (delta.position, delta.kind)
        self.streamed += delta.text if delta.kind == "text" else ""
        errors.print(inert(delta.text), end="", style="dim italic" if delta.kind == "reasoning" else None)

    def pause(self) -> None:
        """Leave the cursor at the start of a clean line."""
        self._activity.hide()
        if self._writing:
            errors.print()
        self._writing = None

    def _remember(self, event: e.Event) -> None:
        self._seq = event.seq
        match event:
            case e.TaskCreated():
                self.task_id, self._steps, self._calls, self._budget = event.id, {}, {}, event.budget
                self._awaited = set()
                self._activity.end()
            case e.BudgetChanged():
                self._budget = event.budget
            case e.CallEscalated():
                self._awaited.add(event.call)
            case e.CallFinished() | e.CallResolved():
                self._awaited.discard(event.call)
            case e.StepStarted():
                number, _ = self._steps.get(event.position, (len(self._steps) + 1, 0))
                self._steps[event.position] = (number, event.at)
            case e.CallProposed():
                self._calls[event.call] = event.tool

    def _line(self, *pieces: str | tuple[str, str]) -> None:
        self.pause()
        errors.print(styled(*pieces))


def _both_ends(text: str) -> str:
    """On one line. The output of a command or a test has its verdict at the end."""
    if "\n" not in text.strip():
        return shorten(text, 110)
    ends = text if len(text) <= 2000 else f"{text[:1000]} {text[-1000:]}"
    line = " ".join(re.sub(r"[-=]{4,}", " ", ends).split())
    return line if len(line) <= 180 else f"{line[:80]} … {line[-100:]}"
