"""A cluster under faults. It starts its own, on loopback: PostgreSQL, Temporal, two API nodes, three workers.

    python benchmarks/failover.py [--quick] [--json] [--without-intent-check]
    python benchmarks/failover.py --throughput [--slots 10] [--latency 2]
    python benchmarks/failover.py --cost
    python benchmarks/failover.py --holding [--tasks 200]

Each task has five steps and four effects that are not idempotent, and one task in five needs approval for
each. An effect adds a line to a ledger that remit never reads. The provider is a stand-in with a fixed delay.
In the campaign the others run under a mandate, whose cap runs out part way so that the rest ask. One task in
four first sleeps in a deferred read, and one in three is told something while it runs.

Tasks come in waves, and each wave meets one fault, just after an effect has landed: a worker gets SIGKILL;
a worker gets SIGSTOP, and SIGCONT when the others have finished its work; or PostgreSQL or Temporal is
crashed and started again, while more tasks are sent. Unknown outcomes are then resolved from the ledger.

lost         tasks that did not complete, and effects reported as done that the ledger lacks
repeated     lines of the ledger that are there more than once
unknown      calls that were left to a person
unreported   effects in the ledger that remit reported neither as done nor as unknown
over_cap     effects that ran under the mandate, beyond its cap
takeover_s   the longest time from a SIGKILL until one of that worker's tasks was running on another
stale        writes by a worker that had lost the task: those refused, and those that got in

Exits with 1 if anything is lost, repeated, unreported, over the cap or stale and let in, or if a takeover
takes over 10 s.
"""

import argparse
import asyncio
import json
import random
import resource
import signal
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from typing import Any

import psutil
import psycopg
from failover_cluster import Cluster, running
from load import QUIET_LOOKS, STEPS, Provider, goal_of, steer

from remit.core.events import Event, RunPaused, RunStarted, TaskEnded
from remit.store import open_store

