"""A store written by any release opens, holds what it held, and its tasks go on."""

import json
import shutil
import subprocess
import sys

import pytest

from remit.patterns.catalogue import NAMES
from remit.testing import assert_replays
from tests.postgres import new_store, server, sql
from tests.server.serving import Site, refusal
from tests.stores.scene import (
    CONTENTS,
    DEPOT,
    DUMPS,
    HERE,
    PASSWORD,
    PROJECT,
    SAVED,
    SEAL_KEY,
    STORE,
    TURNS,
    Scene,
)

RELEASES = sorted(store.parent.name for store in HERE.glob(f"*/{STORE}"))


def recorded(release):
    return json.loads((HERE / release / CONTENTS).read_text(encoding="utf-8"))


def known_to(then, now):
    """`now`, without the fields that a later release has added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: known_to(then[key], value) for key, value in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(known_to, then, now))
    return now


def test_the_newest_store_has_a_task_under_way_in_every_pattern():
    tasks = {task["id"]: task for task in recorded(RELEASES[-1])["holds"]["tasks"]}

    assert {name: (tasks[name]["pattern"], tasks[name]["status"]) for name in NAMES} == {
        name: (name, "failed" if name == "direct" else "approval_required") for name in NAMES
    }


@pytest.fixture(params=["the file", "the file, copied to PostgreSQL", "the dump of PostgreSQL"])
def scene(request, release, tmp_path, monkeypatch):
    monkeypatch.setenv("REMIT_SEAL_KEY", SEAL_KEY)
    file = shutil.copy(HERE / release / STORE, tmp_path / "remit.db")
    if request.param == "the file":
        yield Scene(file)
        return
    with new_store() as database:
        sql(database.url, "DROP SCHEMA remit CASCADE")
        if request.param == "the dump of PostgreSQL":
            server().client(
                "psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", DUMPS / f"{release}.sql", database.url
            )
        else:
            subprocess.run([sys.executable, "-m", "remit", "store", "copy", file, database.url], check=True)
        yield Scene(database.url)


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_holds_what_it_held_and_each_task_goes_on(release, scene):
    then = recorded(release)
    held = then["holds"]

    with Site(scene.agent("server")).running() as site:
        admin, ann, revoked = (site.client(then["secrets"][user]) for user in ("bob", "ann", "cy"))
        assert all(held.values())
        assert known_to(held, scene.contents(admin, ann)) == held
        assert refusal(revoked.get("/v1/me")) == (401, "unauthenticated")

        assert ann.items("/v1/tasks", q=held["messages"][0]["text"], tool="send_email")
        turn = ann.task(held["messages"][0]["task"])
        assert refusal(ann.decide(turn, "approve")) == (403, "own_task")
        admin.decide(turn, "approve")
        assert (ann.rested(turn["id"])["answer"], scene.ran) == ("Done.", ["email server"])

    project = scene.knowledge.project(PROJECT)
    assert project.search("refund", method="text")[0].cite == "terms.md, Refunds"
    assert project.search("car", method="vectors")[0].cite == "terms.md, Fleet"

    assert scene.agent("direct").resume("direct").answer == "Done."
    assert scene.agent("unknown").resolve("unknown", "c1", "succeeded").answer == "Done."
    waiting = [scene.agent("queued").resume("queued"), scene.agent("question").answer("question", "Seven.")]
    assert scene.ran == ["email server"]

    stored = [t["id"] for t in held["tasks"] if t["status"] == "approval_required" and t["id"] != turn["id"]]
    for name in [*stored, *(task.id for task in waiting)]:
        scene.ran.clear()
        agent = scene.agent(name)
        (item,) = agent.resume(name).pending
        ends = [agent.approve(name, item.id).status for _ in range(2)]

        effect = f"sign in with {PASSWORD}" if name == "sealed" else f"email {name}"
        assert (name, ends, scene.ran) == (name, ["completed"] * 2, [effect])


@pytest.mark.parametrize("release", RELEASES[1:])
def test_claims_caps_forks_sleep_gates_and_conversations_go_on(release, scene):
    def approved(name, turns):
        agent = scene.depot(*TURNS[turns])
        return agent.approve(name, agent.resume(name).pending[0].id).status

    again = scene.depot(*TURNS["mandate"]).run("Pay.", project=DEPOT)
    assert again.pending[0].repeat_of == "c1 of task mandate"
    assert "cap" in scene.depot().get("mandate").pending[0].message
    (fork,) = scene.depot().get("booked").forks
    assert (approved("mandate", "mandate"), approved(fork, "booked")) == ("completed", "completed")
    assert scene.depot(*TURNS["asleep"]).resume("asleep").calls[0].result.startswith("Keep the forklift")
    assert scene.depot().undo("undone").answer == "Undone: book (c1)."

    gate = scene.depot().gate("gate", goal="Mail her.", caller="ann", project=DEPOT)
    scene.depot().approve(gate.task_id, "c1")
    assert gate.call("send_email", {"to": "gate"}, id="call_1").outcome == "succeeded"
    turn = scene.depot().conversation("chat", caller="ann", project=DEPOT).send("And?")
    assert [message.text for message in turn.transcript()] == ["Hello.", "Done.", "And?", "Done."]
    assert scene.ran == ["transfer A-2", "email booked", "email gate"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_task_that_a_release_saved_still_replays(release, tmp_path):
    assert_replays(Scene(tmp_path / "remit.db").agent("finished"), HERE / release / SAVED, prompts=False)
