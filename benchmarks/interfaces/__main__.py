"""Each feature through each interface, on SQLite and PostgreSQL, small and at ten times the size.

    python -m benchmarks.interfaces [--stores sqlite postgres] [--interfaces Library CLI ...] [--size 5]

A cell is the median wall time in ms, small / large. The provider is a stand-in on loopback that answers at
once, and documents are searched by full text. The inputs are made up afresh for every turn. It starts its own
PostgreSQL, as scripts/cluster does, and the adapters run in an environment that it sets up.
"""

import argparse
import getpass
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from statistics import median
from typing import Any

from benchmarks.interfaces import clients
from benchmarks.peers.contestants import CACHE, ROOT
from benchmarks.peers.provider import Provider, Script, calling
from benchmarks.peers.tables import table

INTERFACES = ("Library", "CLI", "API", "Console", "MCP", "Adapters")
GATED = "Make n gated calls"
STOCK = 20


class Obedient(Script):
    """For the goal "TOOL COUNT TAG": that many calls, of which `refund` is only ever the last."""

    def reply(self, request: dict) -> dict:
        messages = request["messages"]
        start = max(n for n, message in enumerate(messages) if "#" in str(message["content"]))
        tool, count, tag = messages[start]["content"].partition("#")[2].split()[:3]
        if (done := sum(message["role"] == "tool" for message in messages[start:])) >= int(count):
            return {"role": "assistant", "content": clients.ANSWER}
        is_early = tool == "refund" and done < int(count) - 1
        return calling("look" if is_early else tool, {"parcel": f"{tag}-{done}"})


def goal(tool: str, count: int) -> str:
    return f"#{tool} {count} p{token_hex(5)} please."


class Work:
    """What the features are given, at one size. Each size has a project."""

    def __init__(self, module: dict[str, Any], size: int, folder: Path) -> None:
        self.n, self.project, self._folder, self._prose = size, f"size-{size}", folder, module["prose"]
        self.library = clients.Library(module["agent"], self.project)
        self._agent, self._knowledge = self.library.agent, self.library.knowledge

    def features(self) -> dict[str, tuple[str, Callable[[], tuple[Any, ...]]]]:
        """By its row: the method of each interface, and what makes its arguments."""
        n, task = self.n, self._task
        return {
            "Run a task of n reads": ("run", lambda: (goal("look", n),)),
            "Make n payments under a mandate": ("run", lambda: (goal("pay", n),)),
            "Approve the last of n calls": ("approve", lambda: (task("refund", n), f"c{n}")),
            "Take a turn after n others": ("turn", lambda: (self._chat(), goal("look", 1))),
            "Show a task of n calls": ("show", lambda: (task("send", n),)),
            "Fork it at its last step": ("fork", lambda: (task("send", n), n + 1)),
            "Undo its n effects": ("undo", lambda: (task("send", n),)),
            f"Search {STOCK}n tasks": ("search_tasks", self._among_tasks),
            "List their effects": ("effects", self._among_tasks),
            "Add n documents": ("add_documents", lambda: (self._documents(n),)),
            f"Search {STOCK}n documents": ("search_documents", lambda: self._among_documents),
            "List n memories": ("memories", lambda: self._among_memories),
            GATED: ("gate", lambda: ([f"p{token_hex(5)}" for _ in range(n)],)),
        }

    def _task(self, tool: str, count: int) -> str:
        return self._agent.run(goal(tool, count), project=self.project).id

    def _chat(self) -> str:
        chat = self._agent.conversation(name := token_hex(5), project=self.project)
        for _ in range(self.n):
            chat.send(goal("look", 1))
        return name

    def _among_tasks(self) -> tuple[str]:
        """The newest task is not yet indexed, as when somebody looks for one that has just run."""
        _ = self._stock_of_tasks
        return (self._agent.get(self._task("send", 1)).goal.split()[2],)

    @cached_property
    def _stock_of_tasks(self) -> list[str]:
        return [self._task("send", 1) for _ in range(STOCK * self.n)]

    def _documents(self, count: int) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        for name in (token_hex(5) for _ in range(count)):
            sections = (f"## Part {part}\n\n{self._prose((name, part), 150)}" for part in range(4))
            (folder / f"{name}.md").write_text("\n\n".join(sections))
        return folder

    @cached_property
    def _among_documents(self) -> tuple[str]:
        (project := self._knowledge.project(self.project)).add(self._documents(STOCK * self.n))
        project.upload("wanted.md", b"The herons have left the depot.")
        return ("herons",)

    @cached_property
    def _among_memories(self) -> tuple[str]:
        for n in range(self.n):
            self._knowledge.memory("project", project=self.project).add(f"Egrets: {self._prose(n, 12)}")
        return ("Egrets",)


