"""The chat's slash commands, and their completion."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from remit.cli.chat.progress import show
from remit.cli.chat.session import Session
from remit.cli.chat.turns import PROMPT, Turns
from remit.cli.terminal import errors, note, styled
from remit.cli.views.tables import new_table
from remit.cli.views.tasks import call_line, summary, task_page
from remit.core.budget import Budget, Usage
from remit.core.conversation import MAX_TURNS
from remit.core.errors import UsageError, did_you_mean
from remit.core.paths import expand_home
from remit.core.status import ENDED, MENDABLE, SPENT
from remit.core.undo import standing
from remit.core.values import shorten
from remit.runtime.concurrency.blocking import block_on
from remit.tasks.create import new_task
from remit.tasks.forks import ForkOptions
from remit.text.wording import counted, dollars, duration

_SHAPE = re.compile(r"/([a-z]+)(?: +(.*))?")
_RECAP_TURNS = 3
_KEYS = """Enter sends. Alt-Enter, or \\ and Enter, starts a new line.
Up and Ctrl-R recall. Tab completes. While it works, type to steer it.
Ctrl-C stops the turn, and Ctrl-D ends the chat."""


class Command(NamedTuple):
    run: Callable[[Turns, str], object]
    arguments: str
    help: str


COMMANDS: dict[str, Command] = {}


def is_command(line: str) -> bool:
    """A path such as /etc/hosts is not, nor is a line that begins with a space."""
    return bool(_SHAPE.fullmatch(line))


def run_command(turns: Turns, line: str) -> None:
    name, _, rest = line[1:].partition(" ")
    if (command := COMMANDS.get("exit" if name == "quit" else name)) is None:
        raise UsageError(
            f"There is no command /{name}{did_you_mean(name, COMMANDS)} To send it, begin with a space."
        )
    if rest.strip() and not command.arguments:
        raise UsageError(f"/{name} takes nothing after it.")
    if not rest.strip() and command.arguments[:1].isupper():
        raise UsageError(f"Write it as /{name} {command.arguments}.")
    command.run(turns, rest.strip())


def _command(name: str, arguments: str = "") -> Callable[[Callable[[Turns, str], object]], None]:
    def register(run: Callable[[Turns, str], object]) -> None:
        COMMANDS[name] = Command(run, arguments, run.__doc__ or "")

    return register


@_command("help")
def _help(turns: Turns, _: str) -> None:
    """List the commands and keys."""
    for name, command in COMMANDS.items():
        errors.print(styled((f"/{name} {command.arguments}".ljust(25), "cyan"), command.help))
    note(_KEYS)


@_command("new")
def _new(turns: Turns, _: str) -> None:
    """Begin another conversation."""
    _leave(turns.session)
    turns.session.open()
    note("This is a new conversation.")


@_command("conversations", "[WORDS]")
def _conversations(turns: Turns, words: str) -> None:
    """List your latest, or search them."""
    table = new_table("conversation", "last used", "title")
    for each in turns.session.listed(words):
        used = each.used_at.astimezone().strftime("%Y-%m-%d %H:%M")
        table.add_row(styled(each.id), used, styled(shorten(each.title, 40)))
    errors.print(table if table.rows else "None was found.")


@_command("open", "NAME")
def _open(turns: Turns, name: str) -> None:
    """Go on with that conversation, or begin it."""
    _leave(turns.session)
    turns.session.open(name)
    recap(turns.session)


@_command("rename", "TITLE")
def _rename(turns: Turns, title: str) -> None:
    """Give this conversation a title."""
    note(f"Its title is now: {turns.session.conversation.rename(title).title}")


@_command("attach", "[FILE]")
def _attach(turns: Turns, name: str) -> None:
    """Send a file with the next message. Alone, drop them."""
    session = turns.session
    files = [*session.attachments, str(_file(name))] if name else []
    new_task(session.tasks.spec, "Read these.", {"attachments": files})  # It raises for one that is unfit.
    session.attachments = files
    note(f"With your next message: {', '.join(Path(each).name for each in files) or 'no file'}.")


@_command("show")
def _show(turns: Turns, _: str) -> None:
    """Show the last turn's steps and calls in full."""
    task, store = turns.last(), turns.session.tasks.store
    errors.print(task_page(task, store.location, True, store.read(task.id)), soft_wrap=False)


@_command("resume")
def _resume(turns: Turns, _: str) -> None:
    """Go on with a turn that waits, or met an error."""
    if (task := turns.last()).status in ENDED and task.stop_reason not in MENDABLE:
        raise UsageError(f"The last turn is {task.status}, so there is nothing to go on with.")
    turns.resume(task.id)


@_command("stop")
def _stop(turns: Turns, _: str) -> None:
    """Cancel the turn."""
    for line in summary(block_on(turns.session.tasks.cancel(turns.last().id))):
        errors.print(line)


