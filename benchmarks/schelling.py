"""examples/schelling.py beside the Schelling model that Mesa ships, at the same parameters.

    uv run --with mesa==3.3.1 --with networkx python benchmarks/schelling.py

Both have density 0.8, two equal groups, a wish for 40% alike among eight neighbours, and no wrapping.
"""

import runpy
import time
from pathlib import Path
from statistics import fmean, median, stdev

from mesa.examples.basic.schelling.model import Schelling

from remit.worlds import simulate

OURS = runpy.run_path(str(Path(__file__).parent.parent / "examples/schelling.py"))
SEEDS, SIDE, MOST_TICKS = range(20), 40, 200
LARGE_SIDE, TIMED_TICKS = 112, 10


def alike(agent) -> float:
    neighbours = list(agent.cell.get_neighborhood(radius=1).agents)
    return sum(other.type == agent.type for other in neighbours) / (len(neighbours) or 1)


def settled_by_mesa(seed: int) -> tuple[float, int]:
    model = Schelling(SIDE, SIDE, seed=seed)
    while model.running and model.steps < MOST_TICKS:
        model.step()
    return fmean(map(alike, model.agents)), model.steps


def settled_by_remit(seed: int) -> tuple[float, int]:
    metrics, content = {"alike": OURS["segregation"]}, OURS["content"]
    world = OURS["settle"](SIDE, seed)
    result = simulate(world, MOST_TICKS, seed=seed, metrics=metrics, until=lambda *now: content(*now) == 1)
    return result.metrics["alike"][-1], result.ticks


def tick_of_mesa(seed: int) -> float:
    model = Schelling(LARGE_SIDE, LARGE_SIDE, seed=seed)
    model.step()  # Its first step fills caches.
    start = time.process_time()
    for _ in range(TIMED_TICKS):
        model.step()
    return (time.process_time() - start) / TIMED_TICKS


def tick_of_remit(seed: int) -> float:
    """Like Mesa's model, it collects whole-system metrics and a value for each actor."""
    world = OURS["settle"](LARGE_SIDE, seed)
    metrics = {"alike": OURS["segregation"], "content": OURS["content"]}
    start = time.process_time()
    simulate(world, TIMED_TICKS, seed=seed, metrics=metrics, actor_metrics={"wish": float})
    return (time.process_time() - start) / TIMED_TICKS


def main() -> None:
    for name, settled, tick in (
        ("remit", settled_by_remit, tick_of_remit),
        ("Mesa", settled_by_mesa, tick_of_mesa),
    ):
        shares, ticks = zip(*map(settled, SEEDS), strict=True)
        print(
            f"{name:6} alike {fmean(shares):.3f} (SD {stdev(shares):.3f}) after {fmean(ticks):.1f} ticks;",
            f"{median(map(tick, SEEDS)) * 1000:.1f} ms of CPU a tick at {LARGE_SIDE**2 * 0.8:,.0f} actors",
        )


if __name__ == "__main__":
    main()
