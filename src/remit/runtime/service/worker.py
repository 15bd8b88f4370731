"""Carrying an agent's tasks on in the background, for the lifespan of an application."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from remit.core.errors import RemitError, TaskBusy
from remit.runtime.concurrency.threads import call_soon
from remit.runtime.journal.link import Link
from remit.runtime.journal.process import is_dead
from remit.runtime.log import log_exception, logger

POLL_SECONDS = 0.5
_PENALTY_SECONDS = 10.0


@asynccontextmanager
async def working(
    link: Link, agent: str, carry_on: Callable[[str], Awaitable[object]], concurrency: int, drain: float
) -> AsyncIterator[None]:
    running: dict[str, asyncio.Task[None]] = {}
    resting: dict[str, float] = {}
    """Tasks that could not be run, with when to try again, so that one bad journal does not spin the loop."""
    nudged = asyncio.Event()

    async def run(task_id: str) -> None:
        try:
            await carry_on(task_id)
        except TaskBusy:
            pass
        except Exception as error:
            resting[task_id] = time.monotonic() + _PENALTY_SECONDS
            if isinstance(error, RemitError):
                logger.error("task %s: %s", task_id, error)
            else:
                log_exception(f"task {task_id}: the worker", error)
        finally:
            del running[task_id]
            nudged.set()

    async def dispatch() -> None:
        while True:
            nudged.clear()
            for task_id in [id for id, until in resting.items() if until < time.monotonic()]:
                del resting[task_id]
            try:
                wanted = concurrency + len(resting) if len(running) < concurrency else 0
                for task_id in await link.do(link.store.runnable, agent, wanted, is_dead):
                    if task_id not in running and task_id not in resting and len(running) < concurrency:
                        running[task_id] = asyncio.create_task(run(task_id))
            except RemitError as error:
                logger.error("%s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await nudged.wait()

    nudge = partial(call_soon, asyncio.get_running_loop(), nudged.set)
    link.on_runnable.add(nudge)
    dispatcher = asyncio.create_task(dispatch())
    try:
        yield
    finally:
        link.on_runnable.discard(nudge)
        dispatcher.cancel()
        try:
            if running:
                await asyncio.wait(running.values(), timeout=drain)
        finally:
            unfinished = [dispatcher, *running.values()]
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
