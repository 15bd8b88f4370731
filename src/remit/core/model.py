"""What the runtime needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pydantic import Field

from remit.core.budget import Tokens
from remit.core.messages import Message, ToolCall
from remit.core.tool import Signature
from remit.core.values import FrozenModel, Json, UserConfig

Role = Literal["default", "fast", "reasoning", "long_context"]
ToolChoice = Literal["auto", "required", "none"]
Channel = Literal["text", "reasoning"]
OnDelta: TypeAlias = Callable[[Channel, str], None]


class Settings(UserConfig):
    """Sampling settings. One that is None is left to the provider."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    seed: int | None = None
    max_output_tokens: int | None = Field(default=None, ge=1)
    extra: dict[str, Json] = Field(default_factory=dict)
    """Merged into the provider's request body as it is."""

    def overridden_by(self, other: "Settings | None") -> "Settings":
        if other is None:
            return self
        return self.model_copy(
            update=other.model_dump(exclude_none=True) | {"extra": self.extra | other.extra}
        )


@dataclass(frozen=True, kw_only=True)
class Request:
    """One model request, already laid out and fitted to the window. It is rebuilt, never stored."""

    messages: Sequence[Message]
    instructions: str = ""
    tools: Sequence[Signature] = ()
    tool_choice: ToolChoice = "auto"
    schema: dict[str, Json] | None = None
    """A JSON Schema for the text of the reply."""
    logprobs: bool = False
    """Ask for the likeliest first tokens, where the provider gives them."""
    settings: Settings = field(default_factory=Settings)
    hard_limit: bool = False
    """`max_output_tokens` covers reasoning too. Otherwise a model that reasons gets room for that on top."""

    def replace(self, **changes: Any) -> "Request":
        """As `dataclasses.replace`, in a fifth of its time. A step makes several."""
        new = object.__new__(Request)
        vars(new).update(vars(self), **changes)
        return new


class Reply(FrozenModel):
    message: Message
    finish: Literal["stop", "length", "refusal"] = "stop"
    tokens: Tokens | None = None
    logprobs: dict[str, float] | None = None
    """The likeliest first tokens, with their log probabilities."""
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """US dollars, if the provider says what it charged."""

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return self.message.calls


ModelFault = Literal["transient", "context_length", "rejected"]


class ModelError(Exception):
    """A request that gave no complete reply. Adapters never retry; the runtime does, by `fault`."""

    abandoned = False
    """The provider may have begun on it, and so may charge for it."""

    def __init__(self, message: str, fault: ModelFault = "rejected", *, retry_after: float | None = None):
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class Model(ABC):
    """Subclass this, set `name` and write `complete`, to use a model that remit has no adapter for."""

    name: str
    context_window: int = 128_000
    takes_schema_with_tools: bool = False
    """Whether a request may have both a `schema` and tools, and the model still be free to call them."""

    async def prepare(self) -> None:  # noqa: B027
        """Load or check whatever requests need. Called often, so it must be quick once done.

        Raises UsageError for what the user must fix, such as a missing key.
        """

    def takes(self, media_type: str) -> bool:
        """Whether the user may attach such an image or PDF as it is. If not, its text is attached."""
        return True

    def cost(self, tokens: Tokens) -> float | None:
        """US dollars, or None if the price is unknown."""
        return None

    def cost_ceiling(self, tokens: Tokens) -> float | None:
        """What counts against `max_cost`: the cost or, if that is unknown, the most that is likely."""
        return self.cost(tokens)

    @abstractmethod
    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        """Make one request. With `on_delta`, also report the reply as it is written. Raises ModelError."""
