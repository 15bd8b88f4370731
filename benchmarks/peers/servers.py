"""Short tasks through an HTTP API: remit's server beside its own library, and beside Agno's server."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlencode

from arena import Arena, Process
from contestants import AGNO_SERVERS, REMIT, REMIT_SERVER
from provider import Script
from tables import table

STEPS, TASKS, CLIENTS = 5, 80, 16
GOAL = "Add the numbers."
Send = Callable[..., str]


def held(send: Send) -> str:
    return json.loads(send("POST", "/v1/tasks?wait=60", json.dumps({"goal": GOAL})))["answer"]


def followed(send: Send) -> str:
    task = json.loads(send("POST", "/v1/tasks", json.dumps({"goal": GOAL})))
    return json.loads(send("GET", f"/v1/tasks/{task['id']}/events").rpartition("data: ")[2].split("\n")[0])[
        "answer"
    ]


def agno_run(send: Send) -> str:
    form = urlencode({"message": GOAL, "stream": "false"})
    return json.loads(send("POST", "/agents/bench/runs", form, "application/x-www-form-urlencoded"))[
        "content"
    ]


def server(arena: Arena) -> str:
    """Five-step tasks, from one client and from 16. A turn is 80 tasks, and the first is not counted."""
    samples = defaultdict(list)
    with ExitStack() as stack:
        library, ours, *theirs = (
            stack.enter_context(arena.start(who, Script(STEPS - 1)))
            for who in (REMIT, REMIT_SERVER, *AGNO_SERVERS)
        )
        addresses = {each: each.address() for each in (ours, *theirs)}
        ways = {
            "`remit serve`, with `wait`": (ours, held),
            "`remit serve`, following the events": (ours, followed),
            **{f"Agno's server, {each.who.setting}": (each, agno_run) for each in theirs},
        }
        for turn in range(1 + arena.repeats):
            results = [library.complete(f"task{turn}-{n}") for n in range(TASKS)]
            cpu, wall = sum(each.cpu for each in results), sum(each.wall for each in results)
            samples["remit's library", 1].append((1000 * cpu / TASKS, TASKS / wall))
            for name, (process, run) in ways.items():
                for clients in (1, CLIENTS):
                    samples[name, clients].append(_turn(process, addresses[process], run, clients))
    rows = [
        (name, clients, *(f"{median(column):.1f}" for column in zip(*turns[1:], strict=True)))
        for (name, clients), turns in samples.items()
    ]
    return table(("A task of five steps", "Clients", "CPU, ms", "Tasks a second"), rows)


def _turn(
    process: Process, address: tuple[int, str], run: Callable[[Send], str], clients: int
) -> tuple[float, float]:
    port, key = address

    def client(count: int) -> list[str]:
        def send(method: str, path: str, body: str | None = None, kind: str = "application/json") -> str:
            connection.request(method, path, body, {"authorization": f"Bearer {key}", "content-type": kind})
            return connection.getresponse().read().decode()

        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            return [run(send) for _ in range(count)]

    requests, cpu, began = process.script.requests, process.cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = [answer for each in pool.map(client, [TASKS // clients] * clients) for answer in each]
    seconds, cpu = time.perf_counter() - began, process.cpu_seconds() - cpu
    if answers != ["done"] * TASKS or process.script.requests - requests != TASKS * STEPS:
        raise process.failure(f"went wrong: {set(answers)}")
    return 1000 * cpu / TASKS, TASKS / seconds
