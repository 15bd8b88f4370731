"""Schelling's model of segregation (1971): a mild wish for like neighbours sorts a whole town.

    python examples/schelling.py

It writes the town before and after to schelling.svg, and the metrics to schelling.html and schelling.csv.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random
from statistics import fmean

from remit.worlds import Actor, World, simulate, to_csv, to_html


@dataclass(frozen=True)
class Town:
    side: int
    plots: Mapping[int, int]
    """Where each household lives, counted along the rows."""
    groups: Mapping[int, int]
    """Which of two groups it is in."""

    @cached_property
    def alike(self) -> dict[int, float]:
        """For each household, the share of its neighbours who are in its group."""
        row = self.side + 2  # With an empty border, no plot is at an edge.
        cells = {who: plot + 2 * (plot // self.side) + row + 1 for who, plot in self.plots.items()}
        near = [[0] * row**2, [0] * row**2]
        for who, cell in cells.items():
            count = near[self.groups[who]]
            for step in (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1):
                count[cell + step] += 1
        return {
            who: near[self.groups[who]][cell] / (near[0][cell] + near[1][cell] or 1)
            for who, cell in cells.items()
        }


def look(town: Town, who: int) -> float:
    return town.alike[who]


def wants_to_move(wish: float, alike: float, random: Random) -> bool:
    return alike < wish


def move(town: Town, moving: Mapping[int, bool], random: Random) -> Town:
    """In random order, each takes a free plot and frees its own."""
    plots, movers = dict(town.plots), [who for who, moves in moving.items() if moves]
    free = sorted(set(range(town.side**2)) - set(plots.values()))
    random.shuffle(movers)
    for who in movers if free else ():
        choice = random.randrange(len(free))
        plots[who], free[choice] = free[choice], plots[who]
    return Town(town.side, plots, town.groups)


def settle(
    side: int, seed: int, density: float = 0.8, wish: float = 0.4
) -> World[Town, int, float, float, bool]:
    random = Random(seed)
    plots = dict(enumerate(plot for plot in range(side**2) if random.random() < density))
    town = Town(side, plots, {who: random.randrange(2) for who in plots})
    return World(town, dict.fromkeys(plots, Actor(wish, look, wants_to_move)), move)


def segregation(town: Town, wishes: Mapping[int, float]) -> float:
    return fmean(town.alike.values())


def content(town: Town, wishes: Mapping[int, float]) -> float:
    return sum(town.alike[who] >= wish for who, wish in wishes.items()) / len(wishes)


def picture(*towns: Town) -> str:
    side, strokes = towns[0].side, ["", ""]
    for index, town in enumerate(towns):
        for who, plot in town.plots.items():
            strokes[town.groups[who]] += f"M{index * (side + 3) + plot % side} {plot // side}.5h1"
    paths = "".join(
        f'<path stroke="{c}" d="{d}"/>' for c, d in zip(("#2f62d8", "#f5a25d"), strokes, strict=True)
    )
    box = f'viewBox="0 0 {len(towns) * (side + 3) - 3} {side}" width="720" shape-rendering="crispEdges"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {box}>{paths}</svg>\n'


if __name__ == "__main__":
    world = settle(side=40, seed=1)
    metrics = {"Neighbours alike": segregation, "Content": content}
    result = simulate(world, 200, seed=1, metrics=metrics, until=lambda *now: content(*now) == 1)
    first, *_, last = result.metrics["Neighbours alike"]
    print(f"Neighbours alike: {first:.0%} at the start, {last:.0%} after {result.ticks} ticks.")
    Path("schelling.svg").write_text(picture(world.environment, result.world.environment), encoding="utf-8")
    Path("schelling.html").write_text(to_html(result, title="Schelling's town"), encoding="utf-8")
    Path("schelling.csv").write_text(to_csv(result), encoding="utf-8", newline="")
