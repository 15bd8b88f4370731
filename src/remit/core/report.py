"""What really happened in a task. It is built from the journal, never from the model's word."""

from remit.core.calls import CallState
from remit.core.state import State
from remit.core.tool import Effect
from remit.core.values import Frozen, as_text, shorten


class Finding(Frozen):
    call: str
    tool: str
    effect: Effect | None
    detail: str


class Report(Frozen):
    observed: tuple[Finding, ...] = ()
    """Calls that succeeded, with the start of what they returned."""
    inferred: tuple[str, ...] = ()
    """What only the model says."""
    failed: tuple[Finding, ...] = ()
    unknown: tuple[Finding, ...] = ()
    """Effects that may or may not have happened."""
    not_done: tuple[Finding, ...] = ()
    """Calls that were proposed and never ran: invalid, denied, rejected, out of budget or still waiting."""


def build_report(state: State) -> Report:
    sections: dict[str, list[Finding]] = {}
    claims = []
    for call in state.calls.values():
        if call.proposal.delegated and call.outcome == "succeeded":
            claims.append(as_text(call.value or ""))  # Another agent's answer is a model's word too.
            continue
        section, detail = _classify(call)
        finding = Finding(
            call=call.id, tool=call.proposal.tool, effect=call.proposal.effect, detail=shorten(detail, 200)
        )
        sections.setdefault(section, []).append(finding)
    answer = state.end.answer if state.end else None
    return Report.model_validate({**sections, "inferred": list(filter(None, [*claims, answer]))})


def _classify(call: CallState) -> tuple[str, str]:
    problem = f"{call.error.code}: {call.error.message}".removesuffix(": ") if call.error else ""
    if call.landed_late:
        return "observed", "It succeeded late, after the model had been told that it failed."
    if call.outcome == "succeeded":
        confirmed = f"Confirmed by {call.resolution.by}. " if call.resolution else ""
        return "observed", confirmed + (problem or ("" if call.value is None else as_text(call.value)))
    if call.outcome == "unknown" or call.in_flight:
        return "unknown", problem or "It started, and no outcome is recorded yet."
    if call.attempts or (call.error and call.error.code == "agent_failed"):
        return "failed", problem
    return "not_done", problem or ("Waiting for approval." if call.needs_approval else "Not started yet.")
