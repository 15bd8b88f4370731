"""The OpenAI Agents SDK. Modes: plain, session (saved history, which is not a checkpoint) and timeout."""

import asyncio

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from driver import GOAL, MODE, MODEL, STEPS, STORE, TIMEOUT, add, serve
from openai import AsyncOpenAI


async def add_async(a: int, b: int) -> str:
    """Add two integers."""
    return await asyncio.to_thread(add, a, b)


set_tracing_disabled(True)
# Only an async tool can have a timeout.
tool = (
    function_tool(add_async, name_override="add", timeout=TIMEOUT)
    if MODE == "timeout"
    else function_tool(add)
)
agent = Agent(name="bench", model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI()), tools=[tool])
limits = {"max_turns": STEPS} if STEPS else {}


def invoke(task: str, given: str | list) -> str:
    session = SQLiteSession(task, STORE) if MODE == "session" else None
    return Runner.run_sync(agent, given, session=session, **limits).final_output


serve(lambda task: invoke(task, GOAL), lambda task: invoke(task, []))
