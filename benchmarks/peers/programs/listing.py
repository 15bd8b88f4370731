"""The queries that a server makes all the time, in a store of 100,000 tasks. Prints their times as JSON.

The rows are synthetic: 90% are in one project, 10% wait for approval, 5% are queued and 1% are running.
Spending covers 100 callers for every hour of 30 days. Each figure is the median of nine.
"""

import json
import time
from statistics import median

from remit.core.status import ENDED
from remit.core.store import TaskFilter
from remit.store.sqlite import SqliteStore


def fill(store: SqliteStore, tasks: int, now: float) -> None:
    statuses = (
        ["approval_required"] * 10 + ["pending"] * 5 + ["running"] + ["failed"] * 4 + ["completed"] * 80
    )
    with store.database.writing() as db:
        for n in range(tasks):
            status, project = statuses[n % 100], f"p{n // 100 % 50}" if n // 100 % 10 == 9 else "big"
            lease = ("1@elsewhere", now + 1e6) if status == "running" else (None, None)
            db.execute(
                "INSERT INTO tasks (id, agent, project, caller, conversation, goal, status, created, updated,"
                " head, lease_process, lease_until) VALUES (?, 'shop', ?, ?, ?, ?, ?, ?, ?, 1, ?, ?)",
                (f"t{n}", project, f"u{n % 100}", f"c{n // 5}", "x" * 200, status, now, now, *lease),
            )
        db.executemany(
            "INSERT INTO spending VALUES ('big', ?, ?, 'model', 1, 1, 1, 1, 0, 0, 0.1)",
            [(now // 3600 - hour, f"u{caller}") for hour in range(720) for caller in range(100)],
        )


def timed(query) -> dict[str, float]:
    cpu, wall = [], []
    for _ in range(9):
        began = time.process_time(), time.perf_counter()
        query()
        cpu.append(time.process_time() - began[0])
        wall.append(time.perf_counter() - began[1])
    return {"cpu": median(cpu), "wall": median(wall)}


def slowest(queries) -> dict[str, float]:
    return max(map(timed, queries), key=lambda times: times["cpu"])


def main() -> None:
    store, now = SqliteStore("state.db"), time.time()
    fill(store, 100_000, now)

    def page(**wanted):
        return lambda: store.summaries(TaskFilter(**{"project": "big", **wanted}), None, 50)

    def spending(since, **whose):
        return lambda: store.spending(since, (), project="big", **whose)

    waiting, day = ["approval_required", "waiting"], now - 86_400
    listings = {
        "A page of a project's tasks: all, or by status, caller or conversation": [
            page(),
            page(conversation="c7"),
            page(statuses=waiting),
            page(statuses=ENDED),
            page(caller="nobody"),
        ],
        "A page by status, over all projects": [page(project=None, statuses=waiting)],
        "The look for overdue approvals, among 9,000 that wait": [
            page(statuses=["approval_required"], updated_before=1)
        ],
        "The look for tasks past their retention, when there are none": [
            page(statuses=ENDED, updated_before=1)
        ],
    }
    others = {
        "The queue's length; a worker's look; a day's spending": [
            lambda: store.queued("big"),
            lambda: store.runnable("shop", 1, (), lambda process: False),
            spending(day, caller="u1"),
            spending(day),
        ],
        "A project's spending in 30 days": [spending(0)],
    }
    print(json.dumps([{name: slowest(each) for name, each in kind.items()} for kind in (listings, others)]))


main()
