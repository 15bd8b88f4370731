"""The agent that every interface is given. Its store is REMIT_STORE."""

import random

from remit import Agent, Budget, Cap, Mandate, tool

WORDS = "the a parcel depot left arrived late invoice customer refund order Monday crate pallet van route"


def prose(seed: object, words: int) -> str:
    rng, usual = random.Random(str(seed)), WORDS.split()
    return " ".join(rng.choice(usual) if n % 7 else f"N{rng.randrange(10**5)}" for n in range(words))


@tool(effect="read")
def look(parcel: str) -> dict:
    """Look a parcel up."""
    return {"parcel": parcel, "history": prose(parcel, 60)}


@tool(effect="external", undo=lambda parcel: None)
def send(parcel: str) -> str:
    """Send a parcel."""
    return f"sent {parcel}"


@tool(effect="irreversible", targets=["parcel"], once=["parcel"])
def pay(parcel: str) -> str:
    """Pay for a parcel."""
    return f"paid {parcel}"


@tool(effect="irreversible")
def refund(parcel: str) -> str:
    """Refund a parcel."""
    return f"refunded {parcel}"


agent = Agent(
    "openai:gpt-4o-mini",
    name="depot",
    tools=[look, send, pay, refund],
    policy={"send": "allow", "pay": Mandate(known={"parcel": ["p*"]}, caps=[Cap(10**6, per="day")])},
    budget=Budget(max_steps=1000, max_tool_calls=10_000),
)
