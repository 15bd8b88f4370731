import json
from functools import partial

import pytest

from remit import tool
from remit.patterns import configure
from remit.testing import call
from tests.patterns.routing import choose
from tests.players import everything_in


def scoring(**shares):
    return partial(choose, shares=shares)


def test_a_clear_winner_gets_its_parameters_the_gate_and_a_separate_response(world):
    script = [
        scoring(find_order=0.8, respond=0.2),
        call("find_order", order_id=7),
        scoring(respond=1),
        "Ann's.",
    ]
    task = world.agent(script, pattern="route").run("Whose is order 7?")

    assert ([s.label for s in task.steps], world.reads) == (["score", "extract", "score", "respond"], [7])
    assert task.notes["scores 1"] == {"find_order": 0.8, "(respond)": 0.2}
    assert "ann@example.com" in everything_in(world.model.requests[-1])


@pytest.mark.parametrize(
    ("shares", "options"),
    [
        ({"find_order": 0.38, "respond": 0.22, "clarify": 0.2, "refuse": 0.2}, {}),
        ({"find_order": 0.53, "save_note": 0.47}, {}),
        ({"find_order": 0.5, "save_note": 0.5}, {"min_confidence": 0, "min_margin": 0}),
    ],
    ids=["low", "narrow", "tied"],
)
def test_doubt_leads_to_a_question_and_no_call(world, shares, options):
    task = world.agent([scoring(**shares)], pattern=configure("route", **options)).run("Hmm.")

    assert (task.status, task.calls) == ("waiting", ())
    assert "find_order" in task.pending[0].message


def test_a_parameter_that_the_request_lacks_is_asked_for(world):
    script = [scoring(find_order=1), call("find_order", order_id=None)]
    script += [scoring(find_order=1), call("find_order", order_id=7), scoring(respond=1), "Found."]
    agent = world.agent(script, pattern="route")
    task = agent.run("Find my order.")
    assert (task.pending[0].message, task.calls) == ("To use find_order, I need to know: order_id.", ())

    assert (agent.answer(task.id, "7").answer, world.reads) == ("Found.", [7])


def test_missing_authority_leads_to_a_refusal(world):
    task = world.agent([scoring(refund=1)], pattern="route").run("Refund me.")

    assert (task.status, task.stop_reason, task.calls) == ("completed", "refused", ())


def test_the_model_may_choose_to_clarify_or_refuse(world):
    agent = world.agent(
        [scoring(clarify=1), "Which one?", scoring(refuse=1), "That is fraud."], pattern="route"
    )
    task = agent.run("Do it.")
    assert task.pending[0].message == "Which one?"

    task = agent.answer(task.id, "Forge it.")
    assert (task.stop_reason, task.answer) == ("refused", "That is fraud.")


@pytest.mark.parametrize(("agreeing", "status"), [(4, "completed"), (2, "waiting")])
def test_without_log_probabilities_agreement_between_samples_is_the_score(world, agreeing, status):
    def reply(request):
        if not request.schema:
            return "Hello."
        others = ["find_order", "save_note", "(clarify)"]
        return json.dumps(
            {"option": "(respond)" if request.settings.seed < agreeing else others[request.settings.seed % 3]}
        )

    task = world.agent(reply, pattern="route").run("Hi.")

    assert (task.status, task.notes["scores 1"]["(respond)"]) == (status, agreeing / 5)


def test_it_stops_after_eight_actions(world):
    def reply(request):
        return (
            choose(request, {"find_order": 1})
            if request.logprobs
            else call("find_order", order_id=len(request.messages))
        )

    task = world.agent(reply, pattern="route").run(f"Find orders {list(range(20))}.")

    assert (task.stop_reason, len(world.reads)) == ("gave_up", 8)


def test_the_menu_shows_each_tools_parameters(world):
    world.agent([scoring(respond=1), "Hello."], pattern="route").run("Hi.")

    assert "It takes: order_id: integer." in everything_in(world.model.requests[0])


@pytest.mark.parametrize(("source", "reads"), [("guessed", []), ("implied", [12])])
def test_a_value_that_is_not_in_the_request_is_checked_and_asked_for_if_guessed(world, source, reads):
    script = [scoring(find_order=1), call("find_order", order_id=12), json.dumps({"order_id": source})]
    task = world.agent([*script, scoring(respond=1), "Found."], pattern="route").run("Find order twelve.")

    assert world.reads == reads
    assert [item.message for item in task.pending] == ["To use find_order, I need to know: order_id."] * (
        not reads
    )


def test_a_letter_is_never_the_partial_result(world):
    script = [scoring(find_order=1), call("find_order", order_id=7), scoring(find_order=1)]
    task = world.agent(script, pattern=configure("route", max_actions=1)).run("Whose is order 7?")

    assert (task.stop_reason, task.answer) == ("gave_up", None)


@pytest.mark.parametrize("to", ["", "bob@foo.org"])
def test_a_blank_or_pieced_together_address_is_asked_for(world, to):
    script = [scoring(send_email=1), call("send_email", to=to, body="hi"), json.dumps({"to": "guessed"})]
    task = world.agent(script, pattern="route").run("Mail hi to bob@acme.com, not ann@foo.org.")

    assert [item.message for item in task.pending] == ["To use send_email, I need to know: to."]


def test_a_number_with_another_sign_is_checked(world):
    script = [scoring(find_order=1), call("find_order", order_id=-7), json.dumps({"order_id": "guessed"})]
    task = world.agent(script, pattern="route").run("Find order 7.")

    assert (world.reads, len(task.pending)) == ([], 1)


def test_null_for_an_optional_parameter_means_its_default_unless_null_is_a_value(world):
    @tool(effect="read")
    def find(name: str, limit: int = 5, tag: str | None = "new") -> list:
        return [name, limit, tag]

    script = [scoring(find=1), call("find", name="Ann", limit=None, tag=None), scoring(respond=1), "Found."]
    task = world.agent(script, tools=[find], pattern="route").run("Find Ann.")

    assert [each.result for each in task.calls] == [["Ann", 5, None]]
