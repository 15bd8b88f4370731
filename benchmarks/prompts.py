"""What prompts cost: the share that a cache serves, and ReWOO and plan-and-execute against ReAct.

    python benchmarks/prompts.py [--model NAME]

A small model will not keep to a task of fixed length, so the calls are scripted. Every request is still
sent to the real model, through its usual path, and the token counts are the server's own.
"""

import argparse
import json

from remit import Agent, Budget, Settings, tool
from remit.core.model import OnDelta
from remit.models import Model, Reply, Request, resolve_model
from remit.testing import ScriptedModel, call

ONE_TOKEN = Settings(max_output_tokens=1)
TOWNS = ["Alder", "Birch", "Cedar", "Dunmore", "Elm", "Fenwick", "Glen", "Holt", "Ivy"]


@tool(effect="read")
def town(name: str) -> str:
    """Look up the facts about a town."""
    seed = sum(map(ord, name))
    return f"{name} has {seed * 37} people and {seed % 7 + 1} schools. It was founded in {1500 + seed % 400}."


class Steered(Model):
    """The real model's counts, with a script's decisions."""

    def __init__(self, real: Model, script: list) -> None:
        self.real, self.script, self.name = real, ScriptedModel(script), real.name

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        counted = await self.real.complete(request.replace(settings=ONE_TOKEN, hard_limit=True))
        return (await self.script.complete(request)).model_copy(update={"tokens": counted.tokens})


def steps_of(model: Model, pattern: str, towns: list[str]) -> list:
    calls = [call("town", name=name) for name in towns]
    bound = [{"tool": each.name, "arguments": each.arguments} for each in calls]
    worded = [{"tool": "town", "action": f"Look up how many people {name} has."} for name in towns]
    script = {
        "react": [*calls, "Done."],
        "rewoo": [json.dumps({"steps": bound}), "Done."],
        "plan-and-execute": [json.dumps({"steps": worded}), *calls, "Done."],
    }[pattern]
    budget = Budget(max_seconds=86_400)
    agent = Agent(Steered(model, script), tools=[town], pattern=pattern, budget=budget, store=":memory:")
    task = agent.run(f"Which of these towns has the most people: {', '.join(towns)}?")
    if task.usage.tool_calls != len(towns) or task.status != "completed":
        raise SystemExit(f"The task went wrong: {task.detail}")
    return [step.tokens for step in task.steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="local")
    model = resolve_model(parser.parse_args().model)

    later = steps_of(model, "react", TOWNS)[1:]
    cached, total = sum(tokens.cached for tokens in later), sum(tokens.input for tokens in later)
    print(f"{model.name}, steps 2 to 10: {cached:,} of {total:,} prompt tokens cached ({cached / total:.1%})")

    patterns = ("react", "rewoo", "plan-and-execute")
    totals = {name: sum(step.input for step in steps_of(model, name, TOWNS[:6])) for name in patterns}
    for name, total in totals.items():
        print(f"Six calls, {name}: {total:,} prompt tokens, {total / totals['react']:.2f} times react's")


if __name__ == "__main__":
    main()
