"""`remit chat`."""

import os
from typing import Annotated

from typer import Option

from remit.cli import options as o
from remit.core.errors import UsageError

commands = o.Commands()


@commands.command()
def chat(
    *,
    flags: o.RunFlags,
    conversation: Annotated[
        str | None, Option(metavar="NAME", help="Go on with this conversation, or begin it.")
    ] = None,
    latest: Annotated[bool, Option("--continue", help="Go on with the one that you began last.")] = False,
    after: Annotated[
        str | None, Option(metavar="ID", help="Go on with this conversation, or this task's.")
    ] = None,
    caps: o.BudgetFlags,
) -> None:
    """Hold a conversation. /help lists its commands; Ctrl-D ends it. Budgets are for each turn."""
    from remit.cli.chat.session import Session

    if (conversation is not None) + latest + (after is not None) > 1:
        raise UsageError("Give only one of --conversation, --continue and --after.")
    with flags.invocation() as shell:
        agent = flags.chosen_agent()
        session = Session(agent, flags.task_options(agent, caps))
        if after is not None:
            session.open_after(after)
        elif latest:
            session.open_latest()
        elif conversation is not None:
            session.open(conversation)
        if session.last and (as_before := flags.place().agent_going_on(session.last.id, agent)):
            session.go_on_with(as_before)
        if shell.interactive and os.environ.get("TERM") != "dumb":
            from remit.cli.chat.interactive import converse

            converse(shell, session, stream=flags.stream is not False)
        else:
            from remit.cli.chat.lines import converse_by_lines

            converse_by_lines(shell, session)
