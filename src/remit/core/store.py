"""What the runtime needs from a store. Every method blocks, is atomic, and is safe from any thread."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from remit.core.events import Event, StepFinished, TaskCreated
from remit.core.status import Status
from remit.core.task import TaskSummary


@dataclass(frozen=True)
class Lease:
    """The right to run one task. `token` is new each time, which fences out earlier holders."""

    task_id: str
    process: str
    token: str


class Store(Protocol):
    location: str
    """For messages. Never holds a password."""

    def create(self, event: TaskCreated) -> bool:
        """Start a journal. False, with nothing changed, if the id is taken."""

    def read(self, task_id: str, after: int = 0) -> list[Event]:
        """The events with `seq` above `after`. Raises TaskNotFound."""

    def append(
        self, task_id: str, events: Sequence[Event], status: Status, *, lease: Lease | None, durable: bool
    ) -> bool:
        """Add events that are numbered on from the last one. False if another writer got there first.

        With `durable` they survive a power cut; without, the death of any process. Raises TaskBusy if
        `lease` is no longer the task's.
        """

    def heads(self, task_ids: Collection[str]) -> dict[str, int]:
        """The last `seq` of each of these tasks."""

    def acquire(self, lease: Lease, seconds: float, is_dead: Callable[[str], bool]) -> None:
        """Take the lease if it is free, expired or held by a dead process. Raises TaskBusy otherwise."""

    def renew(self, leases: Collection[Lease], seconds: float) -> None: ...

    def release(self, lease: Lease) -> None: ...

    def runnable(self, agent: str, limit: int, is_dead: Callable[[str], bool]) -> list[str]:
        """The agent's tasks that could go on and that nobody is running, oldest first."""

    def summaries(
        self,
        *,
        project: str | None,
        agent: str | None,
        caller: str | None,
        status: Status | None,
        before: str | None,
        limit: int,
    ) -> list[TaskSummary]:
        """Newest first, starting after the task `before`."""

    def spending(self, since: float) -> Iterator[tuple[str, StepFinished]]:
        """Every model reply since then, with its task's project."""

    def purge(self, task_id: str) -> None:
        """Replace each event by its envelope, leaving no copy of the content in the store's files."""

    def close(self) -> None: ...
