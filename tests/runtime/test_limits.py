"""Loops and budgets."""

import itertools

import pytest

from remit import Agent, Budget, Message, UsageError, tool
from remit.core.budget import Tokens
from remit.core.model import Reply
from remit.models import OpenAIChat
from remit.testing import call
from tests.players import everything_in, results_in


def notices(task):
    return [step.notice for step in task.steps if step.notice]


@pytest.mark.parametrize(("period", "calls"), [(1, 5), (2, 7), (3, 10)])
def test_a_cycle_gets_one_warning_and_then_a_stop(world, period, calls):
    task = world.agent(lambda r: call("find_order", order_id=len(results_in(r)) % period)).run("Go.")

    assert (task.status, task.stop_reason, len(task.calls)) == ("failed", "loop", calls)
    assert len(notices(task)) == everything_in(world.model.requests[-1]).count("Change course") == 1


def test_a_model_that_heeds_the_warning_goes_on(world):
    task = world.agent(
        lambda r: "Done." if "Change course" in everything_in(r) else call("find_order", order_id=1)
    ).run("Go.")

    assert (task.status, len(task.calls)) == ("completed", 3)


def test_polling_whose_result_changes_is_not_a_loop(world):
    counter = itertools.count()
    poll = tool(effect="read", name="poll")(lambda: next(counter))
    script = [call("poll"), call("fetch_page", text="sleep")] * 10
    task = world.agent([*script, "Done."], poll).run("Go.")

    assert (task.status, notices(task)) == ("completed", [])


def test_the_model_is_warned_as_steps_run_low_and_the_prompt_only_grows(world):
    agent = world.agent(
        lambda r: [f"Found {len(results_in(r))}.", call("find_order", order_id=len(r.messages))],
        budget=Budget(max_steps=10),
    )
    task = agent.run("Go.")

    assert (task.stop_reason, task.answer, task.usage.steps) == ("max_steps", "Found 9.", 10)
    assert ["running low" in notices(task)[0], "last step" in notices(task)[1]] == [True, True]
    for earlier, later in itertools.pairwise(world.model.requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_eight_branches_under_a_limit_of_nine_calls_make_nine(world):
    async def greedy(episode):
        async def branch(episode):
            for n in range(5):
                await episode.call("find_order", {"order_id": n})

        await episode.parallel([branch] * 8)

    task = world.agent([], pattern=greedy, budget=Budget(max_tool_calls=9)).run("Go.")

    assert (task.stop_reason, len(world.reads), task.usage.tool_calls) == ("max_tool_calls", 9, 9)


def test_branches_cannot_overspend_the_tokens_between_them(world):
    def verbose(request):
        limit = request.settings.max_output_tokens or 4000
        return Reply(message=Message.assistant("words"), tokens=Tokens(input=10, output=limit))

    async def chatter(episode):
        await episode.parallel([lambda branch: branch.ask(branch.opening())] * 8)

    task = world.agent(verbose, pattern=chatter, budget=Budget(max_tokens=10_000)).run("Go.")

    assert task.stop_reason == "max_tokens"
    assert 9_000 < task.usage.tokens <= 10_000


def test_a_rejected_call_gives_its_reservation_back(world):
    agent = world.agent(
        [call("save_note", text="x"), call("find_order", order_id=1), "Done."],
        budget=Budget(max_tool_calls=1),
    )

    assert agent.reject(agent.run("Go.").id, "c1").status == "completed"


def test_the_deadline_interrupts_a_tool(world):
    stuck = tool(effect="read", name="stuck")(lambda: world.release.wait(30))
    task = world.agent([call("stuck")], stuck, budget=Budget(max_seconds=1)).run("Go.")

    assert (task.status, task.calls[0].outcome) == ("timed_out", "failed")


def test_caps_that_are_not_set_grow_with_the_steps():
    budget = Budget(max_steps=300, max_seconds=10).resolved()

    assert (budget.max_tool_calls, budget.max_tokens, budget.max_seconds, budget.max_cost) == (
        1200,
        15_000_000,
        10,
        5,
    )


@pytest.mark.parametrize(
    "caps", [{"max_step": 3}, {"max_steps": -1}, {"max_cost": float("nan")}, {"max_steps": True}]
)
def test_a_bad_cap_is_refused(caps):
    with pytest.raises(UsageError, match=next(iter(caps))):
        Budget(**caps)


def test_a_cost_cap_that_cannot_be_enforced_is_an_error_up_front(world):
    model = OpenAIChat("a-model-of-our-own", base_url="http://127.0.0.1:9/v1")
    with pytest.raises(UsageError, match=r"price of openai:a-model-of-our-own is unknown"):
        Agent(model, store=world.store, budget=Budget(max_cost=1)).run("Go.")


def test_a_warning_stays_after_its_message_when_the_pattern_drops_earlier_ones(world):
    async def forgetful(episode):
        messages = episode.opening()
        for turn in range(9):
            messages = [*messages[-3:], Message.instruction(f"Turn {turn}.")]
            await episode.ask(messages)
        return "Done."

    world.agent(["Yes."] * 9, pattern=forgetful, budget=Budget(max_steps=10)).run("Go.")
    seen = [message.text for message in world.model.requests[-1].messages]

    assert ["running low" in text for text in seen] == [False, False, True, False, False]
    assert "Turn 6." in seen[1]
