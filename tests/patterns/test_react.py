import pytest

from remit.patterns import configure
from remit.testing import call


@pytest.mark.parametrize(
    ("way_out", "status", "reason"), [("refuse", "completed", "refused"), ("give_up", "failed", "gave_up")]
)
def test_it_can_refuse_or_give_up_and_then_makes_no_other_call(world, way_out, status, reason):
    task = world.agent([[call("find_order", order_id=1), call(way_out, reason="Because.")]]).run("Go.")

    assert (task.status, task.stop_reason, task.answer or task.detail, world.reads) == (
        status,
        reason,
        "Because.",
        [],
    )


def test_asking_the_user_can_be_switched_off(world):
    task = world.agent(
        [call("ask_user", question="Well?"), "Done."], pattern=configure("react", ask_user=False)
    ).run("Go.")

    assert (task.status, task.calls[0].error.code) == ("completed", "unknown_tool")


def test_an_empty_reply_is_not_an_answer(world):
    assert world.agent([" ", "Done."]).run("Go.").answer == "Done."
