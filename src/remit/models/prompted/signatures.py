"""Tools in few tokens. A small model reads a signature better, and several times faster, than a schema."""

from remit.core.tool import Signature
from remit.core.values import Json, as_text

_DEPTH = 4


def describe(tool: Signature) -> str:
    schema, definitions = tool.parameters, tool.parameters.get("$defs", {})
    lines = [f"- {tool.name}({_fields(schema, definitions, 0)}): {' '.join(tool.description.split())}"]
    for name, field in schema.get("properties", {}).items():
        if isinstance(field, dict) and field.get("description"):
            lines.append(f"    {name}: {' '.join(str(field['description']).split())}")
    return "\n".join(lines).removesuffix(": ")


def _fields(schema: dict[str, Json], definitions: dict[str, Json], depth: int) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(field, definitions, depth + 1)}"
        for name, field in schema.get("properties", {}).items()
    )


def _type(schema: Json, definitions: dict[str, Json], depth: int) -> str:
    if not isinstance(schema, dict) or depth > _DEPTH:
        return "any"
    match schema:
        case {"$ref": str(reference)}:
            target = definitions.get(reference.rpartition("/")[2])
            is_alias = isinstance(target, dict) and "$ref" in target  # Aliases may go round in a circle.
            return _type(target, definitions, depth + is_alias)
        case {"enum": list(values)}:
            return " | ".join(map(_literal, values))
        case {"const": value}:
            return _literal(value)
        case {"anyOf": list(options)} | {"oneOf": list(options)}:
            return " | ".join(_type(option, definitions, depth + 1) for option in options)
        case {"type": "array", "items": items}:
            return f"list[{_type(items, definitions, depth + 1)}]"
        case {"properties": dict(fields)} if fields:
            return f"{{{_fields(schema, definitions, depth)}}}"
        case {"type": list(kinds)}:
            return " | ".join(map(str, kinds))
        case _:
            return str(schema.get("format") or schema.get("type") or "any")


def _literal(value: Json) -> str:
    return as_text([value])[1:-1]
