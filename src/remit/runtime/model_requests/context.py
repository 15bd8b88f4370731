"""The context builder: the one place where a conversation becomes a request that fits a model's window."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from remit.core.messages import Conversation, Message, Text, ToolResult
from remit.core.model import ModelError, Request
from remit.core.tool import Signature
from remit.core.values import as_text
from remit.runtime.model_requests.budget import USUAL_OUTPUT
from remit.runtime.model_requests.compaction import Compactor, Group, Terms, list_effects, note_of
from remit.runtime.model_requests.own_tools import READ_RESULT, with_own_tools
from remit.runtime.model_requests.prompt_escaping import (
    DATA_RULE,
    count_tokens,
    is_clipped,
    label,
    size_of,
    size_of_tool,
)
from remit.runtime.model_requests.recap import Effect, has_users_words
from remit.runtime.model_requests.summary import Summaries, Wanted
from remit.runtime.model_requests.tool_media import as_data, count_fitting, media_in, with_first

_SHORTEST_CLIP = 64


def clip_for(window: int) -> int:
    """The most tokens that one result or document may take."""
    return max(window // 4, _SHORTEST_CLIP)


def room_in(window: int, request: Request) -> int:
    """The tokens left for the prompt once the reply has its share."""
    return window - min(request.settings.max_output_tokens or min(USUAL_OUTPUT, window // 8), window // 2)


class Fitted(NamedTuple):
    request: Request
    """As it is to be sent."""
    size: int
    """Its estimated tokens."""
    wanted: Wanted | None
    """Ask for this and fit again, or else do without."""


class ContextBuilder:
    """Its output depends on its arguments alone. It remembers the last conversation only to save work."""

    def __init__(
        self,
        goal: Message,
        effects_in: Callable[[int], list[Effect]] = lambda _: [],
        summaries: Mapping[str, str | None] | None = None,
    ) -> None:
        """`effects_in` gives the effects that so many of the first messages could tell of."""
        self._goal, self._effects_in = goal, effects_in
        self._stored = {} if summaries is None else summaries
        self._tools: tuple[Sequence[Signature], int] = ((), 0)
        self._restart(0)

    def full_size(self, request: Request, window: int) -> int:
        """The prompt's tokens if nothing were clipped or left out."""
        self._lay_out(request.messages, clip_for(window))
        return self._overhead(request) + self._full_size

    def fit(self, request: Request, window: int) -> Fitted:
        # Neither depends on the messages, or the start of the prompt would change as they grow.
        tools, instructions = with_own_tools(request), f"{request.instructions}\n\n{DATA_RULE}".lstrip()
        overhead, wanted = self._overhead(request), None
        room = room_in(window, request) - overhead
        messages: list[Message]
        for sparing, clip in product((True, False), _clips(window)):
            self._lay_out(request.messages, clip)
            if self._size <= room and not self._has_media:
                messages, size = Conversation(self._shown, self._memo), self._size
                break
            can_read = any(tool is READ_RESULT for tool in tools[-1:])
            messages, size = self._compacted(Terms(room, self._start, can_read, sparing))
            assert self._compactor is not None
            if self._compactor.size <= room:
                if tokens := self._compactor.summary_tokens:
                    wanted = self._summaries.wanted(tokens, window * 3 // 4, request.settings)
                break
        else:
            own = self._groups[self._start :]
            words = sum(g.size for g in own if g.source[0] is self._goal or has_users_words(g.source[0]))
            cause = (
                f"The user's words, which are never cut, need about {words:,} tokens"
                if words > size // 2
                else f"The request needs about {size:,} tokens"
            )
            raise ModelError(
                f"{cause}, and the instructions and tools {overhead:,}. A window of {window:,} has no room "
                "for that and a reply. Resume the task with a larger model, or start one with a shorter goal."
            )
        fitted = request.replace(messages=messages, tools=tools, instructions=instructions)
        return Fitted(fitted, overhead + size, wanted)

    def _restart(self, clip: int) -> None:
        self._clip = clip
        self._source: list[Message] = []
        self._groups: list[Group] = []
        self._shown: list[Message] = []
        self._memo: dict[Hashable, list[Any]] = {}
        self._listed: set[Effect] = set()
        self._compactor: Compactor | None = None
        self._summaries = Summaries(self._stored)
        self._start = 0
        """Which group is the goal. Those before it are earlier turns."""
        self._size = self._full_size = 0
        self._has_media = False

    def _lay_out(self, messages: Sequence[Message], clip: int) -> None:
        known = len(self._source)
        continues = list(messages[:known]) == self._source and all(
            message.role != "tool" for message in messages[known : known + 1]
        )
        if clip != self._clip or not continues:
            self._restart(clip)
        known = len(self._source)
        for source, end in _group(messages[known:]):
            media, notes = media_in(source), []
            kept = count_fitting(media, 2 * clip) if media else 0
            shown = [label(message, clip) for message in (with_first(kept, source) if media else source)]
            cut = [part for message in source for part in message.parts if is_clipped(part, clip)]
            if any(isinstance(part, Text) and part.origin == "tool" for part in cut):
                notes = self._unlisted_effects(known + end)  # A pattern may have told of them in that text.
            if source[0] is self._goal:
                self._start, self._summaries = len(self._groups), Summaries(self._stored)
            shown += notes
            group = Group(source, shown, sum(map(size_of, shown)), known + end)
            if kept:
                bare = [*(label(message, clip) for message in with_first(0, source)), *notes]
                without = replace(group, shown=bare, size=sum(map(size_of, bare)))
                group, self._has_media = replace(group, media=media[:kept], bare=without), True
            self._groups.append(group)
            self._shown += shown
            self._size += group.size
            self._full_size += group.size if shown == source else sum(map(size_of, source))
        self._source += messages[known:]

    def _unlisted_effects(self, end: int) -> list[Message]:
        effects = [effect for effect in self._effects_in(end) if effect not in self._listed]
        self._listed.update(effects)
        return [note_of(list_effects(effects, self._clip))] if effects else []

    def _compacted(self, terms: Terms) -> tuple[list[Message], int]:
        if self._compactor is None or self._compactor.terms != terms:
            self._compactor = Compactor(terms, self._goal, self._effects_in)
        (compactor := self._compactor).follow(self._groups)
        shown = {n: group.shown for n, group in compactor.kept.items()}
        size = compactor.size - compactor.summary_tokens
        if compactor.note:
            shown[compactor.gone[-1]] = [compactor.note]
        if compactor.summary_tokens:
            self._summaries.follow(self._groups[self._start :], compactor.gone[-1] + 1 - self._start)
            if summary := self._summaries.message(compactor.summary_tokens):
                shown[compactor.gone[-1]].append(summary)
                size += size_of(summary)
        return [message for n in sorted(shown) for message in shown[n]], size

    def _overhead(self, request: Request) -> int:
        if request.tools != self._tools[0]:
            self._tools = (request.tools, sum(map(size_of_tool, with_own_tools(request))))
        schema = as_text(request.schema) if request.schema else ""
        return self._tools[1] + count_tokens(request.instructions + DATA_RULE + schema)


def _clips(window: int) -> list[int]:
    """The limits on one piece of data, in the order in which they are tried."""
    clips = [clip_for(window)]
    while clips[-1] > _SHORTEST_CLIP:
        clips.append(max(clips[-1] // 2, _SHORTEST_CLIP))
    return clips


def _group(messages: Sequence[Message]) -> Iterator[tuple[list[Message], int]]:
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
            yield group, index
        for orphan in results:
            yield [as_data(orphan.text, orphan.name, orphan.media)], index
