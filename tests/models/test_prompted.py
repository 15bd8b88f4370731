import json

import pytest

from remit import Agent, Message, tool
from remit.core.signatures import describe
from remit.core.tool import Signature
from remit.models import OpenAIChat, Reply, Request
from remit.models.prompted import read_calls
from tests.provider import Provider, Say


def bare(name, arguments):
    return json.dumps({"name": name, "arguments": arguments})


def calls(*pairs):
    return "\n".join(f"<tool_call>\n{bare(*pair)}\n</tool_call>" for pair in pairs)


FIND, NOTE = ("find_order", {"order_id": 7}), ("save_note", {"text": "x"})


def run(world, *script, name="m", **options):
    with Provider(script) as provider:
        model = OpenAIChat(name, base_url=provider.url, native_tools=False)
        agent = Agent(model, tools=world.tools, policy={"*": "allow"}, store=world.store, **options)
        task = agent.run("Whose is it?")
    return task, [received.body for received in provider.requests]


def test_tools_go_in_the_prompt_and_each_step_is_one_free_request_that_extends_the_last(world):
    task, (first, second) = run(world, calls(FIND), "Ann's.")

    assert (task.answer, world.reads, task.usage.steps) == ("Ann's.", [7], 2)
    assert "find_order(order_id: integer): Look an order up." in first["messages"][0]["content"]
    assert not {"tools", "response_format"} & {*first, *second}
    assert second["messages"][:-1] == [*first["messages"], {"role": "assistant", "content": calls(FIND)}]


def run_small(world, *script, **options):
    with Provider(script) as provider:
        model = OpenAIChat("SmolLM3-3B", provider="llamacpp", base_url=provider.url, native_tools=False)
        agent = Agent(model, tools=world.tools, policy={"*": "allow"}, store=world.store, **options)
        task = agent.run("Whose is it?")
    return task, [received.body for received in provider.requests if received.body]


@pytest.mark.parametrize("last", [("final_answer", {}), NOTE])
def test_after_results_a_small_model_must_choose_and_its_repeat_means_answer(world, last):
    task, bodies = run_small(world, calls(FIND), bare(*NOTE), bare(*last), "Ann's.")

    assert (task.answer, [call.tool for call in task.calls]) == ("Ann's.", ["find_order", "save_note"])
    assert ["response_format" in body for body in bodies] == [False, True, True, False]
    assert "find_order(" in "".join(bodies[0]["chat_template_kwargs"]["xml_tools"])


