"""Resume is replay: what a pattern may rely on, and what happens when the code has changed."""

import asyncio
import random
from dataclasses import dataclass
from datetime import date

import pytest

from remit import ToolError, UsageError, tool
from remit.patterns import Intent, pattern
from remit.testing import call


def scripted(*steps, version=1):
    @pattern("mine", version=version)
    async def mine(episode):
        return [(await episode.call(name, arguments)).value for name, arguments in steps]

    return mine


FIND, MAIL = ("find_order", {"order_id": 1}), ("send_email", {"to": "a"})


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (scripted(MAIL), "the journal has call find_order, but the pattern asked for call send_email"),
        (scripted(FIND, ("send_email", {"to": "b"})), "other arguments"),
        (scripted(FIND, MAIL, version=2), "version 1"),
    ],
)
def test_changed_code_parks_the_task_and_the_old_code_can_finish_it(world, changed, cause):
    task = world.agent([], pattern=scripted(FIND, MAIL)).run("Go.")

    task = world.agent([], pattern=changed).approve(task.id, "c2")
    assert (task.status, task.stop_reason, world.effects) == ("waiting", "replay_mismatch", [])
    assert cause in task.detail

    task = world.agent([], pattern=scripted(FIND, MAIL)).resume(task.id)
    assert (task.status, world.effects, world.reads) == ("completed", ["email a hello"], [1])


def test_a_prompt_may_change_between_runs(world):
    def worded(text):
        async def mine(episode):
            reply = await episode.ask(episode.opening(), instructions=text)
            await episode.call(*MAIL)
            return reply.text

        return mine

    task = world.agent(["First."], pattern=worded("Be brief.")).run("Go.")

    assert world.agent([], pattern=worded("Be kind.")).approve(task.id, "c1").answer == "First."


def test_a_pattern_sees_the_same_values_live_and_replayed(world):
    seen = []

    @dataclass
    class Slot:
        day: date
        hours: tuple[int, int]

    @tool(effect="read")
    def slot() -> Slot:
        return Slot(date(2030, 1, 2), (9, 17))

    async def mine(episode):
        result = await episode.call("slot")
        seen.append((dict(result.value), await episode.record("dice", random.random)))
        result.value.clear()
        return (await episode.call(*MAIL)).value

    agent = world.agent([], slot, pattern=mine)
    task = agent.approve(agent.run("Go.").id, "c2")

    assert seen[0] == seen[1]
    assert seen[0][0] == task.calls[0].result == {"day": "2030-01-02", "hours": [9, 17]}


def test_the_branch_that_won_wins_again_on_replay(world):
    slow = [0]

    async def mine(episode):
        def runner(index):
            async def run(branch):
                await asyncio.sleep(30 if index == slow[0] else 0)
                return (await branch.call("fetch_page", {"text": str(index)})).value

            return run

        winners = await episode.speculate([runner(0), runner(1)], until=bool)
        await episode.call(*MAIL)
        return winners

    agent = world.agent([], pattern=mine)
    task = agent.run("Go.")
    slow[0] = None

    assert agent.approve(task.id, task.pending[0].id).answer == '{"1":"1"}'


def test_a_speculative_branch_stops_short_of_an_effect_until_it_is_adopted(world):
    async def mine(episode):
        def mailer(to):
            async def run(branch):
                await branch.call(*FIND)
                return (await branch.call("send_email", {"to": to})).value

            return run

        intents = await episode.speculate(map(mailer, "ab"))
        assert all(isinstance(intent, Intent) for intent in intents.values())
        return await intents[1].adopt()

    task = world.agent([], pattern=mine, policy={"*": "allow"}).run("Go.")

    assert (task.answer, world.effects, world.reads) == ("ok", ["email b hello"], [1, 1])


