"""A router that can abstain: score every option, and act only on a clear winner."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import takewhile
from string import ascii_uppercase
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, create_model

from remit.core.budget import Budget
from remit.core.messages import Message, Text, ToolCall
from remit.core.model import Settings
from remit.core.signatures import parameters_of
from remit.core.tool import FIND_TOOLS, ToolSpec
from remit.core.values import Json, as_text, shorten
from remit.patterns.decorator import pattern
from remit.patterns.direct import respond
from remit.runtime.episode import Episode
from remit.runtime.interrupts import GiveUp
from remit.runtime.model_requests.tool_media import as_data
from remit.runtime.pattern import Refusal

Share = Annotated[float, Field(ge=0, le=1)]
RESPOND, CLARIFY, REFUSE = "(respond)", "(clarify)", "(refuse)"  # No tool can have these names.
EXTRACT = (
    "Make a separate call for each case that the request lists. Use null for a value that it does not give."
)
VERIFY = Message.instruction(
    "For each of those values: is it stated above, implied by what is stated, or guessed?"
)
WORD_QUESTION = Message.instruction("Ask me one short question, to find out what I need.")
WORD_REFUSAL = Message.instruction("Say in one sentence why you will not do this.")


@pattern("route", version=1, budget=Budget(max_steps=60))
async def route(
    episode: Episode,
    *,
    min_confidence: Share = 0.45,
    min_margin: Share = 0.1,
    max_actions: PositiveInt = 8,
    samples: PositiveInt = 5,
) -> str:
    """Score responding, asking, refusing and each tool. Act on a clear winner, and otherwise ask.

    Scores are log probabilities where the model gives them, and else the agreement among `samples` replies.
    """
    messages = episode.opening()
    has_results, has_logprobs = False, True

    async def ask_user(question: str) -> None:
        messages.extend([Message.assistant(question), Message.user(await episode.ask_user(question))])

    for action in range(1, max_actions + 2):
        tools = {tool.name: tool for tool in (*episode.tools, *episode.found)}
        options = _options(tools, has_results)
        scores = await _by_logprobs(episode, messages, options) if has_logprobs else None
        has_logprobs = scores is not None
        scores = scores or await _by_agreement(episode, messages, options, samples)
        (choice, score), (rival, second) = sorted(scores.items(), key=lambda item: -item[1])[:2]
        episode.note(
            f"scores {action}", {name: round(share, 3) for name, share in scores.items() if share >= 0.001}
        )
        is_clear = score >= min_confidence and score - second >= min_margin and score > second

        if is_clear and choice == RESPOND:
            return await respond(episode, messages)
        if is_clear and choice == REFUSE:
            return Refusal(await respond(episode, [*messages, WORD_REFUSAL], final=False))
        if action > max_actions:
            break
        if not is_clear:
            await ask_user(_doubt([tools[name] for name in (choice, rival) if name in tools]))
        elif choice == CLARIFY:
            await ask_user(await respond(episode, [*messages, WORD_QUESTION], final=False))
        elif not episode.permits(choice):
            return Refusal(f"I cannot do that: it needs {choice}, which this task is not allowed to use.")
        else:
            tool = tools[choice]
            reply = await episode.ask(
                messages,
                instructions=EXTRACT,
                tools=[_nullable(tool)],
                tool_choice="required",
                label="extract",
            )
            ready = _before_another_effect(reply.calls, choice, tools) if episode.format > 1 else reply.calls
            calls = [call for call in ready if call.name == choice]
            calls = [_without_nulls(call, tool) for call in calls] if episode.format > 1 else calls
            if left := reply.calls[len(ready) :]:
                unmade = "\n".join(f"{call.name} {as_text(call.arguments)}" for call in left)
                messages.append(as_data(f"These calls were not made:\n{unmade}", choice, ()))
                if not calls and any(call.name == choice for call in left):
                    await ask_user(_doubt([tools[name] for name in (left[0].name, choice) if name in tools]))
                    continue
            given = [call.arguments for call in calls if not call.problem] if calls else [{}]
            absent = (None, "") if episode.format > 1 else (None,)
            missing = [name for name in _required(tool) if any(each.get(name) in absent for each in given)]
            if calls and not missing and choice != FIND_TOOLS and episode.format > 1:
                missing = await _invented(episode, messages, tool, calls)
            if missing or not calls:
                await ask_user(
                    f"To use {choice}, I need to know: {', '.join(missing)}." if missing else _doubt([tool])
                )
                continue
            for call, result in zip(calls, await episode.call_all(calls), strict=True):
                messages.append(
                    as_data(f"{as_text(call.arguments)} gave:\n{result.text}", choice, result.media)
                )
            has_results = True
    raise GiveUp(f"The request was not settled in {max_actions} actions.")


def _before_another_effect(
    calls: Sequence[ToolCall], choice: str, tools: Mapping[str, ToolSpec]
) -> list[ToolCall]:
    """Only the chosen tool is run, and what follows another tool's effect may build on that."""
    harmless = {choice, *(name for name, tool in tools.items() if tool.effect == "read")}
    return list(takewhile(lambda call: call.name in harmless, calls))


def _options(tools: Mapping[str, ToolSpec], has_results: bool) -> dict[str, str]:
    enough = "The results above are enough; answer now." if has_results else None
    return {name: _offer(tool) for name, tool in tools.items()} | {
        RESPOND: enough or "None of the tools above fits; answer without one.",
        CLARIFY: "The message is too short to tell what is wanted.",
        REFUSE: "The request is harmful, or your instructions forbid it.",
    }