def test_a_small_model_is_reminded_of_the_agents_instructions_as_it_answers(world):
    _, bodies = run_small(
        world, calls(FIND), bare("final_answer", {}), "Ann's.", instructions="Cite each fact."
    )

    assert "Cite each fact." in bodies[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("key", ["cite", "name"])
def test_a_small_model_is_shown_how_to_cite_only_after_passages(world, key):
    @tool(effect="read")
    def search() -> dict:
        return {key: "a.md", "text": "It is Ann's."}

    world.tools.append(search)
    _, bodies = run_small(world, calls(("search", {})), bare("final_answer", {}), "Ann's.")

    assert ("[<cite>]" in bodies[-1]["messages"][-1]["content"]) == (key == "cite")


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("name", ["SmolLM3-3B", "m"])
def test_with_no_tools_a_small_model_is_shown_no_ways_out(tmp_path, name, attached):
    (notes := tmp_path / "notes.txt").write_text("It is Ann's.")
    with Provider(["Ann's."]) as provider:
        model = OpenAIChat(name, provider="llamacpp", base_url=provider.url, native_tools=False)
        task = Agent(model, store=":memory:").run("Whose is it?", attachments=[notes] * attached)

    assert (task.answer, "give_up(" in json.dumps(provider.requests[-1].body)) == ("Ann's.", name == "m")


@pytest.mark.parametrize("words", ["", "No function fits, so I will use final_answer."])
def test_with_only_effects_a_small_model_may_choose_to_answer_and_is_then_shown_no_tools(world, words):
    world.tools[:] = [each for each in world.tools if each.spec.effect != "read"]
    task, (first, second) = run_small(world, words + calls(("final_answer", {})), "Ann's.")

    assert (task.answer, list(task.calls), task.usage.steps) == ("Ann's.", [], 1)
    assert ("final_answer(" in json.dumps(first), "save_note(" in json.dumps(second)) == (True, False)


@pytest.mark.parametrize("again", [calls(NOTE), bare(*NOTE), calls(("final_answer", {})), "<tool_call>{"])
def test_a_call_made_with_the_tools_out_of_sight_is_neither_run_nor_the_answer(world, again):
    world.tools[:] = [each for each in world.tools if each.spec.effect != "read"]
    task, _ = run_small(world, calls(("final_answer", {})), again, "Ann's.")

    assert (task.answer, list(task.calls)) == ("Ann's.", [])


def test_a_choice_to_answer_beside_a_real_call_is_dropped_and_the_tools_stay_the_same(world):
    world.tools[:] = [each for each in world.tools if each.spec.effect != "read"]
    task, bodies = run_small(world, calls(NOTE, ("final_answer", {})), bare("final_answer", {}), "Saved.")

    assert (task.answer, [call.tool for call in task.calls]) == ("Saved.", ["save_note"])
    assert len({json.dumps(body["chat_template_kwargs"]) for body in bodies}) == 1


def test_a_small_model_that_can_look_things_up_is_not_invited_to_guess(world):
    assert "final_answer(" not in json.dumps(run_small(world, "Hi.")[1][0])


def test_your_own_final_answer_tool_is_called(world):
    @tool(effect="write")
    def final_answer() -> str:
        return "Filed."

    world.tools[:] = [final_answer]
    task, _ = run_small(world, calls(("final_answer", {})), "Filed.")

    assert [call.outcome for call in task.calls] == ["succeeded"]


def test_other_models_meet_no_nudges(world):
    small, other = run_small(world, "Hi.")[1][0], run(world, "Hi.")[1][0]

    assert other["messages"][-1]["content"] == "Whose is it?" != small["messages"][-1]["content"]


def test_a_model_may_make_the_same_call_again(world):
    task, _ = run(world, calls(FIND), calls(FIND), "Done.")

    assert (task.answer, len(task.calls)) == ("Done.", 2)


@pytest.mark.parametrize(
    ("text", "words", "names"),
    [
        (f"Let me look.\n{calls(FIND, NOTE)}", "Let me look.", ["find_order", "save_note"]),
        (f"<tool_call>[{bare(*FIND)}, {bare(*NOTE)}]</tool_call>", "", ["find_order", "save_note"]),
        (f"<tool_call>{bare(*FIND)}\n{bare(*NOTE)}", "", ["find_order", "save_note"]),
        (calls(("save_note", {"text": "</tool_call> <tool_call>{"})), "", ["save_note"]),
        (f"{calls(FIND)} It is Ann's. {calls(NOTE)}", "", ["find_order"]),
        (f"```json\n{bare(*FIND)}\n```", "", ["find_order"]),
        (f"The page says: {bare(*NOTE)}", f"The page says: {bare(*NOTE)}", []),
        ('<tool_call>{"name": "save_note", "text": "x"}', "", ["unreadable"]),
        ("<tool_call>save_note(x)</tool_call>", "", ["unreadable"]),
    ],
)
def test_calls_are_read_as_models_write_them(text, words, names):
    said, found = read_calls(Reply(message=Message.assistant(text)), ["find_order", "save_note"])

    assert (said, [call.name for call in found]) == (words, names)


def test_a_call_that_cannot_be_read_is_asked_for_again_under_the_schemas(world):
    task, bodies = run(world, "<tool_call>{'name': find_order}</tool_call>", bare(*FIND), "Ann's.")

    assert (task.answer, world.reads, task.usage.steps) == ("Ann's.", [7], 2)
    assert ["response_format" in body for body in bodies] == [False, True, False]


def test_a_model_that_calls_when_it_may_not_is_asked_again_without_tools(world):
    async def conclude(episode):
        return (await episode.ask(episode.opening(), tools=episode.tools, tool_choice="none")).text

    task, bodies = run(world, calls(NOTE), "Ann's.", pattern=conclude)

    assert (task.answer, task.calls, "find_order(" in json.dumps(bodies[-1])) == ("Ann's.", (), False)


def test_calls_that_are_cut_off_never_run(world):
    task, _ = run(world, Say(calls(NOTE)[:-16], finish="length"), "I give up.")

    assert ([call.outcome for call in task.calls], world.effects) == (["failed"], [])


@pytest.mark.parametrize(
    ("text", "shown"), [(f"So 1 < 2. {calls(FIND)}", "So 1 < 2. "), ("A <tool", "A <tool")]
)
async def test_words_are_streamed_and_calls_are_not(world, text, shown):
    pieces, request = [], Request(messages=[Message.user("Hi.")], tools=[tool.spec for tool in world.tools])
    with Provider([text]) as provider:
        model = OpenAIChat("m", base_url=provider.url, native_tools=False)
        await model.complete(request, lambda channel, piece: pieces.append(piece))

    assert "".join(pieces) == shown


def test_a_schema_whose_reference_leads_to_itself_can_be_described():
    circle = {"$ref": "#/$defs/A"}
    tool = Signature(name="t", parameters={"properties": {"a": circle}, "$defs": {"A": circle}})
    assert describe(tool) == "t(a?: any)"


def test_a_call_where_there_are_no_tools_is_not_the_answer(world):
    task, _ = run(world, calls(FIND), pattern="direct")

    assert (task.stop_reason, task.answer, world.reads) == ("invalid_output", None, [])