def test_when_one_branch_waits_the_others_finish_and_are_recorded(world):
    async def mine(episode):
        async def reader(branch):
            await asyncio.sleep(0.05)
            return (await branch.call(*FIND)).succeeded

        return await episode.parallel([lambda branch: branch.ask_user("Well?"), reader])

    agent = world.agent([], pattern=mine)
    task = agent.run("Go.")
    assert (task.status, task.calls[0].outcome) == ("waiting", "succeeded")

    assert (agent.answer(task.id, "Yes.").answer, world.reads) == ('["Yes.",true]', [1])


def test_a_pattern_cannot_swallow_a_pause(world):
    async def stubborn(episode):
        for name, arguments in (MAIL, ("save_note", {"text": "x"})):
            try:  # noqa: SIM105
                await episode.call(name, arguments)
            except BaseException:
                pass
        return "All done."

    task = world.agent([], pattern=stubborn, policy={"save_note": "allow"}).run("Go.")

    assert (task.status, world.effects) == ("approval_required", [])


def test_sharing_an_episode_between_coroutines_is_refused(world):
    async def racy(episode):
        await asyncio.gather(episode.call(*FIND), episode.call(*FIND))

    task = world.agent([], pattern=racy).run("Go.")

    assert task.stop_reason == "pattern_error"
    assert "episode.parallel" in task.detail


def test_an_agent_that_lost_a_tool_parks_the_task_and_keeps_the_approval(world):
    task = world.playing("react", call("send_email", to="a")).run("Go.")
    assert world.agent([], tools=[]).approve(task.id, "c1").stop_reason == "setup_error"

    assert world.playing("react", call("send_email", to="a")).resume(task.id).status == "completed"


def test_another_agent_may_not_carry_a_task_on(world):
    task = world.agent([call("send_email", to="a")], name="shop").run("Go.")

    with pytest.raises(UsageError, match='belongs to the agent "shop"'):
        world.agent([], name="bank").resume(task.id)


def test_a_pattern_that_cancels_a_call_cannot_make_it_again(world):
    @tool(effect="external")
    async def slow() -> str:
        await asyncio.sleep(0.3)
        return world.happen("slow")

    async def impatient(episode):
        for _ in range(2):
            try:
                return await asyncio.wait_for(episode.call("slow"), 0.15)
            except TimeoutError:
                continue
        return "Gave up."

    task = world.agent([], slow, pattern=impatient, policy={"*": "allow"}).run("Go.")

    assert (task.stop_reason, len(task.calls)) == ("pattern_error", 1)


def test_a_callback_that_raises_leaves_the_task_waiting_for_a_fix(world):
    divisors = iter([0, 1])

    async def mine(episode):
        try:
            return await episode.record("ratio", lambda: 6 // next(divisors))
        except Exception:
            return "A path that a replay might not take."

    agent = world.agent([], pattern=mine)
    task = agent.run("Go.")

    assert (task.stop_reason, agent.resume(task.id).answer) == ("setup_error", "6")


def test_no_branch_starts_an_effect_after_a_tool_has_failed_the_task(world):
    failed = asyncio.Event()

    @tool(effect="read")
    def screen() -> None:
        raise ToolError("Fraud.", then="fail")

    async def check(branch):
        try:
            await branch.call("screen")
        finally:
            failed.set()

    async def send(branch):
        await failed.wait()
        await branch.call(*MAIL)

    async def mine(episode):
        await episode.parallel([check, send])

    task = world.agent([], screen, pattern=mine, policy={"*": "allow"}).run("Go.")

    assert (task.stop_reason, world.effects) == ("tool_error", [])


def test_a_dropped_branch_leaves_no_approval_behind(world):
    async def mine(episode):
        await episode.speculate([lambda b: b.call(*FIND), lambda b: b.record("x", lambda: 1)], until=bool)
        await episode.call(*MAIL)

    task = world.agent([], pattern=mine, policy={"find_order": "ask"}).run("Go.")

    assert [item.tool for item in task.pending] == ["send_email"]


def test_a_pattern_that_retries_a_denied_call_for_ever_is_stopped(world):
    async def stubborn(episode):
        while True:
            await episode.call("refund", {"amount": 1})

    assert world.agent([], pattern=stubborn).run("Go.").stop_reason == "max_tool_calls"
