import json

import pytest

from remit.patterns import configure
from remit.testing import call
from tests.players import everything_in
from tests.world import codes


def checked(**options):
    return configure("reflexion", checker=lambda answer: answer == "right" or "Too vague.", **options)


def test_a_failed_attempt_is_reflected_on_and_the_lesson_lasts_for_that_task_only(world):
    agent = world.agent(["wrong", "Be exact.", "right", "right"], pattern=checked())
    task = agent.run("Go.")
    agent.run("Go.")
    first, reflecting, second, later = map(everything_in, world.model.requests)

    assert (task.answer, task.notes["reflection 1"]) == ("right", "Be exact.")
    assert ("Too vague." in reflecting, "Be exact." in second, later) == (True, True, first)


def test_without_a_checker_the_model_judges(world):
    verdicts = [json.dumps({"reason": "Off by one.", "passed": passed}) for passed in (False, True)]
    task = world.agent(["41", verdicts[0], "Count again.", "42", verdicts[1]], pattern="reflexion").run("Go.")

    assert (task.answer, [s.label for s in task.steps]) == (
        "42",
        ["react", "critique", "reflect", "react", "critique"],
    )


def test_a_later_attempt_knows_what_was_done_and_cannot_repeat_it_in_other_words(world):
    again = [
        call("send_email", to="a", body="reworded"),
        call("send_email", to="b"),
        call("save_note", text="2"),
    ]
    script = [[call("send_email", to="a"), call("save_note", text="1")], "wrong", "Hmm.", again, "right"]
    task = world.agent(script, pattern=checked(), policy={"*": "allow"}).run("Go.")

    assert (codes(task)[2], world.effects) == (
        "already_done",
        ["email a hello", "note 1", "email b hello", "note 2"],
    )
    assert '"to":"a"' in everything_in(world.model.requests[3])


def test_giving_up_is_a_failed_attempt_and_attempts_are_bounded(world):
    task = world.agent(
        [call("give_up", reason="Stuck."), "Hmm.", "wrong"], pattern=checked(max_attempts=2)
    ).run("Go.")

    assert (task.status, task.answer) == ("failed", "wrong")
    assert "Too vague." in task.detail


def test_it_wraps_any_pattern(world):
    script = ['{"steps": []}', "wrong", "Hmm.", '{"steps": []}', "right"]
    task = world.agent(script, pattern=checked(inner="rewoo")).run("Go.")

    assert (task.answer, len(task.plans)) == ("right", 2)


@pytest.mark.parametrize("to", ["Bo@example.com", "bo@example.com "])
def test_a_target_in_another_case_is_the_same_target(world, to):
    script = [call("send_email", to="bo@example.com", body="Hi."), "Bad.", "A lesson."]
    script += [call("send_email", to=to, body="Hello."), "Good."]
    checked = configure("reflexion", checker=lambda answer: answer == "Good." or "No.")
    task = world.agent(script, pattern=checked, policy={"*": "allow"}).run("Go.")

    assert (task.answer, world.effects) == ("Good.", ["email bo@example.com Hi."])
