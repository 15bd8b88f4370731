"""Threads that never keep the process alive. The standard pool joins its own at exit, stuck or not."""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 5.0


class Threads:
    def __init__(self, name: str, limit: int | None = None) -> None:
        self._name, self._limit = name, limit
        self._reset()
        _pools.add(self)

    def start(self, work: Callable[[], object]) -> None:
        """Run `work`, which must not raise, on an idle thread or a new one."""
        with self._lock:
            self._queue.put(work)
            self._spare -= 1
            if self._spare < 0 and self._count != self._limit:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._count += 1
                self._spare += 1

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def settle(setter: Callable[..., None], value: object) -> None:
            if not future.done():
                setter(value)

        def serve() -> None:
            try:
                call_soon(loop, settle, future.set_result, work())
            except BaseException as error:
                call_soon(loop, settle, future.set_exception, error)

        self.start(serve)
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._queue.get(timeout=_IDLE_SECONDS)()
            except Empty:
                with self._lock:
                    if self._spare > 0:
                        self._spare -= 1
                        self._count -= 1
                        return
            else:
                with self._lock:
                    self._spare += 1

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._queue: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._count = 0
        self._spare = 0
        """Idle threads, less work that waits for one."""


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *arguments: object) -> None:
    """From any thread. If the loop has closed, nobody is left to tell."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *arguments)


def _after_fork() -> None:
    for pool in _pools:
        pool._reset()


_pools: "weakref.WeakSet[Threads]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
