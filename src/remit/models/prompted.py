"""Tools for a model whose server has no tool calling.

The tools go into the system prompt, and calls are read from between `<tool_call>` tags, which most open
models were trained on. The model writes freely, since a grammar forces it off the tokens that it knows. Only
if a call is due and none can be read is it asked again, with the reply constrained to the tools' schemas.
"""

import json
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeAlias

from remit.core.messages import Media, Message, Part, Reasoning, Text, ToolCall, ToolResult, derived
from remit.core.model import Channel, OnDelta, Reply, Request, Settings
from remit.core.signatures import describe
from remit.core.tool import READ_ON, Signature, ToolSpec, WayOut
from remit.core.values import Json, shorten
from remit.models.arguments import read_call, recover_calls
from remit.models.profiles import Profile
from remit.models.reader import added_up

Send: TypeAlias = Callable[[Request, OnDelta | None], Awaitable[Reply]]

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_BETWEEN = re.compile(rf"(?:[\s,]|{_OPEN}|{_CLOSE})*")
_GUIDE = """\
### Tools

You may call one or more of these functions:
<tools>
{}
</tools>

Write each call as JSON between tags:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>"""
_DONE = Signature(
    name="final_answer",
    description="Answer in words, when none of the other functions does what is asked.",
    parameters={"type": "object", "properties": {}},
)
_WHAT_NEXT = (
    'My request was: "{}"\nIf the results answer it, or all of it is done, call final_answer. '
    "Otherwise make the next call, with values from the results."
)
# A small model heeds only the latest words, so the agent's instructions are said again.
_ANSWER_NOW = (
    "Using the results above, reply to my request, with no more calls: {}\n\nKeep to your instructions: {}"
)
_CITE = (
    "\n\nList the facts that answer it, with their figures, each on a line in this form:\n- <fact> [<cite>]"
)
_CUT_OFF = "The reply was cut off by the output limit. Make it shorter."
_decoder = json.JSONDecoder(strict=False)


async def complete_prompted(
    request: Request, on_delta: OnDelta | None, send: Send, profile: Profile
) -> Reply:
    """Serve the request through `send`, which is never given tools, calls or results."""
    messages = [derived(message, _as_plain_text, _as_plain_text) for message in request.messages]
    bare = replace(request, messages=_joined(messages), tools=(), tool_choice="auto")
    has_tools = any(not isinstance(tool, WayOut) and tool.name != READ_ON for tool in request.tools)
    if not request.tools or (profile.nudges.always_calls and not has_tools):
        reply = await send(bare, on_delta)
        words, calls = read_calls(reply, ())  # A call that was not asked for is still no answer.
        return reply if words or not calls else _saying(reply, "", calls)
    names, spent = {tool.name for tool in request.tools}, list[Reply]()
    has_ways_out = any(isinstance(tool, WayOut) for tool in request.tools)
    may_answer = profile.nudges.always_calls and has_ways_out and not _has_reads(request)
    added = [_DONE] * (may_answer and _DONE.name not in names)
    guided = _with_tools(bare, replace(request, tools=[*added, *request.tools]), profile)
    if request.tool_choice == "none" and (request.schema or request.logprobs):
        return await send(guided, on_delta)

    has_results = request.tool_choice == "auto" and request.messages[-1].role == "tool"
    if profile.nudges.must_choose and has_results and _DONE.name not in names:
        # These words come last, so that all before them stays cached.
        wanted = _last_asked(request)
        asking = _joined([*guided.messages, Message.user(_WHAT_NEXT.format(wanted))])
        choice = replace(guided, messages=asking, schema=call_schema([*request.tools, _DONE]))
        spent.append(await send(choice, None))
        calls = _calls_in(spent[0].text, spent[0].finish != "stop")
        if calls and calls[0].name != _DONE.name and not _is_repeat(calls[0], request):
            return spent[0].model_copy(update={"message": Message(role="assistant", parts=(calls[0],))})
        form = _CITE if not request.schema and _has_passages(request.messages[-1]) else ""
        answer_now = Message.user(_ANSWER_NOW.format(wanted, shorten(request.instructions, 1000)) + form)
        guided = replace(guided, messages=_joined([*guided.messages, answer_now]))
        request = replace(request, tool_choice="none")

    async def ask(asked: Request) -> tuple[str, list[ToolCall]]:
        shown = _UntilCalls(on_delta)
        spent.append(await send(asked, on_delta and shown.take))
        shown.finish()
        return read_calls(spent[-1], {*names, *(tool.name for tool in added)})

    words, written = await ask(replace(guided, schema=None))
    calls = [call for call in written if not (added and call.name == _DONE.name)]
    chose_words = request.tool_choice == "auto" and not calls
    if written and (chose_words or (request.tool_choice == "none" and not words)):
        # Show it the facts alone, with no calls to imitate. That misses the cache.
        facts = [plain for plain, said in zip(messages, request.messages, strict=True) if not said.calls]
        if words and on_delta:
            on_delta("text", "\n\n")
        words, _ = await ask(replace(bare, messages=_joined(facts)))
    is_due = request.tool_choice == "required" or (calls and spent[-1].finish == "stop")
    if request.tool_choice == "none":
        calls = []
    elif is_due and all(call.problem for call in calls):
        spent.append(forced := await send(replace(guided, schema=call_schema(request.tools)), None))
        calls = _calls_in(forced.text, forced.finish != "stop") or calls
    return _saying(added_up(spent), words, calls)


