import json
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from remit import Agent
from remit.testing import ScriptedModel, call
from remit.tools import MCPServer
from tests.mcp_protocol import standin as program

PARAMETERS = {"type": "object", "properties": {"do": {"type": "string"}, "seconds": {"type": "number"}}}


def definition(name="act", **more):
    return {"name": name, "description": "Acts.", "inputSchema": PARAMETERS, **more}


def agent_calling(source, tool, arguments=None, policy=None, **options):
    """Its model makes the one call, and then repeats the result."""

    def script(request):
        last = request.messages[-1]
        return last.parts[0].text if last.role == "tool" else call(tool, **arguments or {})

    policy = {"*": "allow"} if policy is None else policy
    return Agent(ScriptedModel(script), tools=[source], policy=policy, **options)


def eventually(condition):
    give_up = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Standin:
    def __init__(self, folder):
        self.folder, self.sources, self.http = folder, [], None
        self.launch = {"command": sys.executable, "args": ["-S", program.__file__, str(folder)]}
        self.sessions, self.status_for_calls = set(), None
        self.plan()

    def plan(self, **plan):
        (draft := self.folder / "draft.json").write_text(json.dumps({"tools": [definition()], **plan}))
        draft.replace(self.folder / "plan.json")

    def source(self, name="s", **settings):
        self.sources.append(MCPServer(name, **self.launch | settings))
        return self.sources[-1]

    def requests(self, method="tools/call"):
        path = self.folder / "requests"
        received = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return [request for request in received if request.get("method") == method]

    @property
    def pids(self):
        return list(map(int, (self.folder / "pids").read_text().split()))

    def serve_http(self, stateless=False):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                session = self.headers["Mcp-Session-Id"]
                if session and session not in outer.sessions:
                    return self.send_error(404)
                if request.get("method") == "tools/call" and outer.status_for_calls:
                    return self.send_error(outer.status_for_calls)
                messages, seen = [], {"path": self.path, **self.headers}
                try:
                    if reply := program.answer(outer.folder, request, messages.append, seen):
                        messages.append({"jsonrpc": "2.0", "id": request["id"], **reply})
                except program.HangUp:
                    return None
                self.send_response(200 if messages else 202)
                if request.get("method") == "initialize" and not stateless:
                    outer.sessions.add(session := uuid.uuid4().hex)
                    self.send_header("Mcp-Session-Id", session)
                streams = len(messages) > 1
                self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
                self.end_headers()
                for text in map(json.dumps, messages):
                    self.wfile.write((f"data: {text}\n\n" if streams else text).encode())
                return None

            def do_GET(self):
                self.send_error(405)

            do_DELETE = do_GET

            def log_message(self, *arguments):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.handle_error = lambda *arguments: None
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()
        self.launch = {"url": f"http://127.0.0.1:{self.http.server_port}/mcp"}

    def stop_http(self):
        if self.http:
            self.http.shutdown()
            self.http.server_close()


@pytest.fixture
def standin(tmp_path):
    (folder := tmp_path / "server").mkdir()
    server = Standin(folder)
    yield server
    for source in server.sources:
        source.close()
    server.stop_http()


@pytest.fixture(params=["stdio", "http"])
def either(request, standin):
    if request.param == "http":
        standin.serve_http()
    return standin
