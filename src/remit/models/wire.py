"""One HTTP/1.1 connection, which carries one exchange at a time.

A direct one is h11 on an asyncio transport. The layers that httpx2 puts between those two cost as much CPU as
all the rest of a step, so it is used only where it has work to do: through a proxy.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal, NamedTuple, TypeAlias, cast

import h11
import httpx2

Headers: TypeAlias = Sequence[tuple[bytes, bytes]]

_CONNECT_SECONDS = 10.0
_MAX_HEAD_BYTES = 100 * 2**10
_MAX_UNREAD_BYTES = 2**18


class NetworkError(Exception):
    def __init__(self, kind: Literal["unreachable", "silent", "broken"], cause: BaseException | str) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.kind = kind


class Head(NamedTuple):
    status: int
    headers: dict[str, str]
    """By lower-case name."""


class Direct(asyncio.Protocol):
    """It connects on its first request. `timeout` is the longest that the server may stay silent."""

    def __init__(self, origin: str) -> None:
        self._origin = httpx2.URL(origin)
        self._http = h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES)
        self._socket: asyncio.Transport | None = None
        self._arrival: asyncio.Future[None] | None = None
        self._lost: Exception | None = None
        self._timeout, self._unread = 0.0, 0

    @property
    def reusable(self) -> bool:
        return self._http.our_state is h11.IDLE and self._socket is not None and not self._socket.is_closing()

    async def request(self, method: str, target: str, headers: Headers, body: bytes, timeout: float) -> Head:
        http, self._timeout = self._http, timeout
        socket = self._socket or await self._connect()
        head = http.send(h11.Request(method=method, target=target, headers=list(headers)))
        socket.write(head + http.send(h11.Data(data=body)) + http.send(h11.EndOfMessage()))
        while not isinstance(event := await self._next_event(), h11.Response):
            pass  # A provisional response.
        return Head(event.status_code, {k.decode(): v.decode("latin-1") for k, v in event.headers})

    async def receive(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        if isinstance(event := await self._next_event(), h11.Data):
            return bytes(event.data)
        if self._http.their_state is h11.DONE and self._http.trailing_data == (b"", False):
            self._http.start_next_cycle()
        return b""

    async def close(self) -> None:
        if self._socket is not None:
            self._socket.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        assert self._socket is not None
        if self._http.our_state is h11.IDLE:  # It would be taken for the reply to the next request.
            self._socket.abort()
        self._http.receive_data(data)
        self._unread += len(data)
        if self._unread > _MAX_UNREAD_BYTES:
            self._socket.pause_reading()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self._lost = error
        if error is None:
            self._http.receive_data(b"")
        self._wake()

    async def _connect(self) -> asyncio.Transport:
        secure = self._origin.scheme == "https"
        try:
            async with asyncio.timeout(min(self._timeout, _CONNECT_SECONDS)):
                socket, _ = await asyncio.get_running_loop().create_connection(
                    lambda: self,
                    self._origin.raw_host.decode(),
                    self._origin.port or (443 if secure else 80),
                    ssl=_tls() if secure else None,
                    happy_eyeballs_delay=0.25,
                )
        except (OSError, UnicodeError) as error:
            raise NetworkError("unreachable", error) from None
        return socket

    async def _next_event(self) -> object:
        while True:
            try:
                if (event := self._http.next_event()) is not h11.NEED_DATA:
                    return event
            except h11.RemoteProtocolError as error:
                closed = self._http.trailing_data == (b"", True)
                raise NetworkError("broken", "it closed the connection" if closed else error) from None
            if self._lost is not None:
                raise NetworkError("broken", self._lost)
            await self._more()

    async def _more(self) -> None:
        assert self._socket is not None
        if self._unread > _MAX_UNREAD_BYTES:
            self._socket.resume_reading()
        loop = asyncio.get_running_loop()
        self._unread, self._arrival = 0, loop.create_future()
        timer = loop.call_later(self._timeout, self._wake)
        try:
            await self._arrival
        finally:
            timer.cancel()
        if not self._unread and not self._socket.is_closing():
            raise NetworkError("silent", TimeoutError())

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)


class Proxied:
    """As `Direct`. A bare transport keeps no cookies, follows no redirects and logs no URLs."""

    def __init__(self, origin: str, proxy: str) -> None:
        self._origin, self.reusable = origin, False
        self._transport = httpx2.AsyncHTTPTransport(verify=_tls(), proxy=proxy)
        self._body: AsyncIterator[bytes]

    async def request(self, method: str, target: str, headers: Headers, body: bytes, timeout: float) -> Head:
        self.reusable = False
        limits = {"timeout": httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()}
        request = httpx2.Request(
            method, self._origin + target, headers=headers, content=body, extensions=limits
        )
        with _as_network_errors():
            response = await self._transport.handle_async_request(request)
        self._body = response.aiter_raw()
        return Head(response.status_code, dict(response.headers))

    async def receive(self) -> bytes:
        with _as_network_errors():
            piece = await anext(self._body, b"")
        self.reusable = not piece
        return piece

    async def close(self) -> None:
        await self._transport.aclose()


Connection: TypeAlias = Direct | Proxied


@contextmanager
def _as_network_errors() -> Iterator[None]:
    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise NetworkError("unreachable", error) from None
    except httpx2.TimeoutException as error:
        raise NetworkError("silent", error) from None
    except (httpx2.RequestError, ssl.SSLError) as error:
        raise NetworkError("broken", error) from None


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
