"""Separates reasoning that a model writes between tags from its answer."""

import re
from collections.abc import Iterator

from remit.core.model import Channel

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
_SPACE = re.compile(r"\s*")
_LONE_END = re.compile(r"</think>[ \t]*\r?\n\s*")


class ThinkTags:
    """Gives the same split however the text is cut.

    Only a tag at the start opens reasoning, so an answer is free to mention one.
    """

    def __init__(self) -> None:
        self._held = ""
        self._indent: list[str] = []
        self._end: str | None = None
        self._thought = False
        self._answering = False

    def feed(self, piece: str) -> Iterator[tuple[Channel, str]]:
        text, at, self._held = self._held + piece, 0, ""
        while at < len(text):
            if self._answering:
                yield "text", "".join(self._indent) + text[at:]
                self._indent.clear()
                return
            if self._end is None:
                at = self._open(text, at)
            elif (found := text.find(self._end, at)) >= 0:
                yield "reasoning", text[at:found]
                at, self._end = found + len(self._end), None
            else:
                cut = text.rfind(self._end[0], max(at, len(text) - len(self._end)))
                if cut < 0 or not self._end.startswith(text[cut:]):
                    cut = len(text)
                self._held = text[cut:]
                yield "reasoning", text[at:cut]
                return

    def flush(self) -> Iterator[tuple[Channel, str]]:
        """What was held back in case it began a tag."""
        held, self._held = "".join(self._indent) + self._held, ""
        self._indent.clear()
        yield "reasoning" if self._end else "text", held

    def _open(self, text: str, at: int) -> int:
        """Look for an opening tag, and return how far the text is used up."""
        space = _SPACE.match(text, at)
        assert space
        at = space.end()
        if not self._thought:
            self._indent.append(space[0])
        for tag, end in _TAGS.items():
            if text.startswith(tag, at):
                self._end, self._thought = end, True
                self._indent.clear()
                return at + len(tag)
            if len(text) - at < len(tag) and tag.startswith(text[at:]):
                self._held = text[at:]
                return len(text)
        self._answering = True
        return at


def split_unopened(text: str) -> tuple[str, str]:
    """The reasoning and the answer, where the chat template wrote the opening tag into the prompt."""
    end = _LONE_END.search(text)
    if end is None or "<think>" in text[: end.start()]:
        return "", text
    return text[: end.start()], text[end.end() :]