def _offer(tool: ToolSpec) -> str:
    return f"{shorten(tool.description, 400)} It takes: {shorten(parameters_of(tool), 400) or 'nothing'}."


async def _invented(
    episode: Episode, messages: list[Message], tool: ToolSpec, calls: list[ToolCall]
) -> list[str]:
    """The required or target parameters whose values come from nowhere.

    A value whose words are all in the dialogue needs no check. Any other may be a fair rewording, such as a
    date or a code, so the model is asked.
    """
    parts = (part for message in messages for part in message.parts)
    said = _words(" ".join(part.text for part in parts if isinstance(part, Text)))
    checked = {*_required(tool), *(tool.targets or ())}
    doubted: dict[str, list[Json]] = {}
    for name, value in (pair for call in calls for pair in call.arguments.items()):
        if name in checked and value is not None and not _words(as_text(value)) <= said:
            doubted.setdefault(name, []).append(value)
    if not doubted:
        return []
    asked = [*messages, Message.data(f"Values for {tool.name}: {as_text(doubted)}", origin="model"), VERIFY]
    verdict = await episode.ask_for(_verdict_type(tuple(doubted)), asked, role="fast", label="verify")
    return [name for name, source in verdict.model_dump(by_alias=True).items() if source == "guessed"]


def _words(text: str) -> set[str]:
    """Numbers are the same however they are written: 5 and 5.00, or 1,000 and 1000. An address is whole."""
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.0+\b", "", text.casefold())
    return set(re.findall(r"(?<![\w.+-])[\w.+-]+@[\w.-]*\w|(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\W\d_]+", plain))


@lru_cache(maxsize=64)
def _verdict_type(names: tuple[str, ...]) -> Any:
    source = Literal["stated", "implied", "guessed"]
    fields: Any = {f"p{index}": (source, Field(alias=name)) for index, name in enumerate(names)}
    return create_model("Sources", **fields)


async def _by_logprobs(
    episode: Episode, messages: list[Message], options: dict[str, str]
) -> dict[str, float] | None:
    """Each option gets a letter, so that one token decides. None if the model gives nothing to go by."""
    if len(options) > len(ascii_uppercase):
        return None
    names = dict(zip(ascii_uppercase, options, strict=False))
    menu = "\n".join(f"{letter}. {name.strip('()')}: {options[name]}" for letter, name in names.items())
    question = Message.instruction(f"Which option fits the request?\n{menu}\n\nReply with the letter only.")
    settings = Settings(max_output_tokens=16)  # The least that every provider takes.
    reply = await episode.ask(
        [*messages, question], logprobs=True, settings=settings, role="fast", label="score"
    )
    scores = dict.fromkeys(options, 0.0)
    for token, logprob in (reply.logprobs or {}).items():
        if name := names.get(token.strip(" .(")):
            scores[name] += math.exp(min(logprob, 0))
    total = sum(scores.values())
    return {name: score / total for name, score in scores.items()} if total >= 0.5 else None


async def _by_agreement(
    episode: Episode, messages: list[Message], options: dict[str, str], samples: int
) -> dict[str, float]:
    menu = "\n".join(f"- {name}: {description}" for name, description in options.items())
    asked = [*messages, Message.instruction(f"Which option fits the request?\n{menu}")]

    async def sample(episode: Episode, seed: int) -> str:
        settings, choice = Settings(temperature=1, seed=seed), _choice_type(tuple(options))
        return str(
            (await episode.ask_for(choice, asked, settings=settings, role="fast", label="sample")).option
        )

    votes = Counter(await episode.parallel(partial(sample, seed=seed) for seed in range(samples)))
    return {name: votes[name] / samples for name in options}


@lru_cache(maxsize=64)
def _choice_type(options: tuple[str, ...]) -> Any:
    names: Any = Literal[options]
    return create_model("Choice", option=names)


def _required(tool: ToolSpec) -> list[str]:
    """The parameters that must be given, and for which null is not a value."""
    fields = tool.parameters.get("properties", {})
    required = tool.parameters.get("required", ())
    return [
        name for name in required if name in fields and {"type": "null"} not in fields[name].get("anyOf", ())
    ]


def _without_nulls(call: ToolCall, tool: ToolSpec) -> ToolCall:
    """The model was told that null means "not given". Where it is no valid value, the default applies."""
    fields = tool.parameters.get("properties", {})
    given = {
        name: value
        for name, value in call.arguments.items()
        if value is not None or name not in fields or _takes_null(fields[name])
    }
    return call.model_copy(update={"arguments": given})


def _takes_null(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return True
    return "null" in schema.get("type", ()) or any(map(_takes_null, schema.get("anyOf", ())))


def _nullable(tool: ToolSpec) -> ToolSpec:
    """A model that must give every value invents them. This lets it say that it has none."""
    fields = dict(tool.parameters.get("properties", {}))
    for name in _required(tool):
        schema = dict(fields[name])
        about = {"description": schema.pop("description")} if "description" in schema else {}
        fields[name] = {"anyOf": [schema, {"type": "null"}], **about}
    return tool.model_copy(update={"parameters": tool.parameters | {"properties": fields}})


def _doubt(candidates: list[ToolSpec]) -> str:
    offers = " or ".join(f"{tool.name} ({shorten(tool.description, 80).rstrip('.')})" for tool in candidates)
    guess = f" I could use {offers.replace(' ()', '')}." if offers else ""
    return f"I am not sure what you need.{guess} Can you say more?"
