"""remit's HTTP client, and its one rule for URLs, proxies, certificates, headers and redaction.

httpcore2, the layer under httpx2, speaks HTTP and keeps the connections. It is called directly, on asyncio's
own sockets, which takes about half the CPU of httpx2's transport. No cookie is kept, no redirect followed,
no URL logged and no request sent twice.
"""

import asyncio
import base64
import os
import re
import select
import socket
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, Literal, cast
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2
from httpx2 import URL

from remit.core.errors import UsageError
from remit.core.secrets import Secrets
from remit.forking import PerProcess

Failure = Literal["unreachable", "proxy", "untrusted", "broken"]

CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 30.0
_MAX_UNREAD_BYTES = 2**20
_REDACTED = "[redacted]"
# A model may think for minutes, and a NAT gateway forgets a connection that is quiet for so long.
_TCP_KEEPALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), 60)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")  # The second is macOS's for the first.
    if hasattr(socket, name)
]
_BROKEN = (httpcore2.NetworkError, httpcore2.ProtocolError, httpx2.DecodingError)


class NetworkError(Exception):
    """A request failed. Unless its kind is "broken", the server has seen nothing of it."""

    def __init__(self, kind: Failure, cause: BaseException | str) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.kind = kind


def parse_url(text: str, base: URL | None = None) -> URL | None:
    """The URL, if it is a whole http(s) address, or leads to one from `base`."""
    try:
        url = base.join(text.strip()) if base else URL(text.strip())
        named = re.fullmatch(rb"[\w.-]+", url.raw_host) or ip_literal(url.host)
        return url if named and url.scheme in ("http", "https") and 0 < port_of(url) < 2**16 else None
    except (httpx2.InvalidURL, ValueError):
        return None


