"""One `remit serve` process under load, on loopback.

    python benchmarks/load.py [busy] [waiting] [killed] [--tasks 1000] [--latency 5] [--waiting 10000]

busy: five-step tasks are submitted as fast as the server takes them, while their statuses are read at a
    fixed rate. A task's time runs from when its POST was sent to when its end was recorded.
waiting: memory and idle CPU, as tasks that wait for approval pile up.
killed: the busy load, with the server killed by SIGKILL at random moments and started again.

The provider is a stand-in that replies after a fixed delay. It shares this process with the client. Each task
makes four `external` calls that are not idempotent, and each adds a line to a file that remit never reads.
The calls run under a mandate with a cap, and one task in four first sleeps for a second in a deferred read.
Under `killed`, one in three is also told something part way.
Exits with 1 if a task is lost or an effect repeats. Prints JSON.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

STEPS = 5
AT_WORK = {"pending", "planning", "running"}
QUIET_LOOKS = 12
"""A quarter of a second apart. A task that only sleeps is at work again within that."""
AGENT = '''
import time
from remit import Agent, Cap, Defer, Mandate, ToolContext, tool

@tool(effect="read")
def watch(context: ToolContext) -> str:
    """Wait for the van."""
    if not context.deferrals:
        raise Defer(retry_after=1)
    return "The van has come."

@tool(effect="external", targets=["parcel"])
def send(parcel: str) -> str:
    """Send a parcel."""
    with open("ledger.txt", "a") as ledger:
        ledger.write(parcel + "\\n")
    time.sleep(0.05)
    return "sent"

@tool(effect="irreversible")
def refund(parcel: str) -> str:
    """Refund a parcel."""
    return "refunded"

mandate = Mandate(known={"parcel": ["p*/*"]}, caps=[Cap(10**6, per="day")])
agent = Agent("openai:gpt-4o-mini", tools=[watch, send, refund], policy={"send": mandate}, name="load")
'''
BROKEN = (OSError, asyncio.IncompleteReadError)


async def read_message(reader: asyncio.StreamReader) -> tuple[str, bytes]:
    """Just enough HTTP for both ends. A full client would take more of the CPU than the server does."""
    first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
    length = next((int(h.partition(":")[2]) for h in headers if h.startswith("content-length:")), 0)
    return first, await reader.readexactly(length)


def message(first: str, body: object, *headers: str) -> bytes:
    data = b"" if body is None else json.dumps(body).encode()
    lines = [first, *headers, "content-type: application/json", f"content-length: {len(data)}", "", ""]
    return "\r\n".join(lines).encode() + data


class Provider:
    def __init__(self, latency: float) -> None:
        self.latency, self.open, self.most_open = latency, 0, 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*BROKEN, asyncio.CancelledError):
            while True:
                messages = json.loads((await read_message(reader))[1])["messages"]
                self.open += 1
                self.most_open = max(self.most_open, self.open)
                await asyncio.sleep(self.latency)
                self.open -= 1
                writer.write(message("HTTP/1.1 200 OK", self.reply(messages)))
        writer.close()

    def reply(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        """A call that was handed back, or that failed, is proposed again."""
        tool, parcel, *how = next(item["content"] for item in messages if item["role"] == "user").split()
        results = [item["content"] for item in messages if item["role"] == "tool"]
        done = sum('"outcome"' not in result and "The van" not in result for result in results)
        functions = [{"name": "watch", "arguments": "{}"}] if "later" in how and not results else []
        functions.append({"name": tool, "arguments": json.dumps({"parcel": f"{parcel}/{done}"})})
        calls = [
            {"id": f"call_{len(results) + n}", "type": "function", "function": function}
            for n, function in enumerate(functions)
        ]
        said = {"content": "All are sent."} if done == STEPS - 1 else {"content": None, "tool_calls": calls}
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": 200, "completion_tokens": 20}}


def goal_of(tool: str, number: int) -> str:
    return f"{tool} p{number}" + " later" * (number % 4 == 1)


async def steer(request: Callable[..., Awaitable[Any]], task_id: str, seconds: float) -> None:
    """Tell the task something within that time, unless it has ended or the server is away."""
    await asyncio.sleep(random.Random(task_id).uniform(0, seconds))
    with suppress(RuntimeError, *BROKEN):
        await request("POST", f"/v1/tasks/{task_id}/tell", {"text": "Handle them with care."})


class Service:
    """The server's process, and a client of it."""

    def __init__(self, folder: Path, provider_url: str) -> None:
        self.folder = folder
        self._env = os.environ | {"OPENAI_BASE_URL": provider_url, "OPENAI_API_KEY": "stand-in-key"}
        self._idle: list[tuple[float, asyncio.StreamReader, asyncio.StreamWriter]] = []
        (folder / "load_agent.py").write_text(AGENT)
        (folder / "ledger.txt").touch()
        with self._remit("keys", "create", "--user", "ann", "--project", "default") as keys:
            self._key = json.loads(keys.communicate()[0])["key"]

    async def start(self) -> None:
        self._child = self._remit("serve", "--agent", "load_agent.py:agent", "--port", "0")
        self.process = psutil.Process(self._child.pid)
        assert self._child.stdout
        if not (line := await asyncio.to_thread(self._child.stdout.readline)):
            raise SystemExit(f"The server did not start:\n{(self.folder / 'log.txt').read_text()}")
        self._port = urlsplit(json.loads(line)["url"]).port

    def kill(self) -> None:
        self._child.kill()
        self._child.communicate()
        while self._idle:
            self._idle.pop()[2].close()

    async def request(self, method: str, path: str, body: object = None, *headers: str) -> Any:
        while self._idle and self._idle[-1][0] < time.monotonic() - 2:  # The server may be closing it.
            self._idle.pop()[2].close()
        reader, writer = (
            self._idle.pop()[1:] if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        )
        headers = (f"host: 127.0.0.1:{self._port}", f"authorization: Bearer {self._key}", *headers)
        try:
            writer.write(message(f"{method} {path} HTTP/1.1", body, *headers))
            status, data = await read_message(reader)
        except BaseException:
            writer.close()
            raise
        self._idle.append((time.monotonic(), reader, writer))
        if not status.split()[1].startswith("2"):
            raise RuntimeError(f"{method} {path}: {status}: {data.decode()}")
        return json.loads(data)

    async def submit(self, goals: Iterable[str], clients: int, sent: dict[str, float]) -> None:
        """Fills `sent` with the id of each accepted task, and when it was first asked for."""
        waiting = iter(goals)

        async def client() -> None:
            for goal in waiting:
                began, key, task = time.time(), f"idempotency-key: {goal.replace(' ', '-')}", None
                while task is None:
                    try:
                        task = await self.request("POST", "/v1/tasks", {"goal": goal}, key)
                    except BROKEN:
                        await asyncio.sleep(0.2)
                sent[task["id"]] = began

        await asyncio.gather(*(client() for _ in range(clients)))

    async def at_rest(self, patience: float) -> dict[str, dict[str, Any]]:
        """Every task, once none is at work or the patience has run out."""
        give_up, at_work = time.monotonic() + patience, "&".join(f"status={status}" for status in AT_WORK)
        quiet = 0
        while time.monotonic() < give_up:
            is_quiet = not (await self.request("GET", f"/v1/tasks?limit=1&{at_work}"))["items"]
            if (quiet := quiet + 1 if is_quiet else 0) > QUIET_LOOKS:
                break
            await asyncio.sleep(0.25)
        tasks, path = {}, "/v1/tasks?limit=200"
        page = await self.request("GET", path)
        while True:
            tasks |= {task["id"]: task for task in page["items"]}
            if not page["next"]:
                return tasks
            page = await self.request("GET", f"{path}&before={page['next']}")

    def effects(self) -> Counter[str]:
        return Counter((self.folder / "ledger.txt").read_text().split())

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def megabytes(self) -> int:
        return round(self.process.memory_info().rss / 1e6)

    def _remit(self, *words: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "remit", *words, "--store", "load.db", "--json"]
        with (self.folder / "log.txt").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.folder, env=self._env, stdout=subprocess.PIPE, stderr=log
            )


