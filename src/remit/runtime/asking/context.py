"""The context builder: the one place where a conversation becomes a request that fits a model's window."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from remit.core.messages import Conversation, Message, ToolResult
from remit.core.model import ModelError, Request
from remit.core.tool import Signature
from remit.core.values import as_text, shorten
from remit.runtime.asking.labels import DATA_RULE, count_tokens, is_data, label, size_of
from remit.runtime.asking.ledger import USUAL_OUTPUT
from remit.runtime.calling.reading import READ_RESULT

_SHORTEST_CLIP = 64


def clip_for(window: int) -> int:
    """The most tokens that one result or document may take."""
    return max(window // 4, _SHORTEST_CLIP)


def room_in(window: int, request: Request) -> int:
    """The tokens left for the prompt once the reply has its share."""
    return window - min(request.settings.max_output_tokens or min(USUAL_OUTPUT, window // 8), window // 2)


@dataclass(frozen=True)
class _Group:
    """Messages that stand or go together: one alone, or one with calls and all their results."""

    source: list[Message]
    shown: list[Message]
    size: int


class ContextBuilder:
    """Its output depends on its arguments alone. It remembers the last conversation only to save work."""

    def __init__(self, goal: Message) -> None:
        self._goal = goal
        self._tools: tuple[Sequence[Signature], int] = ((), 0)
        self._restart(0)

    def full_size(self, request: Request, window: int) -> int:
        """The prompt's tokens if nothing were clipped or left out."""
        self._lay_out(request.messages, clip_for(window))
        return self._overhead(request) + self._full_size

    def fit(self, request: Request, window: int) -> tuple[Request, int]:
        """The request as it is to be sent, and its estimated tokens."""
        overhead, clip = self._overhead(request), clip_for(window)
        room = room_in(window, request) - overhead
        while True:
            self._lay_out(request.messages, clip)
            whole = Conversation(self._shown, self._memo), self._size
            messages, size = whole if self._size <= room else self._compact(room)
            if size <= room:
                break
            if clip <= _SHORTEST_CLIP:
                raise ModelError(
                    f"The request needs about {overhead + size:,} tokens, and a window of {window:,} has "
                    "no room for that and a reply. Shorten the goal or the instructions, or change model."
                )
            clip = max(clip // 2, _SHORTEST_CLIP)
        tools, instructions = request.tools, request.instructions
        if tools and (self._clipped or self._size > room):
            tools = [*tools, READ_RESULT]
        if tools or self._has_data:
            instructions = f"{instructions}\n\n{DATA_RULE}".lstrip()
        return replace(request, messages=messages, tools=tools, instructions=instructions), overhead + size

    def _restart(self, clip: int) -> None:
        self._clip = clip
        self._source: list[Message] = []
        self._groups: list[_Group] = []
        self._shown: list[Message] = []
        self._memo: dict[Hashable, list[Any]] = {}
        self._size = self._full_size = 0
        self._clipped = self._has_data = False

    def _lay_out(self, messages: Sequence[Message], clip: int) -> None:
        known = len(self._source)
        continues = list(messages[:known]) == self._source and all(
            message.role != "tool" for message in messages[known : known + 1]
        )
        if clip != self._clip or not continues:
            self._restart(clip)
        new = messages[len(self._source) :]
        for source in _group(new):
            shown = [label(message, clip) for message in source]
            self._groups.append(group := _Group(source, shown, sum(map(size_of, shown))))
            self._shown += shown
            self._size += group.size
            self._full_size += group.size if shown == source else sum(map(size_of, source))
            for part in chain.from_iterable(message.parts for message in source):
                self._has_data |= is_data(part)
                self._clipped |= isinstance(part, ToolResult) and count_tokens(part.text) > clip + 1
        self._source += new

    def _compact(self, room: int) -> tuple[list[Message], int]:
        """Leave out the oldest groups, but never the goal or the newest.

        They go in blocks of a third of the room, counted from the start. So the cut stays where it is for
        many steps, and the provider's cache keeps hitting.
        """
        block = max(room // 3, 1)
        must_go = -((room - room // 10 - self._size) // block) * block
        kept: list[_Group] = []
        gone: list[_Group] = []
        freed = 0
        for group in self._groups[:-1]:
            if freed >= must_go or group.source[0] is self._goal:
                kept.append(group)
                continue
            gone.append(group)
            freed += group.size
            place = len(kept)
        if gone:
            note = label(_summarise(gone, room // 10), room)
            kept.insert(place, _Group([note], [note], size_of(note)))
        kept += self._groups[-1:]
        return [message for group in kept for message in group.shown], sum(group.size for group in kept)

    def _overhead(self, request: Request) -> int:
        if request.tools != self._tools[0]:
            sizes = (count_tokens(t.name + t.description + as_text(t.parameters)) for t in request.tools)
            self._tools = (request.tools, sum(sizes))
        schema = as_text(request.schema) if request.schema else ""
        return self._tools[1] + count_tokens(request.instructions + DATA_RULE + schema)


def _group(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """Providers refuse a call without its result and a result without its call, so neither gets through."""
    index = 0
    while index < len(messages):
        head = messages[index]
        index += head.role != "tool"
        results: list[ToolResult] = []
        carriers: dict[int, Message] = {}
        while index < len(messages) and messages[index].role == "tool":
            found = [part for part in messages[index].parts if isinstance(part, ToolResult)]
            if len(messages[index].parts) == len(found) == 1:
                carriers[id(found[0])] = messages[index]
            results += found
            index += 1
        if head.role != "tool":
            group = [head]
            for call in head.calls:
                result = next((result for result in results if result.id == call.id), None)
                if result is None:
                    result = ToolResult(id=call.id, name=call.name, text="No result is known.", failed=True)
                else:
                    results.remove(result)
                group.append(carriers.get(id(result)) or Message(role="tool", parts=(result,)))
            yield group
        for orphan in results:
            yield [Message.data(orphan.text, "tool", orphan.name)]


def _summarise(gone: list[_Group], tokens: int) -> Message:
    """The model must still know which calls were made, or it would make them again."""
    lines: list[str] = []
    calls = [
        (call, answer.parts[0])
        for group in gone
        for call, answer in zip(group.source[0].calls, group.source[1:], strict=True)
    ]
    tokens -= 50
    for call, result in reversed(calls):
        assert isinstance(result, ToolResult)
        where = f', result="{result.position}"' if result.position else ""
        outcome = "failed" if result.failed else "done"
        line = f"{call.name} {shorten(as_text(call.arguments), 80)}: {outcome}{where}"
        if (tokens := tokens - count_tokens(line)) < 0:
            break
        lines.append(line)
    text = f"{sum(len(group.source) for group in gone)} earlier messages were left out to save room."
    if calls:
        text += f" They held {len(calls)} calls. The latest:\n" + "\n".join(reversed(lines))
    return Message.data(text, "tool", "earlier steps")
