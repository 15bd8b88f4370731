"""Agno. Modes: plain, sqlite (a checkpoint after each batch of calls), limit, serve and serve-sqlite."""

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from driver import GOAL, LOOP_LIMIT, MODE, MODEL, STORE, URL, add, announce, serve

options = {"tool_call_limit": LOOP_LIMIT} if MODE == "limit" else {}
if MODE.endswith("sqlite"):
    from agno.db.sqlite import SqliteDb

    options |= {"db": SqliteDb(db_file=STORE), "checkpoint": "tool-batch"}
agent = Agent(id="bench", model=OpenAIChat(id=MODEL, base_url=URL), tools=[add], telemetry=False, **options)
if MODE.startswith("serve"):
    import socket

    import uvicorn
    from agno.os import AgentOS

    config = uvicorn.Config(AgentOS(agents=[agent], telemetry=False).get_app(), log_level="warning")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(listener.getsockname()[1])
    uvicorn.Server(config).run([listener])
else:
    serve(
        lambda task: agent.run(GOAL, run_id=task, session_id=task).content,
        lambda task: agent.continue_run(run_id=task, session_id=task).content,
    )
