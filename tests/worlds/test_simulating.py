import csv
import io
import re
import runpy
from pathlib import Path

import pytest

from remit import UsageError
from remit.worlds import Actor, World, simulate, to_csv, to_html

EXAMPLES = Path(__file__).parents[2] / "examples"


def pot(*decides):
    """Each actor sees the pot, adds to it, and remembers what it saw."""
    actors = {
        name: Actor((), lambda pot, who: pot, decide, lambda seen, pot, given: (*seen, pot))
        for name, decide in zip("abcdefgh", decides, strict=False)
    }
    return World(0, actors, lambda pot, given, random: pot + sum(given.values()))


def one(state, pot, random):
    return 1


def double(state, pot, random):
    return pot


def dice(state, pot, random):
    return random.randrange(10**6)


POT = {"pot": lambda pot, states: pot}


def test_everyone_perceives_the_same_environment_and_decides_in_their_own_way():
    world = pot(one, double)
    result = simulate(world, 3, metrics=POT, actor_metrics={"ticks seen": len})

    assert result.metrics == {"pot": [0, 1, 3, 7]}
    assert [actor.state for actor in result.world.actors.values()] == [(0, 1, 3), (0, 1, 3)]
    assert result.actor_metrics == {"ticks seen": {"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}}
    assert (result.ticks, result.stop_reason, world.actors["a"].state) == (3, "ticks", ())


def test_a_seed_fixes_the_run():
    first, again, other = (simulate(pot(dice, dice), 5, seed=seed, metrics=POT).metrics for seed in (1, 1, 2))
    assert first == again != other


def test_until_ends_the_run_and_its_world_can_go_on():
    result = simulate(pot(one, double), 100, until=lambda pot, states: pot > 5)
    assert (result.ticks, result.stop_reason) == (3, "until")
    assert simulate(result.world, 1).world.environment == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ticks": -1}, "ticks must be"),
        ({"ticks": 1, "concurrency": 0}, "concurrency must be"),
        ({"ticks": 10**8, "actor_metrics": {"n": len}}, "the limit is 100,000,000"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(UsageError, match=message):
        simulate(pot(one), **options)


def test_exports_keep_names_as_text():
    name = "=1+<script>"
    world = World(0, {name: pot(one).actors["a"]}, lambda pot, given, random: pot - 1)
    result = simulate(world, 1, metrics={name: POT["pot"]}, actor_metrics={"n": len})

    def rows(**options):
        return list(csv.reader(io.StringIO(to_csv(result, **options))))

    assert rows() == [["tick", f"'{name}"], ["0", "0"], ["1", "-1"]]
    assert rows(actors=True) == [["tick", "actor", "n"], ["0", f"'{name}", "0"], ["1", f"'{name}", "1"]]
    assert "<script" not in to_html(result, title=name)


@pytest.mark.parametrize("value", [0, -3, 1e-9, 1e12, float("nan")])
def test_any_constant_metric_is_plotted_inside_the_frame(value):
    page = to_html(simulate(pot(one), 2, metrics={"m": lambda *_: value}))
    (points,) = re.findall(r'points="(.*?)"', page)
    numbers = [float(number) for number in re.findall(r"[^ ,]+", points)]
    assert len(numbers) == (6 if value == value else 0)
    assert all(0 <= number <= 100 for number in numbers)


def test_a_long_run_keeps_its_spike_in_the_plot():
    page = to_html(simulate(pot(one), 20_000, metrics={"m": lambda pot, _: pot == 12_345}))
    (points,) = re.findall(r'points="(.*?)"', page)
    assert len(points.split()) <= 2000
    assert [point for point in points.split() if point.endswith(",0.0")] == ["61.73,0.0"]


def test_schellings_town_segregates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(EXAMPLES / "schelling.py"), run_name="__main__")
    alike = example["result"].metrics["Neighbours alike"]

    assert alike[0] < 0.55 < 0.75 < alike[-1]
    assert Path("schelling.svg").read_text() == (EXAMPLES.parent / "docs/images/schelling.svg").read_text()
    town = example["Town"](3, {0: 0, 1: 1, 2: 2, 3: 3}, {0: 0, 1: 0, 2: 1, 3: 1})
    assert town.alike == {0: 1 / 2, 1: 1 / 3, 2: 0, 3: 0}


def test_decide_and_transition_may_be_async():
    async def decide(state, seen, random):
        return seen + 1

    async def transition(total, actions, random):
        return total + sum(actions.values())

    actor = Actor[int, str, None, int, int](None, lambda total, id: total, decide)

    assert simulate(World(0, {"a": actor, "b": actor}, transition), 2).world.environment == 8
