"""Function calling on BFCL v4, through remit's patterns as they are shipped.

    python -m benchmarks.bfcl DATA [--patterns react,route] [--categories ...] [--results FILE]

DATA holds simple_python, multiple, parallel and irrelevance as NAME.jsonl, and the first three's possible
answers as NAME.answers.jsonl, from https://github.com/ShishirPatil/gorilla. --results makes a run resumable.

Only the model's first decision counts: the calls that it proposes, with no second try after an invalid one.
"""

import asyncio
import json
import re
from pathlib import Path
from typing import Any

import jsonschema_rs

from benchmarks.real_model import gain, model_for, parser_for, score, split
from remit import Agent, Budget, Settings
from remit.core.model import Model
from remit.core.tool import Tool, ToolSpec

CATEGORIES = ("simple_python", "multiple", "parallel", "irrelevance")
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


async def attempt(row: dict[str, Any], pattern: str, model: Model) -> dict[str, Any]:
    agent = Agent(
        model,
        tools=map(Function, row["function"]),
        pattern=pattern,
        settings=Settings(temperature=0, max_output_tokens=400),
        budget=Budget(max_seconds=86_400),
        store=":memory:",
    )
    task = await agent.tasks.start(row["question"][0][-1]["content"])
    running = asyncio.create_task(agent.tasks.resume(task.id))
    has_decided = False
    async for event in agent.tasks.events(task.id):
        has_decided |= event.kind == "call_proposed"  # The reply's other calls may still be on their way.
        if event.kind == "step_started" and (has_decided or event.label == "respond"):
            break
    running.cancel()
    await asyncio.wait([running])
    task = await agent.tasks.get(task.id)
    if task.stop_reason == "model_error":
        raise SystemExit(task.detail)
    return {
        "calls": [(call.tool, call.arguments) for call in task.calls],
        "scores": task.notes.get("scores 1"),
        "said": task.answer or task.detail or [item.message for item in task.pending],
        "model": model.name,
    }


async def main() -> None:
    parser = parser_for(__doc__, rows=50)
    parser.add_argument("data", type=Path)
    parser.add_argument("--patterns", default="react,route")
    parser.add_argument("--categories", default=",".join(CATEGORIES))
    parser.add_argument("--results", type=Path)
    options = parser.parse_args()
    model, patterns = model_for(options), options.patterns.split(",")
    done = {(r["id"], r["pattern"]): r for r in (read(options.results) if options.results else [])}
    slots = asyncio.Semaphore(options.slots)

    async def calls_of(row: dict[str, Any], pattern: str) -> list[Any]:
        async with slots:
            if (row["id"], pattern) not in done:
                result = {"id": row["id"], "pattern": pattern, **await attempt(row, pattern, model)}
                done[row["id"], pattern] = result
                if options.results:
                    with options.results.open("a") as file:
                        print(json.dumps(result), file=file)
        return done[row["id"], pattern]["calls"]

    for category in options.categories.split(","):
        if not (rows := split(read(options.data / f"{category}.jsonl"), options)):
            parser.error(f"{options.data} has no {category}.jsonl")
        truths = {row["id"]: row["ground_truth"] for row in read(options.data / f"{category}.answers.jsonl")}
        baseline = None
        for pattern in patterns:
            made = await asyncio.gather(*(calls_of(row, pattern) for row in rows))
            right = [
                is_right(calls, truths.get(row["id"], [])) for row, calls in zip(rows, made, strict=True)
            ]
            print(
                f"{category:14} {pattern:6} {score(right)}",
                gain(right, baseline) if baseline else "",
                flush=True,
            )
            baseline = baseline or right


if __name__ == "__main__":
    asyncio.run(main())
