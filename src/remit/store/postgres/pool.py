"""A few connections, shared by a process's threads.

psycopg_pool connects in background threads, with a growing delay. A wrong password would surface as a
timeout, and a restarted server would be noticed late. Here whoever needs a connection makes it.
"""

import os
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

SIZE = 10
IDLE_SECONDS = 60.0

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_inherited: list[object] = []


class Pool:
    def __init__(self) -> None:
        self._idle: deque[tuple[float, psycopg.Connection[Any]]] = deque()
        self._pid, self._places = os.getpid(), threading.Semaphore(SIZE)

    def take(self, connect: Callable[[], psycopg.Connection[Any]]) -> psycopg.Connection[Any]:
        """Waits while all are in use."""
        if self._pid != os.getpid():  # Using or closing these would break them for the parent.
            _inherited.append(self._idle)
            self._idle, self._pid, self._places = deque(), os.getpid(), threading.Semaphore(SIZE)
        self._places.acquire()
        try:
            while True:
                try:
                    _, connection = self._idle.pop()
                except IndexError:
                    break
                if not _was_hung_up(connection):
                    return connection
                connection.close()
            return connect()
        except BaseException:
            self._places.release()
            raise

    def give_back(self, connection: psycopg.Connection[Any]) -> None:
        """One that is broken, or was left in the middle of something, is closed."""
        if connection.pgconn.transaction_status == TransactionStatus.IDLE:
            self._idle.append((time.monotonic(), connection))
        else:
            connection.close()
        self._places.release()
        self.close_idle(IDLE_SECONDS)

    def close_idle(self, seconds: float = 0) -> None:
        try:
            while self._pid == os.getpid() and self._idle[0][0] <= time.monotonic() - seconds:
                self._idle.popleft()[1].close()
        except IndexError:
            pass


def _was_hung_up(connection: psycopg.Connection[Any]) -> bool:
    """A server has nothing to say to an idle client but goodbye."""
    with _Selector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))
