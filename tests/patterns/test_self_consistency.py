import asyncio

import pytest

from remit.patterns import configure
from remit.patterns.self_consistency import normalise_answer
from remit.testing import call
from tests.players import results_in


def sampling(world, *samples, **options):
    def by_seed(request):
        return "Sent." if results_in(request) else samples[request.settings.seed]

    return world.agent(by_seed, pattern=configure("self-consistency", samples=len(samples)), **options)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("So 3 + 4.\n**Answer:** $1,200.00", "The answer is 1200.", True),
        ("The Hague.", "hague", True),
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', True),
        ("-5", "5", False),
        ("1.5", "15", False),
        ("Answer: A", "Answer: B", False),
    ],
)
def test_answers_are_normalised(one, other, same):
    assert (normalise_answer(one) == normalise_answer(other)) is same


def test_the_majority_wins_and_the_agreement_is_reported(world):
    task = sampling(world, "Answer: 7", "Answer: 8", "Answer: 8.0", "Answer: 7", "So, answer: 8").run("Go.")

    assert task.answer == "Answer: 8"
    assert task.notes["vote"] == {"agreement": 0.6, "samples": 5, "tied": False, "votes": {"7": 2, "8": 3}}


def test_samples_run_together_and_stop_once_the_winner_is_decided(world):
    meeting = asyncio.Barrier(3)

    async def reply(request):
        await asyncio.wait_for(meeting.wait(), 10)
        return "7"

    task = world.agent(reply, pattern="self-consistency").run("Go.")

    assert (task.answer, sorted(r.settings.seed for r in world.model.requests)) == ("7", [0, 1, 2])


def test_a_tie_is_reported_and_a_failed_sample_has_no_vote(world):
    task = sampling(world, call("give_up", reason="No."), "7", "8").run("Go.")

    assert (task.answer, task.notes["vote"]["tied"], task.notes["vote"]["votes"]) == (
        "7",
        True,
        {"7": 1, "8": 1},
    )


def test_samples_vote_on_an_effect_and_only_the_winner_makes_it(world):
    mails = [call("send_email", to=to, body=body) for to, body in ("a1", "b2", "b3")]
    task = sampling(world, *mails, policy={"*": "allow"}).run("Go.")

    assert (task.answer, world.effects, task.usage.steps) == ("Sent.", ["email b 2"], 4)


def test_the_user_is_asked_once(world):
    agent = sampling(world, *[call("ask_user", question="Which?")] * 3)
    task = agent.run("Go.")

    assert (len(task.pending), agent.answer(task.id, "Red.").status) == (1, "completed")
