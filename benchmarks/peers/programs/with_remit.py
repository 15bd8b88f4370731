"""remit as shipped. Modes: plain and serve."""

from driver import GOAL, MODE, MODEL, STEPS, STORE, add, announce, serve

from remit import Agent, Budget, Task, tool

agent = Agent(
    f"openai:{MODEL}",
    tools=[tool(effect="write")(add)],
    policy={"add": "allow"},
    budget=Budget(max_steps=STEPS) if STEPS else None,
    store=STORE,
    name="bench",
)


def ending(task: Task) -> str | None:
    if task.pending:
        return f"waits for a person, with `{task.pending[0].kind}`"
    return task.answer if task.status == "completed" else f"ends with `{task.stop_reason}`"


if MODE == "serve":
    from remit import server

    server.serve(agent, port=0, on_ready=lambda ready: announce(int(ready.url.rpartition(":")[2]), ready.key))
else:
    serve(lambda task: ending(agent.run(GOAL, task_id=task)), lambda task: ending(agent.resume(task)))
