"""What one durable step costs PostgreSQL: commits, CPU and bytes.

    python benchmarks/postgres_steps.py [--at-once 1 100] [--tasks 200] [--steps 10] [--json]

It starts a server of its own with scripts/cluster, with PostgreSQL's default settings, so every commit is
synced. Each step is a scripted reply, then a `write` tool that policy allows, with 1 KB of words as result.
Totals are divided by model requests, so they include a share of starting, leasing and ending each task.
"""

import argparse
import asyncio
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import psycopg

from remit import Agent, Budget, tool
from remit.testing import ScriptedModel, call

CLUSTER = Path(__file__).parent.parent / "scripts/cluster"
WORDS = ["".join(random.Random(n).choices("abcdefghijklmnopqrstuvwxyz", k=7)) for n in range(5_000)]
COUNTERS = """
    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_current_wal_insert_lsn() - '0/0',
        (SELECT sum(pg_total_relation_size(oid)) FROM pg_class
         WHERE relnamespace = 'remit'::regnamespace AND relkind = 'r')"""


@tool(effect="write")
async def note(number: int) -> str:
    """Make a note."""
    return " ".join(random.choices(WORDS, k=128))


def server_cpu(server: psutil.Process) -> float:
    """With that of the backends that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in (server, *server.children()))


async def run(agent: Agent, tasks: int, at_once: int) -> int:
    slots = asyncio.Semaphore(at_once)

    async def one() -> int:
        async with slots:
            task = await agent.arun("Make the notes.")
        if task.answer != "done" or task.usage.tool_calls != task.usage.steps - 1:
            raise SystemExit(f"The task went wrong: {task.detail}")
        return task.usage.steps

    return sum(await asyncio.gather(*(one() for _ in range(tasks))))


def measure(url: str, server: psutil.Process, tasks: int, steps: int, at_once: int) -> dict[str, float]:
    def reply(request):
        model.requests.clear()
        done = sum(message.role == "assistant" for message in request.messages)
        return call("note", number=done) if done < steps else "done"

    model = ScriptedModel(reply)
    agent = Agent(
        model, tools=[note], policy={"note": "allow"}, budget=Budget(max_steps=steps + 1), store=url
    )
    asyncio.run(run(agent, 10, at_once))
    with psycopg.connect(url, autocommit=True) as db:

        def counters() -> list[float]:
            in_database = map(float, db.execute(COUNTERS).fetchone())
            return [
                *in_database,
                server_cpu(server) * 1000,
                time.process_time() * 1000,
                time.monotonic() * 1000,
            ]

        before = counters()
        requests = asyncio.run(run(agent, tasks, at_once))
        after = counters()
    names = ("commits", "wal_bytes", "stored_bytes", "database_cpu_ms", "remit_cpu_ms", "wall_ms")
    spent = zip(names, before, after, strict=True)
    return {"at_once": at_once, **{name: round((end - start) / requests, 2) for name, start, end in spent}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 100])
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    # Not the system's temporary folder, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        try:
            up = subprocess.check_output([CLUSTER, "up", "postgres", "--data", folder, "--json"])
            url = json.loads(up)["REMIT_STORE"]
            server = psutil.Process(int(Path(folder, "postgres/data/postmaster.pid").read_text().split()[0]))
            rows = [measure(url, server, options.tasks, options.steps, n) for n in options.at_once]
        finally:
            subprocess.run([CLUSTER, "down", "postgres", "--data", folder], check=True)
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        for row in rows:
            print("  ".join(f"{name} {value:,}" for name, value in row.items()))


if __name__ == "__main__":
    main()
