import json

from remit.patterns import configure
from remit.testing import call
from tests.players import everything_in


def plan(*steps):
    return json.dumps({"steps": steps})


HOLDS = json.dumps({"reason": "", "plan_holds": True})
BROKEN = json.dumps({"reason": "It is sold out.", "plan_holds": False})


def test_the_plan_is_stored_and_followed_with_its_status_and_progress(world):
    seen = []

    def watching(line):
        def turn(request):
            task = world.agent([]).get("t")
            seen.append((task.status, task.progress))
            return line

        return turn

    script = [
        plan("find", "tell"),
        call("find_order", order_id=1),
        "Found.",
        HOLDS,
        "Told.",
        HOLDS,
        "All done.",
    ]
    task = world.agent(list(map(watching, script)), pattern="plan-and-execute").run("Go.", task_id="t")

    assert (task.answer, [p.steps for p in task.plans]) == ("All done.", [("find", "tell")])
    assert seen == [("planning", None), *[("running", f"{done} of 2") for done in (0, 0, 1, 1, 2, 2)]]
    assert [step.role for step in task.steps][:4] == ["reasoning", "default", "default", "fast"]


def test_new_information_replaces_the_rest_of_the_plan_and_revisions_are_kept(world):
    script = [plan("check", "buy"), "None left.", BROKEN, plan("reorder"), "Reordered.", HOLDS, "Done."]
    task = world.agent(script, pattern="plan-and-execute").run("Go.")

    assert [(p.steps, p.reason) for p in task.plans] == [
        (("check", "buy"), None),
        (("check", "reorder"), "It is sold out."),
    ]
    assert world.model.requests[4].messages[-1].text == "reorder"


def test_a_failed_step_is_replanned_a_bounded_number_of_times(world):
    attempt = [plan("try"), call("give_up", reason="Locked.")]
    task = world.agent(attempt * 2, pattern=configure("plan-and-execute", max_replans=1)).run("Go.")

    assert (task.stop_reason, [p.reason for p in task.plans]) == ("gave_up", [None, "A step failed: Locked."])
    assert "That step failed: Locked." in everything_in(world.model.requests[2])


def test_a_plan_that_is_too_long_is_sent_back(world):
    script = [plan("a", "b"), plan("a"), "A.", HOLDS, "Done."]
    task = world.agent(script, pattern=configure("plan-and-execute", max_plan_steps=1)).run("Go.")

    assert [p.steps for p in task.plans] == [("a",)]
