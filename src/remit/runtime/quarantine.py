"""Finding the task that is killing its process, without parking its neighbours or holding them up for long.

A death is not proof: every task in the process shares it. So tasks that have died twice without getting
anywhere go on trial a few at a time, and fewer after each further death, until the blame is one task's own.
No other task starts meanwhile. One that is running is not waited for, as it may run for hours.
"""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from remit.forking import PerProcess
from remit.runtime.journal.writer import Journal

MAX_DEATHS = 5
"""Limit on processes that die in a row running one task, which gets nowhere: {MAX_DEATHS}. Past it: it waits,
with `crash_loop`.
"""
_TURNS = 8
"""Suspects with the same number of deaths are tried in this many groups. The last trial is alone."""
_TRIAL_SECONDS = 60.0
"""A suspect that lives this long is cleared, as is one that finishes a step or a call."""
_POLL_SECONDS = 0.2


@dataclass
class _Ward:
    """A process's workers, of any agent and on any thread."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    suspects: dict[Journal, int] = field(default_factory=dict)
    """Those that wait or are on trial, in order of arrival, with their deaths."""
    arrivals: Counter[int] = field(default_factory=Counter)
    """By deaths, since the ward was last empty."""
    on_trial: dict[Journal, float] = field(default_factory=dict)
    """With the time when each began."""
    looked_at: float = -math.inf

    def enter(self, journal: Journal, deaths: int) -> None:
        with self.lock:
            if not self.suspects:
                self.arrivals.clear()
            self.suspects[journal] = deaths
            self.arrivals[deaths] += 1

    def leave(self, journal: Journal) -> None:
        with self.lock:
            self.suspects.pop(journal, None)
            self.on_trial.pop(journal, None)

    def admits(self, journal: Journal) -> bool:
        with self.lock:
            if self.suspects and (now := time.monotonic()) >= self.looked_at + _POLL_SECONDS:
                self.looked_at = now  # Thousands may be asking.
                self._call_next(now)
            return not self.suspects or journal in self.on_trial

    def _call_next(self, now: float) -> None:
        for journal, began in [*self.on_trial.items()]:
            if not journal.state.deaths or now > began + _TRIAL_SECONDS:
                del self.suspects[journal], self.on_trial[journal]
        deaths = min(self.suspects.values(), default=0)
        size = 1 if deaths == MAX_DEATHS - 1 else math.ceil(self.arrivals[deaths] / _TURNS)
        turn = [journal for journal, count in self.suspects.items() if count == deaths][:size]
        if self.on_trial.keys() <= {*turn}:
            self.on_trial = dict.fromkeys(turn, now) | self.on_trial


_ward = PerProcess(_Ward)


def deaths_of(journal: Journal) -> int:
    """Call this before the run starts: the last one died if it is still open."""
    return journal.state.deaths + 1 if journal.state.run else 0


@asynccontextmanager
async def quarantine(journal: Journal) -> AsyncIterator[None]:
    ward = _ward.get()
    if 2 <= (deaths := deaths_of(journal)) < MAX_DEATHS:
        ward.enter(journal, deaths)
    try:
        while not (journal.state.cancel or journal.halted.is_set() or ward.admits(journal)):
            await asyncio.sleep(_POLL_SECONDS)
        yield
    finally:
        ward.leave(journal)
