"""The table of profiles: what each provider and family of models takes.

The table only saves refused requests. For a model that it does not know, `lessons.py` finds the same
things out from the provider's errors.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
PDF = "application/pdf"
NO_MEDIA = frozenset[str]()
THINKING_TOKENS = 24_000


@dataclass(frozen=True, kw_only=True)
class Nudges:
    """What a small model must be told about its tools, where they are in the prompt."""

    system: str = ""
    """In the system prompt, if every tool has an effect. Without it, one is proposed for any request."""
    with_reads: str = ""
    """After the user's words, if a tool only reads. Without it, the model guesses what it could look up."""
    must_choose: bool = False
    """After results, it is made to choose a call or to answer. Without that, it talks of its next call."""
    always_calls: bool = False
    """Asked what it knows, it takes a way out or invents a tool. So with no tools it is shown no ways out,
    and with only effects it is given a call that means "answer in words"."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    # Settings.
    temperature: bool = True
    seed: str | None = "seed"
    """The field's name, if there is one."""
    output_limit: str = "max_tokens"
    """The field's name in Chat Completions."""
    thinking_tokens: int = 0
    """The room that it needs beyond its answer, if it reasons unasked."""
    logprobs: bool = True
    stream_options: bool = True
    cache_marks: bool = False
    """It caches a prompt only if asked to."""

    # Tools and typed output.
    native_tools: bool = True
    forced_calls: bool = True
    forbidden_calls: bool = True
    """It can be shown tools and told not to call them."""
    plain_parameter_names: bool = False
    typed_output: Literal["schema", "json", "prompt"] = "schema"
    schema_with_tools: Literal["always", "if no calls", "never"] = "if no calls"
    tools_variable: str | None = None
    """The chat template's own variable that lists tools, where the server cannot carry calls."""
    nudges: Nudges = Nudges()

    # Messages.
    media: frozenset[str] = IMAGES | {PDF}
    result_media: frozenset[str] = IMAGES | {PDF}
    """What may be inside a tool's result, where the API has a place for it."""
    user_after_result: bool = True
    short_call_ids: bool = False
    """Exactly nine letters or digits."""

    # Reasoning that goes back to the model.
    echoed: tuple[str, ...] = ("reasoning_content", "reasoning_details")
    """The fields of a Chat Completions reply."""
    needs_reasoning: bool = False
    needs_signatures: bool = False
    encrypted_reasoning: bool = True
    binds_thinking: bool = False
    """A thinking block is valid only after the very prompt that it was made under."""

    # Which of the provider's APIs serves it.
    responses: Literal["never", "for PDFs", "always"] = "never"
    beta: bool = False

    @cached_property
    def key(self) -> str:
        """Quick to hash, for the caches of encoded messages."""
        return repr(self)


_ANY = ""
_OPENAI = "openai azure openai-responses"
_GPT_5_6_ON = r"\bgpt-(5\.([6-9]|\d\d)|[6-9]|1\d|daybreak|rosalind)"
_ONLY_RESPONSES = r"\b(gpt-5[\d.]*|o\d)-(pro|codex|deep-research)|^codex-"
_GPT_REASONS = rf"(^|[/.])o\d\b|\bgpt-5(\.5)?(?![.\d]|-chat)|{_GPT_5_6_ON}|{_ONLY_RESPONSES}"
_CLAUDE_5_ON = r"claude-[a-z]+-([5-9]|1\d\b|preview)"
_CLAUDE_4_5_ON = rf"claude-[a-z]+-4[-.][5-9]\b|{_CLAUDE_5_ON}"
_GEMINI_3_ON = r"gemini-(?![12]\b)"
_SMOLLM3 = Nudges(
    system="Call a function only if it does what the user asks for, and the user has given its required "
    "arguments. If none fits, say so in words and call nothing.",
    with_reads="Make only the first call that this needs: the one that looks up what is not given here.",
    must_choose=True,
    always_calls=True,
)

