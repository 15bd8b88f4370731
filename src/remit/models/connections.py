"""Kept-alive HTTP connections, owned by the event loop that opened them."""

import asyncio
import ssl
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import NamedTuple

from httpx2 import AsyncHTTPTransport, Limits, create_ssl_context

_IDLE_SECONDS = 30.0


class Route(NamedTuple):
    origin: str
    proxy: str | None


class _Pool:
    """httpcore's pool scans all its connections for each request, which is quadratic under load.

    So each request borrows a transport of its own, which holds one connection. A bare transport also
    keeps no cookies, follows no redirects and logs no URLs.
    """

    def __init__(self) -> None:
        self.idle: defaultdict[Route, deque[tuple[float, AsyncHTTPTransport]]] = defaultdict(deque)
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
                    await idle.pop()[1].aclose()


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


@asynccontextmanager
async def borrow(route: Route) -> AsyncIterator[AsyncHTTPTransport]:
    """A transport that nothing else uses until the block ends."""
    pool = await _current_pool()
    idle = pool.idle[route]
    while idle and idle[0][0] < time.monotonic() - _IDLE_SECONDS:
        await idle.popleft()[1].aclose()
    transport = idle.pop()[1] if idle else _new_transport(route)
    try:
        yield transport
    finally:
        if pool.open:
            idle.append((time.monotonic(), transport))
        else:
            await transport.aclose()


async def _current_pool() -> _Pool:
    loop = asyncio.get_running_loop()
    if (pool := _pools.get(loop)) is None:
        for other in list(_pools):
            if other.is_closed():
                _pools.pop(other, None)
        pool = _pools[loop] = _Pool()
        await anext(pool.lifetime)
    return pool


def _new_transport(route: Route) -> AsyncHTTPTransport:
    return AsyncHTTPTransport(
        verify=_tls(needed=route.origin.startswith("https:")),
        proxy=route.proxy,
        limits=Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS),
    )


@cache
def _tls(*, needed: bool) -> ssl.SSLContext:
    # A transport insists on a context. Plain HTTP gets an empty one, which loads no certificates.
    return create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
