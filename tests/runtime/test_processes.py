"""Real processes: killed, frozen, interrupted, and stuck."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.provider import Provider, Say
from tests.world import eventually

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

AGENT = """
import os, pathlib, time
from remit import Agent, ToolContext, tool

ledger = pathlib.Path("ledger.txt")

def paid(context: ToolContext):
    return ledger.exists() and context.idempotency_key in ledger.read_text()

@tool(effect="irreversible", {declared})
def pay(n: int, context: ToolContext) -> str:
    hold = n == 1 and os.environ.get("HOLD")
    if hold == "before":
        pathlib.Path("held").touch()
        time.sleep(600)
    if not ({dedupe} and paid(context)):
        with ledger.open("a") as file:
            file.write(f"{{n}} {{context.idempotency_key}}\\n")
    if hold == "after":
        pathlib.Path("held").touch()
        time.sleep(600)
    return "paid"

agent = Agent("openai:m", tools=[pay], policy={{"pay": "allow"}}, store="remit.db", name="shop")
"""


class Shop:
    def __init__(self, folder, provider):
        self.folder, self.provider, self.processes = folder, provider, []

    def define(self, declared=""):
        (self.folder / "shop.py").write_text(AGENT.format(declared=declared, dedupe="idempotent" in declared))

    def start(self, *words, **env):
        options = {"cwd": self.folder, "env": os.environ | self.provider.env | env, "text": True}
        command = [sys.executable, *words]
        self.processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        )
        return self.processes[-1]

    def held(self, when):
        process = self.start("-m", "remit", "run", "Pay.", "--agent", "shop.py", "--task-id", "t", HOLD=when)
        eventually((self.folder / "held").exists)
        return process

    def remit(self, *words):
        process = self.start("-m", "remit", *words, "--store", "remit.db", "--json")
        out, self.errors = process.communicate()
        return process.returncode, json.loads(out or "null")

    @property
    def payments(self):
        return [line[0] for line in (self.folder / "ledger.txt").read_text().splitlines()]


@pytest.fixture
def shop(tmp_path):
    def three_payments(received):
        done = sum(message["role"] == "tool" for message in received.body["messages"])
        return Say(calls=[("pay", {"n": done})]) if done < 3 else "Done."

    with Provider(three_payments) as provider:
        yield (shop := Shop(tmp_path, provider))
        for process in shop.processes:
            process.kill()
            process.communicate()


def test_after_a_kill_inside_an_effect_a_person_resolves_it_and_nothing_repeats(shop):
    shop.define()
    shop.held("after").kill()  # Left as a zombie: a dead owner need not have been reaped.

    status, task = shop.remit("resume", "t")
    assert (status, task["pending"][0]["kind"], shop.payments) == (3, "unknown_outcome", ["0", "1"])

    status, task = shop.remit("resolve", "t", "c2", "succeeded")
    assert (status, shop.payments, len(shop.provider.requests)) == (0, ["0", "1", "2"], 4)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("declared", ["idempotent=True", "reconcile=paid, timeout=3"])
def test_after_a_kill_an_idempotent_or_reconciled_effect_happens_exactly_once(shop, when, declared):
    shop.define(declared)
    shop.held(when).kill()

    assert shop.remit("resume", "t")[0] == 0
    assert (shop.payments, len(shop.provider.requests)) == (["0", "1", "2"], 4)


def test_a_worker_takes_over_from_a_dead_process(shop):
    shop.define("idempotent=True")
    shop.held("after").kill()
    program = """
        import asyncio
        from shop import agent
        async def main():
            async with agent.tasks.worker():
                print([event async for event in agent.tasks.events("t")][-1].answer)
        asyncio.run(main())
    """

    assert shop.start("-W", "error", "-c", textwrap.dedent(program)).communicate() == ("Done.\n", "")


def test_a_decision_on_a_task_that_runs_elsewhere_says_why_it_waits(shop):
    shop.define()
    shop.held("after")
    decider = shop.start("-m", "remit", "resolve", "t", "c1", "succeeded", "--store", "remit.db")
    assert "already recorded" in decider.stderr.readline()
    assert "waits for its result" in decider.stderr.readline()

    shop.remit("cancel", "t")
    assert (decider.wait(30), shop.payments) == (1, ["0", "1"])


def test_a_live_owner_is_not_displaced_but_can_be_cancelled(shop):
    shop.define()
    owner = shop.held("after")
    assert shop.remit("resume", "t") == (1, None)
    assert f"being run by process {owner.pid}" in shop.errors

    _, task = shop.remit("cancel", "t")
    assert (task["status"], task["calls"][1]["outcome"], owner.wait(30)) == ("cancelled", "unknown", 1)
    assert shop.payments == ["0", "1"]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_the_task_resumable_and_says_how(shop, interruption):
    shop.define("idempotent=True")
    (owner := shop.held("before")).send_signal(interruption)
    _, errors = owner.communicate(timeout=30)

    assert (owner.returncode, "remit resume t --store" in errors, "Traceback" in errors) == (130, True, False)
    assert (shop.remit("resume", "t")[0], shop.payments) == (0, ["0", "1", "2"])


def test_a_stuck_tool_does_not_block_the_exit(shop):
    shop.define("timeout=0.1")
    process = shop.start("-c", "from shop import agent; print(agent.run('Pay.').status)", HOLD="after")

    assert process.communicate(timeout=30) == ("waiting\n", "")
