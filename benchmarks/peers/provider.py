"""A Chat Completions server on loopback that answers at once, in the benchmark's own process."""

import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Script:
    """Ask for `add(0, 1)`, `add(1, 1)` and so on, until there are `calls` results. Then say "done"."""

    calls: int
    repeat: bool = False
    """Ask for the very same call each time, and give in after `calls` requests."""
    stall: threading.Event | None = None
    """Set this in place of saying "done", and never reply."""
    requests: int = field(default=0, init=False)

    def reply(self, request: dict) -> dict | None:
        done = self.requests if self.repeat else _results_in(request["messages"])
        self.requests += 1
        if done < self.calls:
            return calling("add", {"a": 1 if self.repeat else done, "b": 1})
        if self.stall:
            return self.stall.set()
        if any(tool["function"]["name"] == "final_answer" for tool in request.get("tools") or ()):
            return calling("final_answer", {"answer": "done"})
        return {"role": "assistant", "content": "done"}


def _results_in(messages: list[dict]) -> int:
    if results := sum(message["role"] == "tool" for message in messages):
        return results
    # smolagents sends results as the user's text.
    return sum(json.dumps(m["content"]).count("Observation:") for m in messages if m["role"] == "user")


def calling(name: str, arguments: dict) -> dict:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{os.urandom(12).hex()}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts: dict[str, Script] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url_for(self, script: Script) -> str:
        self.scripts[name := os.urandom(4).hex()] = script
        return f"http://127.0.0.1:{self.server_port}/{name}/v1"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        with suppress(ConnectionError):  # Contestants are killed.
            super().handle()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (message := self.server.scripts[self.path.split("/")[1]].reply(request)) is None:
            return
        finish = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "id": f"chatcmpl-{os.urandom(16).hex()}",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass
