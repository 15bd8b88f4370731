"""Three bakers compete on price. An agent decides for two of them, and a rule for the third.

    python examples/market.py

The model is REMIT_MODEL, or else the embedded one. Run it again, and it replays at no cost.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp
from pathlib import Path
from random import Random

from pydantic import BaseModel, Field

from remit import Agent, Budget
from remit.worlds import Actor, Ask, World, simulate, to_html

COST, CUSTOMERS = 2, 60


class Offer(BaseModel):
    price: int = Field(ge=1, le=12)


@dataclass(frozen=True)
class Stall:
    price: int
    sold: int


@dataclass(frozen=True)
class Yesterday:
    own: Stall
    rivals: list[int]


def look(market: Mapping[str, Stall], baker: str) -> Yesterday:
    return Yesterday(market[baker], [stall.price for name, stall in market.items() if name != baker])


def brief(profit: int, seen: Yesterday) -> str:
    return (
        f"Yesterday you sold {seen.own.sold} loaves at ${seen.own.price}. "
        f"Your rivals asked {' and '.join(f'${price}' for price in seen.rivals)}. Set today's price."
    )


def undercut(profit: int, seen: Yesterday, random: Random) -> Offer:
    return Offer(price=max(min(seen.rivals) - 1, COST + 1))


def count_takings(profit: int, seen: Yesterday, offer: Offer) -> int:
    return profit + seen.own.sold * (seen.own.price - COST)


def trade(market: Mapping[str, Stall], offers: Mapping[str, Offer], random: Random) -> Mapping[str, Stall]:
    """Each customer picks a stall, and the cheaper ones are likelier."""
    picks = random.choices(list(offers), [exp(-offer.price / 2) for offer in offers.values()], k=CUSTOMERS)
    return {name: Stall(offer.price, picks.count(name)) for name, offer in offers.items()}


def baker(aim: str) -> Actor[Mapping[str, Stall], str, int, Yesterday, Offer]:
    agent = Agent(
        instructions=f"You sell bread. A loaf costs you ${COST}. {aim}", pattern="direct", output=Offer
    )
    return Actor(0, look, Ask(agent, brief, otherwise=undercut), count_takings)


if __name__ == "__main__":
    bakers = {
        "profit": baker("Make the most profit."),
        "share": baker("Win the most customers, without a loss."),
        "rule": Actor(0, look, undercut, count_takings),
    }
    opening: Mapping[str, Stall] = dict.fromkeys(bakers, Stall(price=8, sold=CUSTOMERS // 3))
    result = simulate(
        World(opening, bakers, trade),
        ticks=5,
        metrics={"Mean price": lambda market, _: sum(stall.price for stall in market.values()) / len(market)},
        actor_metrics={"Profit so far": float},
        budget=Budget(max_steps=40, max_seconds=3600),
        on_tick=lambda day, market: print(f"Day {day}:", {name: s.price for name, s in market.items()}),
    )
    replayed = sum(decision.replayed for decision in result.decisions)
    print(result.detail or f"{len(result.decisions)} decisions by agents, {replayed} of them replayed.")
    Path("market.html").write_text(to_html(result, title="Three bakers"), encoding="utf-8")