def _saying(reply: Reply, words: str, calls: Sequence[ToolCall]) -> Reply:
    thoughts = (part for part in reply.message.parts if isinstance(part, Reasoning))
    parts = (*thoughts, *[Text(text=words, origin="model")] * bool(words), *calls)
    return reply.model_copy(update={"message": Message(role="assistant", parts=parts)})


def _with_tools(bare: Request, request: Request, profile: Profile) -> Request:
    """In the words of the model's own chat template, if that can list them."""
    nudges, signatures, has_reads = profile.nudges, list(map(describe, request.tools)), _has_reads(request)
    parts, settings = [bare.instructions, "" if has_reads else nudges.system], bare.settings
    if profile.tools_variable:
        own = settings.extra.get("chat_template_kwargs", {}) | {profile.tools_variable: signatures}
        settings = settings.overridden_by(Settings(extra={"chat_template_kwargs": own}))
    else:
        parts.append(_GUIDE.format("\n".join(signatures)))

    # Earlier turns keep their nudge, so that the prompt only grows.
    messages, nudge = list(bare.messages), Text(text=nudges.with_reads, origin="runtime")
    for index, message in enumerate(messages if has_reads and nudge.text else ()):
        is_users = any(isinstance(part, Text) and part.origin == "user" for part in message.parts)
        if is_users and (request.tool_choice != "none" or index < len(messages) - 1):
            messages[index] = Message(role="user", parts=(*message.parts, nudge))
    instructions = "\n\n".join(filter(None, parts))
    return replace(bare, messages=messages, instructions=instructions, settings=settings)


def _has_reads(request: Request) -> bool:
    return any(isinstance(tool, ToolSpec) and tool.effect == "read" for tool in request.tools)


def _last_asked(request: Request) -> str:
    parts = (part for message in reversed(request.messages) for part in message.parts)
    texts = (p.text for p in parts if isinstance(p, Text) and (p.origin == "user" or p.source == "request"))
    return next(texts, "")[-2000:]


def _has_passages(message: Message) -> bool:
    return any(isinstance(part, ToolResult) and '"cite":' in part.text for part in message.parts)


def _is_repeat(call: ToolCall, request: Request) -> bool:
    """A small model that has nothing left to do makes its last call again."""
    last = next((message.calls for message in reversed(request.messages) if message.calls), ())
    return any((each.name, each.arguments) == (call.name, call.arguments) for each in last)


