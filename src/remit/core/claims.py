"""The parts of an answer that can be checked against what the task read: figures, quotations, citations."""

import re
from collections.abc import Iterable, Iterator, Mapping

from remit.core.figures import absent_from, figures_in
from remit.core.values import Frozen, Json, shorten

MAX_CLAIMS = 200
"""Of each kind. Any more in one answer are not checked, and the report says so."""

_QUOTATION = re.compile(
    r'"([^"\n]{1,1000})"|[\u201c\u201e]([^\u201c\u201d\u201e]{1,1000})[\u201c\u201d]'
    r"|\u00ab([^\u00ab\u00bb]{1,1000})\u00bb|\u300c([^\u300c\u300d]{1,1000})\u300d"
    r"|(?<!\w)['\u2018](?=[^\W\d])((?:[^'\u2018\u2019\n]|['\u2019](?=\w)){1,1000}+)['\u2019]"
)
_BRACKETS = re.compile(
    r"\[([^\[\]\n]{1,500})\](?!\()|\(([^()\n]{1,300}, (?:pp?\.|pages?) ?[\d \u2013-]{1,20})\)"
)
_FILE = re.compile(r"[^,]*\w\.[A-Za-z]\w{0,7}(?:,|$)")
_PAGES = re.compile(r"(.*?),? (?:pp?\.?|pages?) ?(\d{1,6})(?: ?[\u2013-] ?(\d{1,6}))?")
_SHORTEST_QUOTATION = 12


class Citation(Frozen):
    text: str
    call: str | None
    """The call that retrieved what it cites. None if no call did."""


def citable(value: Json) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("cite"), str):
        yield value["cite"]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from citable(item)


def check_citations(answer: str, retrieved: Mapping[str, str]) -> list[Citation]:
    """`retrieved` gives the call for each `cite` that a result held."""
    known: dict[str, str] = {}
    for cite, call in retrieved.items():
        name, _, titles = cite.partition(", ")
        sections = (f"{name}, {title}" for title in titles.split(" / "))
        for form in (*_pages(cite), cite.rpartition(", ")[0], name, *sections):
            known.setdefault(form.casefold(), call)
    cited = (
        part.strip() for match in _BRACKETS.finditer(answer) for part in (match[1] or match[2]).split(";")
    )
    citations = []
    for text in list(dict.fromkeys(filter(None, cited)))[:MAX_CLAIMS]:
        calls = [known.get(page.casefold()) for page in _pages(text)]
        if all(calls) or _FILE.match(text):
            citations.append(Citation(text=text, call=calls[0] if all(calls) else None))
    return citations


def unverified(answer: str, evidence: Iterable[str], citations: Iterable[Citation]) -> list[str]:
    """The answer's figures and quotations that are in none of the texts."""
    for citation in citations:
        answer = answer.replace(citation.text, "")
    figures = figures_in(answer)
    quoted = dict.fromkeys("".join(groups).strip() for groups in _QUOTATION.findall(answer))
    quotations = [text for text in quoted if len(text) >= _SHORTEST_QUOTATION]
    open_figures = figures[:MAX_CLAIMS]
    open_quotations = {
        text: list(map(_plain, re.split(r"\.\.\.|\u2026", text))) for text in quotations[:MAX_CLAIMS]
    }
    for text in evidence if open_figures or open_quotations else ():
        if open_figures:
            open_figures = absent_from(text, open_figures)
        if open_quotations:
            plain = _plain(text)
            open_quotations = {
                q: parts for q, parts in open_quotations.items() if not _in_order(parts, plain)
            }
    left = max(len(figures) - MAX_CLAIMS, 0) + max(len(quotations) - MAX_CLAIMS, 0)
    found = [
        *(figure.text for figure in open_figures),
        *(f'"{shorten(text, 200)}"' for text in open_quotations),
    ]
    return found + [f"{left:,} more, which were not checked"] * bool(left)


def _in_order(parts: list[str], text: str) -> bool:
    at = 0
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return True


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _pages(cite: str) -> list[str]:
    if not (match := _PAGES.fullmatch(cite)):
        return [cite]
    first, last = int(match[2]), int(match[3] or match[2])
    return [f"{match[1]}, p. {page}" for page in range(first, min(last, first + 1000) + 1)] or [cite]
