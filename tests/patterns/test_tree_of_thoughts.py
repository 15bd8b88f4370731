import json

import pytest

from remit.patterns import configure
from remit.testing import call
from tests.players import everything_in, results_in

SCORES = {"a": 0.9, "b": 0.5, "c": 0.1, "aa": 0, "ab": 0.2, "ac": 0, "ba": 0.3, "bb": 0.8}


def search(world, target=None, **options):
    expanded = []

    def proposer(goal, path):
        expanded.append("".join(path))
        return "abc"

    chosen = configure(
        "tree-of-thoughts",
        proposer=lambda goal, path: list(proposer(goal, path)),
        evaluator=lambda goal, path: SCORES.get("".join(path), 0),
        goal_test=target and (lambda goal, path: "".join(path) == target),
        **options,
    )
    return world.agent(["Done."], pattern=chosen).run("Go."), expanded


def test_beam_search_keeps_the_best_few_at_each_level(world):
    task, expanded = search(world, depth=2, beam=2)

    assert (sorted(expanded), task.notes["path"]) == (["", "a", "b"], ["b", "b"])
    assert "1. b\n2. b" in everything_in(world.model.requests[0])
    assert search(world, depth=2, beam=1)[0].notes["path"] == ["a", "b"]


def test_depth_first_search_prunes_and_backtracks_to_the_goal(world):
    task, expanded = search(world, "bac", search="depth-first")

    assert (expanded, task.notes["path"]) == (["", "a", "ab", "b", "bb", "ba"], ["b", "a", "c"])


def test_a_search_with_no_way_to_the_goal_gives_up(world):
    task, _ = search(world, "aaa", search="depth-first")

    assert (task.stop_reason, world.model.requests) == ("gave_up", [])


def test_the_model_proposes_and_values_and_a_solved_path_ends_the_search(world):
    def reply(request):
        if not request.schema:
            return "Done."
        if request.schema["title"] == "Options":
            return json.dumps({"options": ["left", "right", "left"]})
        return json.dumps({"outlook": "solved" if "right" in everything_in(request) else "impossible"})

    task = world.agent(reply, tools=[], pattern="tree-of-thoughts").run("Go.")

    assert (task.notes["path"], [s.label for s in task.steps]) == (
        ["right"],
        ["propose", "value", "value", "react"],
    )


def test_votes_choose_between_options(world):
    def reply(request):
        if not request.schema:
            return "Done."
        options = request.schema["title"] == "Options"
        return json.dumps(
            {"options": ["left", "right"]} if options else {"best": 2 if request.settings.seed else 1}
        )

    chosen = configure("tree-of-thoughts", evaluation="vote", depth=1)

    assert world.agent(reply, tools=[], pattern=chosen).run("Go.").notes["path"] == ["right"]


def test_one_voter_fills_the_beam(world):
    model, expanded = ['{"best": 3, "runners_up": [2]}', '{"best": 4, "runners_up": []}', "Done."], []
    chosen = configure(
        "tree-of-thoughts",
        proposer=lambda goal, path: expanded.append(path) or list("abc"),
        evaluation="vote",
        voters=1,
        depth=2,
    )

    task = world.agent(model, tools=[], pattern=chosen).run("Go.")

    assert (sorted(expanded), task.notes["path"]) == ([(), ("b",), ("c",)], ["b", "a"])
    assert "After: b\nOption 4: a" in everything_in(world.model.requests[1])


def test_the_search_only_reads_and_the_effect_happens_once_after_it(world):
    def reply(request):
        if request.schema:
            return json.dumps(
                {"options": ["x", "y"]} if request.schema["title"] == "Options" else {"outlook": "sure"}
            )
        return (
            "Done." if results_in(request) else [call("find_order", order_id=1), call("send_email", to="a")]
        )

    task = world.agent(reply, pattern=configure("tree-of-thoughts", depth=2), policy={"*": "allow"}).run(
        "Go."
    )

    assert (task.answer, len(world.reads), world.effects) == ("Done.", 4, ["email a hello"])
    assert "ann@example.com" in everything_in(world.model.requests[1])


def test_a_path_with_work_left_is_not_solved_whatever_its_outlook(world):
    def reply(request):
        if not request.schema:
            return "Done."
        if request.schema["title"] == "Options":
            return json.dumps({"options": ["on"]})
        assert request.schema["required"] == ["left", "outlook"]
        return json.dumps(
            {"left": None if "2. on" in everything_in(request) else "More.", "outlook": "solved"}
        )

    assert world.agent(reply, tools=[], pattern="tree-of-thoughts").run("Go.").notes["path"] == ["on", "on"]


def judged(world, replies, **options):
    asked = []

    def reply(request):
        asked.append(request)
        return replies.get(request.messages[0].text.removeprefix("Judge "), "Done.")

    chosen = configure(
        "tree-of-thoughts",
        depth=1,
        proposer=lambda goal, path: list(replies),
        value_prompt=lambda goal, path: f"Judge {path[-1]}",
    )
    return world.agent(reply, tools=[], pattern=chosen, **options).run("Find the way."), asked


def test_a_value_prompt_is_all_that_the_judge_sees_and_its_last_verdict_counts(world):
    task, asked = judged(
        world, {"a": "Sure! 2 + 2 = 4: impossible", "b": "Maybe. Yes, **Sure**", "c": "maybe"}
    )

    assert task.notes["path"] == ["b"]
    assert not any("Find the way." in everything_in(request) or request.schema for request in asked[:3])


def test_a_path_with_no_verdict_stays_open_and_the_reply_is_noted(world):
    undecided, _ = judged(world, {"a": "impossible", "b": "I am unsure"})
    decided, _ = judged(world, {"a": "impossible", "b": "Impossible."})

    assert (undecided.notes["path"], undecided.notes["no verdict"]) == (["b"], "I am unsure")
    assert decided.stop_reason == "gave_up"
    assert "no verdict" not in decided.notes


@pytest.mark.parametrize(
    "reply", ["I'm not sure.", "I can't be sure", "Sure! Let me see: no way", "To be sure, I will try 3 *"]
)
def test_a_verdicts_word_in_passing_is_no_verdict(world, reply):
    assert judged(world, {"a": "maybe", "b": reply})[0].notes["path"] == ["a"]


def test_a_judge_is_not_held_to_the_form_of_the_final_answer(world):
    _, asked = judged(world, {"a": "sure"}, output=int)

    assert ["not your final answer" in everything_in(request) for request in asked[:2]] == [True, False]


@pytest.mark.parametrize(
    ("name", "wrong", "right", "fault"),
    [
        ("proposer", "add 3", ["add 3"], "list"),
        ("evaluator", "sure", 1, "number"),
        ("value_prompt", None, "Judge.", "string"),
    ],
)
def test_a_function_that_gives_the_wrong_kind_of_result_can_be_mended(world, name, wrong, right, fault):
    def agent(result):
        functions = {"proposer": lambda goal, path: ["add 3"], name: lambda goal, path: result}
        chosen = configure("tree-of-thoughts", depth=1, evaluation="vote", **functions)
        return world.agent(lambda request: "sure", tools=[], pattern=chosen)

    task = agent(wrong).run("Go.")

    assert (task.stop_reason, fault in task.detail) == ("setup_error", True)
    assert agent(right).resume(task.id).notes["path"] == ["add 3"]
