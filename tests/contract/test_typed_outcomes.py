from remit import ToolContext, tool
from remit.testing import call

ALLOW = {"*": "allow"}


def test_success_failure_and_doubt_are_distinct(world, pattern):
    turns = call("find_order", order_id=1), call("find_order", order_id=404), call("flaky_send", to="a")
    task = world.playing(pattern, *turns, policy=ALLOW).run("Go.")

    assert {(c.outcome, c.error and c.error.retry_safe) for c in task.calls} == {
        ("succeeded", None),
        ("failed", True),
        ("unknown", False),
    }
    assert (task.status, task.pending[0].kind) == ("waiting", "unknown_outcome")


def test_an_unknown_outcome_is_not_retried_however_often_the_task_is_resumed(world, pattern):
    agent = world.playing(pattern, call("flaky_send", to="a"), policy=ALLOW)
    task = agent.run("Go.")
    assert agent.resume(task.id).status == "waiting"

    task = agent.resolve(task.id, task.pending[0].id, "succeeded")
    assert (task.status, world.effects) == ("completed", ["flaky a"])


def test_an_idempotent_effect_is_retried_with_the_same_key(world, pattern):
    keys = []

    @tool(effect="external", idempotent=True)
    def charge(context: ToolContext) -> str:
        keys.append(context.idempotency_key)
        if len(keys) == 1:
            raise ConnectionError
        return "charged"

    agent = world.playing(pattern, call("charge"), extra=[charge], policy=ALLOW)
    assert agent.run("Go.").calls[0].outcome == "succeeded"
    agent.run("Go.")

    assert keys[0] == keys[1] != keys[2]
