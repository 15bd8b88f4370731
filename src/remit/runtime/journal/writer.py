"""A task's journal, in the hands of the one run that holds its lease."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from remit.core import events as e
from remit.core.errors import StoreError, TaskBusy, UsageError
from remit.core.secrets import Secrets
from remit.core.state import State, is_outside
from remit.core.store import Append, Lease
from remit.runtime.concurrency.threads import call_soon
from remit.runtime.journal import link as links
from remit.runtime.journal.process import is_dead, this_process
from remit.runtime.log import log_exception
from remit.runtime.tracing import trace_lost_run
from remit.runtime.unwind import Stop, Unwind

T = TypeVar("T")


@dataclass(frozen=True)
class Observer:
    """The callbacks of whoever runs the task. They are called on the event loop."""

    on_event: Callable[[e.Event], object] | None = None
    on_delta: Callable[[e.Delta], object] | None = None

    def __post_init__(self) -> None:
        if any(map(inspect.iscoroutinefunction, (self.on_event, self.on_delta))):
            raise UsageError(
                "on_event and on_delta are plain functions. In async code, use agent.tasks.events."
            )

    def tell(self, *events: e.Event) -> None:
        if self.on_event:
            for event in events:
                _call(self.on_event, event)


class Journal:
    """`record` takes effect in `state` at once and reaches the disk soon; `commit` waits for that.

    People append too: a decision or a cancel, from any process. Those events are ordered before whatever is
    still unwritten here, and `state` is then folded afresh. So look things up in `state` again after every
    await, and after `commit` nothing that was appended before it can have been missed.
    """

    def __init__(
        self, link: links.Link, lease: Lease, state: State, secrets: Secrets, observer: Observer
    ) -> None:
        self.task_id = lease.task_id
        self.state = state
        self.secrets = secrets
        self.halted = asyncio.Event()
        """Set when the run must stop: the task was cancelled, or the journal can take no more."""
        self.barred: Unwind | None = None
        """Why no branch of this run may start anything more."""
        self._link, self._lease, self._observer = link, lease, observer
        self._loop = asyncio.get_running_loop()
        self._watcher = links.Watcher(partial(call_soon, self._loop, self._hear), lease=lease)
        self._written = list(state.events)
        self._unwritten: list[e.Event] = []
        self._durable = False
        self._known_head = len(self._written)
        self._writer: asyncio.Task[None] | None = None
        self._waiters: list[asyncio.Future[None]] = []
        self._broken: BaseException | None = None
        self._closed = False

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        link: links.Link,
        task_id: str,
        secrets: Secrets,
        observer: Observer,
        seen: State | None = None,
    ) -> AsyncIterator["Journal"]:
        """Hold the task's lease. Raises TaskBusy. A state `seen` earlier is used if it is still current."""
        lease = Lease(task_id, this_process(), os.urandom(8).hex())

        def take() -> State | list[e.Event]:
            link.store.acquire(lease, link.lease_seconds, is_dead)
            if seen and link.store.read(task_id, len(seen.events) - 1) == seen.events[-1:]:
                return seen
            return link.store.read(task_id)

        taking = asyncio.ensure_future(link.do(take))
        try:
            taken = await asyncio.shield(taking)
            state = taken if isinstance(taken, State) else link.fold(task_id, taken)
            journal = cls(link, lease, state, secrets, observer)
            with link.watching(task_id, journal._watcher):
                try:
                    yield journal
                finally:
                    journal._closed = True
                    try:
                        await journal.commit()
                    finally:
                        trace_lost_run(journal.state)
                        journal._watcher.on_head = lambda _: None  # A cycle would keep the task in memory.
        finally:
            await asyncio.wait([taking])
            if not isinstance(taking.exception(), TaskBusy | StoreError):
                with suppress(StoreError):  # It expires anyway.
                    await link.do(link.store.release, lease)

    def record(self, event: e.Event, *, durable: bool = False) -> None:
        """With `durable`, the commit that follows survives a power cut, not only a crash."""
        if self._closed or self._broken:
            return
        event = self.secrets.redact_event(event)
        self.state.apply(event)
        self._unwritten.append(event)
        self._durable |= durable
        self._start_writer()

    async def commit(self) -> None:
        """Raises StoreError, or TaskBusy if another process has taken the task over."""
        if self._writer is not None:
            self._waiters.append(waiter := self._loop.create_future())
            await waiter
        if self._broken:
            raise self._broken

    def check(self) -> None:
        """Raise if nothing new may start."""
        if self._broken:
            raise self._broken
        if self.state.cancel:
            raise Stop("cancelled", f"Cancelled by {self.state.cancel.by}.")
        if self.barred:
            raise self.barred
        if self._closed or self.state.run is None:
            raise asyncio.CancelledError

    def record_late(self, event: e.CallFinished) -> None:
        """From any thread, at any time, also after the run has ended."""

        def unless_purged(state: State) -> e.Event | None:
            if state.created.nonce != self.state.created.nonce:  # It was deleted, and its id used again.
                return None
            return e.purged(event) if state.purged else event

        self._link.in_background(partial(self._link.amend, self.task_id, self.secrets, unless_purged))

    def delta_readers(self) -> list[Callable[[e.Delta], None]]:
        """A reader is equal to itself from one call to the next."""
        own = [self._tell_observer] if self._observer.on_delta else []
        return [*own, *self._link.delta_readers(self.task_id)]

    def _tell_observer(self, delta: e.Delta) -> None:
        assert self._observer.on_delta is not None
        _call(self._observer.on_delta, delta)

    def _hear(self, head: int) -> None:
        self._known_head = max(self._known_head, head)
        if head > len(self._written) and not self._closed and not self._broken:
            self._start_writer()

    def _start_writer(self) -> None:
        # It starts on the loop's next turn, so events that are recorded together share a transaction.
        self._writer = self._writer or self._loop.create_task(self._write())

    async def _write(self) -> None:
        waiters: list[asyncio.Future[None]] = []
        try:
            while self._unwritten or self._known_head > len(self._written):
                waiters, self._waiters = waiters + self._waiters, []
                if self._unwritten and await self._append():
                    _wake(waiters)
                else:
                    await self._catch_up()
        except BaseException as error:
            self._broken = error
            self.halted.set()
        finally:
            self._writer = None
            _wake(waiters)
            _wake(self._waiters)

    async def _append(self) -> bool:
        e.number(batch := list(self._unwritten), len(self._written) + 1)
        durable, self._durable = self._durable, False
        if not await self._link.append(Append(self.task_id, batch, self.state.status, self._lease, durable)):
            self._durable |= durable
            return False
        del self._unwritten[: len(batch)]
        self._accept(batch)
        self._watcher.head = max(self._watcher.head, batch[-1].seq)  # Our own events are no news to us.
        self._link.announce(self.state, *batch)
        return True

    async def _catch_up(self) -> None:
        self._known_head = 0
        news = await self._link.do(self._link.store.read, self.task_id, len(self._written))
        if not all(map(is_outside, news)):
            raise TaskBusy(f"Another process has taken over task {self.task_id}, so this one has stopped.")
        self._accept(news)
        self.state = self._link.fold(self.task_id, self._written + self._unwritten)
        if self.state.cancel:
            self.halted.set()

    def _accept(self, events: list[e.Event]) -> None:
        self._written += events
        self._observer.tell(*events)


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
    waiters.clear()


def _call(callback: Callable[[T], object], item: T) -> None:
    try:
        callback(item)
    except (Exception, SystemExit) as error:  # A broken display must not break the task.
        log_exception("A callback", error)
