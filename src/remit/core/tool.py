"""What the runtime needs from a tool, and the vocabulary of outcomes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, get_args

from pydantic import Field

from remit.core.caller import Caller, ToolContext
from remit.core.errors import UsageError
from remit.core.values import FrozenModel, Json, as_text, digest

MAX_TIMEOUT = 7 * 86_400
"""Limit on a tool's `timeout`: {MAX_TIMEOUT} days. Past it: `UsageError`."""
Effect = Literal["read", "write", "irreversible", "external"]
Outcome = Literal["succeeded", "failed", "unknown"]
Handling = Literal["model", "retry", "ask", "fail"]
"""What follows an error: the model picks another way, a retry, a question to the user, or the task fails."""

MAX_SLEEP = 366 * 86_400

READ_ON = "read_result"
"""The runtime's own tool, which pages through a result that the task has already been given."""
FIND_TOOLS = "find_tools"
"""The runtime's own tool, which searches the tools when there are too many to show."""
CALL_FOUND_TOOL = "call_found_tool"
"""The runtime's own tool, through which a model calls one that it has found."""
OWN_TOOLS = frozenset({READ_ON, FIND_TOOLS, CALL_FOUND_TOOL})
ASK_USER = "ask_user"
"""No tool, but what a pattern offers a model that may put a question to the user."""


class Signature(FrozenModel):
    """What a model is told about something that it may call."""

    name: str = Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$")
    description: str = ""
    parameters: dict[str, Json]


class WayOut(Signature):
    """No tool, but a way for the model to ask, refuse or stop. The pattern answers the call itself."""


class ToolSpec(Signature):
    effect: Effect
    returns: dict[str, Json] | None = None
    scopes: tuple[str, ...] = ()
    targets: tuple[str, ...] | None = None
    """The arguments that say where the effect lands. None means all of them."""
    secrets: tuple[str, ...] = ()
    timeout: Annotated[float, Field(gt=0, le=MAX_TIMEOUT)] = 60.0
    idempotent: bool = False
    repeatable: bool = False
    """The same call may be made again in one task, as with a fetch or a click."""
    lookup: bool = False
    """It talks to the outside only to retrieve something, so its failure stops no other effect."""
    once: tuple[str, ...] | None = None
    """The arguments that make two calls the same effect, in any task of a project."""
    version: str = "1"
    tags: tuple[str, ...] = ()
    trusted: bool | tuple[str, ...] = False
    """No outsider can write its result, or these fields of it ("buyer", "items.id")."""
    public: bool = False
    """Its result is nobody's private content."""
    confidential: bool = False
    """Its result must not leave unasked, even for a place that the user named."""
    foreign: bool = False
    """An outsider wrote its description, which is then untrusted data in every prompt."""
    delegates: bool = False
    """It is another agent. Its effect is then the gravest among that agent's tools."""

    def aim(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """What two tries at one effect share. A reworded mail is one effect; a corrected file is two."""
        if self.effect in ("read", "write") or self.targets is None:
            return arguments
        return {name: arguments.get(name) for name in self.targets}

    @property
    def changes_things(self) -> bool:
        """False for a read, and for an effect that only retrieves."""
        return self.effect != "read" and not self.lookup

    @property
    def is_counted(self) -> bool:
        """Whether the rule Once covers its calls."""
        return self.changes_things and not (self.repeatable or self.delegates)

    @cached_property
    def marks_secrets(self) -> bool:
        """Whether its schema may mark an argument as secret, as that of a `SecretStr` does."""
        schema = as_text(self.parameters)
        return '"format":"password"' in schema or '"writeOnly":true' in schema

    @cached_property
    def fingerprint(self) -> str:
        """What a verdict or an approval is bound to. It is stored, so how it is made can never change."""
        return digest([_without_prose(self.parameters), self.effect, self.version], 8)


def _without_prose(schema: Json) -> Json:
    """Mending a docstring must not void the approvals that are waiting."""
    if isinstance(schema, list):
        return list(map(_without_prose, schema))
    if not isinstance(schema, dict):
        return schema
    bare = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "patternProperties", "$defs") and isinstance(value, dict):
            bare[keyword] = {name: _without_prose(inner) for name, inner in value.items()}
        elif keyword not in ("description", "title", "examples"):
            bare[keyword] = value if keyword in ("default", "const", "enum") else _without_prose(value)
    return bare


def declared(spec: ToolSpec, arguments: dict[str, Json]) -> dict[str, Json]:
    """What the journal keeps of a tool's declaration with each call."""
    fields = spec.parameters.get("properties", {})
    defaults = {k: v["default"] for k, v in fields.items() if isinstance(v, dict) and "default" in v}
    return {
        "effect": spec.effect,
        "fingerprint": spec.fingerprint,
        "idempotent": spec.idempotent or None,
        "lookup": spec.lookup or None,
        "delegated": spec.delegates or None,
        "trusted": spec.trusted or None,
        "targets": spec.targets if spec.trusted and spec.effect != "read" else None,
        "privacy": "confidential" if spec.confidential else "public" if spec.public else None,
        "defaulted": tuple(k for k, v in defaults.items() if k in arguments and arguments[k] == v) or None,
    }


