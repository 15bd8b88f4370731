"""One HTTP request and its reply, of bounded size. It says whether a failed request can have been sent."""

import asyncio
import base64
import ipaddress
import re
import ssl
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from os import environ
from urllib.request import getproxies, proxy_bypass

import httpx2

from remit.core.errors import UsageError
from remit.core.tool import ToolError

HEADERS = {"User-Agent": "remit", "Accept-Encoding": "gzip"}
_MAX_CONNECT_SECONDS = 5.0


class NotSent(ToolError):
    """No connection was made, so the other side has seen nothing of the request."""


@dataclass(frozen=True)
class Received:
    status: int
    headers: httpx2.Headers
    charset: str | None
    body: bytes
    cut: bool


async def exchange(
    request: httpx2.Request, *, max_bytes: int, timeout: float, proxy: str | None = None
) -> Received:
    """Raises NotSent, or ConnectionError once the request may have arrived. Neither names the address.

    `max_bytes` counts after decompression. `timeout` is for connecting only: the caller bounds the whole.
    """
    request.extensions["timeout"] = {"connect": min(timeout / 3, _MAX_CONNECT_SECONDS)}
    try:
        # A bare transport keeps no cookies, follows no redirects, takes no proxy unasked, and logs no URLs.
        transport = httpx2.AsyncHTTPTransport(verify=tls(), proxy=proxy)
    except (ValueError, ImportError, OSError, httpx2.InvalidURL):
        raise NotSent(
            "The environment's proxy or SSL_CERT_FILE cannot be used.", code="unreachable"
        ) from None
    async with transport:
        try:
            response = await transport.handle_async_request(request)
            body = await _read(response, max_bytes) if max_bytes and response.is_success else b""
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise NotSent("The server's TLS certificate is not valid.", code="tls_error") from None
            raise NotSent("The server cannot be reached.", code="unreachable", then="retry") from None
        except (httpx2.TransportError, httpx2.DecodingError, OSError):
            raise ConnectionError("The reply broke off, or is malformed.") from None
    return Received(
        response.status_code,
        response.headers,
        response.charset_encoding,
        body[:max_bytes],
        len(body) > max_bytes,
    )


async def _read(response: httpx2.Response, max_bytes: int) -> bytes:
    if "," in response.headers.get(
        "Content-Encoding", ""
    ):  # an inner layer could be endless and yield nothing
        raise httpx2.DecodingError("compressed more than once")
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > max_bytes:
                break
    return bytes(body)


def tls() -> ssl.SSLContext:
    return _trusting(environ.get("SSL_CERT_FILE"), environ.get("SSL_CERT_DIR"))


@cache
def _trusting(*variables: str | None) -> ssl.SSLContext:
    return httpx2.create_ssl_context()  # which reads those variables


class Service:
    """An address that the host chose. So it may be private, and the environment's proxy applies."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        parsed = web_address(url)
        if parsed is None:
            raise UsageError("url must be a whole address that starts with https:// or http://.")
        self.url = parsed.copy_with(userinfo=b"")
        self._headers = httpx2.Headers(HEADERS)
        if parsed.userinfo:
            login = base64.b64encode(f"{parsed.username}:{parsed.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise UsageError('a header\'s name may hold only letters, digits, "-" and "_".')
            if not re.fullmatch(r"[ -~]+", value.strip()):
                raise UsageError(f"the value for the header {name} must be one line of ASCII.")
            self._headers[name] = value.strip()

    async def send(self, request: httpx2.Request, *, max_bytes: int, timeout: float) -> Received:
        """As `exchange`, with the service's headers. Raises TimeoutError after `timeout`."""
        request.headers.update(self._headers)
        async with asyncio.timeout(timeout):
            return await exchange(request, max_bytes=max_bytes, timeout=timeout, proxy=self._proxy())

    def _proxy(self) -> str | None:
        host, proxies = self.url.host, getproxies()
        if host == "localhost" or ((ip := literal(host)) and ip.is_loopback) or proxy_bypass(host):
            return None
        proxy = proxies.get(self.url.scheme) or proxies.get("all")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def web_address(text: str, base: httpx2.URL | None = None) -> httpx2.URL | None:
    try:
        url = base.join(text.strip()) if base else httpx2.URL(text.strip())
        named = re.fullmatch(rb"[\w.-]+", url.raw_host) or literal(url.host)
        return url if named and url.scheme in ("http", "https") and 0 < port_of(url) < 2**16 else None
    except (httpx2.InvalidURL, ValueError):
        return None


def port_of(url: httpx2.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def literal(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
