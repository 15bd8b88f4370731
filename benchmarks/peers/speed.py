"""Time, memory and storage. Contestants take turns, so a change in the machine's speed hits all alike."""

import json
import os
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
from tables import Findings, Target, table

RESULTS, RESULT_BYTES = 100, 2048
LONG = 1000


def steps(arena: Arena) -> Findings:
    """CPU and wall time a step, in a task of 100 calls."""
    times = _step_times(arena, [REMIT, BARE, *DURABLE, *PLAIN], 100, arena.repeats)
    cpu = {who: median(each) for who, (each, _) in times.items()}
    lead, over_bare = min(map(cpu.get, DURABLE)) / cpu[REMIT], cpu[REMIT] / cpu[BARE]
    target = Target(
        "CPU a durable step, at 100 steps",
        f"{cpu[REMIT]:.2f} ms (wall {median(times[REMIT][1]):.2f}): {lead:.1f}x below the best durable peer, "
        f"and {over_bare:.1f}x the bare loop",
        ("5x below", lead >= 5),
        ("10x, and within 2x of the bare loop", lead >= 10 and over_bare <= 2),
    )
    rows = [
        (who, "Yes" if who in (REMIT, *DURABLE) else "No", _spread(each), f"{median(wall):.2f}")
        for who, (each, wall) in times.items()
    ]
    return Findings(
        [target], [table(("A step, at 100 steps", "Stored", "CPU, ms (range)", "Wall, ms"), rows)]
    )


def long(arena: Arena) -> Findings:
    """The same in a task of 1,000 calls, against the bare loop."""
    times = _step_times(arena, [REMIT, BARE], LONG, (arena.repeats + 1) // 2)
    (cpu, wall), (bare_cpu, bare_wall) = (map(median, times[who]) for who in (REMIT, BARE))
    extra = cpu - bare_cpu
    figure = f"{extra:+.2f} ms: {cpu:.2f} against {bare_cpu:.2f} (wall {wall:.2f} against {bare_wall:.2f})"
    measure = "CPU a step at 1,000 steps, less the bare loop's"
    return Findings([Target(measure, figure, ("2 ms", extra <= 2), ("0", extra <= 0))])


def start(arena: Arena) -> Findings:
    """From starting a process to the end of its one-call task. Only remit stores anything."""
    samples = defaultdict(list)
    for _ in range(1 + arena.repeats):
        for who in (REMIT, BARE, *PLAIN):
            began = time.perf_counter()
            with arena.start(who, Script(1)) as process:
                cpu = process.complete("task").process_cpu
                samples[who].append((time.perf_counter() - began, cpu, process.peak_megabytes()))
    medians = {who: _medians(each[1:]) for who, each in samples.items()}
    wall, cpu, memory = medians[REMIT]
    share, least_memory = wall / min(medians[who][0] for who in PLAIN), min(medians[who][2] for who in PLAIN)
    target = Target(
        "Process start to the end of a one-call task",
        f"{wall:.2f} s (CPU {cpu:.2f}): {share:.0%} of the best peer's. "
        f"{memory:.0f} MB against {least_memory:.0f}",
        ("Half, and less memory", share <= 1 / 2 and memory < least_memory),
        ("A third", share <= 1 / 3),
    )
    rows = [(who, f"{wall:.2f}", f"{cpu:.2f}", f"{mb:.0f}") for who, (wall, cpu, mb) in medians.items()]
    return Findings(
        [target], [table(("Start to the end of one call", "Wall, s", "CPU, s", "Peak, MB"), rows)]
    )


def storage(arena: Arena) -> Findings:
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
    whole, added = ratios[REMIT]
    target = Target(
        "Bytes stored, over bytes of results",
        f"{whole:.2f}x for a new file, and {added:.2f}x for the next task",
        ("2x", whole <= 2),
        ("1.3x", whole <= 1.3),
    )
    rows = [(who, f"{whole:.2f}x", f"{added:.2f}x") for who, (whole, added) in ratios.items()]
    return Findings(
        [target], [table(("Bytes stored, over bytes of results", "A new file", "The next task"), rows)]
    )


def resume(arena: Arena) -> Findings:
    """A task is killed after 1,000 calls. A new process replays it, and takes its last step."""
    stalled = threading.Event()
    with arena.start(REMIT, Script(LONG, stall=stalled), steps=LONG + 1) as killed:
        killed.order("run", "long")
        if not stalled.wait(300):
            raise killed.failure("did not reach its last step")
    samples = defaultdict(list)
    for _ in range(arena.repeats):
        for warm in (False, True):
            folder = shutil.copytree(killed.folder, arena.folder(), dirs_exist_ok=True)
            with arena.start(REMIT, Script(1), folder) as process:
                if warm:
                    process.complete("short")
                result = process.complete("long", "resume", calls=0)
            samples[warm].append((result.wall, result.cpu))
    targets = []
    for warm, when in ((False, "as a process's first work"), (True, "in a process that has run a task")):
        wall, cpu = _medians(samples[warm])
        goals = ("0.5 s", wall <= 0.5), ("0.1 s", wall <= 0.1)
        targets.append(Target(f"Resuming a 1,000-step task, {when}", f"{wall:.2f} s (CPU {cpu:.2f})", *goals))
    return Findings(targets)


def listing(arena: Arena) -> Findings:
    """The store's queries, among 100,000 tasks."""
    program = [command("remit"), HERE / "programs" / "listing.py"]
    listings, others = json.loads(subprocess.check_output(program, **isolated(arena.folder())))
    slowest = max(listings.values(), key=lambda times: times["wall"])
    figure = f"{slowest['wall'] * 1000:.0f} ms (CPU {slowest['cpu'] * 1000:.0f}) for the slowest query"
    rows = [
        (name, f"{t['cpu'] * 1000:.1f}", f"{t['wall'] * 1000:.1f}") for name, t in (listings | others).items()
    ]
    return Findings(
        [Target("Listing tasks among 100,000", figure, ("50 ms", slowest["wall"] <= 0.05))],
        [table(("Among 100,000 tasks", "CPU, ms", "Wall, ms"), rows)],
    )


def help(arena: Arena) -> Findings:
    """`remit --help`, from start to exit."""
    samples = []
    for _ in range(1 + arena.repeats):
        began, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.check_output([command("remit", "remit"), "--help"], **isolated(arena.scratch))
        samples.append((time.perf_counter() - began, sum(os.times()[2:4]) - cpu))
    wall, cpu = _medians(samples[1:])
    return Findings([Target("`remit --help`", f"{wall:.2f} s (CPU {cpu:.2f})", ("0.25 s", wall <= 0.25))])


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
