"""The agent that failover.py runs on every node, and the probes that it puts into each of them."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from remit import Agent, Cap, Defer, Mandate, ToolContext, tool
from remit.core.errors import TaskBusy
from remit.core.events import CallFinished, CallStarted, RunStarted
from remit.core.store import Append, Lease
from remit.runtime import gate
from remit.runtime.journal import leases

TOOL_SECONDS = float(os.environ["FAILOVER_TOOL_SECONDS"])


def note(file: str, *facts: object) -> None:
    with Path(file).open("a") as lines:
        lines.write(json.dumps([os.getpid(), *facts]) + "\n")


def take_effect(parcel: str) -> str:
    """A fault can fall before the effect or after it, and remit cannot tell which."""
    time.sleep(TOOL_SECONDS / 3)
    note("ledger.jsonl", parcel)
    time.sleep(TOOL_SECONDS * 2 / 3)
    return "done"


@tool(effect="read")
def watch(context: ToolContext) -> str:
    """Wait for the van."""
    if not context.deferrals:
        raise Defer(retry_after=1)
    return "The van has come."


@tool(effect="external", targets=["parcel"])
def send(parcel: str) -> str:
    """Send a parcel."""
    return take_effect(parcel)


@tool(effect="irreversible")
def refund(parcel: str) -> str:
    """Refund a parcel."""
    return take_effect(parcel)


CAP = int(os.environ.get("FAILOVER_CAP", "0"))
rule = Mandate(known={"parcel": ["p*/*"]}, caps=[Cap(CAP, per="day")]) if CAP else "allow"
agent = Agent("openai:gpt-4o-mini", tools=[watch, send, refund], policy={"send": rule}, name="failover")


def record_writes(store: Any) -> None:
    """Events do not say who wrote them, so each process keeps a list of the writes that it tried.

    A run stops at its first refusal, which is seldom of an intent. So one that has lost its task is also made
    to try an intent, at the journal's true end, where nothing but its lease can stop it.
    """
    append, append_all, release = store.append, store.append_all, store.release
    used: set[Lease] = set()

    def tell(one: Append, outcome: str) -> None:
        if one.lease is not None:
            used.add(one.lease)
            has_intent = any(isinstance(event, CallStarted) for event in one.events)
            note("writes.jsonl", one.task_id, one.events[0].seq, has_intent, outcome)

    def noted_append(self: Any, task_id: str, events: Any, status: Any, **how: Any) -> bool:
        one = Append(task_id, events, status, **how)
        try:
            if taken := append(self, task_id, events, status, **how):
                tell(one, "taken")
        except TaskBusy:
            tell(one, "refused")
            raise
        return bool(taken)

    def noted_append_all(self: Any, appends: Any) -> bool:
        taken = append_all(self, appends)
        for one in appends if taken else ():
            tell(one, "taken")
        return bool(taken)

    def insist_and_release(self: Any, lease: Lease) -> None:
        if lease in used:
            events = self.read(lease.task_id)
            if [e.process for e in events if isinstance(e, RunStarted)][-1] != lease.process:
                intent = CallStarted(call="c1", seq=len(events) + 1)
                with suppress(TaskBusy):
                    self.append(lease.task_id, [intent], "running", lease=lease, durable=True)
        release(self, lease)

    store.append, store.append_all, store.release = noted_append, noted_append_all, insist_and_release


# On one machine remit sees that a process has died, and skips the wait for its lease. Not so on several.
leases._machine = lambda: f"machine-{os.getpid()}"

if os.environ.get("FAILOVER_RECORD_WRITES"):
    record_writes(type(agent.tasks.store))

if os.environ.get("FAILOVER_WITHOUT_INTENT_CHECK"):
    # What an engine does that only retries: a call with an intent and no outcome is made again.
    gate.lost_attempt = lambda call, cause: CallFinished(
        call=call.id, attempt=len(call.attempts), outcome="failed", code="interrupted", then="retry"
    )
