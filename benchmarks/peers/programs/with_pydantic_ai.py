"""Pydantic AI. Modes: plain, dbos (the tool is a step of its own) and timeout."""

import asyncio

from driver import GOAL, MODE, MODEL, STEPS, STORE, TIMEOUT, add, serve
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel

model, limits = OpenAIChatModel(MODEL), UsageLimits(request_limit=STEPS) if STEPS else None

if MODE == "dbos":
    from dbos import DBOS, SetWorkflowID
    from pydantic_ai.durable_exec.dbos import DBOSDurability

    quiet = {"enable_otlp": False, "log_level": "ERROR", "application_version": "1"}
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{STORE}", **quiet})
    agent = Agent(model, name="bench", tools=[DBOS.step()(add)], capabilities=[DBOSDurability()])

    @DBOS.workflow()
    async def workflow() -> str:
        return (await agent.run(GOAL, usage_limits=limits)).output

    async def start(task: str) -> str:
        with SetWorkflowID(task):
            return await workflow()

    DBOS.launch()  # It also resumes whatever a crash left.
    loop = asyncio.new_event_loop()
    serve(
        lambda task: loop.run_until_complete(start(task)),
        lambda task: DBOS.retrieve_workflow(task).get_result(),
    )
else:
    agent = Agent(model, tools=[add], tool_timeout=TIMEOUT if MODE == "timeout" else None)
    serve(lambda task: agent.run_sync(GOAL, usage_limits=limits).output)
