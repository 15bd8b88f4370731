"""A thread and a loop for one server, so that its connection outlives any run and any caller's loop."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from remit.tools.mcp.connection import Connection

T = TypeVar("T")
THREAD_NAME = "remit-mcp"
_CLOSING_SECONDS = 10.0


class Home:
    def __init__(self) -> None:
        self.connections: list[Connection] = []
        """The last is the current one. Any others are finishing their calls."""
        self.pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
        """From any other loop. Cancelling the future cancels the work."""
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def close(self) -> None:
        if self.pid != os.getpid():  # After a fork, the server is still the parent's.
            return
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSING_SECONDS)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()
            for connection in self.connections:
                self._loop.run_until_complete(connection.close())
