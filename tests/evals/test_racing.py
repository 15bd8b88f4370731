import asyncio

import pytest

from remit import Agent, Budget, UsageError, tool
from remit.core.model import ModelError
from remit.evals import arace, race, to_html
from remit.patterns import configure
from remit.testing import ScriptedModel, call

TWO = {"a": "react", "b": "react"}


def calling(name, **arguments):
    return ScriptedModel(lambda r: "Done." if r.messages[-1].role == "tool" else call(name, **arguments))


def mailer(sent, **options):
    @tool(effect="external")
    def send(to: str) -> None:
        sent.append(to)

    return Agent(calling("send", to="ann"), tools=[send], store=":memory:", **options)


def test_names_configured_patterns_and_functions_race_as_tasks_in_the_agents_store():
    async def mine(episode):
        return "Mine."

    agent = Agent(ScriptedModel(lambda r: "Four."), store=":memory:")
    result = race(agent, "2 + 2?", ["direct", configure("self-consistency", samples=2), mine])
    assert [(racer.label, agent.get(racer.task.id).answer) for racer in result.racers] == [
        ("direct", "Four."),
        ("self-consistency", "Four."),
        ("mine", "Mine."),
    ]


def test_each_pattern_has_its_own_default_budget_under_the_users_caps():
    agent = Agent(ScriptedModel(lambda r: "x"), store=":memory:", budget=Budget(max_retries=1))
    result = race(agent, "Go.", ["react", "plan-and-execute"], budget=Budget(max_tokens=9000))
    caps = [(b.max_steps, b.max_retries, b.max_tokens) for b in (r.task.budget for r in result.racers)]
    assert caps == [(30, 1, 9000), (60, 1, 9000)]


@pytest.mark.parametrize(("in_turn", "order"), [(False, "abab"), (True, "aabb")])
def test_racers_overlap_unless_they_run_in_turn(in_turn, order):
    started, both = [], asyncio.Event()

    def pattern(name):
        async def run(episode):
            started.append(name)
            if len(started) == 2:
                both.set()
            if not in_turn:
                await both.wait()
            started.append(name)
            return name

        return run

    agent = Agent(ScriptedModel([], name="local:tiny"), store=":memory:")
    result = race(agent, "Go.", {"a": pattern("a"), "b": pattern("b")}, in_turn=in_turn)
    assert sorted(started[:2]) == list(order[:2])
    assert ("include queueing" in to_html(result)) is not in_turn


@pytest.mark.parametrize("policy", [{"send": "allow"}, {"*": "allow"}, {"external": "ask"}])
def test_effects_are_denied_whatever_the_policy_says(policy):
    result = race(mailer(sent := [], policy=policy), "Mail Ann.", TWO)
    assert sent == []
    assert [racer.task.calls[0].decision for racer in result.racers] == ["denied", "denied"]


def test_effects_are_denied_inside_agents_used_as_tools():
    inner = mailer(sent := [], policy={"send": "allow"}, name="inner").as_tool(description="Mails.")
    middle = Agent(calling("inner", request="Mail."), tools=[inner], policy={"*": "allow"}, store=":memory:")
    tools = [middle.as_tool(description="Passes on.", name="middle")]
    outer = Agent(calling("middle", request="Mail."), tools=tools, policy={"*": "allow"}, store=":memory:")
    calls = race(outer, "Mail Ann.", TWO).racers[0].task.calls
    assert sent == []
    assert {c.tool: c.decision for c in calls} == {"middle": "allowed", "inner": "allowed", "send": "denied"}


@pytest.mark.parametrize(
    ("rule", "ending", "mails"), [("allow", "answered", 2), ("ask", "approval", 0), ("deny", "answered", 0)]
)
def test_allowing_effects_applies_the_agents_own_policy(rule, ending, mails):
    result = race(mailer(sent := [], policy={"send": rule}), "Mail Ann.", TWO, allow_effects=True)
    assert ([racer.ending for racer in result.racers], len(sent)) == ([ending] * 2, mails)


def test_a_racer_that_asks_a_question_is_shown_as_such_and_cancelled():
    agent = Agent(calling("ask_user", question="Which Ann?"), store=":memory:")
    result = race(agent, "Mail Ann.", TWO)
    assert [(r.ending, agent.get(r.task.id).status) for r in result.racers] == [("question", "cancelled")] * 2
    assert "Which Ann?" in to_html(result)


def test_the_agent_cannot_resume_a_raced_task():
    agent = Agent(ScriptedModel(lambda r: ModelError("Down.")), store=":memory:")
    racer = race(agent, "Go.", TWO).racers[0]
    assert racer.ending == "model_error"
    with pytest.raises(UsageError, match="belongs to the agent"):
        agent.resume(racer.task.id)


async def test_calling_a_race_off_cancels_its_tasks():
    ids, asked = [], asyncio.Semaphore(0)

    async def hang(request):
        asked.release()
        await asyncio.Event().wait()

    def remember(label, event):
        if event.kind == "task_created":
            ids.append(event.id)

    agent = Agent(ScriptedModel(hang), store=":memory:")
    racing = asyncio.create_task(arace(agent, "Go.", TWO, on_event=remember))
    await asked.acquire()
    await asked.acquire()
    racing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await racing
    assert [(await agent.tasks.get(each)).status for each in ids] == ["cancelled"] * 2


@pytest.mark.parametrize(
    ("goal", "patterns", "message"),
    [
        ("Go.", ["react"], "at least two"),
        ("Go.", "react,direct", "as a list"),
        ("Go.", ["react", "ReAct"], 'called "react"'),
        ("Go.", ["react", "rewo"], 'did you mean "rewoo"'),
        (" ", ["react", "direct"], "The goal must be text"),
    ],
)
def test_mistakes_are_named(goal, patterns, message):
    with pytest.raises(UsageError, match=message):
        race(Agent(ScriptedModel([]), store=":memory:"), goal, patterns)