class CallError(FrozenModel):
    code: str
    message: str = ""
    """Written for the model. Never the text of an unexpected exception."""
    retry_safe: bool = False
    """Making the same call again cannot repeat an effect."""
    then: Handling = "model"


_NEVER_A_TOOLS = ("rejected", "interrupted", "cancelled", "resolved_as_failed", "deferred")
"""Codes that the runtime and patterns act on. A declined card must not pass for a person's rejection."""


class ToolError(Exception):
    """Raised by a tool to say that nothing happened, with a message that the model will read."""

    def __init__(self, message: str, *, code: str = "tool_error", then: Handling = "model") -> None:
        if then not in get_args(Handling):
            raise UsageError(f"ToolError: then={then!r} is not one of {', '.join(get_args(Handling))}.")
        if not re.fullmatch(r"[\w.-]{1,64}", code):
            raise UsageError(f"ToolError: code={code!r} is not a short identifier, such as 'not_found'.")
        super().__init__(message)
        self.code = f"tool_{code}" if code in _NEVER_A_TOOLS else code
        self.then = then


class OutcomeUnknown(Exception):
    """Raised by a tool that cannot tell whether it took effect, with a message for the person who must."""


class Defer(Exception):
    """Raised by a tool whose result is not ready. The task waits, and holds nothing meanwhile.

    With `retry_after`, a read is called again in that many seconds. An effect never is: its outcome is then
    unknown. Without it, the result comes through `resolve`, and `message` says what is awaited.
    """

    def __init__(self, message: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = None if retry_after is None else check_sleep(retry_after, "Defer: retry_after")


def check_sleep(seconds: object, what: str) -> float:
    if not isinstance(seconds, int | float) or not 0 <= seconds <= MAX_SLEEP:
        raise UsageError(f"{what} is a number of seconds, from 0 to {MAX_SLEEP:,}.")
    return float(seconds)


class Tool(ABC):
    """Only the gate calls these methods. Each may be sync (it gets a thread) or return an awaitable."""

    spec: ToolSpec
    is_async: bool = False
    can_reconcile: bool = False
    can_preview: bool = False
    can_undo: bool = False
    undo_takes_result: bool = False
    can_snapshot: bool = False
    can_caution: bool = False

    @abstractmethod
    def normalise(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """The arguments as they will be stored and run. Raises ValueError, worded for the model."""

    def with_defaults(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """Normalised arguments, with what the tool will take for the fields that they leave out."""
        return arguments

    @abstractmethod
    def invoke(self, arguments: dict[str, Json], context: ToolContext) -> object:
        """Do the work. If `is_async`, this is called on the event loop and its result is awaited."""

    @abstractmethod
    def encode(self, result: object) -> Json:
        """The result as it will be stored. Raises ValueError if it is not of the declared type."""

    def reconcile(self, arguments: dict[str, Json], context: ToolContext) -> object:
        """The result of an earlier attempt if it took effect, else None. Raises if it cannot tell."""
        raise LookupError(f"{self.spec.name} has no reconcile hook")

    def preview(self, arguments: dict[str, Json], context: ToolContext) -> object:
        """Text that says what the call would change, as things stand. An approval is bound to it."""
        raise LookupError(f"{self.spec.name} has no preview hook")

    def undo(self, arguments: dict[str, Json], context: ToolContext, *, result: Json, before: Json) -> object:
        """Take back a call that gave `result`. `before` is its snapshot."""
        raise LookupError(f"{self.spec.name} has no undo hook")

    def snapshot(self, arguments: dict[str, Json], context: ToolContext) -> object:
        """What the call's target holds now."""
        raise LookupError(f"{self.spec.name} has no snapshot hook")

    def encode_snapshot(self, snapshot: object) -> Json:
        """As it will be stored. Raises ToolError unless `undo` would get back the same."""
        return snapshot

    def caution(self, arguments: dict[str, Json], context: ToolContext) -> object:
        """Why a call that is about to run unasked should wait for a person, or None. It may be async."""
        return None


class ToolSource(ABC):
    """Tools that are known only once something has been asked, such as a server."""

    name: str

    @abstractmethod
    async def list_tools(self) -> Sequence[Tool]:
        """Awaited at the start of every run, on any loop. Give the same objects while nothing changes."""

    async def list_tools_for(self, caller: Caller | None) -> Sequence[Tool]:
        """What the runtime asks. Override it if the tools depend on who lists them."""
        return await self.list_tools()

    def close(self) -> None:  # noqa: B027
        """Let go of processes and connections. A later `list_tools` may open them again."""
