"""LangChain's agent, on LangGraph. Modes: plain, sqlite, delta (a beta channel), timeout and limit."""

import asyncio
import sqlite3
from typing import Annotated

from driver import GOAL, LOOP_LIMIT, MODE, MODEL, STORE, TIMEOUT, URL, add, serve
from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI

options, durability = {}, {}
if MODE in ("sqlite", "delta"):
    from langgraph.checkpoint.sqlite import SqliteSaver

    options["checkpointer"] = SqliteSaver(sqlite3.connect(STORE, check_same_thread=False))
    durability["durability"] = "sync"
if MODE == "delta":
    from langgraph.channels.delta import DeltaChannel
    from langgraph.graph.message import _messages_delta_reducer

    class State(AgentState):
        messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]

    options["state_schema"] = State
if MODE == "limit":
    from langchain.agents.middleware import ModelCallLimitMiddleware

    options["middleware"] = [ModelCallLimitMiddleware(run_limit=LOOP_LIMIT, exit_behavior="error")]
agent = create_agent(ChatOpenAI(model=MODEL, base_url=URL, use_responses_api=False), [add], **options)


def invoke(task: str, given: dict | None) -> str:
    config = {"configurable": {"thread_id": task}}
    if MODE == "timeout":  # Only the async interface enforces it.
        agent.step_timeout = TIMEOUT
        state = asyncio.new_event_loop().run_until_complete(agent.ainvoke(given, config))
    else:
        state = agent.invoke(given, config, **durability)
    return state["messages"][-1].content


serve(
    lambda task: invoke(task, {"messages": [{"role": "user", "content": GOAL}]}),
    lambda task: invoke(task, None),
)
