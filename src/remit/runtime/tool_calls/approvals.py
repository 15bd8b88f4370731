"""What a person is shown with a call, and when their approval stops counting."""

from typing import Any

from remit.core import guard
from remit.core.calls import CallState
from remit.core.events import CallReopened, Cause
from remit.core.tool import Signature, Tool
from remit.runtime.journal.writer import Journal
from remit.runtime.tool_calls.attempts import Attempts
from remit.runtime.verdict import Verdict

APPROVAL_SECONDS = 24 * 3600
"""Limit on from an approval to the start of its call: {APPROVAL_SECONDS} hours. Past it: it asks again."""
VOTE_SECONDS = 7 * 24 * 3600
"""From the first of a call's approvers to the last."""


class Approvals:
    def __init__(self, journal: Journal, attempts: Attempts) -> None:
        self._journal, self._state, self._attempts = journal, journal.state, attempts

    async def request(
        self,
        tool: Tool | None,
        call: CallState,
        why: str | None,
        repeat_of: str | None,
        found: Verdict | None,
    ) -> dict[str, Any]:
        """The fields of the event that puts the call to a person. They are worked out once, here."""
        preview = await self._attempts.preview(tool, call, call.arguments) if tool else None
        origins, known = guard.origins(call, self._state.provenance), found.known_targets if found else set()
        origins |= dict.fromkeys(known & origins.keys(), "is known to the mandate")
        shown: dict[str, Any] = {
            "message": why,
            "repeat_of": repeat_of,
            "preview": preview,
            "origins": origins,
        }
        if tool and not (self._state.brief and tool.spec in self._state.brief.tools):
            shown["signature"] = Signature(
                **{name: getattr(tool.spec, name) for name in Signature.model_fields}
            )
        if found and max(found.approvers, call.approvers) > 1:
            shown["approvers"] = found.approvers
        elif found and found.kind == "ask" and known != found.targets.keys():
            remembered = found.evidence.remembered.values()
            shown["rememberable"] = (
                tuple(each for each in found.rememberable if each not in remembered) or None
            )
        return shown

    async def reopen(
        self,
        tool: Tool | None,
        call: CallState,
        cause: Cause,
        why: str,
        repeat_of: str | None = None,
        found: Verdict | None = None,
    ) -> None:
        """Put the call to a person after all, or again."""
        if call.needs_approval and call.request and call.request.message:  # Nobody has answered that yet.
            why = f"{why} {call.request.message}"
        request = await self.request(tool, call, why, repeat_of or call.repeat_of, found)
        if not call.settled:  # A gated task's loop may have dropped it meanwhile.
            self._journal.record(CallReopened(call=call.id, cause=cause, **request), durable=True)

    async def lapse(self, tool: Tool, call: CallState) -> tuple[Cause, str] | None:
        """Why a call that was allowed or approved must ask before it starts."""
        state, io = self._state, self._journal.io
        changes_things = call.is_effect and not (tool.spec.lookup or tool.spec.delegates)
        if state.hold and changes_things and (call.decision is None or call.decided_at < state.held_at):
            return "restored", state.hold
        if (approval := call.decision) and await io.read(io.store.now) > approval.at + APPROVAL_SECONDS:
            return "expired", f"{approval.by} approved it more than a day ago."
        if approval and approval.at > call.votes[0].at + VOTE_SECONDS:
            return "expired", f"{call.votes[0].by} approved it more than a week before {approval.by} did."
        if await self.has_changed(tool, call):
            return "changed", "What it would act on has changed since it was shown."
        if tool.can_caution and not call.decision and (why := await self._attempts.caution(tool, call)):
            return "changed", why
        return None

    async def has_changed(self, tool: Tool, call: CallState) -> bool:
        shown = call.request.preview if call.request else None
        return shown is not None and shown != await self._attempts.preview(tool, call, call.shown)
