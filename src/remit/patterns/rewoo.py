"""ReWOO (Xu et al., 2023): plan every call up front, gather the evidence, then answer once."""

import re
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import lru_cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, create_model, model_validator
from pydantic_core import from_json

from remit.core.batch import Batch
from remit.core.budget import Budget
from remit.core.messages import Media, Message, Text, ToolCall
from remit.core.signatures import shape_of
from remit.core.tool import FIND_TOOLS, ToolSpec
from remit.core.values import Json, as_text, map_strings
from remit.patterns.decorator import pattern
from remit.patterns.direct import respond
from remit.patterns.react import act_until_answered, toolbox
from remit.runtime.episode import Episode, Result
from remit.runtime.interrupts import GiveUp
from remit.runtime.model_requests.tool_media import as_data

LLM = "llm"
PLAN = Message.instruction(
    "Plan all the calls that the request needs, before any is made. Their results are named #E1, #E2 and so "
    'on, in order. An argument can use a result, as "#E1", or a field of it, as "#E1.total". '
    f'The tool "{LLM}" takes a "prompt", and can pick a value out of a result that the prompt names.'
)
SEARCH = Message.instruction(
    f"Which tools that are not shown may the request need? Give a query to {FIND_TOOLS} for each, or none."
)
SOLVE = Message.instruction("Answer the request from the evidence above. Say so if something failed.")
_KEY = re.compile(r"\.([\w-]+)|\[\\?[\"']?([^\[\]\"'\\]+)\\?[\"']?\]")
"""As `.total`, `[0]` or `["total"]`, whose quotes are escaped in the JSON of a step's arguments."""
_REFERENCE = re.compile(rf"#(?![\dA-Fa-f]{{6}}\b)E(\d{{1,4}})((?:{_KEY.pattern})*)")  # #E1E1E1 is a colour.


class Searches(BaseModel):
    queries: list[str] = Field(max_length=12)


class Step(BaseModel):
    tool: str
    arguments: dict[str, Any]

    def needs(self) -> set[int]:
        return {int(match[1]) for match in _REFERENCE.finditer(as_text(self.arguments))}


class Plan(BaseModel):
    steps: list[Step]

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        self.waves(effects=set())
        return self

    def fields_of(self, number: int) -> list[str]:
        """Those of this step's result that other steps refer to."""
        found = (match for step in self.steps for match in _REFERENCE.finditer(as_text(step.arguments)))
        return sorted({".".join(_keys(match)) for match in found if int(match[1]) == number and match[2]})

    def waves(self, effects: Set[str], strictly: bool = True) -> list[list[int]]:
        """Step numbers, in groups that can run together. An effect keeps its place in the order."""
        needs = {number: step.needs() for number, step in enumerate(self.steps, 1)}
        if dangling := set().union(*needs.values()) - needs.keys():
            raise ValueError(f"#E{min(dangling)} is used, but the plan has no such step")
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise ValueError(f"the steps {error.args[1]} wait for each other") from None
        wave: dict[int, int] = {}
        floor = 0
        while len(wave) < len(needs):
            number = min(n for n in needs if n not in wave and (strictly or needs[n] <= wave.keys()))
            while unmet := needs[number] - wave.keys():  # What it needs goes first, and nothing else does.
                number = min(unmet)
            wave[number] = max([floor, *(wave[need] + 1 for need in needs[number])])
            if self.steps[number - 1].tool in effects:
                floor = wave[number] = max(wave.values())
        return [[n for n in wave if wave[n] == index] for index in sorted(set(wave.values()))]


def _keys(reference: re.Match[str]) -> list[str]:
    return [dotted or bracketed for dotted, bracketed in _KEY.findall(reference[2])]


def bind(arguments: Json, evidence: Mapping[int, Json]) -> Json:
    """A reference alone becomes the value itself; inside other text, its text. Raises LookupError."""

    def value(match: re.Match[str]) -> Json:
        try:
            found = evidence[int(match[1])]
            for key in _keys(match):
                found = found[int(key)] if isinstance(found, list) else found[key]
        except (LookupError, TypeError, ValueError):
            raise LookupError(f"{match[0]} has no value") from None
        return found

    def substitute(text: str) -> Json:
        whole = _REFERENCE.fullmatch(text.strip())
        return value(whole) if whole else _REFERENCE.sub(lambda match: as_text(value(match)), text)

    if isinstance(arguments, dict):
        return {key: bind(item, evidence) for key, item in arguments.items()}
    return (
        [bind(item, evidence) for item in arguments]
        if isinstance(arguments, list)
        else map_strings(arguments, substitute)
    )