QUICK = ["kill", "freeze", "postgres", "temporal", "kill"]
FULL = 2 * QUICK
TAKEOVER_TARGET = 10.0
PATIENCE = 60.0
OUTAGE_SECONDS = 2.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Campaign:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self._random = cluster, random.Random(seed)
        self.accepted: list[str] = []
        self.struck: list[tuple[str, int, float]] = []
        """Each fault, with the worker that had just made an effect, and the time."""
        self.unknown: set[str] = set()

    async def submit_and_steer(self, goals: list[str]) -> list[str]:
        ids = await self.cluster.submit(goals)
        await asyncio.gather(*(steer(self.cluster.request, id, 3) for id in ids[::3]))
        return ids

    async def wave(self, fault: str, goals: list[str]) -> None:
        cluster = self.cluster
        held_back = len(goals) // 4 if fault in ("postgres", "temporal") else 0
        first, rest = goals[held_back:], goals[:held_back]
        # By the ledger's length and not the clock, so that a fault cannot fall after the work is over.
        length = len(cluster.lines("ledger")) + self._random.randint(len(first) // 2, 2 * len(first))
        sending = [asyncio.create_task(self.submit_and_steer(first))]
        async with asyncio.timeout(PATIENCE):
            while len(ledger := cluster.lines("ledger")) < length:
                await asyncio.sleep(0.03)
        worker = cluster.workers[ledger[-1][0]]
        self.struck.append((fault, worker.pid, time.time()))
        if fault == "kill":
            cluster.workers.pop(worker.pid).kill()
            await cluster.add_worker()
        elif fault == "freeze":
            worker.send_signal(signal.SIGSTOP)
        else:
            await cluster.script("down", fault, "--crash")
            sending.append(asyncio.create_task(cluster.submit(rest)))
            await asyncio.sleep(OUTAGE_SECONDS)
            await cluster.script("up", fault)
        for ids in await asyncio.gather(*sending):
            self.accepted += ids
        await cluster.at_rest(PATIENCE)
        if fault == "freeze":
            worker.send_signal(signal.SIGCONT)
            await asyncio.sleep(1.5)

    async def approve(self) -> None:
        while True:
            await asyncio.sleep(0.2)
            for id in await self.cluster.having("approval_required"):
                for item in (await self.cluster.request("GET", f"/v1/tasks/{id}"))["pending"]:
                    if item["kind"] == "approval":
                        path, body = (
                            f"/v1/tasks/{id}/calls/{item['id']}/approve",
                            {"revision": item["revision"]},
                        )
                        with suppress(RuntimeError):  # It has been handed back, or has asked again.
                            await self.cluster.request("POST", path, body)

    async def resolve(self) -> None:
        """As a person would: by looking at the ledger, once no worker is frozen."""
        cluster = self.cluster
        while await cluster.at_rest(PATIENCE, QUIET_LOOKS):
            done, known = {parcel for _, parcel in cluster.lines("ledger")}, len(self.unknown)
            for id in await cluster.having("waiting"):
                task = await cluster.request("GET", f"/v1/tasks/{id}")
                asked = {item["id"] for item in task["pending"] if item["kind"] == "unknown_outcome"}
                for call in (call for call in task["calls"] if call["id"] in asked):
                    self.unknown.add(parcel := call["arguments"]["parcel"])
                    outcome = {"outcome": "succeeded" if parcel in done else "failed"}
                    await cluster.request("POST", f"/v1/tasks/{id}/calls/{call['id']}/resolve", outcome)
            if len(self.unknown) == known:
                return

    async def verdict(self, tasks: int, cap: int) -> dict[str, Any]:
        cluster = self.cluster
        found = [await cluster.request("GET", f"/v1/tasks/{id}") for id in set(self.accepted)]
        with closing(open_store(cluster.env["REMIT_STORE"])) as store:
            journals = {id: store.read(id) for id in self.accepted}
        ledger = Counter(parcel for _, parcel in cluster.lines("ledger"))
        calls = [call for task in found for call in task["calls"] if call["tool"] != "watch"]
        unasked = sum(
            call["outcome"] == "succeeded" and call["authority"]["kind"] == "mandate" for call in calls
        )
        done = {call["arguments"]["parcel"] for call in calls if call["outcome"] == "succeeded"}
        for task in (task for task in found if task["status"] != "completed"):
            say(f"{task['id']} is {task['status']}: {task['stop_reason']}, {task.get('detail')}")
        waits: dict[str, list[float]] = {"kill": [], "freeze": []}
        for fault, pid, at in (strike for strike in self.struck if strike[0] in waits):
            waits[fault] += (wait for events in journals.values() for wait in takeovers(events, pid, at))
        writes = cluster.lines("writes")
        refused = [has_intent for *_, has_intent, outcome in writes if outcome == "refused"]
        let_in = [
            has_intent
            for pid, id, seq, has_intent, outcome in writes
            if outcome == "taken" and holder(journals[id], seq) != pid
        ]
        faults = Counter(fault for fault, _, _ in self.struck)
        return {
            "tasks": tasks,
            "effects": ledger.total(),
            "under_the_mandate": unasked,
            "over_cap": max(unasked - cap, 0),
            "slept": sum(any(call["tool"] == "watch" for call in task["calls"]) for task in found),
            "told": sum(bool(task["messages"]) for task in found),
            "kills": faults["kill"],
            "freezes": faults["freeze"],
            "postgres_restarts": faults["postgres"],
            "temporal_restarts": faults["temporal"],
            "lost": tasks - sum(task["status"] == "completed" for task in found) + len(done - ledger.keys()),
            "repeated": ledger.total() - len(ledger),
            "unknown": len(self.unknown),
            "unknown_that_had_landed": len(self.unknown & ledger.keys()),
            "unreported": len(ledger.keys() - done),
            "takeovers": len(waits["kill"]),
            "takeover_s": rounded(max, waits["kill"]),
            "takeover_median_s": rounded(statistics.median, waits["kill"]),
            "takeover_from_frozen_s": rounded(max, waits["freeze"]),
            "stale_appends_refused": len(refused),
            "stale_intents_refused": sum(refused),
            "stale_appends": len(let_in),
            "stale_intents": sum(let_in),
        }


def pid_of(run: RunStarted) -> int:
    return int(run.process.partition("@")[0])


def holder(events: list[Event], seq: int) -> int | None:
    """The worker whose run the journal is in, at that event."""
    return next((pid_of(event) for event in reversed(events[:seq]) if isinstance(event, RunStarted)), None)


def takeovers(events: list[Event], pid: int, at: float) -> Iterator[float]:
    """If the worker was running the task at that time, how long it was until another did."""
    runs = [event for event in events if isinstance(event, RunStarted | RunPaused | TaskEnded)]
    for run, after in pairwise(runs):
        cut_off = isinstance(run, RunStarted) and isinstance(after, RunStarted) and pid_of(run) == pid
        if cut_off and run.at < at < after.at:
            yield after.at - at


def rounded(choose: Any, values: list[float]) -> float | None:
    return round(choose(values), 2) if values else None


async def campaign(tasks: int, faults: list[str], seed: int, without_intent_check: bool) -> dict[str, Any]:
    goals, cap = (
        [goal_of("send" if number % 5 else "refund", number) for number in range(tasks)],
        5 * tasks // 2,
    )
    probes = {"tool_seconds": 0.3, "record_writes": True, "without_intent_check": without_intent_check}
    probes["cap"] = cap
    began, size = time.monotonic(), len(faults)
    # Any two workers have room for a whole wave, so a takeover does not wait for a slot.
    async with running(Provider(0.4), workers=3, slots=tasks // size + 1, **probes) as cluster:
        run = Campaign(cluster, seed)
        async with asyncio.TaskGroup() as group:
            approving = group.create_task(run.approve())
            for number, fault in enumerate(faults):
                say(f"{time.monotonic() - began:4.0f} s  wave {number + 1} of {size}: {fault}")
                await run.wave(fault, goals[number * tasks // size : (number + 1) * tasks // size])
            await run.resolve()
            approving.cancel()
        result = await run.verdict(tasks, cap)
    return result | {"seconds": round(time.monotonic() - began)}


def has_failed(result: dict[str, Any]) -> bool:
    """A campaign with no takeover, or no stale intent, has shown nothing, so it fails too."""
    slow = result["takeover_s"] is None or result["takeover_s"] > TAKEOVER_TARGET
    harm = any(result[name] for name in ("lost", "repeated", "unreported", "over_cap", "stale_appends"))
    return slow or harm or not result["stale_intents_refused"]


def stored_bytes(cluster: Cluster) -> tuple[int, int]:
    """The database's size, and how much log it has written."""
    with psycopg.connect(cluster.env["REMIT_STORE"]) as db:
        query = "SELECT pg_database_size(current_database()), (pg_current_wal_lsn() - '0/0')::bigint"
        size, log = db.execute(query).fetchone() or (0, 0)
    return size, log


async def throughput(workers: int, slots: int, latency: float, rounds: int) -> dict[str, Any]:
    say(f"{workers} x {slots} slots")
    tasks, provider = max(workers, 1) * slots * rounds, Provider(0)
    async with running(provider, workers, slots, tool_seconds=0) as cluster:
        await cluster.submit([f"send warm{number}" for number in range(4 * max(workers, 1))])
        await cluster.at_rest(PATIENCE)
        provider.latency, stored, cpu = latency, stored_bytes(cluster), cluster.cpu_seconds()
        psutil.cpu_percent()
        began = time.monotonic()
        await cluster.submit([f"send p{number}" for number in range(tasks)])
        await cluster.at_rest(20 * rounds * STEPS * latency + PATIENCE)
        seconds, busy = time.monotonic() - began, psutil.cpu_percent()
        spent = {part: now - cpu[part] for part, now in cluster.cpu_seconds().items()}
        size, log = (now - before for now, before in zip(stored_bytes(cluster), stored, strict=True))
        effects = [parcel for _, parcel in cluster.lines("ledger") if parcel.startswith("p")]
    if not len(effects) == len(set(effects)) == tasks * (STEPS - 1):
        raise SystemExit(f"{tasks} tasks made {len(effects)} effects, of which {len(set(effects))} differ.")
    return {
        "workers": workers,
        "slots_each": slots,
        "tasks": tasks,
        "tasks_per_s": round(tasks / seconds, 2),
        "share_of_ideal": round(rounds * STEPS * latency / seconds, 2),
        "machine_cpu_percent": round(busy),
        "cpu_ms_per_step": {part: round(1000 * value / tasks / STEPS, 1) for part, value in spent.items()},
        "database_bytes_per_step": size // (tasks * STEPS),
        "wal_bytes_per_step": log // (tasks * STEPS),
    }


def cost(latency: float) -> dict[str, Any]:
    """The CPU of all processes for a step, with 80 tasks at a time: on a cluster, and on one server."""
    runs = {"cluster": (2, 40), "server": (0, 80)}
    parts = {
        name: asyncio.run(throughput(*size, latency, 3))["cpu_ms_per_step"] for name, size in runs.items()
    }
    cluster, server = (sum(each.values()) for each in parts.values())
    return parts | {"cluster_over_server": round(cluster / server, 2)}


async def holding(tasks: int, seconds: float = 15) -> dict[str, Any]:
    """What it costs to keep tasks running while they all wait for the provider."""

    async def sample() -> tuple[dict[str, float], int]:
        await asyncio.sleep(3)
        before = cluster.cpu_seconds()
        await asyncio.sleep(seconds)
        rates = {part: (now - before[part]) / seconds for part, now in cluster.cpu_seconds().items()}
        return rates, cluster.processes()["workers"][0].memory_info().rss

    provider = Provider(0)
    async with running(provider, workers=1, slots=tasks, tool_seconds=0) as cluster:
        await cluster.submit(["send warm"])
        await cluster.at_rest(PATIENCE)
        provider.latency, (idle, little) = 3600, await sample()
        await cluster.submit([f"send p{number}" for number in range(tasks)])
        give_up = time.monotonic() + 2 * PATIENCE
        while provider.open < tasks:
            if time.monotonic() > give_up:
                raise SystemExit(f"Only {provider.open} tasks began: Temporal has no more CPU. Try fewer.")
            await asyncio.sleep(0.2)
        held, much = await sample()
    return {
        "tasks": tasks,
        "idle_cpu_ms_per_s": {part: round(1000 * rate, 1) for part, rate in idle.items()},
        "cpu_ms_per_task_per_s": {part: round(1000 * (held[part] - idle[part]) / tasks, 3) for part in held},
        "idle_worker_megabytes": round(little / 1e6),
        "worker_kilobytes_per_task": round((much - little) / 1e3 / tasks),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--throughput", action="store_true", help="with 1, 2 and 4 workers, and no faults")
    part.add_argument("--cost", action="store_true", help="a step on the cluster, against one server")
    part.add_argument("--holding", action="store_true", help="the cost of tasks that wait for the provider")
    part.add_argument("--without-intent-check", action="store_true", help="the campaign must then fail")
    parser.add_argument("--quick", action="store_true", help="100 tasks and 5 faults, not 500 and 10")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--tasks", type=int)
    for name, default in {"seed": 0, "slots": 10, "latency": 2.0, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    if given.tasks is not None and given.tasks < 50:
        parser.error("--tasks must be at least 50")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the cluster is taken down.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 10_240) if hard > 0 else 10_240, hard))
    failed = False
    if given.throughput:
        sizes = (given.slots, given.latency, given.rounds)
        result = {f"{count}_workers": asyncio.run(throughput(count, *sizes)) for count in (1, 2, 4)}
    elif given.cost:
        result = cost(given.latency)
    elif given.holding:
        result = asyncio.run(holding(given.tasks or 200))
    else:
        tasks, faults = (100, QUICK) if given.quick else (500, FULL)
        result = asyncio.run(campaign(given.tasks or tasks, faults, given.seed, given.without_intent_check))
        failed = has_failed(result)
    table = "\n".join(f"{name:<26}{json.dumps(value)}" for name, value in result.items())
    print(json.dumps(result, indent=2) if given.json else table)
    sys.exit(failed)


if __name__ == "__main__":
    main()
