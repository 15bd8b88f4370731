"""Commands that compare reasoning patterns."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from remit.cli import options as o

commands = Typer()

_PATTERNS = "Names or FILE.py:NAME, with commas between."
AllowEffects = Annotated[
    bool, Option("--allow-effects", help="Apply the agent's own policy. Otherwise only reads run.")
]
HtmlFile = Annotated[str | None, Option("--html", metavar="FILE", help="Also write a self-contained page.")]


@commands.command()
def race(
    goal: Annotated[str, Argument(metavar="GOAL", help='What to do. "-" reads it from standard input.')],
    patterns: Annotated[str, Option(metavar="LIST", help=_PATTERNS)] = "react,plan-and-execute",
    in_turn: Annotated[
        bool, Option("--in-turn", help="One after another, for fair times on a local model.")
    ] = False,
    allow_effects: AllowEffects = False,
    html: HtmlFile = None,
    agent: o.AgentFile = None,
    model: o.ModelName = None,
    workspace: o.Workspace = None,
    store: o.StorePath = None,
    project: o.Project = "default",
    scope: o.Scopes = None,
    role: o.Roles = None,
    max_steps: o.MaxSteps = None,
    max_tool_calls: o.MaxToolCalls = None,
    max_retries: o.MaxRetries = None,
    max_tokens: o.MaxTokens = None,
    max_seconds: o.MaxSeconds = None,
    max_cost: o.MaxCost = None,
    as_json: o.AsJson = False,
) -> None:
    """Run several patterns on one goal, side by side. Exits 1 if none completes."""
    flags = dict(locals())
    from remit import evals
    from remit.cli.agents import agent_for_run, task_options
    from remit.cli.comparing import check_outputs, patterns_named, save
    from remit.cli.invocation import Invocation
    from remit.cli.terminal import read_input
    from remit.cli.views.comparisons import race_summary
    from remit.cli.views.race import RaceView

    check_outputs(html)
    with Invocation(as_json) as shell:
        chosen = agent_for_run(agent, store=store, model=model, workspace=workspace)
        racers, goal = patterns_named(patterns, chosen), read_input() if goal == "-" else goal
        with RaceView(list(racers)) as view:
            result = evals.race(
                chosen,
                goal,
                racers,
                allow_effects=allow_effects,
                in_turn=in_turn,
                on_event=view.on_event,
                on_delta=view.on_delta,
                **task_options(chosen, flags),
            )
        shell.show(result, race_summary(result))
        if html:
            save(html, evals.to_html(result))
    raise Exit(0 if any(racer.task.status == "completed" for racer in result.racers) else 1)


@commands.command("eval")
def evaluate(
    dataset: Annotated[
        str, Argument(metavar="DATASET", help="A CSV, TSV or JSON Lines file, up to 128 MiB.")
    ],
    patterns: Annotated[
        str | None, Option(metavar="LIST", help=f"{_PATTERNS} By default the agent's.")
    ] = None,
    scorer: Annotated[
        str | None,
        Option(metavar="NAME", help="exact, numeric, f1 or FILE.py:NAME. By default numeric or exact."),
    ] = None,
    goal_column: Annotated[
        str | None, Option(metavar="NAME", help="By default question, goal, input or the like.")
    ] = None,
    expected_column: Annotated[
        str | None, Option(metavar="NAME", help="By default answer, expected, target or the like.")
    ] = None,
    limit: Annotated[int | None, Option(help="Use only this many rows.")] = None,
    seed: Annotated[int | None, Option(help="Shuffle the rows first, to take a sample.")] = None,
    concurrency: Annotated[int | None, Option(help="Tasks at a time (4, or 1 for a local model).")] = None,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="Start no row after this.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no result of an earlier run.")] = False,
    allow_effects: AllowEffects = False,
    html: HtmlFile = None,
    csv: Annotated[str | None, Option("--csv", metavar="FILE", help="Also export every answer.")] = None,
    agent: o.AgentFile = None,
    model: o.ModelName = None,
    workspace: o.Workspace = None,
    store: o.StorePath = None,
    project: o.Project = "default",
    scope: o.Scopes = None,
    role: o.Roles = None,
    max_steps: o.MaxSteps = None,
    max_tool_calls: o.MaxToolCalls = None,
    max_retries: o.MaxRetries = None,
    max_tokens: o.MaxTokens = None,
    max_seconds: o.MaxSeconds = None,
    max_cost: o.MaxCost = None,
    as_json: o.AsJson = False,
) -> None:
    """Score patterns on a dataset. Run it again to resume.

    The caps apply to each task. Exits 1 if the provider or the agent's set-up failed on any row.
    """
    flags = dict(locals())
    from remit import evals
    from remit.cli.agents import agent_for_run, task_options
    from remit.cli.comparing import check_outputs, patterns_named, save, scorer_named
    from remit.cli.invocation import Invocation
    from remit.cli.views.comparisons import evaluation_summary, progress_bar

    check_outputs(html, csv, source=dataset)
    with Invocation(as_json) as shell:
        chosen = agent_for_run(agent, store=store, model=model, workspace=workspace)
        with progress_bar() as on_progress:
            result = evals.evaluate(
                chosen,
                dataset,
                None if patterns is None else patterns_named(patterns, chosen),
                scorer=scorer_named(scorer),
                goal_column=goal_column,
                expected_column=expected_column,
                limit=limit,
                seed=seed,
                concurrency=concurrency,
                time_limit=time_limit,
                fresh=fresh,
                allow_effects=allow_effects,
                on_progress=on_progress,
                **task_options(chosen, flags),
            )
        shell.show(result, evaluation_summary(result))
        if html:
            save(html, evals.to_html(result))
        if csv:
            save(csv, evals.to_csv(result), "utf-8-sig")
    raise Exit(any(each.provider_failures or "setup_error" in each.unfinished for each in result.standings))
