"""The queries that a server makes all the time, in a store of many tasks.

    python benchmarks/listing.py [--tasks 100000]

The rows are synthetic: 90% are in one project, 10% wait for approval, 5% are queued and 1% are running.
Spending covers 100 callers for every hour of 30 days. Each figure is the median of nine, in CPU time.
"""

import argparse
import tempfile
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as folder:
        store, now = SqliteStore(f"{folder}/remit.db"), time.time()
        fill(store, parser.parse_args().tasks, now)

        def listing(**wanted):
            return lambda: store.summaries(TaskFilter(**{"project": "big", **wanted}), None, 50)

        for name, query in {
            "list the newest": listing(),
            "list a conversation": listing(conversation="c7"),
            "list two statuses": listing(statuses=["approval_required", "waiting"]),
            "list two statuses, in all projects": listing(
                project=None, statuses=["approval_required", "waiting"]
            ),
            "list the ended": listing(statuses=ENDED),
            "list overdue approvals, of which there are none": listing(
                statuses=["approval_required"], updated_before=1
            ),
            "list the old and ended, of which there are none": listing(statuses=ENDED, updated_before=1),
            "list a caller who has none": listing(caller="nobody"),
            "count the queue": lambda: store.queued("big"),
            "a worker's look": lambda: store.runnable("shop", 1, (), lambda process: False),
            "a caller's spending in a day": lambda: store.spending(
                now - 86_400, (), project="big", caller="u1"
            ),
            "a project's spending in a day": lambda: store.spending(now - 86_400, (), project="big"),
            "a project's spending in 30 days": lambda: store.spending(0, (), project="big"),
        }.items():
            times = []
            for _ in range(9):
                began = time.process_time()
                query()
                times.append(time.process_time() - began)
            print(f"{1000 * median(times):7.2f} ms  {name}")
        store.close()


if __name__ == "__main__":
    main()
