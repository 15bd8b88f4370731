"""Routing, streaming, typed output, settings and cost, as the runtime handles them."""

import asyncio
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from remit import Agent, RateLimit, Settings, UsageError
from remit.core.model import ModelError
from remit.models import Anthropic, Gemini, OpenAIChat, OpenAIResponses, Price
from remit.runtime.concurrency.blocking import block_on
from remit.testing import ScriptedModel, call
from tests.players import everything_in
from tests.provider import Provider, Raw, Say
from tests.world import events_of

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def saying(name, *script, **options):
    return ScriptedModel(script or (lambda request: name), name=name, **options)


def test_a_pattern_asks_for_a_role_and_the_default_stands_in_for_one_not_given(world):
    async def roles(episode):
        return [(await episode.ask(episode.opening(), role=role)).text for role in ("fast", "reasoning")]

    task = Agent({"default": saying("main"), "fast": saying("quick")}, pattern=roles, store=world.store).run(
        "Go."
    )

    assert [(step.role, step.model) for step in task.steps] == [("fast", "quick"), ("reasoning", "main")]


def test_a_chain_falls_back_and_the_journal_says_why(world):
    task = Agent([saying("first", ModelError("no credit")), saying("second")], store=world.store).run("Go.")
    step = task.steps[0]

    assert (task.answer, step.model, step.why, step.errors) == (
        "second",
        "second",
        "first failed",
        ("no credit",),
    )


def test_a_prompt_too_large_for_its_model_moves_to_the_long_context_one(world):
    agent = Agent(
        {"default": saying("small", context_window=2000), "long_context": saying("large")}, store=world.store
    )
    step = agent.run("word " * 3000).steps[0]

    assert (agent.run("Hi.").answer, step.model) == ("small", "large")
    assert "too large for small" in step.why


async def test_a_providers_concurrency_limit_holds_across_tasks_and_agents(world):
    running, counts = set(), []
    is_full, may_reply = asyncio.Event(), asyncio.Event()

    async def reply(request):
        running.add(goal := request.messages[0].text)
        counts.append(len(running))
        if len(running) == 2:
            is_full.set()
        try:
            await may_reply.wait()
        finally:
            running.remove(goal)
        return "Done."

    limits = {"acme": RateLimit(concurrency=2)}
    agents = [world.agent(ScriptedModel(reply, name="acme:m"), limits=limits) for _ in range(2)]
    runs = {f"Job {n}.": asyncio.create_task(agent.arun(f"Job {n}.")) for n, agent in enumerate(agents * 5)}
    await asyncio.wait_for(is_full.wait(), 30)
    await asyncio.sleep(0.05)  # The others reach the queue.
    is_full.clear()
    waiting, holding = min(runs.keys() - running), min(running)
    runs.pop(waiting).cancel()
    runs.pop(holding).cancel()
    await asyncio.wait_for(is_full.wait(), 30)
    may_reply.set()

    assert {task.status for task in await asyncio.gather(*runs.values())} == {"completed"}
    assert max(counts) == 2


def test_requests_are_spaced_by_the_rate_limit(world):
    model = ScriptedModel([call("find_order", order_id=1), "Done."], name="acme:m")
    task = world.agent(model, limits={"acme": RateLimit(requests_per_minute=200)}).run("Go.")

    assert task.usage.seconds >= 0.29


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": {"default": "openai:m", "quick": "openai:m"}}, 'unknown role "quick"'),
        ({"model": {"fast": "openai:m"}}, 'need a "default"'),
        ({"model": "openai:m", "limits": {"opnai": RateLimit()}}, 'did you mean "openai"'),
        ({"pattern": "reactt"}, 'did you mean "react"'),
        ({"policy": {"send_mail": "allow"}}, "neither a tool nor an effect"),
        ({"budget": {"max_steps": 1}}, "must be a Budget"),
        ({"tools": print}, "must be a list"),
        ({"secrets": ["KEY"]}, "must be a Mapping"),
        ({"output": Settings()}, "must be a type"),
    ],
)
def test_a_misconfigured_agent_is_refused_when_it_is_built(options, message):
    with pytest.raises(UsageError, match=message):
        Agent(**options)


@pytest.mark.parametrize("adapter", [OpenAIChat, OpenAIResponses, Anthropic, Gemini])
@pytest.mark.parametrize("streaming", [False, True])
def test_opaque_reasoning_is_echoed_after_a_resume(world, adapter, streaming):
    deltas = []
    script = [Say(calls=[("send_email", {"to": "a"})], reasoning="Hmm."), "All sent."]
    with Provider(script) as provider:

        def agent():
            return Agent(
                adapter("m", base_url=provider.url, api_key="k"), tools=world.tools, store=world.store
            )

        task = agent().run("Go.", attachments=[PNG], on_delta=deltas.append if streaming else None)
        task = agent().approve(task.id, "c1")

    assert (task.answer, task.steps[0].reasoning, provider.refusals) == ("All sent.", "Hmm.", [])
    assert "".join(delta.text for delta in deltas if delta.kind == "reasoning") == "Hmm." * streaming
    assert b"iVBORw0KGgo" in provider.requests[1].raw


