"""Function calling on BFCL v4, through remit.

    python benchmarks/bfcl.py DATA [--cases 25] [--split report|tune] [--model NAME] [--results FILE]

DATA holds simple_python, multiple, parallel and irrelevance as NAME.jsonl, and the first three's possible
answers as NAME.answers.jsonl, from https://github.com/ShishirPatil/gorilla. Each category is shuffled with
seed 0; `report` takes rows from the front and `tune` from the back. --results makes a run resumable.

Every function is declared as a `write`, so the task stops for approval, and the calls that wait are scored.
The configurations:
    route          the route pattern, as shipped
    no-abstention  the same constrained extraction over all the functions, with a call required
    unconstrained  that prompt again, with no schema on the reply, and free to answer in words
"""

import argparse
import asyncio
import json
import random
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jsonschema_rs

from remit import Agent, Settings
from remit.core.model import Model, OnDelta, Reply, Request
from remit.core.tool import Tool, ToolSpec
from remit.evals.results import wilson
from remit.models import resolve_model
from remit.models.prompted import complete_prompted
from remit.patterns import Episode
from remit.patterns.route import EXTRACT, _nullable

CATEGORIES = ("simple_python", "multiple", "parallel", "irrelevance")
SLOTS = 4
TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def standard(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL's dialect as JSON Schema."""
    result = {key: schema[key] for key in ("description", "enum", "required") if key in schema}
    if schema.get("type", "any") != "any":
        result["type"] = TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        result["items"] = standard(schema["items"])
    if "properties" in schema:
        result["properties"] = {name: standard(field) for name, field in schema["properties"].items()}
    return result


class Function(Tool):
    def __init__(self, entry: dict[str, Any]) -> None:
        name, parameters = entry["name"].replace(".", "_"), standard(entry["parameters"])
        self.spec = ToolSpec(
            name=name, description=entry["description"], parameters=parameters, effect="write"
        )
        self._validator = jsonschema_rs.validator_for(parameters)

    def normalise(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self._validator.validate(arguments)
        return arguments

    def invoke(self, arguments: dict[str, Any], context: object) -> object:
        raise RuntimeError("nobody approves these calls")

    def encode(self, result: object) -> object:
        return result


class Unconstrained(Model):
    """The prompted path, with the schema taken off the reply."""

    def __init__(self, inner: Model) -> None:
        self.inner, self.name = inner, inner.name

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        async def send(plain: Request, on_delta: OnDelta | None) -> Reply:
            reply = await self.inner.complete(replace(plain, schema=None), on_delta)
            text = re.sub(r"</?tool_call>", "", reply.text)  # The markup is not the call's fault.
            return reply.model_copy(update={"message": reply.message.assistant(text)})

        return await complete_prompted(request, on_delta, send)


class Remembering(Model):
    """At temperature 0, a request that two configurations share need be sent only once."""

    def __init__(self, inner: Model) -> None:
        self.inner, self.name, self.replies = inner, inner.name, dict[str, Reply]()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        if repr(request) not in self.replies:
            self.replies[repr(request)] = await self.inner.complete(request)
        return self.replies[repr(request)]


async def call_at_once(episode: Episode) -> str:
    tools = list(map(_nullable, episode.tools))
    reply = await episode.ask(episode.opening(), instructions=EXTRACT, tools=tools, tool_choice="required")
    await episode.call_all(reply.calls)
    return reply.text


def same(value: Any, allowed: Any) -> bool:
    if isinstance(allowed, dict):
        return isinstance(value, dict) and fits(value, allowed)
    if isinstance(allowed, list):
        return isinstance(value, list) and len(value) == len(allowed) and all(map(same, value, allowed))
    if isinstance(allowed, str) and isinstance(value, str):
        return len({re.sub(r"[ ,./\-_*^]", "", text.lower()) for text in (value, allowed)}) == 1
    return value == allowed and (type(value) is type(allowed) or (type(value), type(allowed)) == (int, float))


def fits(arguments: dict[str, Any], allowed: dict[str, Any]) -> bool:
    options = {name: values if isinstance(values, list) else [values] for name, values in allowed.items()}
    return arguments.keys() <= options.keys() and all(
        any(same(arguments[name], value) for value in values) if name in arguments else "" in values
        for name, values in options.items()
    )


def is_right(calls: list[tuple[str, dict[str, Any]]], truth: list[dict[str, Any]]) -> bool:
    """The same calls, in any order."""
    if not calls or len(calls) != len(truth):
        return len(calls) == len(truth)
    name, arguments = calls[0]
    return any(
        wanted.replace(".", "_") == name
        and fits(arguments, allowed)
        and is_right(calls[1:], truth[:i] + truth[i + 1 :])
        for i, call in enumerate(truth)
        for wanted, allowed in call.items()
    )


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


async def attempt(row: dict[str, Any], configuration: str, model: Model) -> dict[str, Any]:
    agent = Agent(
        Unconstrained(model) if configuration == "unconstrained" else model,
        tools=map(Function, row["function"]),
        pattern="route" if configuration == "route" else call_at_once,
        settings=Settings(temperature=0, max_output_tokens=300),
        store=":memory:",
    )
    task = await agent.tasks.start(row["question"][0][-1]["content"])
    running = asyncio.create_task(agent.tasks.resume(task.id))
    # Only the first decision counts, so there is no second try after an invalid call.
    async for event in agent.tasks.events(task.id):
        if event.kind == "call_proposed" or (event.kind == "step_started" and event.label == "respond"):
            break
    running.cancel()
    await asyncio.wait([running])
    task = await agent.tasks.get(task.id)
    if task.stop_reason == "model_error":
        raise SystemExit(task.detail)
    calls = [(call.tool, call.arguments) for call in task.calls]
    return {
        "calls": calls,
        "scores": task.notes.get("scores 1"),
        "asked": bool(task.questions),
        "model": model.name,
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", type=int, default=25)
    parser.add_argument("--split", choices=("report", "tune"), default="report")
    parser.add_argument("--configurations", default="route,no-abstention,unconstrained")
    parser.add_argument("--categories", default=",".join(CATEGORIES))
    parser.add_argument("--model", default="local")
    parser.add_argument("--results", type=Path)
    options = parser.parse_args()
    local = {"slots": SLOTS, "context_window": 4096} if options.model.startswith("local") else {}
    model, configurations = resolve_model(options.model, **local), options.configurations.split(",")
    await model.prepare()
    model = Remembering(model)
    done = {(r["id"], r["configuration"]): r for r in (read(options.results) if options.results else [])}
    slots = asyncio.Semaphore(SLOTS)

    async def complete(row: dict[str, Any]) -> None:
        async with slots:
            for name in [name for name in configurations if (row["id"], name) not in done]:
                result = {"id": row["id"], "configuration": name, **await attempt(row, name, model)}
                done[row["id"], name] = result
                if options.results:
                    with options.results.open("a") as file:
                        print(json.dumps(result), file=file)

    for category in options.categories.split(","):
        if not (rows := read(options.data / f"{category}.jsonl")):
            parser.error(f"{options.data} has no {category}.jsonl")
        truths = {row["id"]: row["ground_truth"] for row in read(options.data / f"{category}.answers.jsonl")}
        random.Random(0).shuffle(rows)
        rows = rows[: options.cases] if options.split == "report" else rows[-options.cases :]
        await asyncio.gather(*map(complete, rows))
        for name in configurations:
            right = sum(is_right(done[row["id"], name]["calls"], truths.get(row["id"], [])) for row in rows)
            low, high = wilson(right / len(rows), len(rows))
            print(f"{category:14} {name:14} {right:3} of {len(rows)}  ({low:.0%} to {high:.0%})", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
