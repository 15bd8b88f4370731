"""The `remit` command."""

import gc
import io
import os
import signal
import sys

import typer

from remit.cli.commands import (
    accounts,
    chat,
    conversations,
    decisions,
    doctor,
    documents,
    effects,
    evals,
    explore,
    inspect,
    mcp,
    memory,
    policy,
    projects,
    remembered,
    run,
    serve,
    steering,
    store,
    tasks,
    tools,
    undo,
)
from remit.core.errors import RemitError, UsageError

_LOG_VARIABLE = "REMIT_LOG"
"""`info` or `json` logs each event on standard error. By default none is logged."""
app = typer.Typer(
    help="Run tool-using LLM agents that can be left alone with real side effects.\n\n"
    "Exit status: 0 completed, 1 ended otherwise, 2 wrong usage, 3 needs a person or is asleep.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (
    run,
    chat,
    inspect,
    tasks,
    effects,
    conversations,
    decisions,
    steering,
    undo,
    remembered,
    evals,
    explore,
    tools,
    documents,
    memory,
    policy,
    projects,
    mcp,
    serve,
    store,
    accounts,
    doctor,
):
    app.add_typer(group.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"remit {version('remit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    pass


def _observe_as_configured() -> None:
    if level := os.environ.get(_LOG_VARIABLE, "").lower():
        import logging

        from remit.runtime.telemetry.log import use_json_logs

        if level == "json":
            use_json_logs()
        else:
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("remit").setLevel(logging.DEBUG if level == "debug" else logging.INFO)
    if any(name.startswith("OTEL_") for name in os.environ):
        from remit.runtime.telemetry.tracing import export_if_configured

        export_if_configured()


def main() -> None:
    gc.set_threshold(200_000)  # A command is mostly imports, which make many objects and no garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _observe_as_configured()
        app(prog_name="remit")
    except RemitError as error:
        from remit.cli.terminal import complain

        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
