"""Time, memory and storage. Contestants take turns, so a change in the machine's speed hits all alike."""

import json
import shutil
import sqlite3
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from statistics import median

from arena import Arena, isolated
from contestants import BARE, DURABLE, HERE, PLAIN, REMIT, Contestant, command
from provider import Script
from tables import table

RESULTS, RESULT_BYTES = 100, 2048
LONG = 1000


def steps(arena: Arena) -> str:
    """CPU and wall time a step, in a task of 100 calls."""
    times = _step_times(arena, [REMIT, BARE, *DURABLE, *PLAIN], 100, arena.repeats)
    rows = [
        (who, "Yes" if who in (REMIT, *DURABLE) else "No", _spread(each), f"{median(wall):.2f}")
        for who, (each, wall) in times.items()
    ]
    return table(("A step, at 100 steps", "Stored", "CPU, ms (range)", "Wall, ms"), rows)


def long(arena: Arena) -> str:
    """The same in a task of 1,000 calls, against the bare loop."""
    times = _step_times(arena, [REMIT, BARE], LONG, (arena.repeats + 1) // 2)
    rows = [(who, _spread(cpu), f"{median(wall):.2f}") for who, (cpu, wall) in times.items()]
    return table(("A step, at 1,000 steps", "CPU, ms (range)", "Wall, ms"), rows)


def start(arena: Arena) -> str:
    """From starting a process to the end of its one-call task. Only remit stores anything."""
    samples = defaultdict(list)
    for _ in range(1 + arena.repeats):
        for who in (REMIT, BARE, *PLAIN):
            began = time.perf_counter()
            with arena.start(who, Script(1)) as process:
                cpu = process.complete("task").process_cpu
                samples[who].append((time.perf_counter() - began, cpu, process.peak_megabytes()))
    medians = {who: _medians(each[1:]) for who, each in samples.items()}
    rows = [(who, f"{wall:.2f}", f"{cpu:.2f}", f"{mb:.0f}") for who, (wall, cpu, mb) in medians.items()]
    return table(("Start to the end of one call", "Wall, s", "CPU, s", "Peak, MB"), rows)


def storage(arena: Arena) -> str:
    """The size of a new store after 100 results of 2 KB, and how much a second such task adds."""
    ratios = {}
    for who in (REMIT, *DURABLE):
        sizes = []
        with arena.start(who, Script(RESULTS), steps=RESULTS + 1, result_bytes=RESULT_BYTES) as process:
            for task in ("first", "second"):
                process.complete(task)
                with closing(sqlite3.connect(process.folder / "state.db")) as db:
                    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                    sizes.append(db.execute(query).fetchone()[0] / (RESULTS * RESULT_BYTES))
        ratios[who] = (sizes[0], sizes[1] - sizes[0])
    rows = [(who, f"{whole:.2f}x", f"{added:.2f}x") for who, (whole, added) in ratios.items()]
    return table(("Bytes stored, over bytes of results", "A new file", "The next task"), rows)


def resume(arena: Arena) -> str:
    """A task is killed after 1,000 calls. A new process replays it, and takes its last step."""
    stalled = threading.Event()
    with arena.start(REMIT, Script(LONG, stall=stalled), steps=LONG + 1) as killed:
        killed.order("run", "long")
        if not stalled.wait(300):
            raise killed.failure("did not reach its last step")
    samples = defaultdict(list)
    for _ in range(arena.repeats):
        with arena.start(REMIT, Script(LONG), steps=LONG + 1) as process:
            result = process.complete("whole")
        samples["Running it"].append((result.wall, result.cpu))
        for warm in (False, True):
            folder = shutil.copytree(killed.folder, arena.folder(), dirs_exist_ok=True)
            with arena.start(REMIT, Script(1), folder) as process:
                if warm:
                    process.complete("short")
                result = process.complete("long", "resume", calls=0)
            when = "in a process that has run a task" if warm else "as a process's first work"
            samples[f"Resuming it, {when}"].append((result.wall, result.cpu))
    rows = [(name, *(f"{each:.2f}" for each in _medians(turns))) for name, turns in samples.items()]
    return table(("A task of 1,000 steps", "Wall, s", "CPU, s"), rows)


def listing(arena: Arena) -> str:
    """The store's queries, among 100,000 tasks."""
    program = [command("remit"), HERE / "programs" / "listing.py"]
    listings, others = json.loads(subprocess.check_output(program, **isolated(arena.folder())))
    rows = [
        (name, f"{t['cpu'] * 1000:.1f}", f"{t['wall'] * 1000:.1f}") for name, t in (listings | others).items()
    ]
    return table(("Among 100,000 tasks", "CPU, ms", "Wall, ms"), rows)


def _step_times(
    arena: Arena, contestants: Sequence[Contestant], calls: int, repeats: int
) -> dict[Contestant, tuple[list[float], list[float]]]:
    """Each task's CPU and wall time, over its requests, in ms. A process's first task only warms it up."""
    times = {who: ([], []) for who in contestants}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(arena.start(who, Script(calls), steps=calls + 1)) for who in contestants
        ]
        for turn in range(1 + repeats):
            for process in processes:
                result = process.complete(f"task{turn}")
                if turn:
                    times[process.who][0].append(result.cpu * 1000 / (calls + 1))
                    times[process.who][1].append(result.wall * 1000 / (calls + 1))
    return times


def _medians(samples: Iterable[Sequence[float]]) -> list[float]:
    return [median(column) for column in zip(*samples, strict=True)]


def _spread(values: Sequence[float]) -> str:
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