def test_a_stream_that_breaks_off_is_reset_and_its_deltas_are_not_journaled(world):
    chunk = {"choices": [{"index": 0, "delta": {"content": "False start"}}]}
    broken = Raw(
        chunks=[f"data: {json.dumps(chunk)}\n\n"], headers={"Content-Type": "text/event-stream"}, drop=True
    )
    seen = []
    with Provider([broken, "The answer."]) as provider:
        agent = Agent(OpenAIChat("m", base_url=provider.url), store=world.store)
        task = agent.run("Go.", on_event=seen.append, on_delta=seen.append)

    reset = [item.kind for item in seen].index("reset")
    assert seen[reset - 1].text.endswith("start")
    assert "".join(item.text for item in seen[reset:] if item.kind == "text") == task.answer == "The answer."
    assert [item for item in seen if hasattr(item, "seq")] == events_of(agent, task)
    assert b"False start" not in world.stored_bytes()


async def test_a_follower_gets_deltas_in_order_with_the_events(world):
    agent = world.agent(["Hello."])
    task = await agent.tasks.start("Go.")
    stream = agent.tasks.events(task.id, deltas=True)
    await anext(stream)
    await agent.tasks.resume(task.id)

    assert [item.kind async for item in stream][-4:] == [
        "step_started",
        "text",
        "step_finished",
        "task_ended",
    ]


def test_a_reply_cut_off_by_the_limit_is_neither_an_answer_nor_a_call(world):
    script = [
        Say(calls=[("save_note", '{"text": "ab')], finish="length"),
        Say("Half an ans", finish="length"),
    ]
    with Provider(script) as provider:
        model = OpenAIChat("m", base_url=provider.url)
        task = Agent(model, tools=world.tools, policy={"*": "allow"}, store=world.store).run("Go.")

    assert (task.status, task.stop_reason, task.answer, world.effects) == (
        "failed",
        "output_truncated",
        "Half an ans",
        [],
    )
    assert "token limit" in provider.requests[1].body["messages"][-1]["content"]


def test_settings_reach_the_provider(world):
    settings = Settings(temperature=0.2, seed=7, max_output_tokens=50, extra={"top_p": 0.5})
    with Provider(["Done."]) as provider:
        Agent(OpenAIChat("m", base_url=provider.url), settings=settings, store=world.store).run("Go.")

    assert (
        provider.requests[0].body.items()
        >= {"temperature": 0.2, "seed": 7, "max_tokens": 50, "top_p": 0.5}.items()
    )


def test_missing_usage_is_estimated_and_an_unknown_price_is_not_zero(world):
    with Provider([Say("Done.", usage=None), Say("Done.", usage=(1000, 100, 400))]) as provider:
        unpriced = Agent(OpenAIChat("ours", base_url=provider.url), store=world.store)
        priced = OpenAIChat("theirs", base_url=provider.url, price=Price(input=2, output=10, cached_input=1))
        first, second = unpriced.run("Go."), Agent(priced, store=world.store).run("Go.", project="b")

    assert (first.usage.estimated, first.usage.tokens > 0, first.usage.cost) == (True, True, None)
    assert (second.usage.cached_tokens, second.steps[0].cost) == (400, pytest.approx(0.0026))
    rows = block_on(unpriced.tasks.usage(by=["project"]))
    assert [(row.project, row.cost) for row in rows] == [("b", 0.0026), ("default", None)]
    assert [(row.cost, row.known_cost) for row in block_on(unpriced.tasks.usage(by=[]))] == [(None, 0.0026)]


class Verdict(BaseModel):
    mood: Literal["good", "bad"]
    stars: int = Field(ge=1, le=5)


@pytest.mark.parametrize("wrapping", ["{}", "```json\n{}\n```", "Here you are: {} Anything else?"])
def test_typed_output_is_an_object_of_the_type_now_and_later(world, wrapping):
    agent = world.agent([wrapping.format('{"mood": "good", "stars": 4}')], output=Verdict)
    task = agent.run("Go.")

    assert task.output == agent.get(task.id).output == Verdict(mood="good", stars=4)
    assert (task.usage.steps, json.loads(task.model_dump_json())["output"]["stars"]) == (1, 4)


def test_invalid_output_is_repaired_with_the_error_in_view(world):
    script = [
        call("find_order", order_id=1),
        "Good!",
        '{"mood": "good", "stars": 9}',
        '{"mood": "good", "stars": 5}',
    ]
    task = world.agent(script, output=Verdict).run("Go.")

    assert task.output.stars == 5
    assert "less than or equal to 5" in everything_in(world.model.requests[-1])
    assert "ann@example.com" in everything_in(world.model.requests[-1])


def test_repair_is_bounded(world):
    task = world.agent(lambda request: "No.", output=Verdict).run("Go.")

    assert (task.status, task.stop_reason, task.output, task.usage.steps) == (
        "failed",
        "invalid_output",
        None,
        4,
    )


def test_an_output_type_need_not_be_an_object(world):
    assert world.agent(['{"value": [1, 2]}'], output=list[int]).run("Go.").output == [1, 2]
