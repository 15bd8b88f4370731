"""The rule Once: what makes two calls the same effect, and where an earlier one can be found."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Context, Decimal
from functools import reduce
from itertools import combinations
from operator import getitem
from typing import Literal, NamedTuple, TypeAlias

from pydantic_core import from_json

from remit.core.messages import Message, ToolCall, ToolResult
from remit.core.tool import ToolSpec
from remit.core.values import Json, as_text, digest, map_strings

Paths: TypeAlias = tuple[tuple[str | int, ...], ...]
TURN_SECONDS = 12 * 3600
"""How long an effect that succeeded counts in the later turns of a conversation."""
_SEALED = re.compile(r"\{\{sealed:[^}]*\}\}")
_PROBLEM = re.compile(r'(?:A person changed the arguments .*\n)?\{"outcome":"(\w+)","error":')


class Identity(NamedTuple):
    """Calls with one `slot` act on the same thing. If their `content` is equal too, they are the same effect.

    Only a write's slot can hold different contents, and there the latest one counts.
    """

    slot: str
    content: str


def identify(tool: ToolSpec, arguments: dict[str, Json], *, in_history: bool = False) -> Identity:
    """`arguments` are normalised. `in_history` ignores sealed values, which only their own task can open."""
    given = _canonical(arguments, tool.parameters)
    if in_history and tool.marks_secrets:
        given = map_strings(given, lambda text: _SEALED.sub("", text))
    if tool.once and any(name in given for name in tool.once):  # With none, it goes by all its arguments.
        return Identity(once_slot(tool, given, tool.once), "")
    if tool.effect == "write" and tool.targets is not None:
        targets = {name: given.get(name) for name in tool.targets}
        return Identity(digest([tool.name, "at", targets], 32), digest(given, 32))
    return Identity(digest([tool.name, given], 32), "")


def once_slot(tool: ToolSpec, given: dict[str, Json], names: Iterable[str]) -> str:
    return digest([tool.name, {name: loosely(given[name]) for name in names if name in given}], 32)


def partial_slots(tool: ToolSpec, arguments: dict[str, Json]) -> list[str]:
    """Those of calls that lack one or two of these `once` arguments, as from before the tool had them."""
    given = _canonical(arguments, tool.parameters)
    names = [name for name in tool.once or () if name in given]
    sizes = range(max(len(names) - 2, 1), len(names))
    return [once_slot(tool, given, some) for size in sizes for some in combinations(names, size)]


def generated(
    proposed: Json, normal: Json, schema: Json, root: Json = None
) -> Iterator[tuple[str | int, ...]]:
    """The paths that validation filled in with a value that the schema does not give as their default."""
    root = root or schema
    if isinstance(proposed, str) and isinstance(normal, dict | list):  # It was sent as JSON in a string.
        with suppress(ValueError):
            proposed = from_json(proposed)
    if isinstance(proposed, list) and isinstance(normal, list) and len(proposed) == len(normal):
        for index, pair in enumerate(zip(proposed, normal, strict=True)):
            yield from ((index, *path) for path in generated(*pair, _shape(schema, root).get("items"), root))
    elif isinstance(proposed, dict) and isinstance(normal, dict):
        fields = _shape(schema, root).get("properties", {})
        renamed = [value for key, value in proposed.items() if key not in normal]
        for key, value in normal.items():
            if key in proposed:
                yield from ((key, *path) for path in generated(proposed[key], value, fields.get(key), root))
            elif isinstance(fields.get(key), dict) and "default" not in fields[key] and value:
                is_given = key in _shape(schema, root).get("required", ()) or value in renamed
                yield from () if is_given else [(key,)]


def unchanged(paths: Paths, before: Json, after: Json) -> Iterator[tuple[str | int, ...]]:
    """Those of the paths at which both hold the same value."""
    for path in paths:
        with suppress(LookupError, TypeError):
            if reduce(getitem, path, before) == reduce(getitem, path, after):
                yield path


def without(arguments: dict[str, Json], paths: Sequence[tuple[str | int, ...]]) -> dict[str, Json]:
    rest: Json = deepcopy(arguments) if paths else arguments
    for *above, key in paths:
        with suppress(LookupError, TypeError):  # A purge has erased the arguments.
            del reduce(lambda inner, step: inner[step], above, rest)[key]
    return dict(rest)


def independent(names: Iterable[str], one: dict[str, Json], other: dict[str, Json]) -> bool:
    """Whether two calls are about different things: both give one of these `once` arguments, and differ."""
    return any(
        one.get(name) is not None
        and other.get(name) is not None
        and loosely(one[name]) != loosely(other[name])
        for name in names
    )


def resemblance(
    tool: ToolSpec, done: dict[str, Json], proposed: dict[str, Json]
) -> Literal["same", "alike"] | None:
    """How a call compares with one that a pattern said not to make again. A second try rewords freely."""
    is_same = identify(tool, done) == identify(tool, proposed)
    if tool.once:
        return "same" if is_same else None
    if tool.effect != "write":  # A file may be written again to correct no more than its case.
        done, proposed = loosely(done), loosely(proposed)
    if tool.aim(done) == tool.aim(proposed) or is_same:
        return "same"
    if tool.effect == "write" or tool.targets is not None or tool.repeatable:
        return None
    required = tool.parameters.get("required") or list(proposed)
    agree = [name for name in required if done.get(name) == proposed.get(name)]
    return "alike" if agree else None


def made_in(history: Sequence[Message], tool: str, now: float) -> Iterator[ToolCall]:
    """The tool's calls in earlier turns that may have taken effect and still count, oldest first."""
    for place, message in enumerate(history):
        for call in message.calls:
            if call.name != tool or call.problem:
                continue
            result = _result_of(call, history, place)
            # A history that has been through another format keeps only the text.
            stated = _PROBLEM.match(result.text) if result else None
            if result is None or (stated and stated[1] == "unknown"):
                yield call
            elif stated:
                if stated[1] == "succeeded":  # Its result could not be stored.
                    yield call
            elif not result.failed and (result.at is None or now - result.at < TURN_SECONDS):
                yield call


