"""Tools for a model that has no tool calling of its own.

The tools go into the system prompt, and the reply is constrained to their schemas. Choosing calls and
wording the answer are separate requests, since a small model answers badly from inside JSON.
The second request extends the first, so a server's prompt cache serves nearly all of it.
"""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from pydantic_core import from_json

from remit.core.messages import Media, Message, Part, Text, ToolCall, ToolResult
from remit.core.model import OnDelta, Reply, Request
from remit.core.tool import Signature
from remit.core.values import Json, as_text

Send: TypeAlias = Callable[[Request, OnDelta | None], Awaitable[Reply]]
MAX_CALLS = 8

_HOW_TO_CALL = """You have these tools:
{tools}

To use tools, reply with JSON: {{"calls": [{{"name": "...", "arguments": {{...}}}}]}}
When you need no tool, or the results so far are enough to answer, reply: {{"calls": []}}"""
_ANSWER_NOW = "Now reply to my request in plain words, using the results above if there are any.\n\n{request}"


async def complete_prompted(request: Request, on_delta: OnDelta | None, send: Send) -> Reply:
    """Serve the request through `send`, which is never given tools, calls or results."""
    messages = [message.derived(_as_plain_text, _as_plain_text) for message in request.messages]
    if not request.tools:
        return await send(replace(request, messages=_alternating(messages)), on_delta)
    guide = _HOW_TO_CALL.format(tools="\n".join(map(_describe, request.tools)))
    plain = replace(
        request,
        messages=_alternating(messages),
        instructions=f"{request.instructions}\n\n{guide}".lstrip(),
        tools=(),
        tool_choice="auto",
    )
    if request.tool_choice == "none":
        return await send(plain, on_delta)

    schema = _calls_schema(request.tools, at_least=int(request.tool_choice == "required"))
    choice = await send(replace(plain, schema=schema), None)
    calls = _read_calls(choice)
    if calls is None:  # The server ignored the schema, and the model simply answered.
        if on_delta:
            on_delta("text", choice.text)
        return choice
    if calls:
        return choice.model_copy(update={"message": Message(role="assistant", parts=calls)})

    prompt = Message.user(_ANSWER_NOW.format(request=_latest_request(request.messages)))
    answer = await send(replace(plain, messages=[*plain.messages, _calls_message(()), prompt]), on_delta)
    tokens = choice.tokens + answer.tokens if choice.tokens and answer.tokens else None
    return answer.model_copy(update={"tokens": tokens})


def _describe(tool: Signature) -> str:
    parameters = {
        key: value for key, value in tool.parameters.items() if key in ("$defs", "required") and value
    }
    entry = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters.get("properties", {}),
    }
    return as_text(entry | parameters)


def _calls_schema(tools: Sequence[Signature], at_least: int) -> dict[str, Json]:
    definitions: dict[str, Json] = {}
    options = []
    for tool in tools:
        arguments = _prefix_references(tool.parameters, tool.name)
        definitions |= {f"{tool.name}.{name}": schema for name, schema in arguments.pop("$defs", {}).items()}
        closed = {"additionalProperties": False, **arguments}
        options.append(_record(name={"const": tool.name}, arguments=closed))
    calls = {"type": "array", "items": {"anyOf": options}, "minItems": at_least, "maxItems": MAX_CALLS}
    return _record(calls=calls) | ({"$defs": definitions} if definitions else {})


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


def _read_calls(reply: Reply) -> tuple[ToolCall, ...] | None:
    text = reply.text.strip().removeprefix("```json").strip("`\n ")
    if not text.startswith(("{", "[")):
        return None
    cut_off = reply.finish == "length"
    try:
        parsed = from_json(text, allow_partial=cut_off, allow_inf_nan=False)
    except ValueError:
        return (ToolCall(name="unreadable", problem="The reply was not valid JSON."),)
    items = (
        parsed.get("calls", [parsed] if "name" in parsed or cut_off else None)
        if isinstance(parsed, dict)
        else parsed
    )
    if not isinstance(items, list):
        return None
    return tuple(_read_call(item, cut_off) for item in items or [{}] * cut_off)


def _read_call(item: Json, cut_off: bool) -> ToolCall:
    fields = item if isinstance(item, dict) else {}
    name, arguments = str(fields.get("name") or "unreadable"), fields.get("arguments") or {}
    if cut_off:
        return ToolCall(name=name, problem="The reply was cut off by the output limit. Make it shorter.")
    if not isinstance(arguments, dict):
        return ToolCall(name=name, problem="The arguments must be a JSON object.")
    return ToolCall(name=name, arguments=arguments)


def _calls_message(calls: Sequence[ToolCall]) -> Message:
    listed = [{"name": call.name, "arguments": call.arguments} for call in calls]
    return Message.assistant(json.dumps({"calls": listed}, ensure_ascii=False))


def _as_plain_text(message: Message) -> Message:
    if message.calls:
        return _calls_message(message.calls)
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolResult):
            name = "".join(character for character in part.name if character.isalnum() or character in "_-")
            parts.append(
                Text(text=f'<tool_output source="{name}">\n{part.text}\n</tool_output>', origin="tool")
            )
        elif isinstance(part, Text | Media):
            parts.append(part)
    return Message(role="assistant" if message.role == "assistant" else "user", parts=tuple(parts))


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Many chat templates refuse two turns of one role in a row."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role:
            merged[-1] = Message(
                role=message.role, parts=(*merged[-1].parts, Text(text="\n"), *message.parts)
            )
        else:
            merged.append(message)
    return merged


def _latest_request(messages: Sequence[Message]) -> str:
    parts = (part for message in reversed(messages) for part in message.parts)
    return next((part.text for part in parts if isinstance(part, Text) and part.origin == "user"), "")[-2000:]
