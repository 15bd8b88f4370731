"""Pydantic AI with its harness package. Modes: steps (persistence, with a ledger of effects) and loops."""

import asyncio

from driver import GOAL, MODE, MODEL, STEPS, STORE, add, serve
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai_harness import DetectLoops
from pydantic_ai_harness.step_persistence import SqliteStepStore, StepPersistence, continue_run

store, limits = SqliteStepStore(database=STORE), UsageLimits(request_limit=STEPS) if STEPS else None
capability = DetectLoops(action="error") if MODE == "loops" else StepPersistence(store=store)
agent = Agent(OpenAIChatModel(MODEL), tools=[add], capabilities=[capability])
loop = asyncio.new_event_loop()


async def run(task: str) -> str:
    return (await agent.run(GOAL, run_id=task, usage_limits=limits)).output


async def resume(task: str) -> str:
    if await store.list_unresolved_tool_effects(run_id=task):
        return "lists it as unresolved, if your code asks before it resumes"
    return (await agent.run(message_history=await continue_run(store, run_id=task))).output


serve(lambda task: loop.run_until_complete(run(task)), lambda task: loop.run_until_complete(resume(task)))
