"""What really happened in a task. It is built from the journal, never from the model's word."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from remit.core.calls import Authorisation, CallState
from remit.core.guard.matching import leaves
from remit.core.personal import for_others
from remit.core.report.citations import Citation, Retrievals, check_citations
from remit.core.report.claims import MAX_CLAIMS, unverified, without_code
from remit.core.report.evidence import Evidence
from remit.core.report.omissions import made_good, unused_effects
from remit.core.state import State
from remit.core.tool import Effect
from remit.core.values import FrozenModel, as_text, shorten

CaveatKind = Literal[
    "failed",
    "unknown",
    "not_done",
    "landed_late",
    "repeated",
    "already_done",
    "edited",
    "no_effect",
    "undone",
    "unread",
    "unverified",
    "not_retrieved",
]
_LABELS = {
    "unknown": "outcome unknown",
    "already_done": "not repeated",
    "not_retrieved": "cited but never retrieved",
}
_NOTHING_TRIED = "No effect was made or attempted."


class Finding(FrozenModel):
    call: str
    tool: str
    effect: Effect | None
    detail: str
    reason: str | None = None
    """What the person who rejected it gave as their reason."""
    authority: Authorisation | None = None
    """On whose authority it ran, if it is an effect that did."""


class Caveat(FrozenModel):
    kind: CaveatKind
    call: str | None = None
    tool: str | None = None
    """Both are None if it is about the answer as a whole."""
    detail: str

    def __str__(self) -> str:
        label = _LABELS.get(self.kind, self.kind.replace("_", " "))
        return f"{label}: {self.call} {self.tool} ({self.detail})" if self.call else f"{label}: {self.detail}"


class Report(FrozenModel):
    summary: str = _NOTHING_TRIED
    """Which effects were made, or that none was, in a sentence."""
    effects: tuple[Finding, ...] = ()
    """Those of the observed calls that are not reads, and have not been undone."""
    warnings: tuple[Caveat, ...] = ()
    """The caveats, as data."""
    observed: tuple[Finding, ...] = ()
    """Calls that succeeded, with the start of what they returned."""
    inferred: tuple[str, ...] = ()
    """What only the model says."""
    failed: tuple[Finding, ...] = ()
    unknown: tuple[Finding, ...] = ()
    """Effects that may or may not have happened."""
    not_done: tuple[Finding, ...] = ()
    """Calls that were proposed and never ran: invalid, denied, rejected, out of budget or still waiting."""
    already_done: tuple[Finding, ...] = ()
    """Calls that were turned down because their effect had been made."""
    unverified: tuple[str, ...] = ()
    """Figures, dates, times and quotations in the answer that no result and no input bears out."""
    citations: tuple[Citation, ...] = ()

    def caveats(self) -> list[str]:
        """What whoever reads the answer must be told with it, a line each."""
        return list(map(str, self.warnings))

    def __str__(self) -> str:
        done = [f"done: {finding.call} {finding.tool} ({finding.detail})" for finding in self.effects]
        return "\n".join([*done, *self.caveats(), *[self.summary] * (not done)])


def build_report(state: State, only: CallState | None = None) -> Report:
    """Of the task, or of `only` one of its calls."""
    calls: Collection[CallState] = [only] if only else state.calls.values()
    sections: dict[str, list[Finding]] = {}
    claims, warnings, excused = [], [], set(() if only else made_good(state))
    for call in calls:
        if call.proposal.delegated and call.outcome == "succeeded":
            claims.append(as_text(call.value or ""))  # Another agent's answer is a model's word too.
            continue
        if state.call_ids.get(call.proposal.position) != call.id:  # It was proposed again, after a top-up.
            continue
        section, detail = _classify(call)
        finding = Finding(
            call=call.id,
            tool=call.proposal.tool,
            effect=call.proposal.effect,
            detail=shorten(_edits(call) + detail, 200),
            reason=call.decision.reason if call.decision and not call.decision.approved else None,
            authority=call.authority if call.is_effect else None,
        )
        sections.setdefault(section, []).append(finding)
        if section == "observed" or call.id not in excused:
            for kind, why in _caveats(call, section, finding.detail):
                warnings.append(Caveat(kind=kind, call=call.id, tool=finding.tool, detail=why))
    is_a_models = not only and (state.steps or state.created.gated)
    answer = state.end.answer if state.end and is_a_models else None
    citations, doubted = _check_answer(state, answer) if answer else ([], [])
    if answer and state.status == "completed" and (unused := unused_effects(state)):
        warnings.append(Caveat(kind="no_effect", detail=unused))
    heard = max((step.told for step in state.steps.values() if step.result), default=0)
    for told in state.messages[heard:] if state.end and not state.created.gated else ():
        warnings.append(
            Caveat(kind="unread", detail=f"No model read this message: {shorten(told.text, 200)}")
        )
    observed = sections.get("observed", ())
    effects = [each for each in observed if each.effect != "read" and not state.calls[each.call].undone_by]
    return Report.model_validate(
        {
            **sections,
            "summary": _summary(effects, sections, calls),
            "effects": effects,
            "warnings": [*_without_copies(warnings), *_doubts(doubted, citations)],
            "inferred": list(filter(None, [*claims, answer])),
            "unverified": doubted,
            "citations": citations,
        }
    )


def effects_made(calls: Iterable[CallState]) -> str:
    made = (c for c in calls if c.is_effect and c.was_made and not (c.proposal.delegated or c.undone_by))
    counts = Counter(call.proposal.tool for call in made)
    listed = ", ".join(tool + f" ({n} times)" * (n > 1) for tool, n in counts.items())
    return f"Effects made: {listed}." if counts else "No effect is known to have been made."


def _summary(effects: list[Finding], sections: dict[str, list[Finding]], calls: Collection[CallState]) -> str:
    if effects:
        return effects_made(calls)
    if any(call.undone_by for call in calls) and "unknown" not in sections:
        return "Its effects have been undone."
    tried = {name for name, findings in sections.items() if any(f.effect != "read" for f in findings)}
    if any(c.is_effect and c.may_have_happened and not c.proposal.delegated for c in calls):
        return "No effect is known to have been made."
    if "already_done" in tried:
        return "No new effect was made."
    return "No effect was made." if tried else _NOTHING_TRIED


def _caveats(call: CallState, section: str, detail: str) -> Iterator[tuple[CaveatKind, str]]:
    if section == "already_done":
        yield "already_done", "It is the same as an earlier call, so it was not made again."
    elif section == "observed":
        if call.landed_late and call.is_effect:
            yield "landed_late", detail
        if call.undone_by:
            yield "undone", f"Task {call.undone_by} has taken it back."
        if call.repeat_of:
            yield "repeated", f"It repeats {call.repeat_of}, and a person approved that."
        if edits := _edits(call):
            yield "edited", edits.strip()
    # A read that is under way, or whose branch lost, has let nobody down.
    elif call.proposal.effect != "read" or (call.error and call.error.code not in ("not_run", "cancelled")):
        kind: CaveatKind = (
            "unknown" if section == "unknown" else "failed" if section == "failed" else "not_done"
        )
        yield kind, f"{detail} It would repeat {call.repeat_of}." if call.repeat_of else detail


def _without_copies(warnings: list[Caveat]) -> Iterator[Caveat]:
    """Fifty copies of a call that were turned down are one thing to know."""
    copies = Counter(each.tool for each in warnings if each.kind == "already_done")
    for each in warnings:
        if each.kind != "already_done":
            yield each
        elif count := copies.pop(each.tool, 0):
            yield each.model_copy(update={"detail": each.detail + f" And {count - 1} more." * (count > 1)})


def _doubts(doubted: list[str], citations: list[Citation]) -> Iterator[Caveat]:
    if doubted:
        yield Caveat(kind="unverified", detail=shorten("; ".join(doubted), 500))
    if missing := [f"[{citation.text}]" for citation in citations if citation.call is None]:
        yield Caveat(kind="not_retrieved", detail=shorten("; ".join(missing), 500))


def _check_answer(state: State, answer: str) -> tuple[list[Citation], list[str]]:
    if state.end and state.end.output is not None:  # The quotation marks of JSON quote nobody.
        answer = "\n".join(text for _, text in leaves(state.end.output))
    answer = without_code(answer)
    citations = []
    if any(sign in answer for sign in "[(,"):
        results = ((c.id, c.proposal.tool, c.value) for c in state.calls.values() if not c.proposal.delegated)
        citations = check_citations(answer, Retrievals(results, state.created.past), MAX_CLAIMS)
    return citations, unverified(answer, Evidence(state), citations)


def _classify(call: CallState) -> tuple[str, str]:
    problem = f"{call.error.code}: {call.error.message}".removesuffix(": ") if call.error else ""
    if call.landed_late:
        return "observed", "It succeeded late, after the model had been told that it failed."
    if call.outcome == "succeeded":
        confirmed = f"Confirmed by {call.resolution.by}. " if call.resolution else ""
        return "observed", confirmed + (problem or ("" if call.value is None else as_text(call.value)))
    if call.error and call.error.code == "already_done" and not call.attempts:
        return "already_done", call.error.message
    if call.deferred and not call.is_effect:
        return "not_done", problem or "Its result is not ready yet."
    if call.outcome == "unknown" or call.in_flight:
        return "unknown", problem or "It started, and no outcome is recorded yet."
    if call.needs_approval:  # Its intent may have lost a race, which counts as an attempt.
        return "not_done", "Waiting for approval."
    if call.attempts or (call.error and call.error.code == "agent_failed"):
        return "failed", problem
    return "not_done", problem or "Not started yet."


def _edits(call: CallState) -> str:
    """The answer may well describe the call as the model proposed it."""
    if call.edit is None:
        return ""
    shown = for_others(call.proposal.tool, call.arguments)
    changed = {k: shown[k] for k, v in call.arguments.items() if v != call.proposal.arguments.get(k)}
    return f"{call.edit.by} changed it to {shorten(as_text(changed), 100)}. " if changed else ""
