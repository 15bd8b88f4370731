import json
import threading

import pytest
from pydantic import BaseModel

from remit import tool
from remit.testing import call
from tests.players import everything_in
from tests.world import codes

ALLOW = {"*": "allow"}


def plan(*calls):
    return json.dumps({"steps": [{"tool": c.name, "arguments": c.arguments} for c in calls]})


def test_references_are_substituted_as_values_and_the_model_is_asked_twice(world):
    steps = (
        call("find_order", order_id=7),
        call("find_order", order_id="#E1.order"),
        call("send_email", to="#E1.buyer", body="Order #E2.order."),
    )
    task = world.agent([plan(*steps), "Done."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert (world.reads, world.effects, task.usage.steps) == ([7, 7], ["email ann@example.com Order 7."], 2)
    assert task.progress == "3 of 3"


def test_a_substituted_value_is_validated_and_never_expanded_again(world):
    trap = tool(effect="read", name="trap")(lambda: "#E1")
    steps = (
        call("find_order", order_id=7),
        call("trap"),
        call("fetch_page", text="#E2"),
        call("find_order", order_id="#E1"),
    )
    task = world.agent([plan(*steps), "Done."], trap, pattern="rewoo").run("Go.")

    assert (task.calls[2].result, codes(task)[3]) == ("#E1", "invalid_parameters")


def test_independent_calls_run_together(world):
    meeting = threading.Barrier(3, timeout=10)
    meet = tool(effect="read", name="meet")(lambda: meeting.wait())
    task = world.agent([plan(*[call("meet")] * 3), "Done."], meet, pattern="rewoo").run("Go.")

    assert codes(task) == ["succeeded"] * 3


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([call("fetch_page", text="#E2"), call("fetch_page", text="#E1")], "wait for each other"),
        ([call("fetch_page", text="#E1")], "wait for each other"),
        ([call("fetch_page", text="#E5")], "no such step"),
        ([call("teleport")], "Input should be"),
    ],
)
def test_a_plan_that_is_no_graph_is_sent_back_before_anything_runs(world, steps, message):
    task = world.agent([plan(*steps), plan(), "Done."], pattern="rewoo").run("Go.")

    assert (task.answer, task.calls) == ("Done.", ())
    assert message in everything_in(world.model.requests[1])


def test_what_depends_on_a_failed_call_is_not_run_and_the_solver_is_told(world):
    steps = call("find_order", order_id=404), call("send_email", to="#E1.buyer")
    world.agent([plan(*steps), "Failed."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert world.effects == []
    assert "Not run: #E1.buyer has no value" in everything_in(world.model.requests[-1])


def test_effects_keep_the_plans_order_and_stop_after_a_rejection(world):
    steps = (
        call("find_order", order_id=1),
        call("send_email", to="#E1.buyer"),
        call("save_note", text="sent"),
        call("save_note", text="#E1.order!"),
    )
    world.agent([plan(*steps), "Done."], pattern="rewoo", policy=ALLOW).run("Go.")
    assert world.effects == ["email ann@example.com hello", "note sent", "note 1!"]

    agent = world.agent([plan(*steps), "Done."], pattern="rewoo", policy={"save_note": "allow"})
    assert agent.reject(agent.run("Go.").id, "c2").status == "completed"
    assert len(world.effects) == 3


def test_the_model_can_be_a_worker(world):
    steps = (
        call("fetch_page", text="It is order nine."),
        call("llm", prompt="The number in #E1"),
        call("find_order", order_id="#E2"),
    )
    world.agent([plan(*steps), "9", "Done."], pattern="rewoo").run("Go.")

    assert (world.model.requests[1].messages[0].text, world.reads) == ("The number in It is order nine.", [9])


@pytest.mark.parametrize("written", ['{"to": "bo@example.com"}', '```json\n{"to": "bo@example.com"}\n```'])
def test_a_workers_json_has_fields_and_it_is_told_which_are_needed(world, written):
    steps = call("llm", prompt="Who?"), call("send_email", to="#E1.to")
    world.agent([plan(*steps), written, "Done."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert world.effects == ["email bo@example.com hello"]
    assert "JSON alone, which has: to." in world.model.requests[1].instructions


def test_a_tools_json_text_has_fields_and_is_otherwise_passed_on_as_text(world):
    raw = tool(effect="read", name="raw")(lambda: '{"id": 7}')
    for step, result in (call("find_order", order_id="#E1.id"), 7), (call("fetch_page", text="#E1"), None):
        task = world.agent([plan(call("raw"), step), "Done."], raw, pattern="rewoo").run("Go.")

        assert task.calls[1].arguments == ({"order_id": 7} if result else {"text": '{"id": 7}'})


def test_the_planner_is_shown_what_each_tool_gives(world):
    class Invoice(BaseModel):
        total: float

    @tool(effect="read")
    def invoice() -> Invoice:
        return Invoice(total=1)

    world.agent([plan(call("invoice")), "Done."], invoice, pattern="rewoo").run("Go.")

    assert 'invoice gives {"total": number}' in everything_in(world.model.requests[0])


def test_a_plan_that_cannot_be_carried_out_does_not_complete(world):
    steps = call("find_order", order_id=7), call("send_email", to="#E1.address")
    task = world.agent([plan(*steps), "I sent it."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert (task.status, task.stop_reason, world.effects) == ("failed", "gave_up", [])
    assert "#E1.address has no value" in task.detail


def test_after_a_plan_without_calls_the_model_still_has_its_tools(world):
    script = [plan(), call("send_email", to="a"), "Sent."]
    task = world.agent(script, pattern="rewoo", policy=ALLOW).run("Go.")

    assert (task.answer, world.effects) == ("Sent.", ["email a hello"])


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("#E1.items[0].sku", "K"),
        ("It is #E1[\"items\"][0]['sku'].", "It is K."),
        ("#E1.items.0.sku", "K"),
        ("Paint it #E1E1E1.", "Paint it #E1E1E1."),
        ("#E1.items[1].sku", None),
    ],
)
def test_a_reference_may_index_as_python_does(world, written, sent):
    steps = call("fetch_page", text='{"items": [{"sku": "K"}]}'), call("send_email", to="a@b.c", body=written)
    task = world.agent([plan(*steps), "Done."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert (world.effects, task.status) == (
        ([f"email a@b.c {sent}"], "completed") if sent else ([], "failed")
    )


def test_a_workers_empty_reply_is_no_value(world):
    steps = call("llm", prompt="Write a note."), call("send_email", to="a@b.c", body="#E1")
    task = world.agent([plan(*steps), " ", "Done."], pattern="rewoo", policy=ALLOW).run("Go.")

    assert (world.effects, task.stop_reason) == ([], "gave_up")