class _UntilCalls:
    """Passes a reply's words on, as far as its first call."""

    def __init__(self, on_delta: OnDelta | None) -> None:
        self._on_delta, self._held = on_delta, ""

    def take(self, channel: Channel, text: str) -> None:
        if channel == "text":
            if self._held == _OPEN:
                return
            text, self._held, _ = (self._held + text).partition(_OPEN)
            if not self._held and (start := text.rfind("<")) >= 0 and _OPEN.startswith(text[start:]):
                text, self._held = text[:start], text[start:]
        if text and self._on_delta:
            self._on_delta(channel, text)

    def finish(self) -> None:
        if self._held not in ("", _OPEN) and self._on_delta:
            self._on_delta("text", self._held)


def read_calls(reply: Reply, names: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The words and the calls. JSON without tags is a call only if the reply holds nothing else."""
    words, tag, rest = reply.text.partition(_OPEN)
    if tag:
        cut_off = reply.finish != "stop"
        return words.strip(), _calls_in(rest, cut_off) or [_unreadable(cut_off)]
    left, calls = recover_calls(words, names)
    return ("", calls) if calls and not left and reply.finish == "stop" else (words, [])


def _calls_in(text: str, cut_off: bool) -> list[ToolCall]:
    """Words after a call end the list: the model wrote them, and any later call, without its result."""
    calls, at = list[ToolCall](), 0
    while (gap := _BETWEEN.match(text, at)) and text.startswith(("{", "["), gap.end()):
        try:
            value, at = _decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return [*calls, _unreadable(cut_off)]
        for item in value if isinstance(value, list) else [value]:
            match item:
                case {"name": str(name), **rest} if name and rest.keys() <= {"arguments", "parameters"}:
                    calls.append(read_call(name, rest.get("arguments", rest.get("parameters"))))
                case _:
                    calls.append(_unreadable(cut_off=False))
    return calls


def _unreadable(cut_off: bool) -> ToolCall:
    problem = _CUT_OFF if cut_off else 'A call must be valid JSON, with a "name" and "arguments".'
    return ToolCall(name="unreadable", problem=problem)


def _as_plain_text(message: Message) -> Message:
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolCall):
            written = json.dumps({"name": part.name, "arguments": part.arguments}, ensure_ascii=False)
            parts.append(Text(text=f"{_OPEN}\n{written}\n{_CLOSE}", origin="model"))
        elif isinstance(part, ToolResult):
            parts.append(Text(text=f"<tool_response>\n{part.text}\n</tool_response>", origin="tool"))
        elif isinstance(part, Text | Media):
            parts.append(part)
    if message.role == "assistant":
        return Message.assistant("\n".join(part.text for part in parts if isinstance(part, Text)))
    return Message(role="user", parts=tuple(parts))


def _joined(messages: Sequence[Message]) -> list[Message]:
    """Many chat templates refuse two turns of one role in a row."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role:
            merged[-1] = Message(role=message.role, parts=(*merged[-1].parts, *message.parts))
        else:
            merged.append(message)
    return merged


def call_schema(tools: Sequence[Signature]) -> dict[str, Json]:
    definitions: dict[str, Json] = {}
    options = []
    for tool in tools:
        arguments = _prefix_references(tool.parameters, tool.name)
        definitions |= {f"{tool.name}.{name}": schema for name, schema in arguments.pop("$defs", {}).items()}
        closed = {"additionalProperties": False, **arguments}
        options.append(_record(name={"const": tool.name}, arguments=closed))
    return {"type": "object", "anyOf": options} | ({"$defs": definitions} if definitions else {})


def _record(**fields: Json) -> dict[str, Json]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _prefix_references(schema: Json, prefix: str) -> Json:
    """The tools share one `$defs`, and two of them may each define an Address."""
    if isinstance(schema, list):
        return [_prefix_references(item, prefix) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.replace("#/$defs/", f"#/$defs/{prefix}.")
        if key == "$ref" and isinstance(value, str)
        else _prefix_references(value, prefix)
        for key, value in schema.items()
    }
