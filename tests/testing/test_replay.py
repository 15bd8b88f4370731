import pytest

from remit import UsageError, tool
from remit.testing import assert_replays, call, replay, save_task

TURNS = call("find_order", order_id=7), call("send_email", to="a")


def test_a_task_replays_under_the_code_that_made_it_with_no_model_and_no_tool(world, pattern, tmp_path):
    agent = world.playing(pattern, *TURNS)
    task = agent.run("Go.")
    assert replay(agent, task.id) is None

    agent.approve(task.id, task.pending[0].id, arguments={"to": "b"})
    save_task(agent, task.id, tmp_path / "task.jsonl")
    world.reads.clear()
    assert_replays(world.playing(pattern, store=":memory:"), tmp_path / "task.jsonl")
    assert (world.model.requests, world.reads, world.effects) == ([], [], ["email b hello"])


def doing(*steps, answer="Done."):
    async def mine(episode):
        for step in steps:
            await episode.call(step.name, step.arguments)
        return answer

    return mine


@tool(effect="read", name="find_order")
def stricter(order_id: int, region: str) -> dict: ...


@pytest.mark.parametrize(
    ("change", "where", "now"),
    [
        ({"pattern": doing(TURNS[1])}, "position 1", "call send_email"),
        ({"pattern": doing(TURNS[0])}, "position 2", "nothing"),
        ({"pattern": doing(*TURNS, TURNS[0])}, "position 3", "call find_order"),
        (
            {"pattern": doing(call("find_order", order_id=8))},
            "call c1 (find_order)",
            'allow read {"order_id":8}',
        ),
        ({"pattern": doing(*TURNS, answer="Other.")}, "the end", "answered: Other."),
        ({"policy": {}}, "call c2 (send_email)", 'ask external {"to":"a","body":"hello"}'),
        ({"instructions": "Be rude."}, "the instructions", "Be rude."),
    ],
)
def test_the_first_divergence_is_shown(world, change, where, now):
    usual = {"pattern": doing(*TURNS), "policy": {"*": "allow"}}
    task = world.agent([], **usual).run("Go.")
    divergence = replay(world.agent([], **usual | change), task.id)

    assert (divergence.where, divergence.now) == (where, now)


def test_with_prompts_off_only_behaviour_counts(world):
    task = world.agent([TURNS[0], "Done."]).run("Go.")
    assert replay(world.agent([], instructions="Be kind."), task.id, prompts=False) is None

    with pytest.raises(AssertionError, match="invalid_parameters"):
        assert_replays(world.agent([], tools=[stricter]), task.id, prompts=False)


def test_a_saved_task_survives_an_editor_and_a_damaged_one_is_named_by_line(world, tmp_path):
    agent, path = world.agent(["Café."]), tmp_path / "task.jsonl"
    save_task(agent, agent.run("Go.").id, path)
    lines = path.read_text(encoding="utf-8").splitlines()
    path.write_bytes("\r\n".join([*lines, "", ""]).encode("utf-16"))
    assert replay(agent, path) is None

    path.write_text("\n".join(lines[:2] + lines[3:]), encoding="utf-8")
    with pytest.raises(UsageError, match="line 3"):
        replay(agent, path)


async def test_an_export_is_told_from_a_saved_task(world, tmp_path):
    agent = world.agent(["Done."])
    await agent.arun("Go.")
    (tmp_path / "all.jsonl").write_text("".join([line async for line in agent.tasks.export()]))

    with pytest.raises(UsageError, match=r"is an export.*--save"):
        replay(agent, tmp_path / "all.jsonl")
