"""Another agent, run as a branch of the task: one journal, one budget, and no more authority."""

from dataclasses import replace
from functools import partial

from remit.core.calls import CallState
from remit.core.events import CallFinished, TaskBriefed
from remit.core.messages import Message, Text
from remit.core.state import BRIEF
from remit.core.tool import Tool
from remit.runtime.episode import Episode
from remit.runtime.output import conclude
from remit.runtime.setup import AgentTool
from remit.runtime.stage import Stage, holding_deps, set_up
from remit.runtime.unwind import GiveUp


async def delegate(parent: Episode, tool: Tool, call: CallState) -> CallFinished:
    assert isinstance(tool, AgentTool)
    outer, setup, request = parent._stage, tool.setup, call.arguments["request"]
    journal, position = outer.journal, call.proposal.position
    finished = partial(CallFinished, call=call.id)
    setup = replace(setup, recheck=outer.setup.recheck)
    stored = journal.state.values.get(f"{position}.{BRIEF}")
    recorded = TaskBriefed.model_validate(stored.value) if stored else None
    async with holding_deps(journal) as stack:
        task, brief = await set_up(journal, setup, request, recorded, stack)
        parent._remember(f"{position}.{BRIEF}", BRIEF, brief.model_dump(mode="json"))
        policy = setup.policy.under(outer.policy)
        stage = Stage(journal, outer.ledger, outer.deadline, setup, policy, task, brief, f"{position}.")
        asked = Text(text=request, origin="model", source="request")
        opening = [Message(role="user", parts=(*brief.memories, asked))]
        episode = Episode(stage, opening, f"{position}.", parent._terms)
        try:
            ended = await conclude(episode, setup.pattern, setup.output)
        except GiveUp as failure:
            return finished(outcome="failed", code="agent_failed", message=str(failure))
    if ended.reason == "refused":
        return finished(outcome="failed", code="agent_failed", message=f"It refused: {ended.answer}")
    return finished(outcome="succeeded", value=ended.answer if ended.output is None else ended.output)
