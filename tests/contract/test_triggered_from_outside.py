import pytest

from remit import Caller, ToolContext, UsageError, tool
from remit.runtime.concurrency.blocking import block_on
from remit.testing import call


def test_a_task_and_its_calls_belong_to_the_caller_who_started_it(world, pattern):
    seen = []

    @tool(effect="write")
    def sign(context: ToolContext) -> None:
        seen.append((context.caller, context.project))

    ann = Caller(id="ann", scopes=["a"])
    agent = world.playing(pattern, call("sign"), extra=[sign])
    task = agent.run("Sign.", caller=ann, project="books")
    task = agent.approve(task.id, task.pending[0].id, by="bob")

    assert (task.status, task.caller, seen) == ("completed", ann, [(ann, "books")])


def test_a_model_cannot_start_another_task(world, pattern):
    agent = world.playing(pattern, call("start_task", goal="again"))
    task = agent.run("Go.")

    assert [summary.id for summary in block_on(agent.tasks.list(project=None))] == [task.id]
    assert task.usage.tool_calls == 0


def test_a_caller_needs_an_identity(world):
    with pytest.raises(UsageError, match="id"):
        world.agent(["Hi."]).run("Go.", caller="")
