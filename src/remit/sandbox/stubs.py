"""Python stubs for tools: the functions that sandboxed code calls, and their signatures for the model."""

import ast
import builtins
import keyword
import re
import warnings
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from remit.core.tool import ToolSpec
from remit.core.values import Json

ANSWER, QUESTION, MISCALL = "<answer>", "<question>", "<miscall>"
"""Requests that are not calls. No tool can have such a name."""

# Values leave the sandbox as text, so that the cost of writing one out falls under the sandbox's limits.
# The aliases keep this working after a snippet has named a variable `list` or `json`.
_PRELUDE = f"""
import json as _json
_list, _str, _print, _repr, _TypeError, _unset = list, str, print, repr, TypeError, []
ToolError = RuntimeError  # Monty cannot subclass an exception.

def _plain(value):
    try:
        return _list(value)
    except TypeError:
        return _str(value)

def _request(name, arguments):
    given = {{key: value for key, value in arguments.items() if value is not _unset}}
    reply = _json.loads(_host(_json.dumps({{"name": name, "arguments": given}}, default=_plain)))
    if reply["error"] is not None:
        raise ToolError(reply["error"])
    return reply["value"]

def _effect(name, function):
    def call(*arguments, **keywords):
        try:
            return function(*arguments, **keywords)
        except _TypeError as error:  # The code may catch it, and go on as if the effect had been made.
            _request({MISCALL!r}, {{"value": name}})
            raise error
    return call

def _show(value):
    if value is not None:
        _print(_repr(value))

def final_answer(value):
    _request({ANSWER!r}, {{"value": value}})

def ask_user(question):
    return _request({QUESTION!r}, {{"value": question}})
"""
_RESERVED = frozenset({"final_answer", "ask_user", "ToolError", *dir(builtins)})
_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_MAX_DEPTH = 4


def prelude(tools: Iterable[ToolSpec], watched: Container[str] = ()) -> str:
    """What runs before the first snippet. It needs one function from the interpreter: `_host`.

    A call of a `watched` tool that does not fit its signature is reported with MISCALL.
    """
    functions = list(_functions(tools))
    wrapped = (f"{f.name} = _effect({f.tool.name!a}, {f.name})" for f in functions if f.tool.name in watched)
    return "\n".join([_PRELUDE, *(function.definition() for function in functions), *wrapped])


def signatures(tools: Iterable[ToolSpec]) -> str:
    return "\n".join(function.signature() for function in _functions(tools))


def showing_last_value(code: str) -> str:
    """The code, changed to print the value of its last expression. Lines keep their numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return code  # The sandbox will say what is wrong with it.
    if not isinstance(last, ast.Expr):
        return code
    source = code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return f"{source[:start].decode()}_ = {source[start:].decode()}\n_show(_)"


@dataclass(frozen=True)
class _Parameter:
    name: str
    key: str
    schema: dict[str, Json]
    required: bool


@dataclass(frozen=True)
class _Function:
    name: str
    tool: ToolSpec
    parameters: list[_Parameter]

    @property
    def takes_more(self) -> bool:
        return bool(self.tool.parameters.get("additionalProperties"))

    def definition(self) -> str:
        names = [p.name if p.required else f"{p.name}=_unset" for p in self.parameters]
        pairs = [f"{p.key!a}: {p.name}" for p in self.parameters]
        more = ["**_more"] if self.takes_more else []
        return (
            f"def {self.name}({', '.join(names + more)}):\n"
            f"    return _request({self.tool.name!a}, {{{', '.join(pairs + more)}}})"
        )

    def signature(self) -> str:
        parts, notes = [], [self.tool.description]
        for parameter in self.parameters:
            schema = parameter.schema
            default = repr(schema["default"]) if "default" in schema else "..."
            part = f"{parameter.name}: {_hint(schema, self.tool.parameters)}"
            parts.append(part if parameter.required else f"{part} = {default}")
            if description := schema.get("description"):
                notes.append(f"{parameter.name}: {description}")
        parts += ["**more"] if self.takes_more else []
        returns = f" -> {_hint(self.tool.returns, self.tool.returns)}" if self.tool.returns else ""
        comment = " ".join(" ".join(notes).split())
        return f"{self.name}({', '.join(parts)}){returns}" + (f"  # {comment}" if comment else "")


def _functions(tools: Iterable[ToolSpec]) -> Iterator[_Function]:
    by_name = {tool.name: tool for tool in tools}
    for key, name in _identifiers(by_name, _RESERVED).items():
        schema = by_name[key].parameters
        properties, required = schema.get("properties", {}), schema.get("required", ())
        parameters = [
            _Parameter(
                alias, own, properties[own] if isinstance(properties[own], dict) else {}, own in required
            )
            for own, alias in _identifiers(properties).items()
        ]
        yield _Function(name, by_name[key], sorted(parameters, key=lambda parameter: not parameter.required))


def _identifiers(names: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """A distinct identifier for each name, in order. A name that is one already has first claim to it."""
    wanted = {name: re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_") for name in names}
    taken = {*reserved, *keyword.kwlist}
    for name in sorted(wanted, key=lambda name: wanted[name] != name):
        identifier = wanted[name] if wanted[name][:1].isalpha() else f"x{wanted[name]}"
        while identifier in taken:
            identifier += "_"
        taken.add(identifier)
        wanted[name] = identifier
    return wanted


def _hint(schema: Json, root: dict[str, Json], depth: int = 0) -> str:
    """A JSON Schema, roughly as a type hint. An object shows its keys, since code has to spell them."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return "Any"

    def inner(part: Json) -> str:
        return _hint(part, root, depth + 1)

    match schema:
        case {"$ref": str(reference)}:
            return inner(root.get("$defs", {}).get(reference.removeprefix("#/$defs/")))
        case {"const": value}:
            return repr(value)
        case {"enum": [*values]}:
            return " | ".join(map(repr, values))
        case {"anyOf": [*choices]} | {"oneOf": [*choices]}:
            return " | ".join(dict.fromkeys(map(inner, choices)))
        case {"type": [*kinds]}:
            return " | ".join(inner(schema | {"type": kind}) for kind in kinds)
        case {"type": "array"}:
            return f"list[{inner(schema['items'])}]" if schema.get("items") else "list"
        case {"properties": {"type": {"const": "media"}}}:
            return "str"  # Code gets a line about it, and the model is shown the thing itself.
        case {"type": "object"}:
            fields = [f"{key!r}: {inner(part)}" for key, part in schema.get("properties", {}).items()]
            return f"{{{', '.join(fields)}}}" if fields else "dict"
        case _:
            return _TYPES.get(str(schema.get("type")), "Any")
