import threading

import pytest
from pydantic import BaseModel

from remit import Agent, ToolError, tool
from remit.core.report.citations import Retrievals, check_citations
from remit.core.report.claims import MAX_CLAIMS
from remit.testing import ScriptedModel, call
from tests.world import eventually


@tool(effect="read")
def look(key: str = "") -> dict:
    if key:
        raise ToolError(f"No {key}.")
    return {
        "population": 1910000,
        "share": 33.33333,
        "row": "3,45,6",
        "cost": "$2.5 billion",
        "debt": 600_000_000_000,
        "price": "1.234,50 EUR",
        "passages": [
            {"cite": "plan.pdf, p. 2", "text": "The bridge   will open in\nMay, if it\u2019s dry."},
            {"cite": "plan.pdf, p. 3", "text": "x"},
            {"cite": "notes.md, Costs, fees > Rent", "text": "y"},
        ],
    }


@tool(effect="external")
def send(to: str) -> str:
    return "sent"


def report(answer, first=None, **options):
    model = ScriptedModel([first or call("look"), answer])
    return Agent(model, tools=[look], store=":memory:", **options).run("Is it over 800?").report


@pytest.mark.parametrize(
    "answer",
    [
        "It is 1,910,000, which is over 800.",
        "1.910.000 people, or 33.3% or 33.33%.",
        "45 of them cost $1,234.5.",
        "1. First\n2) Second\n### Step 7: third",
        'It says "the bridge will open in May" and \u201cThe bridge ... if it\'s dry\u201d.',
        'The "new" B52 model.',
        "1.91 million people, or 1.9 Million, or about 2 million: 1.9M, 1,910 thousand, 1910k.",
        "It cost $2,500,000,000, which is 2.5bn, or 2,500 million.",
        "45 million, in a table whose unit is millions.",
        "It's the bridge's opening, in the owners' words: 'in May, if it's dry'.",
    ],
)
def test_figures_and_quotations_that_were_read_pass_in_any_format(answer):
    assert report(answer).unverified == ()


@pytest.mark.parametrize(
    ("answer", "doubted"),
    [
        ("It is 191,000.", "191,000"),
        ("It is 1910.", "1910"),
        ("About 33.4%.", "33.4"),
        ("Some 80 people.", "80"),
        ("42.", "42"),
        ("It is 1.8 million.", "1.8 million"),
        ("It is 1.91 billion.", "1.91 billion"),
        ("It owes 1 trillion.", "1 trillion"),
        ("It is 1.91 m long.", "1.91"),
        ("It cost 2,500,000.", "2,500,000"),
        ("1. First\n- 500: the total", "500"),
        ('"in May ... the bridge"', '"in May ... the bridge"'),
        ("It says 'it won't open in May'.", '"it won\'t open in May"'),
        ("It says \u2018closed for good\u2019.", '"closed for good"'),
        ("Es hei\u00dft \u201eerst im Dezember\u201c.", '"erst im Dezember"'),
        ('It says "the bridge will close in May".', '"the bridge will close in May"'),
    ],
)
def test_those_that_were_not_are_marked(answer, doubted):
    assert report(answer).unverified == (doubted,)
    assert f"unverified: {doubted}" in str(report(answer))


def test_an_error_that_repeats_the_models_figure_does_not_verify_it():
    assert report("It is 777.", call("look", key="777")).unverified == ("777",)


def test_typed_output_has_its_figures_checked_and_its_strings_left_alone():
    class Town(BaseModel):
        description: str
        people: int

    assert report('{"description": "a rather large town", "people": 5}', output=Town).unverified == ("5",)


def test_a_flood_of_figures_is_not_passed_over_in_silence():
    answer = " ".join(f"n={n}" for n in range(5000, 5005 + MAX_CLAIMS))
    assert report(answer).unverified[-1] == "5 more, which were not checked"


@pytest.mark.parametrize(
    ("cited", "calls"),
    [
        ("[plan.pdf, p. 2]", ["c1"]),
        ("(plan.pdf, page 2)", ["c1"]),
        ("[plan.pdf, pp. 2-3; notes.md]", ["c1", "c1"]),
        ("[notes.md, Costs, fees > Rent]", ["c1"]),
        ("[plan.pdf, p. 2, notes.md, other.pdf, p. 1]", ["c1", "c1", None]),
        ("\n\nSources: plan.pdf, p. 2", ["c1"]),
        ("\n\nSources: plan.pdf, p. 21 and old-plan.pdf, p. 2", []),
        ("[plan.pdf, p. 9]", [None]),
        ("[plan.pdf, pp. 2-4]", [None]),
        ("[other.docx]", [None]),
        ("[sic] [a.md](a.md) [3.5]", []),
    ],
)
def test_each_citation_is_checked_against_what_was_retrieved(cited, calls):
    found = report(f"It opens in May {cited}.")
    assert [citation.call for citation in found.citations] == calls
    assert ("never retrieved" in str(found)) == (None in calls)


def test_printing_the_report_contradicts_a_false_claim():
    agent = Agent(ScriptedModel([call("send", to="a"), "I sent it."]), tools=[send], store=":memory:")
    task = agent.reject(agent.run("Send.").id, "c1")
    assert str(task.report).startswith("not done: c1 send (rejected")