def _result_of(call: ToolCall, history: Sequence[Message], place: int) -> ToolResult | None:
    for index in range(place + 1, len(history)):
        if history[index].role != "tool":
            break
        for part in history[index].parts:
            if isinstance(part, ToolResult) and part.id == call.id:
                return part
    return None


@dataclass(frozen=True)
class Claim:
    """An effect, as other tasks can find it: those of its project for a `once` tool, else its conversation.

    The store keeps it from the transaction of the call's intent, until the call is known to have failed.
    """

    slot: str
    content: str
    task: str
    call: str
    standing: Literal["unknown", "made", "freed"]
    lasting: bool
    """It never lapses."""
    seen: frozenset[tuple[str, str]] | None = None
    """With an intent: the task and call of each claim that the gate saw. If there is another, it is lost."""


class ClaimLost(Exception):
    """Another task claimed this call's effect first, or what was left of its cap. Nothing was written."""

    def __init__(self, call: str) -> None:
        super().__init__(call)
        self.call = call


def _canonical(value: Json, schema: Json, root: Json = None) -> Json:
    """One form for all that a tool takes alike: 5 and 5.0, one instant in two zones, a set in any order.

    Defaults are left out, so that a tool which gains an optional argument still knows its earlier calls.
    """
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if (
        type(value) in (str, int, float)
        and isinstance(schema, dict)
        and ("anyOf" in schema or "format" in schema)
    ):
        return _canonical_scalar(value, schema)
    if not isinstance(value, dict | list):
        return value
    is_top, root = root is None, root or schema
    schema = _shape(schema, root)
    if isinstance(value, list):
        items = [_canonical(item, schema.get("items"), root) for item in value]
        return sorted(items, key=as_text) if schema.get("uniqueItems") else items
    fields, kept = schema.get("properties", {}), {}
    for key, item in value.items():
        field = fields.get(key)
        item = _canonical(item, field, root)
        has_default = isinstance(field, dict) and "default" in field
        # Inside an argument, a null may mean "clear this field", which leaving it out does not.
        if (
            not has_default
            or item != _canonical(field["default"], field, root)
            or (item is None and not is_top)
        ):
            kept[key] = item
    return kept


def _canonical_scalar(value: str | float, schema: dict[str, Json]) -> Json:
    text = str(value)
    forms = [each for each in schema.get("anyOf", [schema]) if isinstance(each, dict)]
    with suppress(ValueError, ArithmeticError):
        if any(each.get("format") == "date-time" for each in forms):
            moment = datetime.fromisoformat(text)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
        # That is how pydantic describes a Decimal.
        if all(any(each.get("type") == kind for each in forms) for kind in ("number", "string")):
            number = Decimal(text).normalize(Context(prec=len(text)))
            return f"{number:f}" if abs(number.adjusted()) < 100 else str(number)
    return value


def _shape(schema: Json, root: Json) -> dict[str, Json]:
    """The schema of a list or an object, behind a reference or an `Optional`."""
    if not isinstance(schema, dict):
        return {}
    options = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    only = options[0] if len(options) == 1 and isinstance(options[0], dict) else schema
    found = root.get("$defs", {}).get(str(only.get("$ref")).rpartition("/")[2], only)
    return found if isinstance(found, dict) else {}


def loosely(value: Json) -> Json:
    """Without case and outer spaces."""
    if isinstance(value, dict):
        return {key: loosely(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(loosely, value))
    return unicodedata.normalize("NFKC", as_text(_canonical(value, None))).strip().casefold()
