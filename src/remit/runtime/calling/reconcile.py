"""Asking a tool's `reconcile` hook what became of an effect."""

import asyncio
import time
from functools import partial

from remit.core.calls import Attempt
from remit.core.events import CallProgressed, CallResolved
from remit.core.state import RECONCILE
from remit.core.tool import Tool
from remit.core.values import Json
from remit.runtime.calling.attempts import Attempts
from remit.runtime.concurrency.job import invoke
from remit.runtime.journal.process import is_dead
from remit.runtime.journal.writer import Journal
from remit.runtime.log import log_exception

_ASK_EVERY = 2.0


async def reconcile(journal: Journal, attempts: Attempts, tool: Tool, id: str) -> bool:
    """Whether the doubt is gone.

    "Found" is final. "Not found" is believed only once the attempt can no longer land: its code has stopped,
    and a whole timeout has passed for any request that it left on the way.
    """
    while (call := journal.state.calls[id]).in_doubt:
        wait = max(_last_seen(attempt, tool) for attempt in call.attempts) + tool.spec.timeout - time.time()
        cannot_land = wait <= 0 and all(
            attempt.stopped or is_dead(attempt.process) for attempt in call.attempts
        )
        try:
            found = await invoke(partial(tool.reconcile, *attempts.inputs(tool, call)), tool.spec.timeout)
        except Exception as error:
            log_exception(f"task {journal.task_id}: reconciling {tool.spec.name}", error, journal.secrets)
            return False
        if found is not None and found is not False:
            if not found:  # An empty result, or a search with no hits?
                return False
            journal.record(
                CallResolved(call=id, outcome="succeeded", by=RECONCILE, value=_value(tool, found))
            )
        elif cannot_land:
            journal.record(CallResolved(call=id, outcome="failed", by=RECONCILE, retry=True))
        elif wait <= 0 or wait >= journal.state.created.budget.max_seconds - journal.state.seconds:
            return False
        else:
            journal.record(
                CallProgressed(call=id, message=f"Not found yet; it could land for {wait:.0f} s more.")
            )
            await asyncio.sleep(min(wait, _ASK_EVERY))
        await journal.commit()
    return True


def _last_seen(attempt: Attempt, tool: Tool) -> float:
    """The latest time at which it may have sent something. Nobody recorded when a dead process died."""
    ended = attempt.result.at if attempt.result else time.time()
    return ended if attempt.stopped else min(ended, attempt.started + tool.spec.timeout)


def _value(tool: Tool, found: object) -> Json:
    try:
        return tool.encode(found)
    except Exception:  # The hook may know that it happened without knowing what it returned.
        return None
