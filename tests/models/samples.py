"""Requests and replies that the adapters' tests share."""

import pytest

from remit.core.messages import Media, Message, Reasoning, ToolCall, ToolResult
from remit.core.model import Request
from remit.core.tool import Signature
from remit.models import Anthropic, Gemini, OpenAIChat, OpenAIResponses
from tests.provider import Say

each_adapter = pytest.mark.parametrize("adapter", [OpenAIChat, OpenAIResponses, Anthropic, Gemini])
each_mode = pytest.mark.parametrize("on_delta", [None, lambda channel, text: None], ids=["whole", "streamed"])

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = Signature(name="weather", description="Today's weather.", parameters=CITY)
QUESTION = Message.user("Is it raining?")
HELLO = Request(messages=[QUESTION])
WITH_TOOLS = Request(messages=[QUESTION], tools=[WEATHER])
PNG = Media.of(b"\x89PNG pixels")
PDF = Media.of(b"%PDF-1.7 pages", "a.pdf")
TURN = Say(
    "Let me look: ☔ in Zürich? 🌧",
    calls=[("weather", {"city": 'Zürich "{old}" \\ 🌧'}), ("weather", {"city": "Oslo"})],
    reasoning="Two cities,\nso two calls…",
    usage=(120, 30, 100),
)


def called(*calls):
    return Message(role="assistant", parts=calls)


def results(message, text="rain"):
    return [
        Message(role="tool", parts=(ToolResult(id=call.id, name=call.name, text=text),))
        for call in message.calls
    ]


def exchange(number):
    """A call and its result."""
    message = called(ToolCall(id=f"c{number}", name="weather", arguments={"city": "Oslo"}))
    return [message, *results(message)]


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def reasoning_of(reply):
    return "".join(part.text for part in reply.message.parts if isinstance(part, Reasoning))


def read(reader, chunks):
    """The words of each channel, as they streamed, and the reply."""
    deltas = [delta for chunk in chunks for delta in reader.feed(chunk)]
    last, reply = reader.close()
    return {c: "".join(text for d, text in deltas + last if d == c) for c in ("text", "reasoning")}, reply
