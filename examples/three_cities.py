"""Race ReAct against plan-and-execute on a task with three look-ups and a sum.

    python examples/three_cities.py

The model is REMIT_MODEL, or else the embedded one. To watch the same race live:

    remit race "What is the total population of Tokyo, Delhi and Shanghai?" --agent examples/three_cities.py
"""

from pathlib import Path

from remit import Agent, ToolError, tool
from remit.evals import race, to_html
from remit.tools import calculate

GOAL = "What is the total population of Tokyo, Delhi and Shanghai?"

# Rounded example figures, not statistics to quote.
POPULATIONS = {"tokyo": 37_000_000, "delhi": 33_000_000, "shanghai": 29_000_000}


@tool(effect="read")
def population(city: str) -> int:
    """Look up how many people live in one city. The figures are rounded examples."""
    try:
        return POPULATIONS[city.strip().lower()]
    except KeyError:
        raise ToolError(f"No figure for that city. Try one of: {', '.join(POPULATIONS)}.") from None


agent = Agent(
    tools=[population, calculate],
    instructions="Look up each city's population, then add the figures with the calculator.",
)

if __name__ == "__main__":
    # In turn, because the embedded model serves one request at a time, and queueing would blur the times.
    result = race(agent, GOAL, ["react", "plan-and-execute"], in_turn=True)
    print(f"{GOAL} ({result.model}; the example figures add up to {sum(POPULATIONS.values()):,})")
    for racer in result.racers:
        task, usage = racer.task, racer.task.usage
        print(f"\n{racer.label}: {task.answer if task.status == 'completed' else f'({racer.ending})'}")
        for caveat in task.report.caveats():
            print(f"  ! {caveat}")
        print(
            f"  {usage.steps} steps, {usage.tool_calls} calls, {usage.tokens:,} tokens, {usage.seconds:.1f} s"
        )
    Path("three_cities.html").write_text(to_html(result), encoding="utf-8")
    print("\nThe timelines are in three_cities.html.")
