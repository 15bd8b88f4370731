"""`remit serve --temporal` and `remit worker`, as processes."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import httpx2
import pytest

from tests.postgres import new_store
from tests.server.serving import Client
from tests.world import eventually

AGENT = """
import os, time
from pathlib import Path
from remit import Agent, tool
from remit.testing import ScriptedModel, call

def happen(what):
    with open("ledger.txt", "a") as ledger:
        print(what, os.getpid(), file=ledger)

@tool(effect="external")
def mail() -> None:
    happen("mail")

@tool(effect="external")
def hold() -> None:
    happen("hold")
    while not Path("release").exists():
        time.sleep(0.02)

def obey(request):
    last = request.messages[-1]
    return call(last.text) if last.role == "user" else "Done."

agent = Agent(ScriptedModel(obey), tools=[mail, hold], policy={"hold": "allow"}, name="processes")
"""


class Site:
    def __init__(self, folder, store, temporal, stack):
        self._folder, self._store, self._stack = folder, store, stack
        self._flags = ["--agent", "shop.py:agent", "--temporal", temporal.address, "--takeover", "2"]
        (folder / "shop.py").write_text(AGENT)
        (folder / "ledger.txt").touch()

    def remit(self, *words):
        command = [sys.executable, "-m", "remit", *words, "--store", self._store, "--json"]
        child = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, stdout=subprocess.PIPE))
        self._stack.callback(child.kill)
        return child

    def node(self, *words):
        return self.remit(*words, *self._flags)

    def client(self, url, key):
        headers = {"Authorization": f"Bearer {key}"}
        return self._stack.enter_context(Client(base_url=url, headers=headers, trust_env=False, timeout=20))

    def effects(self):
        return (self._folder / "ledger.txt").read_text().splitlines()


def first_line(child):
    return json.loads(child.stdout.readline())


@pytest.fixture
def site(tmp_path, temporal):
    with new_store() as database, ExitStack() as stack:
        yield Site(tmp_path, database.url, temporal, stack)


def test_a_server_hands_tasks_to_workers_which_recheck_drain_and_fail_over(site, tmp_path):
    server, first = site.node("serve", "--port", "0"), site.node("worker", "--metrics-port", "0")
    listening, metrics_port = first_line(server), first_line(first)["metrics_port"]
    operator = site.client(listening["url"], listening["key"])
    assert operator.post("/v1/projects", json={"name": "shop"}).is_success
    made = operator.post("/v1/keys", json={"user": "ann", "project": "shop", "role": "approver"})
    ann = site.client(listening["url"], made.json()["key"])

    # A decision from the command line.
    task = ann.run("mail")
    site.remit("approve", task["id"], task["pending"][0]["id"]).wait()
    assert (ann.rested(task["id"])["status"], site.effects()) == ("completed", [f"mail {first.pid}"])
    metrics = httpx2.get(f"http://127.0.0.1:{metrics_port}/metrics", trust_env=False).text
    assert 'agent_steps_total{agent="processes",model="scripted"} 2.0' in metrics

    # An approval that expires.
    operator.patch("/v1/projects/shop/settings", json={"approval_seconds": 0.5}).raise_for_status()
    id = ann.start("mail")
    eventually(lambda: ann.task(id)["status"] == "completed")
    assert ann.task(id)["calls"][0]["error"]["code"] == "rejected"
    operator.patch("/v1/projects/shop/settings", json={"approval_seconds": None}).raise_for_status()

    # A worker killed during an effect.
    id = ann.start("hold")
    eventually(lambda: len(site.effects()) == 2)
    first.kill()
    second = site.node("worker")
    first_line(second)
    assert [item["kind"] for item in ann.rested(id)["pending"]] == ["unknown_outcome"]

    # A caller who is removed while the task waits.
    task, id = ann.run("mail"), ann.start("hold")
    eventually(lambda: len(site.effects()) == 3)
    operator.delete("/v1/projects/shop/members/ann").raise_for_status()
    operator.decide(task, "approve").raise_for_status()
    assert operator.rested(task["id"])["stop_reason"] == "unauthorised"

    # SIGTERM during an effect.
    second.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(0.5)
    (tmp_path / "release").touch()
    assert (second.wait(30), operator.task(id)["status"]) == (0, "completed")
    assert site.effects() == [f"mail {first.pid}", f"hold {first.pid}", f"hold {second.pid}"]
