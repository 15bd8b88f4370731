"""`agent.as_tool()`."""

import pytest

from remit import Budget, Caller
from remit.testing import call
from tests.players import everything_in
from tests.world import codes

MAIL = call("send_email", to="a")
ALLOW = {"*": "allow"}


def boss(world, *turns, pattern="react", inner=ALLOW, **options):
    clerk = world.playing(
        pattern, *turns, answer="Clerk is done.", name="clerk", policy=inner, instructions="Be a clerk."
    )
    world.clerk_model = world.model
    return world.playing(
        "react", call("clerk", request="Do it."), tools=[clerk.as_tool(description="Does it.")], **options
    )


def test_the_other_agents_approvals_show_on_the_parent_and_survive_a_restart(world, pattern):
    turns = call("fetch_page", text="hi"), MAIL
    task = boss(world, *turns, pattern=pattern).run("Private goal.")
    assert ([item.tool for item in task.pending], world.effects) == (["send_email"], [])
    seen = everything_in(world.clerk_model.requests[0])
    assert ("Be a clerk." in seen, "Do it." in seen, "Private goal." in seen) == (True, True, False)

    task = boss(world, *turns, pattern=pattern).approve(task.id, task.pending[0].id, arguments={"to": "b"})
    assert (task.status, task.calls[0].result, world.effects) == (
        "completed",
        "Clerk is done.",
        ["email b hello"],
    )
    assert task.report.inferred == ("Clerk is done.", "Done.")


@pytest.mark.parametrize(
    ("outer", "inner", "decision"),
    [(ALLOW, ALLOW, "allowed"), ({"send_email": "deny"}, ALLOW, "denied"), (ALLOW, {}, "undecided")],
)
def test_a_call_must_pass_both_policies(world, outer, inner, decision):
    assert boss(world, MAIL, inner=inner, policy=outer).run("Go.").calls[1].decision == decision


def test_it_has_the_callers_scopes_and_the_tasks_allowlist(world):
    agent = boss(world, call("refund", amount=1), MAIL, policy=ALLOW)
    task = agent.run("Go.", caller=Caller(id="ann"), tools=["clerk", "refund"])

    assert (codes(task)[1:], world.effects) == (["permission_denied", "unknown_tool"], [])


def test_it_spends_the_parents_budget(world):
    task = boss(world, *(call("find_order", order_id=n) for n in range(9)), budget=Budget(max_steps=4)).run(
        "Go."
    )

    assert (task.stop_reason, task.usage.steps, len(world.clerk_model.requests)) == ("max_steps", 4, 3)


def test_its_failure_goes_back_to_the_parents_model(world):
    task = boss(world, call("give_up", reason="Too hard.")).run("Go.")

    assert (task.status, codes(task), task.report.failed[0].detail) == (
        "completed",
        ["agent_failed"],
        "agent_failed: Too hard.",
    )


def test_a_rejection_inside_it_stops_the_parents_later_effects(world):
    clerk = world.playing("react", MAIL, name="clerk").as_tool(description="Does it.")
    turn = [call("clerk", request="Mail."), call("save_note", text="mailed")]
    agent = world.playing("react", turn, extra=[clerk], policy={"save_note": "allow"})
    task = agent.run("Go.")

    assert (agent.reject(task.id, task.pending[0].id).status, world.effects) == ("completed", [])


def test_it_cannot_read_the_parents_results(world):
    spy = world.playing("react", call("read_result", result="2", offset=0), name="spy").as_tool(
        description=""
    )
    turns = (
        call("find_order", order_id=1),
        call("spy", request="Look."),
        call("read_result", result="2", offset=0),
    )
    task = world.playing(
        "react", *turns, extra=[spy], policy={"*": "deny", "find_order": "allow", "spy": "allow"}
    ).run("Go.")

    assert codes(task)[2:] == ["not_found", "succeeded"]


def test_work_that_the_budget_cut_short_is_not_reported_as_never_begun(world):
    task = boss(world, MAIL, policy=ALLOW, budget=Budget(max_steps=2)).run("Go.")

    assert (codes(task), task.report.not_done) == (["agent_failed", "succeeded"], ())