PROFILES: list[tuple[str, str, dict[str, Any]]] = [
    # The prefixes, a pattern for the model's name, and how it departs from the rows above.
    (_OPENAI, r"^(gpt-(4o|4\.|[5-9]|1\d)|o[3-9])", {"schema_with_tools": "always"}),
    ("azure", _ANY, {"output_limit": "max_completion_tokens", "responses": "for PDFs"}),
    (_ANY, _GPT_REASONS, {"temperature": False, "logprobs": False, "thinking_tokens": THINKING_TOKENS}),
    (_OPENAI, rf"^gpt-5|{_GPT_REASONS}", {"output_limit": "max_completion_tokens"}),
    (_OPENAI, f"{_GPT_5_6_ON}|{_ONLY_RESPONSES}", {"responses": "always"}),
    (_ANY, "gpt-oss|deepseek[-.]r1|magistral", {"thinking_tokens": THINKING_TOKENS}),
    # Claude.
    (_ANY, "claude", {"plain_parameter_names": True}),
    ("anthropic foundry", _ANY, {"plain_parameter_names": True}),
    ("anthropic foundry azure vertex", _CLAUDE_4_5_ON, {"schema_with_tools": "always"}),
    (_ANY, rf"claude-opus-4[-.][7-9]\b|{_CLAUDE_5_ON}", {"temperature": False}),
    (_ANY, _CLAUDE_5_ON, {"thinking_tokens": THINKING_TOKENS, "binds_thinking": True}),
    (_ANY, r"claude-((fable|mythos)-5[-.][1-9]|(opus|sonnet)-5[-.][5-9])\b", {"forced_calls": False}),
    ("openrouter", "claude", {"cache_marks": True}),
    # Gemini.
    ("gemini vertex", "^(?!claude)", {"media": IMAGES - {"image/gif"} | {PDF}}),
    (
        "gemini vertex",
        f"^(?!claude|{_GEMINI_3_ON})",
        {"schema_with_tools": "never", "result_media": NO_MEDIA},
    ),
    ("gemini vertex", _GEMINI_3_ON, {"schema_with_tools": "always"}),
    (_ANY, rf"gemini-2\.5-(pro|flash(?!-lite))|{_GEMINI_3_ON}", {"thinking_tokens": THINKING_TOKENS}),
    ("gemini", r"-(latest|preview|exp)\b", {"beta": True}),
    # Bedrock's Converse.
    (
        "bedrock",
        _ANY,
        {
            "typed_output": "prompt",
            "forced_calls": False,
            "forbidden_calls": False,
            "result_media": NO_MEDIA,
            "user_after_result": False,
        },
    ),
    ("bedrock", "claude|nova", {"user_after_result": True, "result_media": IMAGES}),
    ("bedrock", r"nova|claude-(3|[a-z]+-4|[a-z]+-5$)", {"forced_calls": True}),
    ("bedrock", "claude", {"forbidden_calls": True, "result_media": IMAGES | {PDF}}),
    ("bedrock", r"nova|claude-(3-7|[a-z]+-\d)", {"cache_marks": True}),
    (
        "bedrock",
        r"claude-(haiku|sonnet|opus)-(4-[5-9]|5)\b",
        {"typed_output": "schema", "schema_with_tools": "always"},
    ),
    # Other hosts of Chat Completions.
    ("deepseek", _ANY, {"typed_output": "json", "media": NO_MEDIA}),
    (
        "deepseek",
        "^(?!deepseek-chat)",
        {"thinking_tokens": THINKING_TOKENS, "needs_reasoning": True, "forced_calls": False},
    ),
    (
        "groq",
        _ANY,
        {"typed_output": "json", "schema_with_tools": "never", "logprobs": False, "media": IMAGES},
    ),
    ("groq", "gpt-oss|llama-4|kimi", {"typed_output": "schema"}),
    # Groq counts the output limit against the tokens that an account may use in a minute.
    ("groq", "gpt-oss|qwen3", {"thinking_tokens": 4096}),
    (
        "mistral",
        _ANY,
        {
            "seed": "random_seed",
            "logprobs": False,
            "stream_options": False,
            "schema_with_tools": "never",
            "media": IMAGES,
            "user_after_result": False,
            "short_call_ids": True,
        },
    ),
    ("vllm", "[a-z]stral|xtral", {"user_after_result": False, "short_call_ids": True}),
    ("ollama vllm llamacpp", _ANY, {"media": IMAGES}),
    # Its template drops the calls of earlier turns, and leaves the system turn open unless it lists tools.
    ("llamacpp", "smollm3", {"tools_variable": "xml_tools", "nudges": _SMOLLM3}),
    ("ollama", _ANY, {"echoed": ("reasoning",), "forced_calls": False, "forbidden_calls": False}),
    ("vllm", _ANY, {"echoed": ("reasoning_content", "reasoning")}),
]


def profile_for(provider: str, model: str) -> Profile:
    changes: dict[str, Any] = {}
    for providers, names, row in PROFILES:
        if (not providers or provider in providers.split()) and re.search(names, model.lower()):
            changes |= row
    return Profile(**changes)