def origin(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def port_of(url: URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def ip_literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(url: URL) -> bool:
    address = ip_literal(url.host)
    return address.is_loopback or address.is_unspecified if address else url.host == "localhost"


def proxy_for(url: URL) -> httpx2.Proxy | None:
    """The environment's proxy for an address. Loopback, and whatever NO_PROXY lists, have none."""
    proxies = {} if is_loopback(url) else getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or any(_is_listed(url, entry) for entry in re.split(r"[,\s]+", proxies.get("no", ""))):
        return None
    if "no" not in proxies and proxy_bypass(url.netloc.decode()):  # The settings of macOS and Windows.
        return None
    with suppress(ValueError, ImportError, httpx2.InvalidURL):
        proxy = httpx2.Proxy(address if "://" in address else f"http://{address}")
        httpx2.AsyncHTTPTransport(verify=False, proxy=proxy)  # Built only to learn now whether it can be.
        if proxy.url.host and 0 <= (proxy.url.port or 0) < 2**16:
            return proxy
    raise UsageError(
        f"the proxy in {url.scheme.upper()}_PROXY or ALL_PROXY cannot be used. "
        'Give an http(s) URL, or for SOCKS run: pip install "httpx2[socks]"'
    )


def _is_listed(url: URL, entry: str) -> bool:
    """Whether an entry of NO_PROXY covers the URL: `*`, a network, or a domain with any scheme and port."""
    scheme, _, place = entry.lower().rstrip("/").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(place.strip("[]"), strict=False)
    host = f"[{url.host}]" if ":" in url.host else url.raw_host.decode().rstrip(".")
    domain, names = place.lstrip("*."), (host, f"{host}:{port_of(url)}")
    is_subdomain = not ip_literal(url.host) and any(name.endswith(f".{domain}") for name in names)
    return place == "*" or domain in names or is_subdomain


def tls_context() -> ssl.SSLContext:
    """Trusts SSL_CERT_FILE or SSL_CERT_DIR, or else the system's store. Raises OSError if unreadable."""
    return _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context(*variables: str | None) -> ssl.SSLContext:
    return httpx2.create_ssl_context()  # It reads those variables.


def httpx_transport(url: URL, limits: httpx2.Limits) -> httpx2.AsyncHTTPTransport:
    """The same proxy and certificates, for a library that must have an httpx2 client."""
    if (proxy := proxy_for(url)) and proxy.url.scheme == "https":
        proxy.ssl_context = tls_context()
    return httpx2.AsyncHTTPTransport(verify=tls_context(), proxy=proxy, limits=limits)


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """With names in lower case and values stripped. The error for one that HTTP forbids quotes no value."""
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise UsageError("a header's name holds a character that HTTP does not allow.")
        if not (value.isascii() and value.strip().isprintable()):
            raise UsageError(
                f"the key or value for the header {name} must be one line of ASCII. Copy it again."
            )
    return {name.lower(): value.strip() for name, value in headers.items()}


class Response:
    """A status and headers, and a body that is still to be read."""

    def __init__(self, raw: httpcore2.Response) -> None:
        self.status, self._raw = raw.status, raw
        self.headers: dict[str, str] = {}
        """By lower-case name. The values of a repeated header are joined with commas."""
        for key, value in raw.headers:
            name, text = key.decode().lower(), value.decode(errors="replace")
            self.headers[name] = f"{self.headers[name]}, {text}" if name in self.headers else text

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    async def read(self, take: Callable[[bytes], object], limit: int) -> bool:
        """Hand over the body as it arrives, decompressed. False if it goes on past `limit` bytes."""
        try:
            async with aclosing(self._pieces()) as pieces:
                async for piece in pieces:
                    take(piece[:limit])
                    if (limit := limit - len(piece)) < 0:
                        return False
        except _BROKEN as error:
            raise NetworkError("broken", error) from None
        return True

    def _pieces(self) -> AsyncGenerator[bytes]:
        pieces: Any = aiter(cast(Any, self._raw.stream))
        encoding = self.headers.get("content-encoding", "").lower().removeprefix("x-")
        # Of several layers, an inner one could be endless and yield nothing.
        if encoding in ("br", "zstd") or "," in encoding:
            raise NetworkError("broken", f"it is compressed with {encoding}, and only gzip can be read")
        if encoding in ("gzip", "deflate"):
            pieces = httpx2.Response(
                200, headers={"content-encoding": encoding}, content=pieces
            ).aiter_bytes()
        return cast(AsyncGenerator[bytes], pieces)


class Client:
    """Requests to the server of one URL. A login in the URL is sent as basic authentication.

    Args:
        secrets: For `redact`, beside the URL's login and query.
        keep_alive: Share connections within the event loop. Off, each request has a new one, so that a server
            which has gone away is known to have seen nothing.
        address: Connect to this IP address, with no proxy. The certificate must still be for the URL's host.
    """

    def __init__(
        self,
        url: URL,
        headers: Mapping[str, str] | None = None,
        *,
        secrets: Iterable[str] = (),
        keep_alive: bool = False,
        address: str | None = None,
    ) -> None:
        self.url, self._keep_alive, self._address = url, keep_alive, address
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""
        usual = {"host": url.netloc.decode(), "user-agent": "remit", "accept-encoding": "gzip"}
        usual |= {"authorization": f"Basic {login}"} if login else {}
        self._headers = _encoded(usual | checked_headers(headers or {}))
        self._server = url.raw_scheme, address.encode() if address else url.raw_host, url.port
        self._sni = {"sni_hostname": url.raw_host.decode().removesuffix(".")} if address else {}
        in_query = [pair.split("=", 1)[-1] for pair in url.query.decode().split("&")]
        self._secrets = [*secrets, login, url.username, url.password, *in_query]

    @cached_property
    def proxy(self) -> httpx2.Proxy | None:
        """Raises UsageError if the environment's cannot be used."""
        return None if self._address else proxy_for(self.url)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        target: str | None = None,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        connect_timeout: float = CONNECT_SECONDS,
    ) -> AsyncIterator[Response]:
        """Send a request, or raise NetworkError. The caller limits the time, except for connecting.

        `target` is a path and query in place of the URL's. `headers` give way to the client's own.
        """
        fields = _encoded(checked_headers(headers)) | self._headers if headers else self._headers
        length = [] if body is None else [(b"content-length", b"%d" % len(body))]
        scheme, host, port = self._server
        request = httpcore2.Request(
            method,
            httpcore2.URL(scheme=scheme, host=host, port=port, target=target or self.url.raw_path),
            headers=[*fields.items(), *length],
            content=body,
            extensions={"timeout": {"connect": connect_timeout}, **self._sni},
        )
        pool = await self._shared_pool() if self._keep_alive else self._new_pool()
        try:
            raw = await self._send(pool, request)
            try:
                yield Response(raw)
            finally:
                await raw.aclose()
        finally:
            if not self._keep_alive:
                await pool.aclose()

    def redact(self, text: str) -> str:
        """Without the credentials, in any form that a server might echo, or OpenAI's half-masked key."""
        words = {word for secret in self._secrets for word in secret.removeprefix("Bearer ").split()}
        words |= set(map(unquote, words))
        long = {word: _REDACTED for word in words if len(word) >= 8}
        text = Secrets({}).also_hiding(long).redact(text.replace(r"\/", "/"))
        # A dummy key such as "x" must not eat the letters of other words.
        short = [rf"(?<!\w){re.escape(word)}(?!\w)" for word in sorted(words - long.keys(), key=len)[::-1]]
        return re.sub("|".join([*short, r"\bsk-[\w*-]{8,}"]), _REDACTED, text)

    async def _send(
        self, pool: httpcore2.AsyncConnectionPool, request: httpcore2.Request
    ) -> httpcore2.Response:
        # What a server sent after its last reply is parsed before this request has left. That closes the
        # connection, and the request takes another.
        while True:
            _has_left.set(False)
            try:
                response = await pool.handle_async_request(request)
            except (httpcore2.ConnectError, httpcore2.ProxyError) as error:
                if isinstance(error.args[0], ssl.SSLCertVerificationError):
                    raise NetworkError("untrusted", error) from None
                raise NetworkError("proxy" if self.proxy else "unreachable", error) from None
            except _BROKEN as error:
                if _has_left.get() or not isinstance(error, httpcore2.RemoteProtocolError):
                    raise NetworkError("broken", error) from None
            else:
                if _has_left.get():
                    return response
                await response.aclose()

    async def _shared_pool(self) -> httpcore2.AsyncConnectionPool:
        loop, by_loop, proxy = asyncio.get_running_loop(), _pools.get(), self.proxy
        if (pools := by_loop.get(loop)) is None:
            for closed in [other for other in list(by_loop) if other.is_closed()]:
                by_loop.pop(closed, None)
            pools = by_loop[loop] = _Pools()
            await anext(pools.lifetime)
        key = self._server, proxy and (proxy.url, proxy.auth)
        return pools.get(key) or pools.setdefault(key, self._new_pool())

    def _new_pool(self) -> httpcore2.AsyncConnectionPool:
        proxy, via = self.proxy, None
        try:
            tls = tls_context() if "https" in (self.url.scheme, proxy and proxy.url.scheme) else None
        except OSError as error:
            raise NetworkError("untrusted", f"the trusted certificates cannot be read: {error}") from None
        if proxy:
            secure = proxy.url.scheme == "https"
            via = httpcore2.Proxy(str(proxy.url), proxy.raw_auth, ssl_context=tls if secure else None)
        return httpcore2.AsyncConnectionPool(
            tls, via, max_connections=None, keepalive_expiry=_IDLE_SECONDS, network_backend=_AsyncioBackend()
        )


def _encoded(headers: Mapping[str, str]) -> dict[bytes, bytes]:
    return {name.encode(): value.encode() for name, value in headers.items()}


class _Pools(dict[object, httpcore2.AsyncConnectionPool]):
    """One event loop's connections, by server and proxy."""

    def __init__(self) -> None:
        self.lifetime = self._close_with_loop()

    async def _close_with_loop(self) -> AsyncGenerator[None]:
        # A loop has no shutdown hook, but it does close the async generators that were started on it.
        loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            _pools.get().pop(loop, None)
            for pool in list(self.values()):
                await pool.aclose()


_pools = PerProcess(dict[asyncio.AbstractEventLoop, _Pools])
_has_left: ContextVar[bool] = ContextVar("has_left")
"""Whether this task's request has been written to a socket."""


class _AsyncioBackend(httpcore2.AsyncNetworkBackend):
    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: object, **__: object
    ) -> httpcore2.AsyncNetworkStream:
        try:
            async with asyncio.timeout(timeout):
                loop = asyncio.get_running_loop()
                # uvloop has no such option, and tries a host's addresses in turn.
                race: dict[str, Any] = (
                    {"happy_eyeballs_delay": 0.25} if isinstance(loop, asyncio.BaseEventLoop) else {}
                )
                return (await loop.create_connection(_Stream, host, port, **race))[1]
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError(error) from None


