"""Everything that has entered a task, in order, and where a value in a call can have come from.

Nothing is attached to the values that a pattern handles. A value is looked up in what the journal says
had come in by then. So its origin is the same after a plan, a snippet of code, a compaction or a resume.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal

from remit.core.calls import CallState
from remit.core.events import TaskBriefed, TaskCreated
from remit.core.matching import bare, fold, holds_whole, keys, leaves, words
from remit.core.messages import TRUSTED, Text, ToolResult
from remit.core.tool import OWN_TOOLS
from remit.core.values import Json

Privacy = Literal["public", "private", "confidential"]


class Trust(IntEnum):
    UNKNOWN = 0
    UNTRUSTED = 1
    STEERED = 2
    """A trusted tool gave it, but untrusted data may have chosen what to ask that tool."""
    TRUSTED = 3
    NAMED = 4
    """The user or the host said it, or it is the only answer to a lookup that was made on their word."""


@dataclass(frozen=True)
class Trace:
    trust: Trust
    where: str = ""
    privacy: Privacy = "public"


@dataclass(frozen=True)
class Passage:
    name: str
    """The tool and the field that it came under."""
    text: str
    trust: Trust

    def holds(self, value: str, about: frozenset[str]) -> bool:
        # A field's name says what its number is, as the word beside it does in a sentence.
        is_plain = self.trust < Trust.TRUSTED or (self.text == value and bool(about & words(self.name)))
        return holds_whole(self.text, self.folded, value, None if is_plain else about)

    @cached_property
    def folded(self) -> str:
        return fold(self.text)


@dataclass
class Source:
    where: str
    value: Json
    trust: Trust
    privacy: Privacy
    call: CallState | None = None
    fields: tuple[str, ...] | None = None
    """The only paths to which `trust` applies."""
    passages: list[Passage] | None = field(default=None, repr=False)

    @cached_property
    def folded(self) -> str:
        """To rule the source out at a glance."""
        return fold("\n".join([*(text for _, text in leaves(self.value)), *keys(self.value)]))


class Provenance:
    """A `moment` is the number of sources that had come in."""

    def __init__(self, created: TaskCreated) -> None:
        self.sources: list[Source] = []
        self._read_up_to = 0
        self._first: dict[str, int] = {}
        self.add("the request", created.goal, Trust.UNTRUSTED if created.untrusted_goal else Trust.NAMED)
        self.add("the task's context", created.context, Trust.NAMED)
        for part in (part for message in created.history for part in message.parts):
            if isinstance(part, Text) and part.origin in TRUSTED:
                self.add("an earlier message of the user", part.text, Trust.NAMED, "private")
            elif isinstance(part, ToolResult):
                self.add(f"an earlier result of {part.name}", part.text, Trust.UNTRUSTED, "private")
            else:
                said = part.text if isinstance(part, Text) and part.origin != "model" else None
                self.add("the earlier conversation", said, Trust.UNTRUSTED, "private")
        self._earlier_tools = {call.name for message in created.history for call in message.calls}
        if created.attachments:
            self.add("an attachment", None, Trust.UNTRUSTED, "private")

    @property
    def now(self) -> int:
        return len(self.sources)

    def add(self, where: str, value: Json, trust: Trust, privacy: Privacy = "public") -> None:
        self._append(Source(where, value, trust, privacy), trust == Trust.UNTRUSTED)

    def add_brief(self, brief: TaskBriefed) -> None:
        self.add("the instructions", brief.instructions, Trust.NAMED)
        for memory in brief.memories:
            trust = Trust.NAMED if memory.origin in TRUSTED else Trust.UNTRUSTED
            self.add(f"the memory {memory.source}", memory.text, trust, "private")
        for tool in brief.tools:
            if tool.foreign:
                described = [tool.description, tool.parameters]
                self.add(f"the description of {tool.name}", described, Trust.UNTRUSTED)
            if tool.confidential and tool.name in self._earlier_tools:
                self.add(f"an earlier result of {tool.name}", None, Trust.UNTRUSTED, "confidential")

    def add_result(self, call: CallState, value: Json, message: str | None) -> None:
        """What one attempt at a call gave: a value, or an error's message."""
        declared = call.proposal
        if declared.delegated or (value is None and not message):
            return
        step = f" at step {declared.step}" if declared.step else ""
        where, privacy = f"what {declared.tool} returned{step} ({call.id})", declared.privacy or "private"
        if declared.tool in OWN_TOOLS and declared.trusted:  # It only repeats what the host or a source said.
            return
        if value is None or not declared.trusted:
            source = Source(where, message if value is None else value, Trust.UNTRUSTED, privacy, call)
        else:
            fields = None if declared.trusted is True else declared.trusted
            source = Source(where, value, Trust.TRUSTED, privacy, call, fields)
        self._append(source, declared.trusted is not True)

    def first(self, kind: Literal["untrusted"] | Privacy, moment: int) -> str | None:
        """Where data of this kind first came in, if it had by then."""
        index = self._first.get(kind, moment)
        return self.sources[index].where if index < moment else None

    def trace(self, value: str, name: str, moment: int, at_least: Trust = Trust.UNTRUSTED) -> Trace:
        """The most trusted source that holds the value whole. `name` says what the value is meant to be."""
        best, about, needle = Trace(Trust.UNKNOWN), words(name), fold(bare(value))
        for index, source in enumerate(self.sources[:moment]):
            if source.trust < at_least or needle not in source.folded:
                continue
            for passage in self._passages(index):
                if passage.trust > best.trust and passage.trust >= at_least and passage.holds(value, about):
                    best = Trace(passage.trust, source.where, source.privacy)
            if best.trust == Trust.NAMED:
                break
        return best

    def weakest(self, call: CallState, name: str, at_least: Trust = Trust.UNTRUSTED) -> Trace | None:
        """The least trusted part of one of the call's arguments. None if it is empty."""
        about = f"{call.proposal.tool} {name}"
        traces = (
            self.trace(text, about, call.moment, at_least) for _, text in leaves(call.arguments.get(name))
        )
        return min(traces, key=lambda trace: trace.trust, default=None)

    def _passages(self, index: int) -> list[Passage]:
        source = self.sources[index]
        if source.passages is None:
            # A result's trust can rest on earlier ones. Taken in order, a long chain of them needs no stack.
            for earlier in self.sources[self._read_up_to : index] if source.trust == Trust.TRUSTED else ():
                if earlier.trust == Trust.TRUSTED and earlier.passages is None:
                    earlier.passages = list(self._read(earlier))
                self._read_up_to += 1
            source.passages = list(self._read(source))
        return source.passages

    def _append(self, source: Source, untrusted: bool) -> None:
        for kind in (source.privacy, "untrusted") if untrusted else (source.privacy,):
            self._first.setdefault(kind, self.now)
        self.sources.append(source)

    def _chooser(self, call: CallState) -> Trust:
        """On whose word the call was about what it was about."""
        if self.first("untrusted", call.moment) is None:
            return Trust.NAMED
        proposal = call.proposal
        names = [
            name for name in proposal.targets or call.arguments if name not in (proposal.defaulted or ())
        ]
        traces = (self.weakest(call, name, Trust.TRUSTED) for name in names)
        return min((trace.trust for trace in traces if trace), default=Trust.TRUSTED)

    def _read(self, source: Source) -> Iterator[Passage]:
        found, trust, is_lookup = list(leaves(source.value)), source.trust, False
        if (call := source.call) and trust == Trust.TRUSTED:
            chosen_by = self._chooser(call)
            trust, is_lookup = Trust.STEERED if chosen_by < Trust.TRUSTED else trust, chosen_by == Trust.NAMED
        counts = Counter(path for path, _ in found)
        for path, text in found:
            name = path if words(path) or not call else call.proposal.tool
            if source.fields and not any(f"{path}.".startswith(f"{known}.") for known in source.fields):
                yield Passage(name, text, Trust.UNTRUSTED)
            else:
                yield Passage(name, text, Trust.NAMED if is_lookup and counts[path] == 1 else trust)
        if names := "\n".join(dict.fromkeys(keys(source.value))):
            yield Passage("", names, Trust.UNTRUSTED if source.fields else min(trust, Trust.TRUSTED))


@dataclass(frozen=True)
class CleanArguments:
    """The names of a call's arguments that no untrusted data can have shaped. Worked out only if asked."""

    known: Provenance
    call: CallState

    def __contains__(self, name: object) -> bool:
        if name not in self.call.arguments:
            return False
        if self.known.first("untrusted", self.call.moment) is None:
            return True
        trace = self.known.weakest(self.call, name, Trust.TRUSTED)
        return trace is None or trace.trust >= Trust.TRUSTED or name in (self.call.proposal.defaulted or ())