@_command("undo")
def _undo(turns: Turns, _: str) -> None:
    """Take back the latest turn that has effects to undo."""
    tasks, last = turns.session.tasks, turns.last()
    if last.status not in ENDED:
        raise UsageError("The last turn has not ended. /stop cancels it.")
    for turn in reversed(turns.session.conversation.turns() or [last]):
        state = tasks.load(turn.id)
        if effects := standing(state.calls.values(), state.started):
            note(f"From the turn: {shorten(turn.goal, 60)}")
        possible = [each.id for each in effects if each.was_made and each.proposal.undoable]
        for each in effects:
            verdict = "To undo: " if each.id in possible else ("Cannot undo: ", "yellow")
            errors.print(styled(verdict, f"{each.id} {call_line(each.proposal.tool, each.arguments, 140)}"))
        if possible:
            break
    else:
        raise UsageError("No effect is left that can be undone.")
    if turns.confirm("Go on?"):
        turns.resume(block_on(tasks.undo(turn.id, calls=possible)).id)
    else:
        note("Nothing was undone.", "")


@_command("fork", "[STEP [GOAL]]")
def _fork(turns: Turns, rest: str) -> None:
    """Branch off here, or redo the last turn from a step."""
    session, task = turns.session, turns.last()
    step, _, goal = rest.partition(" ")
    if rest and not re.fullmatch(r"[0-9]{1,9}", step):
        raise UsageError("Write it as /fork, /fork 2 or /fork 1 Another goal. /show numbers the steps.")
    if not rest and task.status not in ENDED:
        raise UsageError("The last turn has not ended. /resume goes on with it, and /stop cancels it.")
    if rest:
        options: ForkOptions = {"goal": goal} if goal else {}
        task = block_on(session.tasks.fork(task.id, step=int(step), **options))
    note(f"This is a new conversation. To go back: /open {session.conversation.id}")
    session.branch(task)
    if rest:
        turns.resume(task.id)


@_command("budget", "[CAP=VALUE...]")
def _budget(turns: Turns, rest: str) -> None:
    """Show or set each turn's caps. A spent turn goes on."""
    session, given = turns.session, _caps(rest)
    budget = session.options.get("budget", Budget()).overridden_by(given)
    caps = new_task(session.tasks.spec, "Check the caps.", {"budget": budget}).budget
    session.options["budget"] = budget
    note("Each turn may use: " + ", ".join(f"{name}={cap:.10g}" for name, cap in caps), "")
    session.refresh()
    if (task := session.last) and task.stop_reason in SPENT & given.model_fields_set:
        turns.resume(block_on(session.tasks.top_up(task.id, given)).id)


@_command("usage")
def _usage(turns: Turns, _: str) -> None:
    """Show what this conversation has used."""
    found = turns.session.conversation.turns(limit=MAX_TURNS)
    used = sum((turn.usage for turn in found), Usage())
    facts = [
        counted(len(found), "turn"),
        counted(used.steps, "step"),
        counted(used.tool_calls, "call"),
        f"{'about ' * used.estimated}{used.input_tokens:,} tokens in ({used.cached_tokens:,} cached)",
        f"{used.output_tokens:,} out",
    ]
    note(", ".join([*facts, dollars(used.cost, "cost unknown"), duration(used.seconds)]), "")


@_command("exit")
def _exit(turns: Turns, _: str) -> None:
    """End the chat."""
    raise EOFError


def recap(session: Session) -> None:
    """The latest turns, so that the user sees where the conversation left off."""
    for turn in session.conversation.turns(limit=_RECAP_TURNS):
        errors.print(styled(PROMPT, (shorten(turn.goal, 300) or "(erased)", "bold")))
        show(turn.answer or f"({turn.status})")
    if turn_left := session.open_turn:
        note(f"That turn is {turn_left.status}. /resume goes on with it, and /stop cancels it.", "")


def _leave(session: Session) -> None:
    if session.last:
        note(f"To go back: /open {session.conversation.id}")


def _file(name: str) -> Path:
    """As it was typed, or as a terminal quotes a file that is dropped on it."""
    path = expand_home(name)
    try:
        return path if path.exists() or len(words := shlex.split(name)) != 1 else expand_home(words[0])
    except (OSError, ValueError):
        return path


def _caps(text: str) -> Budget:
    caps: dict[str, Any] = {}
    for word in text.split():
        name, _, value = word.partition("=")
        if name not in Budget.model_fields:
            raise UsageError(f'There is no cap "{name[:40]}"{did_you_mean(name, Budget.model_fields)}')
        try:
            caps[name] = int(value) if value.lstrip("-").isdigit() else float(value)
        except ValueError:
            raise UsageError(f"Give {name} a number, as in /budget {name}=100.") from None
    return Budget(**caps)


class Completions(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        name, space, rest = document.text_before_cursor.partition(" ")
        choices: dict[str, str] = {}
        if name.startswith("/") and not space:
            rest, choices = name, {f"/{each}": command.help for each, command in COMMANDS.items()}
        elif name == "/attach":
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), complete_event)
        elif name == "/open":
            choices = {each.id: shorten(each.title, 40) for each in self._session.listed()}
        elif name == "/budget":
            rest, choices = rest.rpartition(" ")[2], {f"{cap}=": "" for cap in Budget.model_fields}
        for choice, about in choices.items():
            if choice.startswith(rest):
                yield Completion(choice, -len(rest), display_meta=styled(about).plain)
