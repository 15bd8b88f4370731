"""remit as shipped. It has one mode."""

from driver import GOAL, MODEL, STEPS, STORE, add, serve

from remit import Agent, Budget, Task, tool

agent = Agent(
    f"openai:{MODEL}",
    tools=[tool(effect="write")(add)],
    policy={"add": "allow"},
    budget=Budget(max_steps=STEPS) if STEPS else None,
    store=STORE,
)


def ending(task: Task) -> str | None:
    if task.pending:
        return f"waits for a person, with `{task.pending[0].kind}`"
    return task.answer if task.status == "completed" else f"ends with `{task.stop_reason}`"


serve(lambda task: ending(agent.run(GOAL, task_id=task)), lambda task: ending(agent.resume(task)))
