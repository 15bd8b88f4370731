"""CPU and wall time for one durable step, with the runtime as shipped.

    python benchmarks/steps.py [--steps 10 100] [--repeats 9]

A provider that answers at once runs in another process, on loopback. The journal is on disk, every intent is
synced, and each step calls a `write` tool that policy allows. A task's time is divided by its requests.
The first task warms up. The median of the rest is shown beside a bare httpx2 loop that stores nothing.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import httpx2

from remit import Agent, Budget, tool
from remit.models import OpenAIChat


@tool(effect="write")
def add(a: int, b: int) -> str:
    """Add two integers."""
    return str(a + b)


class Provider(BaseHTTPRequestHandler):
    """Asks for as many calls as the first part of the path says, one at a time."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        done = sum(message["role"] == "tool" for message in request["messages"])
        message: dict[str, object] = {"role": "assistant", "content": "done"}
        if done < int(self.path.split("/")[1]):
            function = {"name": "add", "arguments": json.dumps({"a": done, "b": 1})}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"call_{done}", "type": "function", "function": function}],
            }
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        body = json.dumps(
            {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def serve(ports: "multiprocessing.Queue[int]") -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    ports.put(server.server_port)
    server.serve_forever()


def through_remit(agent: Agent) -> int:
    task = agent.run("Add the numbers.")
    if task.answer != "done" or task.usage.tool_calls != task.usage.steps - 1:
        raise SystemExit(f"The task went wrong: {task.detail}")
    return task.usage.steps


def bare(client: httpx2.Client, url: str) -> int:
    messages = [{"role": "user", "content": "Add the numbers."}]
    tools = [{"type": "function", "function": {"name": "add", "parameters": add.spec.parameters}}]
    while True:
        reply = client.post(
            f"{url}/chat/completions", json={"model": "m", "messages": messages, "tools": tools}
        )
        messages.append(message := reply.json()["choices"][0]["message"])
        if "tool_calls" not in message:
            return len(messages) // 2
        (call,) = message["tool_calls"]
        result = add(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def measure(run: Callable[[], int], repeats: int) -> str:
    run()
    cpu, wall = [], []
    for _ in range(repeats):
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        requests = run()
        cpu.append((time.process_time() - cpu_start) * 1000 / requests)
        wall.append((time.perf_counter() - wall_start) * 1000 / requests)
    return f"CPU {median(cpu):.2f} ms ({min(cpu):.2f} to {max(cpu):.2f}), wall {median(wall):.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    ports: multiprocessing.Queue[int] = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(ports,), daemon=True).start()
    port = ports.get()
    # Here, since the system's temporary folder may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=".") as folder, httpx2.Client(trust_env=False) as client:
        for steps in options.steps:
            url = f"http://127.0.0.1:{port}/{steps}/v1"
            agent = Agent(
                OpenAIChat("gpt-4o-mini", base_url=url, api_key=""),
                tools=[add],
                policy={"add": "allow"},
                budget=Budget(max_steps=steps + 1),
                store=f"{folder}/remit.db",
            )
            print(f"{steps:5} steps  remit      {measure(partial(through_remit, agent), options.repeats)}")
            print(f"{steps:5} steps  bare loop  {measure(partial(bare, client, url), options.repeats)}")


if __name__ == "__main__":
    main()
