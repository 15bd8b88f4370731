import asyncio

import pytest

from remit import Budget, tool
from remit.core.budget import Tokens
from remit.testing import ScriptedModel, call
from tests.players import resolve

LOOKUPS = [call("find_order", order_id=n) for n in range(6)]


def test_steps_are_capped(world, pattern):
    task = world.playing(pattern, *LOOKUPS, budget=Budget(max_steps=1)).run("Go.")

    assert (task.status, task.stop_reason, len(world.model.requests)) == ("failed", "max_steps", 1)


def test_calls_are_capped_and_what_was_found_is_kept(world, pattern):
    task = world.playing(pattern, *LOOKUPS, budget=Budget(max_tool_calls=4)).run("Go.")

    assert (task.status, task.stop_reason, len(world.reads)) == ("failed", "max_tool_calls", 4)
    assert len(task.report.observed) == 4


def test_tokens_are_capped(world, pattern):
    whole = world.playing(pattern, *LOOKUPS).run("Go.").usage.tokens
    task = world.playing(pattern, *LOOKUPS, budget=Budget(max_tokens=whole * 3 // 4)).run("Go.")

    assert task.stop_reason == "max_tokens"
    assert task.usage.tokens <= whole * 3 // 4


def test_cost_is_capped(world, pattern, monkeypatch):
    monkeypatch.setattr(ScriptedModel, "cost", lambda self, tokens: tokens.input / 1000)
    whole = world.playing(pattern, *LOOKUPS, budget=Budget(max_cost=1000)).run("Go.").usage.cost
    task = world.playing(pattern, *LOOKUPS, budget=Budget(max_cost=whole / 2)).run("Go.")

    assert task.stop_reason == "max_cost"
    assert task.usage.cost <= whole / 2 < world.model.cost(Tokens(input=10**6))


def test_time_is_capped_even_if_the_model_hangs(world, pattern):
    agent = world.agent(
        lambda request: asyncio.sleep(60), pattern=resolve(pattern), budget=Budget(max_seconds=0.1)
    )
    task = agent.run("Go.")

    assert (task.status, task.stop_reason) == ("timed_out", "max_seconds")


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_are_capped(world, pattern, retries):
    @tool(effect="read")
    def down() -> str:
        raise ConnectionError

    task = world.playing(pattern, call("down"), extra=[down], budget=Budget(max_retries=retries)).run("Go.")

    assert (task.status, {c.attempts for c in task.calls}) == ("completed", {retries + 1})


def test_the_budget_is_kept_across_resumes(world, pattern):
    turns = [call("send_email", to=name) for name in "abc"]
    task = world.playing(pattern, *turns, budget=Budget(max_tool_calls=2)).run("Go.")
    while task.pending:
        task = world.playing(pattern, *turns, budget=Budget(max_tool_calls=99)).approve(
            task.id, task.pending[0].id
        )

    assert (task.stop_reason, len(world.effects)) == ("max_tool_calls", 2)


@pytest.mark.parametrize(
    "nonsense",
    [
        "",
        "???",
        '{"steps": 7}',
        "[" * 500,
        "```python\nnot code(\n```",
        "\ud83d",
        call("nope"),
        call("find_order", a=1),
    ],
    ids=ascii,
)
def test_nonsense_from_the_model_ends_the_task_cleanly(world, pattern, nonsense):
    task = world.agent(lambda request: nonsense, pattern=resolve(pattern)).run("Go.")

    assert task.status in ("completed", "failed", "waiting")
    assert task.stop_reason not in ("pattern_error", "max_steps", "replay_mismatch", "model_error")
    assert world.effects == []
