"""What every contestant's program shares: the tool, no telemetry, and how it is told to run a task.

A program is started with its options as JSON. Each line of its input is an order to run or resume a task, and
it replies with one line that begins with RESULT.
"""

import json
import os
import socket
import sys
import time

os.environ.update(
    AGNO_TELEMETRY="false",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)

_OPTIONS = json.loads(sys.argv[1])
MODE: str = _OPTIONS["mode"]
STEPS: int | None = _OPTIONS.get("steps")
"""What to raise the limit on steps to. With None, every limit keeps its default."""
URL = os.environ["OPENAI_BASE_URL"]
MODEL, GOAL, STORE = "gpt-4o-mini", "Add the numbers.", "state.db"
TIMEOUT, LOOP_LIMIT = 2, 10
"""For the modes that turn on a timeout, or a limit on calls."""
_calls = 0


def add(a: int, b: int) -> str:
    """Add two integers.

    Args:
        a: The first.
        b: The second.
    """
    global _calls
    _calls += 1
    if ledger := _OPTIONS.get("ledger"):
        with open(ledger, "a") as file:  # noqa: PTH123 - importing pathlib would add to every start-up
            print(a, file=file)
    if a == _OPTIONS.get("hang_at"):
        time.sleep(3600)
    if size := _OPTIONS.get("result_bytes"):
        return os.urandom(size // 2).hex()
    return str(a + b)


def serve(run, resume=None) -> None:
    """Both take a task's id and give its answer, or else say how it ended."""
    for line in sys.stdin:
        order, task = line.split()
        calls, cpu, wall = _calls, time.process_time(), time.perf_counter()
        try:
            ending = str({"run": run, "resume": resume}[order](task))
        except Exception as error:
            print(repr(error), file=sys.stderr)
            ending = f"raises `{type(error).__name__}`"
        times = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        result = {"ending": ending, "calls": _calls - calls, "process_cpu": time.process_time(), **times}
        print("\nRESULT", json.dumps(result), flush=True)


def announce(port: int, key: str = "") -> None:
    """For the modes that serve HTTP."""
    print("\nSERVING", json.dumps([port, key]), flush=True)


def _only_to_loopback(real, host_of):
    def guarded(*arguments, **options):
        if host_of(arguments) not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError("The benchmark allows no address but 127.0.0.1.")
        return real(*arguments, **options)

    return guarded


socket.getaddrinfo = _only_to_loopback(socket.getaddrinfo, lambda arguments: arguments[0])
socket.socket.connect = _only_to_loopback(socket.socket.connect, lambda arguments: arguments[1][0])
