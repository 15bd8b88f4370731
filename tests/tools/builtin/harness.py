"""A web server on loopback, and a way to make one call through a real agent."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from remit import Agent, Budget
from remit.testing import ScriptedModel, call


def run(tool, /, **arguments):
    model = ScriptedModel([call(tool.spec.name, **arguments), "Done."])
    policy = {tool.spec.name: "allow"}
    return Agent(model, tools=[tool], policy=policy, budget=Budget(max_retries=1), store=":memory:").run(
        "Go."
    )


def use(tool, /, **arguments):
    return run(tool, **arguments).calls[0]


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Site(ThreadingHTTPServer):
    """Gives its replies in order, and the last from then on: (status, headers, body), or a function."""

    def __init__(self, *replies, address="127.0.0.1", tls=None):
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.replies, self.seen, self.connections = list(replies), [], 0
        self.port, self.closing = self.server_port, threading.Event()
        self.url = f"http://{address}:{self.port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):  # without the look-up of the address's name
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.seen.append(Seen(self.command, self.path, self.headers, body))
        reply = site.replies.pop(0) if len(site.replies) > 1 else site.replies[0]
        if callable(reply):
            reply(self)
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def hang_up(handler):
    pass


def drip(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b"a")
