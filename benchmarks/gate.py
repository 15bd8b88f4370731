"""The CPU that the gate adds to a call, in ms: alone, and under each framework.

    python benchmarks/gate.py [alone] [adapters] [--calls 10 100 1000] [--tools sync async] [--turns 5]

`adapters` needs the frameworks: use the Python in .tools/frameworks, which scripts/frameworks sets up. A task
makes its calls one at a time, each with new arguments, and the policy allows them. Each loop also runs with
no gate, turn by turn. A figure is the median difference in the CPU time of the process, with its threads.
"""

import argparse
import asyncio
import gc
import os
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

from remit import Agent, tool

GOAL, POLICY = "Add the numbers.", {"*": "allow"}
EFFECTS = {"read": "read", "effect": "write"}
made = []


def add(a: int, b: int) -> str:
    """Add two integers."""
    made.append(a)
    return str(a + b)


async def add_async(a: int, b: int) -> str:
    """Add two integers."""
    return add(a, b)


add_async.__name__ = "add"


def alone(function, effect, store):
    """Each of these gives a function that makes one task's calls. With no `effect` there is no gate."""
    agent = effect and Agent(tools=[tool(effect=effect)(function)], policy=POLICY, store=store)

    def run(calls):
        gate = agent and agent.gate(uuid.uuid4().hex, goal=GOAL)

        def call_all():
            for n in range(calls):
                gate.call("add", {"a": n, "b": 1}, id=f"call_{n}") if gate else function(n, 1)

        async def acall_all():
            for n in range(calls):
                await (gate.acall("add", {"a": n, "b": 1}, id=f"call_{n}") if gate else function(n, 1))

        return cpu_of(call_all if function is add else lambda: runner.run(acall_all()))

    return run


def under_pydantic_ai(function, effect, store):
    import pydantic_ai as ai
    from pydantic_ai.models.function import FunctionModel

    from remit.integrations.pydantic_ai import RemitGate

    gates = [RemitGate({"add": effect}, policy=POLICY, store=store)] if effect else []

    def run(calls):
        async def model(messages, info):
            call = ai.ToolCallPart("add", {"a": len(made), "b": 1}, f"call_{len(made)}")
            return ai.ModelResponse([call if len(made) < calls else ai.TextPart("Done.")])

        agent = ai.Agent(FunctionModel(model), tools=[function], capabilities=gates)
        options = {"conversation_id": uuid.uuid4().hex, "usage_limits": ai.UsageLimits(request_limit=None)}
        return cpu_of(lambda: runner.run(agent.run(GOAL, **options)))

    return run


def under_langchain(function, effect, store):
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    from remit.integrations.langchain import RemitGate

    gates = [RemitGate({"add": effect}, policy=POLICY, store=store)] if effect else []

    def run(calls):
        class Model(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, *_, **__):
                call = {"id": f"call_{len(made)}", "name": "add", "args": {"a": len(made), "b": 1}}
                reply = AIMessage("", tool_calls=[call]) if len(made) < calls else AIMessage("Done.")
                return ChatResult(generations=[ChatGeneration(message=reply)])

        agent, given = create_agent(Model(), [function], middleware=gates), {"messages": [("user", GOAL)]}
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10 * calls + 10}
        if function is add:
            return cpu_of(lambda: agent.invoke(given, config))
        return cpu_of(lambda: runner.run(agent.ainvoke(given, config)))

    return run


def under_openai_agents(function, effect, store):
    import agents as sdk
    from agents.testing import ScriptedModel, assistant_message, function_call

    from remit.integrations.openai_agents import RemitGate

    sdk.set_tracing_disabled(True)
    gate = effect and RemitGate({"add": effect}, policy=POLICY, store=store)

    def run(calls):
        class Model(ScriptedModel):
            async def get_response(self, *_, **__):
                call = function_call("add", {"a": len(made), "b": 1}, call_id=f"call_{len(made)}")
                output = call if len(made) < calls else assistant_message("Done.")
                return sdk.ModelResponse([output], sdk.Usage(), None)

        agent = sdk.Agent("adder", model=Model([]), tools=[sdk.function_tool(function)])
        agent, context = gate.attach(agent) if gate else agent, {"thread_id": uuid.uuid4().hex}
        return cpu_of(lambda: runner.run(sdk.Runner.run(agent, GOAL, context=context, max_turns=calls + 1)))

    return run


def cpu_of(work):
    gc.collect()
    began = time.process_time()
    work()
    return time.process_time() - began


def measure(loop, function, calls, turns, store):
    """By effect, the ms a call that the gate adds in each turn. Under None, those of the loop itself."""
    runs = {effect: loop(function, effect, store) for effect in (None, *EFFECTS.values())}
    times = {effect: [] for effect in runs}
    for count in (5, *[calls] * turns):  # The first only warms up.
        for effect, run in runs.items():
            made.clear()
            times[effect].append(run(count) * 1000 / count - (times[None][-1] if effect else 0))
            if made != list(range(count)):
                raise SystemExit(f"{loop.__name__} did not make the scripted calls.")
    return {effect: each[1:] for effect, each in times.items()}


TOOLS = {"sync": add, "async": add_async}
PARTS = {
    "alone": {"`agent.gate`": alone},
    "adapters": {
        "Pydantic AI": under_pydantic_ai,
        "LangChain": under_langchain,
        "OpenAI Agents": under_openai_agents,
    },
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=[*PARTS, []], default=[])
    parser.add_argument("--calls", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--store", help="by default, a new SQLite file for each row")
    given = parser.parse_args()
    os.environ.update(LANGSMITH_TRACING="false", PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
    print("| Loop | Tool | Calls | With no gate | A read adds | An effect adds |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        for name, loop in (each for part in given.parts or ["alone"] for each in PARTS[part].items()):
            for kind in given.tools:
                for calls in given.calls:
                    store = given.store or Path(folder, f"{uuid.uuid4().hex}.db")
                    times = measure(loop, TOOLS[kind], calls, given.turns, store).values()
                    cells = [f"{median(t):.2f} ({min(t):.2f} to {max(t):.2f})" for t in times]
                    print(f"| {name} | {kind} | {calls:,} | {' | '.join(cells)} |", flush=True)
