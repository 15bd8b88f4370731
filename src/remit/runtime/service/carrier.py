"""The two sides of background work: an agent's tasks, and whatever decides where and when each one runs."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from remit.core.errors import RemitError
from remit.runtime.journal.link import Link
from remit.runtime.log import log_exception, logger


@dataclass(frozen=True)
class Work:
    """One agent's tasks, as one process sees them."""

    link: Link
    agent: str
    carry_on: Callable[[str, float], Awaitable[object]]
    """Run the task with this id here until it is at rest, if it can run. It is safe to call at any time.

    Waits that many seconds for the task's lease, and then raises TaskBusy.
    """
    concurrency: int
    """Tasks that may run here at once."""
    drain: float
    """Seconds that running tasks get to finish, at the end."""


class Carrier(Protocol):
    """It keeps no state that matters. The store says which tasks can run, and the lease who may run one."""

    def _carrying(self, work: Work) -> AbstractAsyncContextManager[None]:
        """While this is open, new, decided and crashed tasks are carried on, here or elsewhere."""


def log_trouble(task_id: str, error: Exception) -> None:
    if isinstance(error, RemitError):
        logger.error("task %s: %s", task_id, error)
    else:
        log_exception(f"task {task_id}: the worker", error)
