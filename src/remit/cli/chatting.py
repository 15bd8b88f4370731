"""`remit chat`: each turn is a task, given the transcript so far as explicit context."""

from typing import Annotated

from typer import Option, Typer

from remit.cli import options as o

commands = Typer()


@commands.command()
def chat(
    agent: o.AgentFile = None,
    model: o.ModelName = None,
    pattern: o.PatternName = None,
    workspace: o.Workspace = None,
    store: o.StorePath = None,
    project: o.Project = "default",
    documents: o.Documents = None,
    memory: o.Memory = None,
    scope: o.Scopes = None,
    role: o.Roles = None,
    after: Annotated[str | None, Option(metavar="TASK", help="Go on from this task's conversation.")] = None,
    max_steps: o.MaxSteps = None,
    max_tool_calls: o.MaxToolCalls = None,
    max_retries: o.MaxRetries = None,
    max_tokens: o.MaxTokens = None,
    max_seconds: o.MaxSeconds = None,
    max_cost: o.MaxCost = None,
    stream: o.Stream = None,
    as_json: o.AsJson = False,
) -> None:
    """Hold a conversation. /new starts afresh; /exit or Ctrl-D ends it. Budgets are for each turn."""
    flags = dict(locals())
    from remit.cli.agents import agent_for_run, task_options
    from remit.cli.console import Console
    from remit.cli.conversation import converse

    with Console(as_json, stream) as console:
        chosen = agent_for_run(
            agent,
            store,
            project,
            model=model,
            pattern=pattern,
            workspace=workspace,
            documents=documents,
            memory=memory,
        )
        converse(console, chosen, task_options(chosen, flags), after)
