"""Letting go of the store."""

import shutil

from remit import Agent
from remit.knowledge import Knowledge
from remit.testing import ScriptedModel

MODEL = ScriptedModel(lambda request: "Hello.")


def test_a_closed_agent_leaves_one_whole_file_and_can_be_used_again(tmp_path, monkeypatch):
    monkeypatch.setenv("REMIT_EMBEDDER", "none")
    store = tmp_path / "data" / "remit.db"
    with Agent(MODEL, store=store, documents=True, memory=True) as agent:
        task = agent.run("Hi.")
        assert len(list(store.parent.iterdir())) > 1  # SQLite's log, which the last connection folds in.

    assert list(store.parent.iterdir()) == [store]
    assert Agent(MODEL, store=shutil.copy(store, tmp_path)).get(task.id).answer == "Hello."
    assert agent.run("Again.").status == "completed"


def test_an_agent_leaves_open_what_it_was_given():
    knowledge = Knowledge(":memory:", embedder=None)
    memories = knowledge.memory("project", project="default")
    memories.add("We ship on Fridays.")

    Agent(MODEL, store=":memory:", memory=knowledge).close()

    assert [memory.text for memory in memories.list()] == ["We ship on Fridays."]
