"""What each contestant does when its process is killed, its tool hangs or its model loops."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from arena import Arena, Process
from contestants import DURABLE, PLAIN, REMIT, WITH_LOOP_LIMITS, WITH_TIMEOUTS, Contestant
from provider import Script
from tables import table

PATIENCE = 90
"""Seconds to wait on a hung tool. remit's default timeout is 60."""
LOOPS = 300
LEDGER = "effects.txt"


def faults(arena: Arena) -> str:
    """The fault table. A peer's cell has its default, and then each opt-in that was found for that fault."""
    everyone = [REMIT, *PLAIN]
    with ThreadPoolExecutor(len(everyone) + len(WITH_TIMEOUTS)) as pool:
        hangs = {who: pool.submit(_hang, arena, who) for who in (*everyone, *WITH_TIMEOUTS)}
        kills = dict.fromkeys(PLAIN, "Stores nothing to resume") | {
            who: _kill(arena, who) for who in (REMIT, *DURABLE)
        }
        loops = {who: _loop(arena, who) for who in (*everyone, *WITH_LOOP_LIMITS)}
    columns = [kills, {who: hang.result() for who, hang in hangs.items()}, loops]

    def cell(column: dict[Contestant, str], name: str) -> str:
        return "<br>".join(
            f"With {who.setting}: {text[0].lower()}{text[1:]}." if who.setting else f"{text}."
            for who, text in column.items()
            if who.name == name
        )

    header = ("", "Killed inside an effect, then resumed", "A tool hangs", "The same call, for ever")
    return table(header, [(who, *(cell(c, who.name) for c in columns)) for who in everyone])


def _kill(arena: Arena, who: Contestant) -> str:
    """SIGKILL in the third of four calls, after its effect and before its result."""
    with arena.start(who, Script(4), ledger=LEDGER, hang_at=2) as first:
        first.order("run", "task")
        _wait_until(first, lambda: "2" in _effects(first))
        time.sleep(0.5)  # For whoever writes in the background.
    with arena.start(who, Script(4), first.folder, ledger=LEDGER) as second:
        second.order("resume", "task")
        if (result := second.result()) is None:
            raise second.failure("did not resume")
    if _effects(second).count("2") > 1:
        return "Repeats the effect"
    return f"Does not repeat it, and {_in_words(result.ending)}"


def _hang(arena: Arena, who: Contestant) -> str:
    with arena.start(who, Script(1), ledger=LEDGER, hang_at=0) as process:
        process.order("run", "task")
        _wait_until(process, lambda: bool(_effects(process)))
        began = time.monotonic()
        if (result := process.result(PATIENCE)) is None:
            return f"Still hung after {PATIENCE} s"
    ending = "tells the model that it failed, and goes on" if result.ending == "done" else result.ending
    return f"After {time.monotonic() - began:.0f} s, {ending}"


def _loop(arena: Arena, who: Contestant) -> str:
    with arena.start(who, script := Script(LOOPS, repeat=True)) as process:
        process.order("run", "task")
        if (result := process.result()) is None:
            raise process.failure("did not end")
    if script.requests <= LOOPS:
        return f"Stops after {result.calls} call{'s' * (result.calls != 1)}"
    if result.calls < LOOPS:
        return f"Makes {result.calls} calls, and is still asking the model after {LOOPS} requests"
    return f"Still going after {LOOPS} calls"


def _in_words(ending: str) -> str:
    return "finishes" if ending == "done" else ending


def _effects(process: Process) -> list[str]:
    ledger = process.folder / LEDGER
    return ledger.read_text().split() if ledger.exists() else []


def _wait_until(process: Process, condition: Callable[[], bool]) -> None:
    give_up = time.monotonic() + 300
    while not condition():
        if time.monotonic() > give_up:
            raise process.failure("did not reach its tool")
        time.sleep(0.05)
