"""Agno. Modes: plain, sqlite (a checkpoint after each batch of calls) and limit."""

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from driver import GOAL, LOOP_LIMIT, MODE, MODEL, STORE, URL, add, serve

options = {"tool_call_limit": LOOP_LIMIT} if MODE == "limit" else {}
if MODE == "sqlite":
    from agno.db.sqlite import SqliteDb

    options |= {"db": SqliteDb(db_file=STORE), "checkpoint": "tool-batch"}
agent = Agent(id="bench", model=OpenAIChat(id=MODEL, base_url=URL), tools=[add], telemetry=False, **options)
serve(
    lambda task: agent.run(GOAL, run_id=task, session_id=task).content,
    lambda task: agent.continue_run(run_id=task, session_id=task).content,
)
