"""The JSON in which a prompted model makes calls: its schema, and reading it back."""

from collections.abc import Sequence

from pydantic_core import from_json

from remit.core.messages import ToolCall
from remit.core.model import Reply
from remit.core.tool import Signature
from remit.core.values import Json

MAX_CALLS = 8


def calls_schema(tools: Sequence[Signature]) -> dict[str, Json]:
    definitions: dict[str, Json] = {}
    options = []
    for tool in tools:
        arguments = _prefix_references(tool.parameters, tool.name)
        definitions |= {f"{tool.name}.{name}": schema for name, schema in arguments.pop("$defs", {}).items()}
        closed = {"additionalProperties": False, **arguments}
        options.append(_record(name={"const": tool.name}, arguments=closed))
    calls = {"type": "array", "items": {"anyOf": options}, "minItems": 1, "maxItems": MAX_CALLS}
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


def read_calls(reply: Reply) -> tuple[ToolCall, ...] | None:
    """None if the reply is not calls at all."""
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
