"""Plan-and-execute, after Plan-and-Solve (Wang et al., 2023): plan, then do one step at a time."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, create_model, model_validator

from remit.core.budget import Budget
from remit.core.messages import Message
from remit.patterns import format_1
from remit.patterns.decorator import pattern
from remit.patterns.react import Replan, act, toolbox
from remit.runtime.episode import Episode
from remit.runtime.interrupts import GiveUp
from remit.runtime.pattern import Refusal

PLAN = Message.instruction(
    "Make a short plan for the request: the fewest steps, in order, each with the tool that it calls, or "
    "null. The answer is not a step."
)
REPLAN = Message.instruction("Plan again. List only the steps that are still to do, or none.")
EXECUTE = Message.instruction("Do this step now:")
FINISH = Message.instruction("Do what is left, if anything, and then answer the request.")


class Step(BaseModel):
    action: Annotated[str, Field(min_length=1, max_length=500)]
    tool: str | None

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, value: Any) -> Any:
        return {"action": value, "tool": None} if isinstance(value, str) else value


@lru_cache(maxsize=64)
def plan_of(tools: tuple[str, ...], fewest: int, most: int) -> Any:
    names: Any = Literal[tools] | None if tools else None
    step: Any = create_model("Step", __base__=Step, tool=(names, ...))
    return create_model("Plan", steps=(list[step], Field(min_length=fewest, max_length=most)))


@pattern("plan-and-execute", version=1, budget=Budget(max_steps=60))
async def plan_and_execute(
    episode: Episode, *, max_plan_steps: PositiveInt = 8, max_replans: NonNegativeInt = 3
) -> str:
    """Plan first, do each step with tools, and plan again after a failure or a surprise.

    A step is done when a call of its tool succeeds. Unless that is an effect, a reply in words does too.
    """
    if episode.format == 1:
        return await format_1.plan_and_execute(episode, max_plan_steps, max_replans)
    messages, tools = episode.opening(), toolbox(episode, replan=True)
    names, done, reason = tuple(tool.name for tool in episode.tools), list[str](), None
    effects = {tool.name for tool in episode.tools if tool.changes_things}

    def finish(steps: list[Step], count: int) -> None:
        if count:
            done.extend(steps.pop(0).action for _ in range(count))
            episode.progress(len(done), len(done) + len(steps))

    async def follow(steps: list[Step]) -> str:
        told = None
        while True:
            # The last step's reply is the answer, so no request goes only to say that the plan is over.
            if (left := len(steps)) != told and (left or told != 1):
                step = [EXECUTE, Message.data(steps[0].action, origin="model")] if steps else []
                messages.extend([*step, *[FINISH] * (left <= 1)])
            told, outcome = left, await act(episode, messages, tools, final=left <= 1)
            if isinstance(outcome, Refusal):
                return outcome
            if isinstance(outcome, str):
                is_unmade = bool(steps) and steps[0].tool in effects
                finish(steps, 0 if is_unmade else min(left, 1))
                if left <= 1:
                    return outcome
                messages.append(Message.assistant(outcome))
                if is_unmade:  # The later steps may build on it.
                    raise Replan(f"This step was not done: {steps[0].action}")
                continue
            for call in outcome:
                finish(steps, bool(steps) and steps[0].tool == call.name)

    for revision in range(max_replans + 1):
        episode.begin_planning()
        prompt, shape = REPLAN if revision else PLAN, plan_of(names, 0 if revision else 1, max_plan_steps)
        # The tools go along, so that the planner knows them and the prompt's prefix never changes.
        plan = await episode.ask_for(
            shape, [*messages, prompt], tools=tools, tool_choice="none", role="reasoning", label="plan"
        )
        actions = [step.action for step in plan.steps]
        episode.set_plan([*done, *actions], done=len(done), reason=reason)
        numbered = (f"{number}. {action}" for number, action in enumerate(actions, len(done) + 1))
        messages += [prompt, Message.assistant("\n".join(numbered) or "Nothing is left to do.")]
        try:
            return await follow(list(plan.steps))
        except Replan as cause:
            reason = str(cause)
    raise GiveUp(f"The plan still did not hold after {max_replans} revisions. {reason}")
