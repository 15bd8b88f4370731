import json

from remit.patterns import configure
from remit.testing import call
from tests.players import everything_in


def plan(**tools):
    return json.dumps({"steps": [{"action": action, "tool": tool} for action, tool in tools.items()]})


def test_the_plan_is_stored_and_followed_with_its_status_and_progress(world):
    seen = []

    def watching(line):
        def turn(request):
            task = world.agent([]).get("t")
            seen.append((task.status, task.progress))
            return line

        return turn

    script = [plan(find="find_order", think=None, tell=None), call("find_order", order_id=1), "Hm.", "Told."]
    task = world.agent(list(map(watching, script)), pattern="plan-and-execute").run("Go.", task_id="t")

    assert (task.answer, [p.steps for p in task.plans]) == ("Told.", [("find", "think", "tell")])
    assert seen == [("planning", None), *[("running", f"{done} of 3") for done in range(3)]]
    assert (task.progress, task.steps[0].role) == ("3 of 3", "reasoning")


def test_it_makes_one_request_more_than_react(world):
    calls = [call("find_order", order_id=number) for number in range(5)]
    script = [plan(**dict.fromkeys("abcde", "find_order")), *calls, "Done."]
    task = world.agent(script, pattern="plan-and-execute").run("Go.")

    assert (task.answer, task.usage.steps, task.progress) == ("Done.", 7, "5 of 5")


def test_a_step_is_not_done_by_a_failed_call_or_by_another_tools(world):
    def looking(request):
        assert world.agent([]).get("t").progress == "0 of 2"
        return [call("find_order", order_id=1), call("find_order", order_id=2)]

    script = [plan(a="find_order", b="find_order"), call("find_order", order_id="x")]
    script += [call("fetch_page", text="x"), looking, "Done."]
    task = world.agent(script, pattern="plan-and-execute").run("Go.", task_id="t")

    assert (task.answer, task.progress) == ("Done.", "2 of 2")


def test_new_information_replaces_the_rest_of_the_plan_and_revisions_are_kept(world):
    script = [plan(check="find_order", buy=None), call("find_order", order_id=1)]
    script += [call("replan", reason="It is sold out."), plan(reorder=None), "Reordered."]
    task = world.agent(script, pattern="plan-and-execute").run("Go.")

    assert [(p.steps, p.reason) for p in task.plans] == [
        (("check", "buy"), None),
        (("check", "reorder"), "It is sold out."),
    ]
    assert "reorder" in everything_in(world.model.requests[4]).rpartition("Do this step")[2]


def test_it_plans_again_a_bounded_number_of_times(world):
    attempt = [plan(open=None), call("replan", reason="Locked.")]
    task = world.agent(attempt * 2, pattern=configure("plan-and-execute", max_replans=1)).run("Go.")

    assert (task.stop_reason, [p.reason for p in task.plans]) == ("gave_up", [None, "Locked."])


def test_with_nothing_left_to_do_it_answers(world):
    script = [plan(pay=None), call("replan", reason="It is paid."), plan(), "It was paid already."]

    assert world.agent(script, pattern="plan-and-execute").run("Go.").answer == "It was paid already."


def test_a_plan_that_is_too_long_or_names_no_real_tool_is_sent_back(world):
    script = [plan(a=None, b=None), plan(a="teleport"), plan(a=None), "Done."]
    task = world.agent(script, pattern=configure("plan-and-execute", max_plan_steps=1)).run("Go.")

    assert [p.steps for p in task.plans] == [("a",)]


def test_talk_does_not_make_an_effect_and_the_rest_is_planned_again(world):
    script = [plan(note="save_note", tell="send_email"), "I will.", plan(tell="send_email"), "I will."]
    task = world.agent(script, pattern="plan-and-execute").run("Go.")

    assert [p.reason for p in task.plans] == [None, "This step was not done: note"]
    assert task.progress == "0 of 1"