@asynccontextmanager
async def serving(provider: Provider) -> AsyncIterator[Service]:
    listener = await asyncio.start_server(provider.serve, "127.0.0.1", 0, backlog=4096)
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1")
        try:
            await service.start()
            yield service
        finally:
            service.kill()
            listener.close()


def percentile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(len(ordered) * share), len(ordered) - 1)]


async def busy(tasks: int, latency: float, clients: int, reads_per_second: float) -> dict[str, Any]:
    sent: dict[str, float] = {}
    reads: list[asyncio.Task[float]] = []
    memory, rng = [0], random.Random(0)

    async def read() -> float:
        began = time.perf_counter()
        await service.request("GET", f"/v1/tasks/{rng.choice(list(sent))}")
        return time.perf_counter() - began

    async def watch() -> None:
        while True:  # A slow read does not put off the next, or the worst moments would go unsampled.
            await asyncio.sleep(1 / reads_per_second)
            memory.append(service.megabytes())
            if sent:
                reads.append(asyncio.create_task(read()))

    async with serving(provider := Provider(latency)) as service:
        watching, began, cpu = asyncio.create_task(watch()), time.time(), service.cpu_seconds()
        await service.submit((goal_of("send", number) for number in range(tasks)), clients, sent)
        submitted = time.time()
        found = await service.at_rest(patience=20 * STEPS * latency + 60)
        watching.cancel()
        waits, cpu, effects = await asyncio.gather(*reads), service.cpu_seconds() - cpu, service.effects()
    ended = {
        id: datetime.fromisoformat(task["updated_at"]).timestamp()
        for id, task in found.items()
        if task["status"] == "completed"
    }
    p99 = percentile((ended.get(id, float("inf")) - at for id, at in sent.items()), 0.99)
    return {
        "tasks": tasks,
        "lost": tasks - len(ended.keys() & sent.keys()),
        "repeated_effects": effects.total() - len(effects),
        "effects": effects.total(),
        "most_provider_requests_open": provider.most_open,
        "peak_megabytes": max(memory),
        "seconds_to_submit_all": round(submitted - began, 2),
        "seconds_to_finish_all": round(max(ended.values(), default=began) - began, 2),
        "end_to_end_p99_seconds": round(p99, 2),
        "p99_over_provider_time": round(p99 / (STEPS * latency), 3),
        "status_reads": len(waits),
        "status_read_ms": {f"p{n}": round(1000 * percentile(waits, n / 100), 1) for n in (50, 99, 100)},
        "server_cpu_ms_per_task": round(1000 * cpu / tasks, 1),
    }


