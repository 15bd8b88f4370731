"""Kept-alive HTTP connections, owned by the event loop that opened them."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from remit.models.wire import Connection, Direct, Proxied

_IDLE_SECONDS = 30.0


class Route(NamedTuple):
    origin: str
    proxy: str | None


class _Pool:
    def __init__(self) -> None:
        self.idle: defaultdict[Route, deque[tuple[float, Connection]]] = defaultdict(deque)
        self.open = True
        self.lifetime = self._live()

    async def _live(self) -> AsyncGenerator[None]:
        # A loop has no shutdown hook, but it does close the async generators that were started on it.
        loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            self.open = False
            _pools.pop(loop, None)
            for idle in list(self.idle.values()):
                while idle:
                    await idle.pop()[1].close()


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


@asynccontextmanager
async def borrow(route: Route) -> AsyncIterator[Connection]:
    """A connection that nothing else uses until the block ends."""
    pool = await _current_pool()
    idle = pool.idle[route]
    # The monotonic clock stops while a laptop sleeps, and no connection survives that.
    while idle and idle[0][0] < time.time() - _IDLE_SECONDS:
        await idle.popleft()[1].close()
    while idle and idle[-1][1].is_stale():
        await idle.pop()[1].close()
    connection = idle.pop()[1] if idle else _new_connection(route)
    try:
        yield connection
    finally:
        if pool.open and connection.reusable:
            idle.append((time.time(), connection))
        else:
            await connection.close()


async def _current_pool() -> _Pool:
    loop = asyncio.get_running_loop()
    if (pool := _pools.get(loop)) is None:
        for other in list(_pools):
            if other.is_closed():
                _pools.pop(other, None)
        pool = _pools[loop] = _Pool()
        await anext(pool.lifetime)
    return pool


def _new_connection(route: Route) -> Connection:
    return Proxied(route.origin, route.proxy) if route.proxy else Direct(route.origin)
