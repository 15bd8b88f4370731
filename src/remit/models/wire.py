"""One HTTP/1.1 connection, which carries one exchange at a time.

A direct one is the llhttp parser on an asyncio transport. The layers of httpx2 cost as much CPU as all the
rest of a step, so they carry a request only where they have work to do: through a proxy.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal, NamedTuple, TypeAlias, cast

import httptools
import httpx2

Headers: TypeAlias = Sequence[tuple[bytes, bytes]]
Trouble = Literal["unreachable", "silent", "broken"]

_CONNECT_SECONDS = 10.0
_MAX_HEAD_BYTES = 100 * 2**10
_MAX_UNREAD_BYTES = 2**20


class NetworkError(Exception):
    def __init__(self, kind: Trouble, cause: BaseException | str) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.kind = kind


class Head(NamedTuple):
    status: int
    headers: dict[str, str]
    """By lower-case name."""


class _Response:
    """What has arrived of one response. The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.unread = bytearray()
        self.complete = self.keep_alive = False
        self.failure: NetworkError | None = None
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._headers: dict[str, str] = {}
        self._framing_bytes = 0

    def feed(self, data: bytes) -> None:
        self._framing_bytes += len(data)
        try:
            if self._parser is None:
                raise httptools.HttpParserError("it went on after its end")
            self._parser.feed_data(data)
            if self._framing_bytes > _MAX_HEAD_BYTES:
                raise httptools.HttpParserError("its headers are too long")
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.fail("broken", error)

    def end(self, error: Exception | None) -> None:
        """The connection has closed. For a body of no stated length, that is its end."""
        if self.head and not error and not self.head.headers.keys() & {"content-length", "transfer-encoding"}:
            self.complete |= self.failure is None
        self.fail("broken", error or "it closed the connection")

    def fail(self, kind: Trouble, cause: BaseException | str) -> None:
        self.failure, self.keep_alive, self._parser = self.failure or NetworkError(kind, cause), False, None

    def on_message_begin(self) -> None:
        if self.complete:
            raise ValueError  # It would be taken for the reply to the next request.
        self._headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if self._parser and (status := self._parser.get_status_code()) >= 200:  # Others are provisional.
            self.head, self._framing_bytes = Head(status, self._headers), 0

    def on_body(self, data: bytes) -> None:
        self.unread += data
        self._framing_bytes = 0

    def on_message_complete(self) -> None:
        if self._parser and self.head:
            self.complete, self.keep_alive, self._parser = True, self._parser.should_keep_alive(), None


class Direct(asyncio.Protocol):
    """It connects on its first request. `timeout` is the longest that the server may stay silent."""

    _response: _Response
    _timeout: float

    def __init__(self, origin: str) -> None:
        self._origin = httpx2.URL(origin)
        self._socket: asyncio.Transport | None = None
        self._arrival: asyncio.Future[None] | None = None

    @property
    def reusable(self) -> bool:
        is_open = self._socket is not None and not self._socket.is_closing()
        return is_open and self._response.keep_alive and not self._response.unread

    async def request(self, method: str, target: str, headers: Headers, body: bytes, timeout: float) -> Head:
        """The caller sees to it that the target and the headers hold nothing that HTTP forbids."""
        self._response, self._timeout = (response := _Response()), timeout
        socket = self._socket or await self._connect()
        lines = [f"{method} {target} HTTP/1.1".encode(), *map(b": ".join, headers), b"", body]
        socket.write(b"\r\n".join(lines))
        while response.head is None:
            await self._more()
        return response.head

    async def receive(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        response = self._response
        while not response.unread and not response.complete:
            await self._more()
        piece, response.unread = bytes(response.unread), bytearray()
        if self._socket and len(piece) > _MAX_UNREAD_BYTES and not self._socket.is_closing():
            self._socket.resume_reading()
        return piece

    async def close(self) -> None:
        if self._socket is not None:
            self._socket.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._response.feed(data)
        if self._socket and len(self._response.unread) > _MAX_UNREAD_BYTES:
            self._socket.pause_reading()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self._socket = None  # To abort it now can raise.
        self._response.end(error)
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

    async def _more(self) -> None:
        if self._response.failure:
            raise self._response.failure
        loop = asyncio.get_running_loop()
        self._arrival = loop.create_future()
        timer = loop.call_later(self._timeout, self._give_up)
        try:
            await self._arrival
        finally:
            timer.cancel()

    def _give_up(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._response.fail("silent", TimeoutError())
            self._wake()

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
