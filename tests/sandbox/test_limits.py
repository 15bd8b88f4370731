"""Code that runs away. Each piece is small enough to do no harm if its limit failed."""

import asyncio
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from remit.sandbox import monty
from remit.sandbox.interpreter import Sandbox
from remit.sandbox.session import Request
from tests.sandbox.kinds import descendants, is_running, only_bubblewrap, unrecorded

SPIN = "while True: pass"


@pytest.mark.parametrize(
    "code",
    [
        SPIN,
        f"while True:\n  try:\n    {SPIN}\n  except BaseException: pass",
        "import time\ntime.sleep(60)",
        "x = 7 ** 30_000_000",
    ],
    ids=["loop", "loop that catches everything", "sleep", "huge power"],
)
async def test_endless_code_is_stopped_at_the_time_limit(run, code):
    end = await run(code, seconds=0.2)
    assert (end.error, end.lost) == ("TimeoutError: the code ran for more than 0.2 seconds.", "snippet")


@pytest.mark.parametrize("code", ["x = 'a' * 500_000_000", "x = [[i] * 500_000 for i in range(100)]"])
async def test_a_memory_bomb_is_stopped(run, code):
    end = await run(code)
    assert (end.error, end.lost) == ("MemoryError: the code needed more than 64 MB.", "snippet")


async def test_a_value_that_is_huge_only_when_written_out_is_the_sandboxs_problem(run):
    end = await run("x = ['a' * 100_000]\nfor _ in range(12): x = [x, x]\nx")
    assert end.error.startswith("MemoryError")


async def test_endless_output_is_cut_and_stopped(run):
    end = await run("while True: print('a' * 99)", seconds=0.5)
    assert end.output == ("a" * 99 + "\n") * 5 + "\n[Output cut at 500 characters.]"
    assert end.error.startswith("TimeoutError")


async def test_long_output_is_cut_and_costs_no_variables(run):
    end = await run("print('é' * 3_000_000)")
    assert (end.output, end.lost) == ("é" * 500 + "\n[Output cut at 500 characters.]", None)


async def test_a_long_error_is_cut(run):
    assert len((await run("raise ValueError('a' * 3_000_000)")).error) == 1000


async def test_endless_recursion_is_an_ordinary_error(run):
    end = await run("def f(): f()\nf()")
    assert "RecursionError" in end.error
    assert end.lost is None


@pytest.mark.parametrize(
    ("code", "error"),
    [("x = 'a' * 1_100_000", "over 1 MB"), ("x = []\nfor _ in range(150): x = [x]", "could not be read")],
)
async def test_arguments_that_cannot_be_stored_end_the_snippet(run, code, error):
    assert error in (await run(f"{code}\nfinal_answer(x)")).error


async def test_waiting_for_a_reply_is_not_the_snippets_time(open_session):
    session = await open_session(seconds=0.5)
    await session.start("ask_user('Ready?')", unrecorded)
    await asyncio.sleep(0.6)
    assert (await session.reply(unrecorded, "Yes")).output == "'Yes'\n"


async def test_a_request_does_not_renew_the_time_limit(open_session):
    session = await open_session(seconds=0.3)
    event = await session.start(
        "import time\nfor _ in range(9):\n  time.sleep(0.1)\n  ask_user('')", unrecorded
    )
    while isinstance(event, Request):
        event = await session.reply(unrecorded)
    assert event.error.startswith("TimeoutError")


@only_bubblewrap
async def test_an_interpreter_that_exits_is_reported(run):
    assert (await run("import os\nos._exit(1)")).error == "The interpreter exited or crashed."


async def test_cancelling_busy_code_leaves_no_process(open_session):
    others, session = descendants(), await open_session()
    await session.start("1", unrecorded)
    processes = descendants() - others
    spinning = asyncio.create_task(session.start(SPIN, unrecorded))
    await asyncio.sleep(0.1)
    spinning.cancel()
    await session.aclose()
    assert processes
    assert await survivors(processes) == []


async def test_a_cancellation_does_not_cut_the_closing_of_monty_short(monkeypatch):
    closing, closed = asyncio.Event(), []

    @asynccontextmanager
    async def slow_to_close(pid):
        yield
        closing.set()
        await asyncio.sleep(0.05)
        closed.append(pid)

    async def use():
        async with monty.launch(Sandbox("monty", 20, 64, 500), print):
            pass

    monkeypatch.setattr(monty, "_dying_with_us", slow_to_close)
    using = asyncio.create_task(use())
    await closing.wait()
    using.cancel()
    await asyncio.wait([using])
    assert (using.cancelled(), len(closed)) == (True, 1)


HOST = f"""
import asyncio, sys
from remit.sandbox.interpreter import Sandbox
from remit.sandbox.session import Session

async def main():
    session = Session(Sandbox(sys.argv[1], 20, 64, 500), "")
    await session.start("x = 1", lambda label, compute: compute())
    asyncio.get_running_loop().call_later(0.1, lambda: print("spinning", flush=True))
    await session.start({SPIN!r}, lambda label, compute: compute())

asyncio.run(main())
"""


async def test_busy_code_dies_with_a_killed_host(kind):
    host = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOST, kind, stdout=asyncio.subprocess.PIPE
    )
    assert await host.stdout.readline() == b"spinning\n"
    processes = psutil.Process(host.pid).children(recursive=True)
    host.kill()
    assert processes
    assert await survivors(processes) == []
    await host.wait()


async def survivors(processes):
    """Those that still run after a patient wait. They are then killed, so that a failure leaks nothing."""
    for _ in range(250):
        if not (running := list(filter(is_running, processes))):
            break
        await asyncio.sleep(0.02)
    for process in running:
        process.kill()
    return running
