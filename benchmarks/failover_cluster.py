"""A cluster on loopback for failover.py: PostgreSQL, Temporal, two API nodes, workers, and a client."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx2
import psutil
from load import Provider

HERE = Path(__file__).resolve().parent
AGENT = f"{HERE / 'failover_agent.py'}:agent"


class Cluster:
    def __init__(self, folder: Path, env: dict[str, str], slots: int) -> None:
        self.folder, self.env, self._slots = folder, env, slots
        self.apis: list[subprocess.Popen[bytes]] = []
        self.workers: dict[int, subprocess.Popen[bytes]] = {}
        self._children: list[subprocess.Popen[bytes]] = []
        self._http = httpx2.AsyncClient(trust_env=False, timeout=20)

    async def start(self, workers: int) -> None:
        """With no workers there is no cluster: one server runs the tasks itself, on PostgreSQL."""
        self.env |= json.loads(await self.script("up", *["postgres"] * (not workers), "--json"))
        _, made = await self._remit("keys", "create", "--user", "ann", "--project", "default")
        self._http.headers["authorization"] = f"Bearer {made['key']}"
        serve = ["serve", "--agent", AGENT, "--port", "0"]
        serve += (
            ["--temporal", self.env["TEMPORAL_ADDRESS"]] if workers else ["--concurrency", str(self._slots)]
        )
        servers = (self._remit(*serve) for _ in range(2 if workers else 1))
        nodes = await asyncio.gather(*servers, *(self.add_worker() for _ in range(workers)))
        self.apis = [child for child, _ in nodes[:2]]
        self._urls = cycle([said["url"] for _, said in nodes[:2]])

    async def stop(self) -> None:
        for child in self._children:
            child.kill()
            child.communicate()
        await self.script("down", "--crash")
        await self._http.aclose()

    async def add_worker(self) -> Any:
        child, _ = await self._remit("worker", "--agent", AGENT, "--concurrency", str(self._slots))
        self.workers[child.pid] = child

    async def script(self, *words: str) -> bytes:
        command = [sys.executable, HERE.parent / "scripts/cluster", *words, "--data", self.folder / "data"]
        done = await asyncio.to_thread(subprocess.run, command, stdout=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"scripts/cluster {words[0]} failed.")
        return done.stdout

    async def request(self, method: str, path: str, body: object = None, **more: Any) -> Any:
        """To each API node in turn. Every request here is safe to repeat, so an outage is waited out."""
        give_up = time.monotonic() + 60
        while time.monotonic() < give_up:
            with suppress(httpx2.TransportError):
                response = await self._http.request(method, next(self._urls) + path, json=body, **more)
                if response.is_success:
                    return response.json()
                if response.status_code != 503:
                    raise RuntimeError(f"{method} {path}: {response.status_code}: {response.text}")
            await asyncio.sleep(0.5)
        raise RuntimeError(f"{method} {path}: no node answered for a minute")

    async def submit(self, goals: list[str]) -> list[str]:
        waiting, ids = iter(goals), []

        async def client() -> None:
            for goal in waiting:
                key = {"idempotency-key": goal.replace(" ", "-")}
                ids.append((await self.request("POST", "/v1/tasks", {"goal": goal}, headers=key))["id"])

        await asyncio.gather(*(client() for _ in range(8)))
        return ids

    async def having(self, *statuses: str, limit: int = 200) -> list[str]:
        page = await self.request("GET", "/v1/tasks", params={"status": statuses, "limit": limit})
        return [task["id"] for task in page["items"]]

    async def at_rest(self, patience: float, looks: int = 0) -> bool:
        """Whether every task has ended, or waits for someone to resolve it, at 1 + `looks` looks in a row."""
        give_up, quiet = time.monotonic() + patience, 0
        while time.monotonic() < give_up:
            is_quiet = not await self.having("pending", "planning", "running", "approval_required", limit=1)
            if (quiet := quiet + 1 if is_quiet else 0) > looks:
                return True
            await asyncio.sleep(0.25)
        return False

    def lines(self, name: str) -> list[Any]:
        file = self.folder / f"{name}.jsonl"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def processes(self) -> dict[str, list[psutil.Process]]:
        def named_in(file: str) -> psutil.Process:
            return psutil.Process(int((self.folder / "data" / file).read_text().split()[0]))

        postgres = named_in("postgres/data/postmaster.pid")
        return {
            "workers": [psutil.Process(pid) for pid in self.workers],
            "api": [psutil.Process(child.pid) for child in self.apis],
            "postgres": [postgres, *postgres.children()],
            "temporal": [named_in("temporal/pid")] if self.workers else [],
        }

    def cpu_seconds(self) -> dict[str, float]:
        """With the children that have ended, since each of PostgreSQL's connections is one."""
        spent = {}
        for part, group in self.processes().items():
            spent[part] = 0.0
            for process in group:
                with suppress(psutil.NoSuchProcess):
                    spent[part] += sum(process.cpu_times()[:4])
        return spent

    async def _remit(self, *words: str) -> tuple[subprocess.Popen[bytes], Any]:
        command = [sys.executable, "-m", "remit", *words, "--json"]
        with (self.folder / "log.txt").open("a") as log:
            child = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=log
            )
        self._children.append(child)
        assert child.stdout
        if not (
            said := await asyncio.to_thread(
                child.stdout.read if words[0] == "keys" else child.stdout.readline
            )
        ):
            raise SystemExit(f"remit {words[0]} failed:\n{(self.folder / 'log.txt').read_text()[-3000:]}")
        return child, json.loads(said)


@asynccontextmanager
async def running(provider: Provider, workers: int, slots: int, **probes: object) -> AsyncIterator[Cluster]:
    """`probes` become FAILOVER_* variables, for failover_agent.py."""
    listener = await asyncio.start_server(provider.serve, "127.0.0.1", 0, backlog=4096)
    with tempfile.TemporaryDirectory(prefix="remit-failover-") as folder:
        Path(folder).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        env = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        env |= {
            f"FAILOVER_{name.upper()}": str(value) for name, value in probes.items() if value is not False
        }
        env["TEMPORAL_CONFIG_FILE"] = f"{folder}/no-profile.toml"
        env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        env["OPENAI_API_KEY"] = "stand-in-key"
        cluster = Cluster(Path(folder), env, slots)
        try:
            await cluster.start(workers)
            yield cluster
        finally:
            await cluster.stop()
            listener.close()