class _Stream(httpcore2.AsyncNetworkStream, asyncio.Protocol):
    """A socket as httpcore2 wants it.

    Unlike httpcore2's own, it sends a request in one write and does not wait for that to drain, so a server
    can refuse a request that it never reads.
    """

    _tcp: asyncio.Transport
    _transport: asyncio.Transport
    """The TCP transport, or TLS over it."""

    def __init__(self) -> None:
        self._unsent: list[bytes] = []
        self._unread = bytearray()
        self._changed = asyncio.Event()
        self._ended = False
        self._error: Exception | None = None
        self._last_read = time.time()

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent.append(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            _has_left.set(True)
            self._transport.write(b"".join(self._unsent))
            self._unsent.clear()
        while not self._unread and not self._ended:
            self._transport.resume_reading()
            self._changed.clear()
            await self._changed.wait()
        if self._error and not self._unread:
            raise httpcore2.ReadError(self._error)
        piece, self._last_read = bytes(self._unread[:max_bytes]), time.time()
        del self._unread[:max_bytes]
        return piece

    async def aclose(self) -> None:
        if self._tcp.get_extra_info("socket").fileno() >= 0:  # To abort a closed transport can raise.
            self._tcp.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.AsyncNetworkStream:
        if self._unread or self._ended:  # Whatever came in the clear must not pass for part of a reply.
            await self.aclose()
            raise httpcore2.ConnectError("it spoke, or hung up, before the TLS handshake")
        try:
            async with asyncio.timeout(timeout):
                secure = await asyncio.get_running_loop().start_tls(
                    self._transport, self, ssl_context, server_hostname=server_hostname
                )
        except (OSError, ValueError) as error:
            raise httpcore2.ConnectError(error) from None
        if secure is None:
            raise httpcore2.ConnectError("it closed the connection")
        self._transport = secure
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._is_stale() if info == "is_readable" else None

    def _is_stale(self) -> bool:
        """Whether an idle connection was closed or spoken on, even while the loop was too busy to notice."""
        # The pool's monotonic clock stops while a laptop sleeps, and no connection survives that.
        if (
            self._ended
            or self._unread
            or self._tcp.is_closing()
            or time.time() - self._last_read > _IDLE_SECONDS
        ):
            return True
        raw = self._tcp.get_extra_info("socket")
        if not hasattr(select, "poll"):  # Windows. Elsewhere, select cannot take a high descriptor.
            return bool(select.select([raw], [], [], 0)[0])
        watch = select.poll()
        watch.register(raw, select.POLLIN)
        return bool(watch.poll(0))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)
        for option in _TCP_KEEPALIVE:
            with suppress(OSError):
                transport.get_extra_info("socket").setsockopt(*option)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MAX_UNREAD_BYTES:
            self._transport.pause_reading()
        self._changed.set()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        if not self._ended:
            self._ended, self._error = True, error
        self._changed.set()
