"""The server on standard input and output, or on HTTP at a loopback port."""

import asyncio
import hmac
import socket
import sys
from contextlib import redirect_stdout

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from remit.core.errors import UsageError
from remit.mcp.server import Front

MAX_REQUEST_BYTES = 16 * 2**20
HOST = "127.0.0.1"


async def serve_stdio(front: Front) -> None:
    """Until the input ends. Whatever a tool or its children print goes to standard error."""

    async def talk() -> None:
        async with stdio_server() as (incoming, outgoing):
            with redirect_stdout(sys.stderr):
                await front.server.run(incoming, outgoing, front.server.create_initialization_options())

    talking = asyncio.create_task(talk())
    try:
        await asyncio.shield(talking)
    finally:  # The SDK cannot leave while a read of the input blocks, so it gets only time to end requests.
        talking.cancel()
        await asyncio.wait([talking], timeout=0.2)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another.") from None


def http_app(front: Front, port: int, token: str) -> ASGIApp:
    """Any local program or web page can reach the port, hence the token and the Host and Origin checks."""
    hosts = [f"{HOST}:{port}", f"localhost:{port}"]
    inner = front.server.streamable_http_app(
        transport_security=TransportSecuritySettings(
            allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts]
        ),
        max_request_body_size=MAX_REQUEST_BYTES,
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        handler: ASGIApp = inner
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
                body = {"error": "invalid_token", "error_description": "Send Authorization: Bearer TOKEN."}
                handler = JSONResponse(body, 401, {"WWW-Authenticate": 'Bearer realm="remit"'})
        await handler(scope, receive, send)

    return app


async def serve_http(app: ASGIApp, listener: socket.socket) -> None:
    """Until it is cancelled."""
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        with redirect_stdout(sys.stderr):
            await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