@tool(effect="read")
def find(query: str, limit: int = 5) -> str:
    if query in ("order 7", "lamp in stock", "2023"):
        raise ToolError("Nothing found.")
    return "Found."


def played(*script, goal="Is order 7 or order 8, a lamp in stock?"):
    return Agent(ScriptedModel([*script, "Yes."]), tools=[find, send], store=":memory:").run(goal).report


def kinds(found):
    return [(caveat.kind, caveat.call) for caveat in found.warnings]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([call("find", query="order 7")], [("failed", "c1")]),
        ([call("find", query="order 7"), call("find", query="order 8")], [("failed", "c1")]),
        ([call("find", query="lamp"), call("find", query="lamp in stock")], [("failed", "c2")]),
        ([[call("find", query="2023"), call("find", query="2024")]], [("failed", "c1")]),
        ([call("find", query="lamp", limit="many")], [("not_done", "c1")]),
        ([call("find", query="lamp", limit="many"), call("find", query="lamp")], []),
        ([call("find", query="lamp in stock"), call("find", query="lamp")], []),
        ([call("find", query="2023"), call("find", query="2024")], []),
    ],
)
def test_a_failed_read_is_a_caveat_until_a_later_one_makes_it_good(script, expected):
    assert kinds(played(*script)) == expected


def test_a_read_that_crashed_is_made_good_by_the_same_read():
    answers = iter([None, "Fine."])

    @tool(effect="read")
    def status() -> str:
        return next(answers).strip()

    model = ScriptedModel([call("status"), call("status"), "Fine."])
    found = Agent(model, tools=[status], store=":memory:").run("Well?").report
    assert (len(found.failed), found.caveats()) == (1, [])


def test_making_no_effect_is_a_caveat_only_where_one_may_have_been_expected():
    looked = call("find", query="lamp")

    assert kinds(played(looked)) == [] and str(played(looked)) == "No effect was made or attempted."
    assert played().caveats() == ["no effect: The model answered without calling any tool."]
    assert played(looked, goal="Find a lamp and send it.").caveats() == [
        "no effect: The request may ask for send, which was never called."
    ]
    assert Agent(ScriptedModel(["Hello."]), tools=[find], store=":memory:").run("Hi.").report.caveats() == []


def test_the_report_says_which_effects_were_made_and_how_an_approver_changed_one():
    model = ScriptedModel([call("send", to="a"), call("send", to="c"), "I wrote to a and c."])
    agent = Agent(model, tools=[send], policy={"send": "ask"}, store=":memory:")
    task = agent.run("Send.")
    assert (task.report.summary, task.report.effects) == ("No effect was made.", ())

    agent.approve(task.id, "c1", arguments={"to": "b"}, by="ann")
    found = agent.approve(task.id, "c2").report
    assert (found.summary, [f.call for f in found.effects]) == ("Effects made: send (2 times).", ["c1", "c2"])
    assert found.caveats() == ['edited: c1 send (ann changed it to {"to":"b"}.)']


def test_an_effect_that_lands_after_it_was_given_up_is_a_caveat(tmp_path):
    gate = threading.Event()

    @tool(effect="irreversible", timeout=0.05)
    def refund() -> None:
        gate.wait()

    model = ScriptedModel([call("refund"), "No money moved."])
    agent = Agent(model, tools=[refund], policy={"refund": "allow"}, store=tmp_path / "remit.db")
    task = agent.run("Refund.")
    assert task.report.summary == "No effect is known to have been made."
    agent.resolve(task.id, "c1", "failed")
    gate.set()

    eventually(lambda: agent.get(task.id).report.effects)
    assert kinds(agent.get(task.id).report) == [("landed_late", "c1")]


def test_a_repeat_is_a_caveat_and_copies_that_were_turned_down_are_no_failure():
    mail = call("send", to="a")
    model = ScriptedModel([[mail] * 3, mail, mail, "Sent."])
    agent = Agent(model, tools=[send], policy={"send": "allow"}, store=":memory:")
    task = agent.run("Send.")
    agent.reject(task.id, "c4", "Once is enough.")
    assert agent.get(task.id).report.not_done[0].reason == "Once is enough."
    assert agent.get(task.id).report.caveats()[0] == (
        "not repeated: c2 send (It is the same as an earlier call, so it was not made again. And 1 more.)"
    )
    assert [finding.call for finding in agent.get(task.id).report.already_done] == ["c2", "c3"]

    found = agent.approve(task.id, "c5").report
    assert found.summary == "Effects made: send (2 times)."
    assert found.caveats()[-1] == "repeated: c5 send (It repeats c1, and a person approved that.)"


@pytest.mark.parametrize(("title", "call_id"), [("Honey sales", "c1"), ("Wax sales", None)])
def test_a_plain_text_may_be_cited_with_its_first_line(title, call_id):
    retrieved = Retrievals([("c1", "search", {"cite": "sales.txt", "text": "Honey sales\n\nAll sold."})])
    assert [each.call for each in check_citations(f"Sold. [sales.txt, {title}]", retrieved, 9)] == [call_id]