async def waiting(tasks: int, clients: int, idle_seconds: float = 10) -> dict[str, Any]:
    sent: dict[str, float] = {}
    stages = []
    async with serving(Provider(0)) as service:
        for goal in (tasks // 10, tasks // 2, tasks):
            await service.submit([f"refund p{number}" for number in range(len(sent), goal)], clients, sent)
            statuses = Counter(task["status"] for task in (await service.at_rest(600)).values())
            cpu = service.cpu_seconds()
            await asyncio.sleep(idle_seconds)
            stages.append(
                {
                    "waiting": statuses["approval_required"],
                    "megabytes": service.megabytes(),
                    "idle_cpu_percent": round(100 * (service.cpu_seconds() - cpu) / idle_seconds, 1),
                    "threads": service.process.num_threads(),
                }
            )
    return {"lost": tasks - stages[-1]["waiting"], "stages": stages}


async def killed(tasks: int, latency: float, clients: int, kills: int, seed: int) -> dict[str, Any]:
    sent: dict[str, float] = {}
    rng, effects_at_kills = random.Random(seed), []
    async with serving(Provider(latency)) as service:

        async def submit_and_steer() -> None:
            await service.submit((goal_of("send", n) for n in range(tasks)), clients, sent)
            await asyncio.gather(*(steer(service.request, id, STEPS * latency) for id in [*sent][::3]))

        submitting = asyncio.create_task(submit_and_steer())
        # Each kill comes when the ledger reaches a chosen length, so none can fall after the work is over.
        for length in sorted(rng.sample(range(1, tasks * (STEPS - 1) * 3 // 4), kills)):
            with suppress(TimeoutError):
                async with asyncio.timeout(4 * latency + 20):
                    while service.effects().total() < length:
                        await asyncio.sleep(0.02)
            service.kill()
            effects_at_kills.append(service.effects().total())
            await service.start()
        await submitting
        await service.at_rest(patience=20 * STEPS * latency + 60)
        found = [await service.request("GET", f"/v1/tasks/{id}") for id in sent]
        effects = service.effects()
    parcels: dict[str, set[str]] = {"succeeded": set(), "unknown": set(), "other": set()}
    for call in (call for task in found for call in task["calls"] if call["tool"] == "send"):
        parcels.get(call["outcome"], parcels["other"]).add(call["arguments"]["parcel"])
    completed = sum(task["status"] == "completed" for task in found)
    asking = sum([item["kind"] for item in task["pending"]] == ["unknown_outcome"] for task in found)
    return {
        "tasks": tasks,
        "effects_at_each_kill": effects_at_kills,
        "slept": sum(any(call["tool"] == "watch" for call in task["calls"]) for task in found),
        "told": sum(bool(task["messages"]) for task in found),
        "completed": completed,
        "waiting_for_a_person": asking,
        "lost": tasks - completed - asking,
        "effects": effects.total(),
        "repeated_effects": effects.total() - len(effects),
        "misreported_effects": len(parcels["succeeded"] ^ (effects.keys() - parcels["unknown"])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["busy", "waiting", "killed"])
    defaults = {"tasks": 1000, "latency": 5.0, "clients": 50, "reads": 40, "waiting": 10_000, "kills": 5}
    for name, default in (defaults | {"seed": 0}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    parts = {
        "busy": lambda: busy(given.tasks, given.latency, given.clients, given.reads),
        "waiting": lambda: waiting(given.waiting, given.clients),
        "killed": lambda: killed(given.tasks, given.latency, given.clients, given.kills, given.seed),
    }
    if unknown := set(given.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 10_240) if hard > 0 else 10_240, hard))
    results = {name: asyncio.run(parts[name]()) for name in given.parts}
    print(json.dumps(results, indent=2))
    faults = ("lost", "repeated_effects", "misreported_effects")
    sys.exit(any(result.get(fault) for result in results.values() for fault in faults))


if __name__ == "__main__":
    main()