def timed(client: object, work: Work, turns: int, rows: str) -> Iterator[tuple[str, float]]:
    for row, (method, arguments) in work.features().items():
        if hasattr(client, method) and rows.lower() in row.lower():
            seconds = []
            for _ in range(turns + (not isinstance(client, clients.Cli))):  # Others' first turn warms up.
                given, began = arguments(), time.perf_counter()
                if rest := getattr(client, method)(*given):
                    began = time.perf_counter()
                    rest()
                seconds.append(time.perf_counter() - began)
            yield row, 1000 * median(seconds[-turns:])


def adapters(store: str, size: int, turns: int) -> float:
    """What the gate adds to n effects under the framework where it adds most. That is CPU time."""
    command = [
        ROOT / "scripts/uv",
        "run",
        "--quiet",
        "--frozen",
        "--no-default-groups",
        "--extra",
        "postgres",
    ]
    command += ["--group", "frameworks", "benchmarks/gate.py", "adapters", "--tools", "async"]
    command += ["--calls", str(size), "--turns", str(turns), "--store", store]
    env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(CACHE / "adapters")}
    rows = subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()[2:]
    return size * max(float(row.split("|")[-2].split()[0]) for row in rows)


def measure(store: str, folder: Path, given: argparse.Namespace) -> dict[str, dict[str, list[float]]]:
    os.environ["REMIT_STORE"] = store
    module = runpy.run_path(clients.AGENT.removesuffix(":agent"))
    works = [Work(module, size, folder) for size in (given.size, 10 * given.size)]
    cells: dict[str, dict[str, list[float]]] = {row: {} for row in works[0].features()}

    def through(name: str, client: object, work: Work) -> None:
        for row, ms in timed(client, work, given.turns, given.rows) if name in given.interfaces else ():
            cells[row].setdefault(name, []).append(ms)
            print(f"{name}, {row}, n = {work.n}: {ms:.1f} ms", file=sys.stderr)

    for work in works:
        through("Library", work.library, work)
        through("CLI", clients.Cli(work.project), work)
        if "MCP" in given.interfaces:
            with clients.mcp_server(work.project, dict(os.environ)) as client:
                through("MCP", client, work)
        if "Adapters" in given.interfaces:
            cells[GATED].setdefault("Adapters", []).append(adapters(store, work.n, given.turns))
    if {"API", "Console"} & {*given.interfaces}:  # Last, since the server's worker would take others' tasks.
        with clients.server(getpass.getuser()) as (url, key):
            for work in works:
                api = clients.Api(url, key, work.project)
                for name in (work.project, f"{work.project}-new"):
                    api("POST", "/projects", {"name": name})
                through("API", api, work)
            with clients.browser_page(url, key) as page:
                for work in works:
                    through("Console", clients.Console(page, work.project), work)
    return cells


@contextmanager
def new_store(kind: str, folder: Path) -> Iterator[str]:
    if kind == "sqlite":
        yield str(folder / "remit.db")
        return
    with tempfile.TemporaryDirectory() as data:
        Path(data).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        script, where = [sys.executable, ROOT / "scripts/cluster"], ["postgres", "--data", f"{data}/data"]
        try:
            yield json.loads(subprocess.check_output([*script, "up", *where, "--json"]))["REMIT_STORE"]
        finally:
            subprocess.run([*script, "down", *where], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stores", nargs="+", choices=("sqlite", "postgres"), default=("sqlite", "postgres"))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rows", default="", help="only those with these words")
    parser.add_argument("--size", type=int, default=5, help="the small n")
    parser.add_argument("--turns", type=int, default=3)
    given, rows = parser.parse_args(), []
    url = Provider().url_for(Obedient(0))
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="stand-in-key", REMIT_EMBEDDER="none")
    CACHE.mkdir(parents=True, exist_ok=True)
    for kind in given.stores:
        # Not in the system's temporary folder, which may be in memory, where a sync is free.
        with tempfile.TemporaryDirectory(dir=CACHE) as folder, new_store(kind, Path(folder)) as store:
            cells = measure(store, Path(folder), given)
        rows.append(
            [{"sqlite": "**SQLite**", "postgres": "**PostgreSQL**"}[kind], *[""] * len(given.interfaces)]
        )
        for row, times in cells.items():
            pairs = (" / ".join(f"{ms:,.0f}" for ms in times.get(name, ())) for name in given.interfaces)
            rows += [[row, *pairs]] if times else []
    print(table((f"ms, with n = {given.size} / {10 * given.size}", *given.interfaces), rows))


if __name__ == "__main__":
    main()
