import pytest

from remit import Agent, UsageError, tool
from remit.testing import call


def test_the_declared_effect_decides_what_a_call_may_do_unasked(world, pattern):
    task = world.playing(pattern, call("find_order", order_id=1), call("save_note", text="x")).run("Go.")

    assert {(c.tool, c.effect, c.decision) for c in task.calls} == {
        ("find_order", "read", "allowed"),
        ("save_note", "write", "undecided"),
    }


def test_the_declared_timeout_ends_a_call(world, pattern):
    @tool(effect="read", timeout=0.02)
    def stuck() -> str:
        return str(world.release.wait())

    task = world.playing(pattern, call("stuck"), extra=[stuck]).run("Go.")

    assert (task.status, task.calls[0].error.code, task.calls[0].error.retry_safe) == (
        "completed",
        "timeout",
        True,
    )


def test_a_tool_must_declare_its_effect():
    with pytest.raises(TypeError, match="effect"):
        tool()
    with pytest.raises(UsageError, match='did you mean "write"'):
        tool(effect="writes")
    with pytest.raises(UsageError, match="print is not a tool"):
        Agent(tools=[print])
