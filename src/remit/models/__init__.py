"""Models by name, and the adapters behind the names. An adapter is imported when it is first used."""

from typing import TYPE_CHECKING, Any

from remit.core.budget import Tokens
from remit.core.errors import UsageError, did_you_mean
from remit.core.lazy_imports import on_first_use
from remit.core.messages import Media, Opaque, Reasoning, Text, ToolCall, ToolResult
from remit.core.model import Model, ModelError, OnDelta, Reply, Request

if TYPE_CHECKING:
    from remit.models.anthropic import Anthropic
    from remit.models.bedrock import Bedrock
    from remit.models.gemini import Gemini
    from remit.models.local import LocalModel
    from remit.models.openai_chat import OpenAIChat
    from remit.models.openai_format import from_openai, to_openai
    from remit.models.openai_responses import OpenAIResponses
    from remit.models.prices import Price

__all__ = [
    "Anthropic",
    "Bedrock",
    "Gemini",
    "LocalModel",
    "Media",
    "Model",
    "ModelError",
    "OnDelta",
    "Opaque",
    "OpenAIChat",
    "OpenAIResponses",
    "Price",
    "Reasoning",
    "Reply",
    "Request",
    "Text",
    "Tokens",
    "ToolCall",
    "ToolResult",
    "from_openai",
    "resolve_model",
    "to_openai",
]

_load = on_first_use(
    __name__,
    {
        "models.anthropic": ["Anthropic"],
        "models.bedrock": ["Bedrock"],
        "models.gemini": ["Gemini"],
        "models.local": ["LocalModel"],
        "models.openai_chat": ["OpenAIChat"],
        "models.openai_format": ["from_openai", "to_openai"],
        "models.openai_responses": ["OpenAIResponses"],
        "models.prices": ["Price"],
    },
)
if not TYPE_CHECKING:
    __getattr__ = _load


def resolve_model(spec: str, **options: Any) -> Model:
    """The model for a spec such as "openai:gpt-4o-mini". Nothing is loaded or contacted yet."""
    from remit.models.providers import PROVIDERS

    prefix, colon, name = (piece.strip() for piece in spec.partition(":"))
    if prefix == "local":
        from remit.models.local import LocalModel

        return LocalModel(name or None, **options)
    if prefix not in PROVIDERS:
        hint = did_you_mean(prefix, [*PROVIDERS, "local"])
        if colon:
            raise UsageError(f'Unknown model provider "{prefix}"{hint}')
        raise UsageError(f'The model "{spec}" needs a provider, as in "openai:gpt-4o-mini"{hint}')
    provider = PROVIDERS[prefix]
    adapter = "Anthropic" if provider.serves_claude and name.startswith("claude") else provider.adapter
    options |= {} if adapter == "Bedrock" else {"provider": prefix}
    model: Model = _load(adapter)(name, **options)
    return model