@pattern("rewoo", version=1, budget=Budget(max_steps=20))
async def rewoo(episode: Episode, *, max_plan_steps: PositiveInt = 12) -> str:
    """Plan every call up front, run independent ones together, then answer once."""
    planning: dict[str, Any] = {"tools": episode.tools, "tool_choice": "none", "role": "reasoning"}
    episode.begin_planning()
    searched = await _search(episode, planning) if episode.format > 1 else []
    tools = {tool.name: tool for tool in (*episode.tools, *episode.found)}
    shape = _plan_type((*tools, LLM), max_plan_steps)
    asked = [*episode.opening(), *searched, *_result_shapes(tools), PLAN]
    plan = await episode.ask_for(shape, asked, label="plan", **planning)
    if episode.format > 1 and tools and all(step.tool not in tools for step in plan.steps):
        # With no evidence to go by, a solver could only claim that the work is done.
        episode.set_plan([])
        return await act_until_answered(episode, episode.opening(), toolbox(episode))
    titles = {n: f"#E{n} = {step.tool} {as_text(step.arguments)}" for n, step in enumerate(plan.steps, 1)}
    episode.set_plan(list(titles.values()))

    read = _parsed if episode.format > 1 else lambda value: value
    evidence: dict[int, Json] = {}
    faults: list[str] = []
    texts: dict[int, str] = {}
    media: dict[int, tuple[Media, ...]] = {}
    effects, batch = {name for name, tool in tools.items() if tool.effect != "read"}, Batch()

    async def make(calls: dict[int, ToolCall]) -> dict[int, Result]:
        return dict(zip(calls, await episode.call_all(calls.values(), batch=batch), strict=True))

    for wave in plan.waves(effects, strictly=episode.format > 1):
        calls: dict[int, ToolCall] = {}
        prompts: dict[int, ToolCall] = {}
        results: dict[int, Result] = {}
        for number in wave:
            step = plan.steps[number - 1]
            try:
                call = ToolCall(name=step.tool, arguments=bind(step.arguments, evidence))
                (calls if call.name in tools else prompts)[number] = call
            except LookupError as error:
                texts[number] = f"Not run: {error}."
                if step.needs() <= evidence.keys():
                    faults.append(f"Step {number} was not run: {error}.")
                if step.tool in tools and tools[step.tool].changes_things:
                    results, calls = results | await make(calls), {}
                    batch.skip(step.tool)
        results |= await make(calls)
        texts |= {number: result.text for number, result in results.items()}
        media |= {number: result.media for number, result in results.items()}
        evidence |= {n: r.value for n, r in results.items() if r.succeeded or r.value is not None}
        evidence |= {n: read(evidence[n]) for n in results if n in evidence and plan.fields_of(n)}
        faults += [
            f"Step {n} was not run: {r.text}"
            for n, r in results.items()
            if r.error and r.error.code == "invalid_parameters"
        ]
        if any(result.error and result.error.code == "rejected" for result in results.values()):
            break  # A person has turned this plan down, and the rest of it was made on the same assumptions.
        if prompts:
            seen = {
                n: [m for k in sorted(plan.steps[n - 1].needs()) for m in media.get(k, ())] for n in prompts
            }
            replies = await episode.parallel(
                partial(_consult, call=prompts[n], media=seen[n], fields=plan.fields_of(n)) for n in prompts
            )
            texts.update(zip(prompts, replies, strict=True))
            evidence |= {n: read(texts[n]) for n in prompts if texts[n] or episode.format == 1}
            faults += [f"Step {n} gave no value." for n in prompts if n not in evidence]
        episode.progress(len(texts), len(titles))

    gathered = [
        as_data(f"{title}\n{texts.get(n, 'Not run.')}", None, media.get(n, ())) for n, title in titles.items()
    ]
    answer = await respond(episode, [*episode.opening(), *gathered, SOLVE])
    if faults and episode.format > 1:  # The plan was at fault, and not the world. No answer makes up for it.
        raise GiveUp(f"The plan could not be carried out. {faults[0]}")
    return answer


def _result_shapes(tools: Mapping[str, ToolSpec]) -> list[Message]:
    """Without them, a planner has to guess the fields that it refers to."""
    shapes = {name: shape_of(tool.returns) for name, tool in tools.items() if tool.returns}
    lines = [f"{name} gives {shape}" for name, shape in shapes.items() if shape != "string"]
    return [Message.data("\n".join(lines), "tool", "results")] if lines else []


def _parsed(value: Json) -> Json:
    """The object or list that a text holds as JSON. Anything else stays as it is, such as "007"."""
    with suppress(ValueError):
        text = value.strip().removeprefix("```json").strip("`") if isinstance(value, str) else ""
        if isinstance(found := from_json(text, allow_inf_nan=False), dict | list):
            return found
    return value


async def _search(episode: Episode, planning: dict[str, Any]) -> list[Message]:
    """A plan cannot wait for a search, so with too many tools to show, that comes first."""
    if all(tool.name != FIND_TOOLS for tool in episode.tools):
        return []
    wanted = await episode.ask_for(Searches, [*episode.opening(), SEARCH], label="search", **planning)
    results = await episode.call_all(
        ToolCall(name=FIND_TOOLS, arguments={"query": q}) for q in wanted.queries
    )
    return [Message.data(result.text, "tool", FIND_TOOLS) for result in results]


@lru_cache(maxsize=64)
def _plan_type(tools: tuple[str, ...], most: int) -> type[Plan]:
    names: Any = Literal[tools]
    step: Any = create_model("Step", __base__=Step, tool=names)
    return create_model("Plan", __base__=Plan, steps=(list[step], Field(max_length=most)))


async def _consult(episode: Episode, call: ToolCall, media: list[Media], fields: list[str]) -> str:
    words = Text(text="\n".join(map(as_text, call.arguments.values())), origin="model")
    prompt = Message(role="user", parts=(words, *media))
    form = f"JSON alone, which has: {', '.join(fields)}" if fields else "the value alone"
    reply = await episode.ask([prompt], instructions=f"Reply with {form}.", role="fast", label=LLM)
    return reply.text.strip() if reply.finish == "stop" or episode.format == 1 else ""
