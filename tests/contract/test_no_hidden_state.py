from remit import Agent
from remit.models import OpenAIChat
from remit.testing import call
from tests.players import resolve
from tests.provider import Provider

TURNS = call("find_order", order_id=7), call("send_email", to="a")


def test_the_same_goal_gives_the_same_bytes_whatever_ran_before(world, pattern):
    with Provider(lambda received: "Done.") as provider:
        model = OpenAIChat("gpt-4o-mini", base_url=provider.url)
        agent = Agent(model, tools=world.tools, pattern=resolve(pattern), store=world.store)

        def bodies(goal, **options):
            provider.requests.clear()
            agent.run(goal, **options)
            return sorted(received.raw for received in provider.requests)

        first = bodies("Where is order 7?")
        assert bodies("Remember that my name is Ann.", caller="ann") != first
        assert bodies("Where is order 7?") == first != []


def test_a_pause_and_a_new_process_change_nothing_that_the_model_sees(world, pattern):
    def seen(*models):
        return sorted(repr(request) for model in models for request in model.requests)

    world.playing(pattern, *TURNS, policy={"*": "allow"}).run("Go.")
    straight = world.model
    task = world.playing(pattern, *TURNS).run("Go.")
    before = world.model
    world.playing(pattern, *TURNS).approve(task.id, task.pending[0].id)

    assert seen(before, world.model) == seen(straight)
