"""Telling whoever watches a task that its journal has grown, whichever process wrote to it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from remit.core.events import Delta, Event
from remit.core.state import State
from remit.core.store import Store
from remit.forking import PerProcess
from remit.runtime.journal.observers import publish
from remit.runtime.journal.polling import Poller

_READER_SECONDS = 10.0


@dataclass(eq=False)
class Watcher:
    """Its callbacks come from any thread, and must be quick."""

    on_head: Callable[[int], None]
    """The journal has at least this many events. Repeats are possible."""
    on_delta: Callable[[Delta], None] | None = None
    on_stored: Callable[[State, Sequence[Event]], object] | None = None
    """In place of `on_head`, for events that this process has stored. The state may be ahead of them."""
    head: int = 0


@dataclass
class _Watched:
    lock: threading.Lock = field(default_factory=threading.Lock)
    tasks: dict[str, tuple[Watcher, ...]] = field(default_factory=dict)
    expected: dict[str, float] = field(default_factory=dict)
    """Tasks whose reader is on the way, with until when it may come."""


class Notifier:
    def __init__(self, store: Store) -> None:
        self.on_runnable: set[Callable[[], None]] = set()
        """Workers, to be woken when this process makes a task runnable."""
        self._store, self._poller, self._watched = store, Poller("remit-watch"), PerProcess(_Watched)

    def announce(self, state: State, *events: Event, runnable: bool = False) -> None:
        """Tell observers and watchers of events that this process has stored."""
        publish(self._store, state, events)
        self._tell(state.created.id, events[-1].seq, state, events)
        if runnable:
            self.wake_workers()

    def wake_workers(self) -> None:
        for wake in tuple(self.on_runnable):
            wake()

    @contextmanager
    def watching(self, task_id: str, watcher: Watcher) -> Iterator[None]:
        watched = self._watched.get()
        with watched.lock:
            watched.tasks[task_id] = (*watched.tasks.get(task_id, ()), watcher)
        try:
            with self._poller.calling(self._poll):
                yield
        finally:
            if watched is self._watched.get():  # In a child, the lock may be held by a thread that is gone.
                with watched.lock:
                    if others := tuple(
                        each for each in watched.tasks.pop(task_id, ()) if each is not watcher
                    ):
                        watched.tasks[task_id] = others

    def delta_readers(self, task_id: str) -> list[Callable[[Delta], None]]:
        return [each.on_delta for each in self._watched.get().tasks.get(task_id, ()) if each.on_delta]

    def expect_reader(self, task_id: str) -> None:
        """Stream the task's replies for a few seconds with no reader, so that one can join part way."""
        watched, now = self._watched.get(), time.monotonic()
        with watched.lock:
            while watched.expected and next(iter(watched.expected.values())) < now:
                del watched.expected[next(iter(watched.expected))]
            watched.expected[task_id] = now + _READER_SECONDS

    def expects_reader(self, task_id: str) -> bool:
        return self._watched.get().expected.get(task_id, 0) > time.monotonic()

    def _tell(
        self, task_id: str, head: int, state: State | None = None, events: Sequence[Event] = ()
    ) -> None:
        for watcher in self._watched.get().tasks.get(task_id, ()):
            if head > watcher.head:
                watcher.head = head
                if state and watcher.on_stored:
                    watcher.on_stored(state, events)
                else:
                    watcher.on_head(head)

    def _poll(self) -> None:
        heads = self._store.heads(watched := list(self._watched.get().tasks))
        for task_id in watched:  # The watchers of a deleted task read on, and so find it gone.
            self._tell(task_id, heads.get(task_id, sys.maxsize))
