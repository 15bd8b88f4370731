"""Following a task's journal as it grows, whichever process writes it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from remit.core.events import Delta, Event
from remit.core.state import State
from remit.core.status import ENDED, RUNNABLE
from remit.runtime.concurrency.threads import call_soon
from remit.runtime.journal.async_store import AsyncStore
from remit.runtime.journal.notifier import Watcher

_MAX_BEHIND = 2000
_MAX_AT_HAND = 50


async def follow(
    io: AsyncStore, task_id: str, after: int, *, deltas: bool, through_waits: bool
) -> AsyncGenerator[Event | Delta]:
    """The writer only drops a note in the reader's inbox, so a slow reader slows nobody.

    One that falls too far behind loses deltas, and is told so by a `reset`. It never loses an event.
    """
    inbox: deque[int | Delta] = deque()
    ahead: deque[Event] = deque()
    at_hand: dict[int, Event] = {}
    """By `seq`, what this process has stored and the reader has yet to take. It need not be read back."""
    arrived = asyncio.Event()
    spoilt: set[str] = set()
    """The steps of which this reader has lost deltas."""

    def receive(item: int | Delta) -> None:
        if isinstance(item, Delta):
            if item.position in spoilt:
                return
            if len(inbox) >= _MAX_BEHIND:
                spoilt.add(item.position)
                item = Delta(kind="reset", position=item.position)
        if isinstance(item, int) and inbox and isinstance(inbox[-1], int):
            item = max(item, inbox.pop())  # type: ignore[type-var]
        inbox.append(item)
        arrived.set()

    def keep(_: State, stored: Sequence[Event]) -> None:
        if len(at_hand) < _MAX_AT_HAND:
            at_hand.update((event.seq, event) for event in stored)
        post(stored[-1].seq)

    post = partial(call_soon, asyncio.get_running_loop(), receive)
    with io.notifier.watching(task_id, Watcher(post, post if deltas else None, keep)):
        events = await io.read(io.store.read, task_id)
        state, seen = io.fold(task_id, events), len(events)
        for event in events[after:]:
            yield event
        del events
        while state.status in RUNNABLE or (through_waits and state.status not in ENDED):
            while not inbox:
                arrived.clear()
                await arrived.wait()
            if isinstance(item := inbox.popleft(), Delta):
                yield item
                continue
            # Only up to the note, so that events keep their order with the deltas behind it.
            while seen < item:
                if (kept := at_hand.pop(seen + 1, None)) and not ahead:
                    ahead.append(kept)
                ahead = ahead or deque(await io.read(io.store.read, task_id, seen))
                state.apply(event := ahead.popleft())
                seen = event.seq
                if seen > after:
                    yield event


async def rested(io: AsyncStore, task_id: str) -> State:
    """The task, once it has ended, or waits for more than its time to come."""
    changed = asyncio.Event()
    wake = partial(call_soon, asyncio.get_running_loop(), changed.set)
    watcher = Watcher(lambda _: wake(), on_stored=lambda now, _: None if now.status in RUNNABLE else wake())
    with io.notifier.watching(task_id, watcher):
        state = await io.read(io.load, task_id)
        while state.status in RUNNABLE or (state.is_asleep and not state.waiting_for()):
            await changed.wait()
            changed.clear()
            for event in await io.read(io.store.read, task_id, len(state.events)):
                state.apply(event)
    return state
