"""The citations in an answer, and the passages that a task read under each."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from remit.core.messages import Message, ToolResult
from remit.core.values import FrozenModel, Json

HISTORY = "history"
"""Stands for the call, if an earlier turn made it."""

# These would end a citation in an answer, or be dropped from the label that a model is shown.
_CITABLE = str.maketrans('[]<>;"', "()(),'")
_EXTENSION = r"\.[A-Za-z]\w{0,7}"
_PLAIN = r"[^\[\]\n]{0,100}"
# A name that has brackets of its own; any text in brackets; a page in parentheses.
_BRACKETS = re.compile(
    rf"\[((?:{_PLAIN}\[[^\[\].\n]{{1,60}}\]){{1,3}}{_PLAIN}{_EXTENSION}(?:, {_PLAIN})?)\](?!\()"
    r"|\[([^\[\]\n]{1,500})\](?!\()|\(([^()\n]{1,300}, (?:pp?\.|pages?) ?[\d \u2013-]{1,20})\)"
)
_FILE = re.compile(rf"[^,]*[\w)\]]{_EXTENSION}(?:,|$)")
_NEXT_FILE = re.compile(rf", (?=[^,]*\w{_EXTENSION}(?:,|$))")
_NAME = re.compile(rf".*?{_EXTENSION}(?=, |$)|[^,]*")
_PAGES = re.compile(r"(.*?),? (?:pp?\.?|pages?) ?(\d{1,6})(?: ?[\u2013-] ?(\d{1,6}))?")


class Citation(FrozenModel):
    text: str
    call: str | None
    """The call that retrieved what it cites: "history" if an earlier turn did, and None if no call did."""


class Retrieved(NamedTuple):
    """An object with a `cite`, in a call's result."""

    call: str
    tool: str
    fields: dict[str, Json]


class Retrievals:
    """What a task's calls retrieved, by each way in which an answer may cite it."""

    def __init__(self, results: Iterable[tuple[str, str, Json]], history: Sequence[Message] = ()) -> None:
        """`results` holds each call's id, tool and result."""
        self._history = history
        self._exact: dict[str, list[Retrieved]] = defaultdict(list)
        self._loose: dict[str, list[Retrieved]] = defaultdict(list)
        for call, tool, result in results:
            for fields in _with_cite(result):
                cite, found = fields["cite"], Retrieved(call, tool, fields)
                name = match[0] if (match := _NAME.match(cite)) else cite
                for form in {cite, name}:
                    self._exact[form].append(found)
                # Plain text has no headings, but its first line may be a title.
                first_line = str(fields.get("text", ""))[:200].partition("\n")[0]
                sections = (
                    f"{name}, {title}" for title in (cite[len(name) + 2 :] or first_line).split(" / ")
                )
                for form in set(map(folded, (*_pages(cite), cite.rpartition(", ")[0], name, *sections))):
                    self._loose[form].append(found)

    def behind(self, text: str) -> list[Retrieved]:
        """Nothing, unless all of it was retrieved. The task's own calls count before those of its history."""
        pages = [
            self._exact.get(page) or self._exact.get(citable(page)) or self._loose.get(folded(page), [])
            for page in _pages(text)
        ]
        if all(pages):
            return [found for page in pages for found in page]
        return self._earlier.behind(text) if self._history else []

    def written_out_in(self, text: str) -> Iterator[str]:
        """The pages and sections that stand in it word for word, as in a list of sources."""
        for cite in self._exact:
            if (
                ", " in cite
                and cite in text
                and re.search(rf"(?<![\w./-]){re.escape(cite)}(?![\w\u2013-])", text)
            ):
                yield cite

    @cached_property
    def _earlier(self) -> "Retrievals":
        results = []
        for part in (part for message in self._history for part in message.parts):
            if isinstance(part, ToolResult) and not part.failed and '"cite"' in part.text:
                with suppress(ValueError, RecursionError):
                    results.append((HISTORY, part.name, json.loads(part.text)))
        return Retrievals(results)


def citable(text: str) -> str:
    """The form in which a name or a heading can stand in square brackets."""
    return " ".join(text.split()).translate(_CITABLE)


def folded(text: str) -> str:
    """The same for all the ways in which a model or a person may write one name."""
    return unicodedata.normalize("NFC", citable(text).casefold())


def check_citations(answer: str, retrievals: Retrievals, most: int) -> list[Citation]:
    cited = (part.strip() for groups in _BRACKETS.findall(answer) for part in "".join(groups).split(";"))
    apart = (
        part
        for text in islice(filter(None, cited), 10 * most)
        for part in ([text] if retrievals.behind(text) else _NEXT_FILE.split(text))
    )
    citations = []
    for text in list(dict.fromkeys([*apart, *retrievals.written_out_in(_BRACKETS.sub(" ", answer))]))[:most]:
        if (found := retrievals.behind(text)) or _FILE.match(text):
            citations.append(Citation(text=text, call=found[0].call if found else None))
    return citations


def _with_cite(value: Json) -> Iterator[dict[str, Json]]:
    if isinstance(value, dict) and isinstance(value.get("cite"), str):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _with_cite(item)


def _pages(cite: str) -> list[str]:
    if not (match := _PAGES.fullmatch(cite)):
        return [cite]
    first, last = int(match[2]), int(match[3] or match[2])
    return [f"{match[1]}, p. {page}" for page in range(first, min(last, first + 1000) + 1)] or [cite]
