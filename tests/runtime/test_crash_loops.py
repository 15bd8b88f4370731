"""A task that kills its process."""

import asyncio
import os
import subprocess
import sys

import pytest

from remit.runtime.quarantine import MAX_DEATHS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")

WORKER = """
import asyncio, os, signal, sys
from remit import Agent
from remit.testing import ScriptedModel

async def deps(task):
    await asyncio.sleep(0.2 if task.goal == "poison" else 0.5)
    if task.goal == "poison":
        os.kill(os.getpid(), signal.SIGKILL)

async def work(agent):
    async with agent.tasks.worker():
        while await agent.tasks.list(status=["pending", "running"]):
            await asyncio.sleep(0.05)

asyncio.run(work(Agent(ScriptedModel(lambda request: "Done."), deps=deps, name="a", store=sys.argv[1])))
"""


def test_it_is_parked_after_a_few_deaths_and_its_neighbours_finish(world):
    agent = world.agent(["Done."], name="a", tools=[])
    for goal in ("before", "poison", "after"):
        asyncio.run(agent.tasks.start(goal, task_id=goal))
    exits = [
        subprocess.run([sys.executable, "-c", WORKER, world.store]).returncode for _ in range(MAX_DEATHS + 1)
    ]

    assert exits == [-9] * MAX_DEATHS + [0]
    assert [agent.get(name).status for name in ("before", "after")] == ["completed"] * 2
    assert (agent.get("poison").status, agent.get("poison").stop_reason) == ("waiting", "crash_loop")
    assert agent.resume("poison").status == "completed"


LONG_JOBS = """
import asyncio, os, signal, sys
from remit import Agent, tool
from remit.testing import ScriptedModel, call

begun, met = set(), set()

async def until_all_are_in(group, member):
    group.add(member)
    while len(group) < 40:
        await asyncio.sleep(0.05)

async def deps(task):
    if sys.argv[2] == "dies":
        await until_all_are_in(begun, task.goal)
        await asyncio.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

@tool(effect="read")
async def meet(name: str) -> str:
    "Outlast the start of every other task."
    await until_all_are_in(met, name)
    return "met"

def reply(request):
    return "Done." if len(request.messages) > 1 else call("meet", name=request.messages[0].text)

async def work(agent):
    async with agent.tasks.worker():
        while await agent.tasks.list(status=["pending", "running"]):
            await asyncio.sleep(0.05)

asyncio.run(work(Agent(ScriptedModel(reply), tools=[meet], deps=deps, name="a", store=sys.argv[1])))
"""


def test_after_two_crashes_of_a_busy_worker_no_task_waits_for_another_to_end(world):
    agent = world.agent(["Done."], name="a", tools=[])
    ids = [asyncio.run(agent.tasks.start(f"job {number}")).id for number in range(40)]
    exits = [
        subprocess.run([sys.executable, "-c", LONG_JOBS, world.store, fate], timeout=50).returncode
        for fate in ("dies", "dies", "lives")
    ]

    assert exits == [-9, -9, 0]
    assert {tuple(call.outcome for call in agent.get(id).calls) for id in ids} == {("succeeded",)}
