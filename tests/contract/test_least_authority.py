from remit import Caller
from remit.testing import call
from tests.players import everything_in


def test_a_tool_outside_the_allowlist_is_neither_shown_nor_run(world, pattern):
    agent = world.playing(pattern, call("save_note", text="x"), policy={"*": "allow"})
    agent.run("Go.", tools=["find_order"])

    first = world.model.requests[0]
    assert "save_note" not in everything_in(first) + str(first.tools)
    assert world.effects == []


def test_a_call_needs_the_callers_scopes_whatever_the_policy(world, pattern):
    agent = world.playing(pattern, call("refund", amount=5), policy={"*": "allow"})

    agent.run("Refund.", caller=Caller(id="ann", scopes=["orders"]))
    assert world.effects == []

    agent.run("Refund.", caller=Caller(id="ann", scopes=["refunds"]))
    assert world.effects == ["refund 5"]


def test_an_approval_does_not_outlive_a_policy_that_now_denies(world, pattern):
    task = world.playing(pattern, call("send_email", to="a")).run("Go.")
    stricter = world.playing(pattern, call("send_email", to="a"), policy={"send_email": "deny"})
    task = stricter.approve(task.id, task.pending[0].id)

    assert (world.effects, task.calls[-1].error.code) == ([], "permission_denied")
