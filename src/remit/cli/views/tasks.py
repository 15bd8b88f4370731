"""Tasks, as text."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from remit.cli.terminal import command, note, styled
from remit.cli.views.tables import new_table
from remit.core import events as e
from remit.core.audit import ListedTask
from remit.core.budget import Budget
from remit.core.spending import GROUPINGS, Spending
from remit.core.status import MENDABLE, RUNNABLE
from remit.core.task import Call, Pending, Question, Step, Task
from remit.core.values import Json, as_text, shorten
from remit.patterns.guide import PatternGuide
from remit.tasks.service import TaskService
from remit.text import approvals
from remit.text.waiting import until, with_command
from remit.text.wording import counted, dollars, duration

_COLOURS = {
    **dict.fromkeys(("completed", "succeeded"), "green"),
    **dict.fromkeys(("failed", "timed_out", "cancelled"), "red"),
    **dict.fromkeys(("waiting", "approval_required", "unknown"), "yellow"),
}
_TITLES = {"approval": "Approval needed", "unknown_outcome": "Outcome unknown", "deferred": "Result awaited"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def call_line(tool: str, arguments: dict[str, Json], limit: int) -> str:
    return shorten(f"{tool} {as_text(arguments)}", limit)


def caps_line(budget: Budget, before: Budget | None = None) -> str:
    """Every cap, or those that differ from `before`."""
    caps = (f"{name} {cap:,.10g}" for name, cap in budget if not before or getattr(before, name) != cap)
    return ", ".join(caps)


def summary(task: Task[Any], store: str = "", extra: Sequence[str] = ()) -> Iterator[Text]:
    """How it went, and whatever in the report the answer might be glossing over."""
    usage, about = task.usage, "about " * task.usage.estimated
    reason = f" ({task.stop_reason})" if task.stop_reason not in (None, "answered", "cancelled") else ""
    facts = [
        counted(usage.steps, "step"),
        counted(usage.tool_calls, "call"),
        about + counted(usage.tokens, "token"),
    ]
    facts += [dollars(usage.cost, "cost unknown")]
    facts = [*(facts[1:2] if task.gated else facts), duration(usage.seconds), *["purged"] * task.purged]
    status = "idle" if task.idle else task.status
    yield styled((status + reason, f"bold {_COLOURS.get(status, '')}"), (f"  {', '.join(facts)}", "dim"))
    if task.idle:
        yield styled("It waits for nobody. It goes on when your own agent does.")
    if task.detail and store:
        yield styled(with_command(task.detail, lambda *words: command(*words, *extra, store=store)))
    elif task.detail:
        yield styled(task.detail)
    if task.wakes_at:
        yield styled(f"It {'waits at most' if task.pending else 'sleeps'} {until(task.wakes_at)}.")
    report, waiting = task.report, {item.id for item in task.pending}
    undone = {call.id for call in task.calls if call.undone_by}
    for finding in (each for each in report.effects if each.call not in undone):
        yield styled(("  done: ", "green"), f"{finding.call} {finding.tool}", (f"  {finding.detail}", "dim"))
    if not report.effects:
        yield styled(f"  {report.summary}")
    for caveat in report.warnings:
        if caveat.call not in waiting:
            yield styled((f"  {caveat}", "yellow"))


def request_for(item: Pending) -> Iterator[Text]:
    """What a person is asked to decide. Arguments are shown whole, since an approval covers all of them."""
    if item.kind == "question":
        yield styled(("Question: ", "bold yellow"), item.message or "")
        return
    yield styled((f"{_TITLES[item.kind]}: ", "bold yellow"), f"{item.id} {item.tool} ({item.effect})")
    if item.repeat_of and item.kind == "approval":
        yield styled(
            (f"  REPEAT: this is the same as {item.repeat_of}. Approving makes it again.", "bold red")
        )
    for name, value in (item.arguments or {}).items():
        yield styled((f"    {name}: ", "dim"), as_text(value).replace("\n", "\n      | "))
        if origin := item.origins.get(name):
            yield styled((f"      ^ {origin}", "yellow" if "untrusted" in origin else "dim"))
    if item.preview:
        yield styled(("  It would change:", "bold"))
        is_diff = "\n@@ " in f"\n{item.preview}"
        for line in item.preview.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            yield styled(("      | ", "dim"), (line, _DIFF_COLOURS.get(line[:1], "") if is_diff else ""))
    for text in filter(None, [item.message, *approvals.facts(item)]):
        yield styled(f"  {text}".replace("\n", "\n      | "))


async def note_remembered(tasks: TaskService[Any], task: Task[Any], calls: Sequence[str]) -> None:
    """Say what the approval of these calls has made known, as the store has it."""
    found = [r for r in await tasks.remembered(project=task.project) if r.task == task.id and r.call in calls]
    for each in found:
        until = each.expires_at.astimezone().strftime("%Y-%m-%d")
        note(
            f"Remembered until {until}, as {each.id}: {each.tool}, {approvals.targets_text([each.targets])}.",
            "",
        )
    note("Private content may now go there unasked." if found else "Nothing was remembered.", "")


def next_steps(task: Task[Any], store: str, extra: Sequence[str] = ()) -> Iterator[Text]:
    def line(*words: str) -> Text:
        return styled("  " + command(*words, *extra, store=store))

    for item in (*task.pending, *task.unresolved):
        yield from request_for(item)
        if item.kind == "approval":
            yield line("approve", task.id, item.id, *["--revision", str(item.revision)] * _may_change(item))
            yield line("reject", task.id, item.id)
        elif item.kind == "question":
            yield line("answer", task.id, "YOUR ANSWER", "--question", item.id)
        elif item.kind == "deferred":
            yield line("resolve", task.id, item.id, "succeeded", "--result", "THE RESULT")
            yield line("resolve", task.id, item.id, "failed")
        else:
            yield from (line("resolve", task.id, item.id, outcome) for outcome in ("succeeded", "failed"))
    if len(bulk := approvals.in_bulk(task.pending)) > 1:
        yield styled((f"To approve those {len(bulk)} at once:", "dim"))
        yield line("approve", task.id, *(item.id for item in bulk))
    for undo in task.undos:
        yield styled(("Its undo:", "dim"), line("show", undo).plain)
    if task.gated and task.status in RUNNABLE:
        yield styled(("Unless it is running, run your own agent again to carry it on.", "dim"))
    elif task.status in RUNNABLE or task.stop_reason in MENDABLE:
        yield styled(
            ("Unless it is running, carry it on with:" if task.status in RUNNABLE else "To go on:", "dim")
        )
        yield line("resume", task.id)
    elif task.wakes_at and not task.pending:
        yield styled(("Unless a worker or another command will wake it, wait for it with:", "dim"))
        yield line("resume", task.id)


def _may_change(item: Pending) -> bool:
    return item.revision > 1 or item.approvers > 1


def task_table(tasks: Sequence[ListedTask], store: str) -> RenderableType:
    if not tasks:
        return styled(
            f"No such tasks in {store}."
            if "://" in store or Path(store).exists()
            else f"There is no store at {store}."
        )
    table = new_table("task", "status", "started", "agent", "goal")
    table.columns[-1].no_wrap = False
    for task in tasks:
        started = task.created_at.astimezone().strftime("%Y-%m-%d %H:%M")
        status = styled("idle" if task.idle else (task.status, _COLOURS.get(task.status, "")))
        if task.wakes_at and not task.waits_since:
            status += styled((f"\nuntil {task.wakes_at.astimezone():%m-%d %H:%M:%S}", "dim"))
        goal = styled(shorten(task.goal, 60))
        if made := ", ".join(tool + f" ({n} times)" * (n > 1) for tool, n in task.effects.items()):
            goal += styled((f"\ndone: {shorten(made, 60)}", "dim"))
        table.add_row(styled(task.id), status, started, styled(task.agent), goal)
    return table


def usage_table(rows: Sequence[Spending], store: str) -> RenderableType:
    if not rows:
        return styled(f"No model was used in that time, in {store}.")
    keys = [key for key in GROUPINGS if getattr(rows[0], key) is not None]
    table = new_table(*keys, "steps", "input", "cached", "output", "cost")
    for column in table.columns:
        column.justify, column.no_wrap, column.overflow = (
            "left" if column.header in keys else "right",
            False,
            "fold",
        )

    def add(names: list[str], parts: Sequence[Spending]) -> None:
        counts = ("steps", "input_tokens", "cached_tokens", "output_tokens")
        figures = [f"{sum(getattr(part, name) for part in parts):,}" for name in counts]
        known, unpriced = sum(part.known_cost for part in parts), any(part.cost is None for part in parts)
        cost = "unknown" if unpriced and not known else dollars(known) + " + unknown" * unpriced
        table.add_row(*map(styled, names), *figures, cost)

    for row in rows:
        add([getattr(row, key) for key in keys], [row])
    if len(rows) > 1:
        add(["total", *[""] * (len(keys) - 1)], rows)
    guessed = sum(row.estimated_steps for row in rows)
    return Group(
        table, *[styled((f"The tokens of {counted(guessed, 'step')} are estimates.", "dim"))] * bool(guessed)
    )


def pattern_page(entries: Sequence[PatternGuide]) -> RenderableType:
    page: list[RenderableType] = []
    for entry in entries:
        grid = Table.grid(padding=(0, 1))
        options = ", ".join(f"{name}={value!r}" for name, value in entry.options.items())
        for name, text in (
            ("use", entry.use),
            ("avoid", entry.avoid),
            ("costs", entry.costs),
            ("options", options),
        ):
            grid.add_row(styled((f"  {name:8}", "dim")), styled(text or "none"))
        page += [styled((entry.name, "bold"), f"  {entry.summary}"), grid, Text()]
    return Group(*page[:-1])


def _decision(call: Call) -> str:
    votes = ", ".join(call.approved_by)
    if call.remembered:
        return f"allowed by the remembered approval {', '.join(call.remembered)}"
    if call.authority and call.authority.kind in ("mandate", "undo"):
        return str(call.authority)
    if call.decision == "undecided":
        return "undecided" + f", approved so far by {votes}" * bool(votes)
    if call.decision in ("approved", "edited") and len(call.approved_by) > 1:
        return f"{'edited and ' * (call.decision == 'edited')}approved by {votes}"
    return f"{call.decision} by {call.decided_by}"


def _turning_points(task: Task[Any], events: Sequence[e.Event]) -> Iterator[tuple[int, str, str]]:
    """Messages, top-ups and forks, each with the number of the step that it comes before."""
    steps, budget, messages = set[str](), task.budget, iter(task.messages)
    for event in events:
        match event:
            case e.TaskCreated():
                budget = event.budget
            case e.StepStarted():
                steps.add(event.position)
            case e.TaskTold():
                told = next(messages)
                about = ", ".join([told.by, *["untrusted"] * told.untrusted, *["not read"] * (not told.step)])
                yield told.step or len(task.steps) + 1, "message", f"({about}) {told.text}"
            case e.BudgetChanged() if len(steps) >= task.shared_steps:
                yield len(steps) + 1, "top-up", f"({event.by}) {caps_line(event.budget, budget)}"
                budget = event.budget
            case e.ForkRequested():
                yield event.step, "fork", f"({event.by}) task {event.task} branches off here"
    if task.forked_from:
        yield task.shared_steps + 1, "forked", f"here, from task {task.forked_from}"


def task_page(task: Task[Any], store: str, full: bool, events: Sequence[e.Event]) -> RenderableType:
    def field(name: str, text: str, indent: int = 2) -> Iterator[RenderableType]:
        if text:
            grid = Table.grid(padding=(0, 1))
            grid.add_column(style="dim", width=9)
            grid.add_column(overflow="fold")
            grid.add_row(name, styled(text if full or not indent else shorten(text, 300)))
            yield Padding(grid, (0, 0, 0, indent), expand=False)

    def show_step(step: Step) -> Iterator[RenderableType]:
        facts = [step.model or "", duration(step.seconds) if step.seconds is not None else ""]
        if tokens := step.tokens:
            counts = f"{tokens.input:,} tokens in ({tokens.cached:,} cached), {tokens.output:,} out"
            facts += ["about " * tokens.estimated + counts, dollars(step.cost, "cost unknown")]
        status = (step.status, _COLOURS.get(step.status, ""))
        yield Text()
        yield styled(
            (f"step {step.number} {step.label}  ", "bold"),
            status,
            ("  " + ", ".join(filter(None, facts)), "dim"),
        )
        texts = [("why", step.why), ("warning", step.notice), *(("error", error) for error in step.errors)]
        for name, text in (*texts, ("thought", step.reasoning), ("output", step.text)):
            yield from field(name, text or "")

    def show_call(call: Call) -> Iterator[RenderableType]:
        facts = [
            call.effect,
            _decision(call),
            call.undone_by and f"undone by task {call.undone_by}",
            "can be undone"
            * (call.undoable and call.outcome == "succeeded" and not (call.undone_by or task.purged)),
            call.repeat_of and f"a repeat of {call.repeat_of}",
            *(f"an attempt ended as {code}" for code in dict.fromkeys(call.setbacks)),
            call.resolved_by and f"resolved by {call.resolved_by}",
            f"{call.attempts} attempts" * (call.attempts > 1),
            None if call.seconds is None else duration(call.seconds),
        ]
        words = "already done" if call.id in already_done else call.outcome or "no outcome yet"
        outcome = (words, _COLOURS.get(words, ""))
        yield styled(
            (f"  {call.id} {call.tool}  ", "cyan"), outcome, ("  " + ", ".join(filter(None, facts)), "dim")
        )
        yield from field("proposed", as_text(call.proposed_arguments) if call.proposed_arguments else "", 4)
        yield from field("input", "" if task.purged else as_text(call.arguments), 4)
        yield from field("output", "" if call.result is None else as_text(call.result), 4)
        yield from field("error", f"{call.error.code} {call.error.message}" if call.error else "", 4)

    already_done = {finding.call for finding in task.report.already_done}
    started = task.created_at.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    about = f"  agent {task.agent}, pattern {task.pattern}, for {task.caller.id} in {task.project}, {started}"
    page: list[RenderableType] = [
        styled((f"task {task.id}", "bold"), (about, "dim")),
        *field("goal", task.goal, 0),
        *field("undoes", task.undoes or "", 0),
        *field("budget", caps_line(task.budget), 0),
    ]
    for memory in task.memories:
        page += field("memory", f"{memory.id}{'' if memory.trusted else ' (untrusted)'}: {memory.text}", 0)
    points = sorted(_turning_points(task, events), key=lambda point: point[0])
    for entry in task.in_order():
        match entry:
            case Step():
                while points and points[0][0] <= entry.number:
                    page += field(*points.pop(0)[1:], indent=0)
                page += show_step(entry)
            case Call():
                page += show_call(entry)
            case Question(answered_by=str()):
                page += field("asked", entry.text, 0)
                page += field("reply", f"{entry.answer} ({entry.answered_by})", 0)
    for _, name, text in points:
        page += field(name, text, 0)
    page.append(Text())
    for plan in task.plans:
        page += field("replanned", plan.reason or "", 0)
        page += field("plan", "\n".join(f"{number}. {step}" for number, step in enumerate(plan.steps, 1)), 0)
    page += field("progress", task.progress or "", 0)
    for label, value in task.notes.items():
        page += field("note", f"{label}: {as_text(value)}", 0)
    page += field("answer" if task.status == "completed" else "partial", task.answer or "", 0)
    return Group(*page, *summary(task, store), *next_steps(task, store))
