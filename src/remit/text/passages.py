"""Cutting a file into passages that are short, and can each be understood alone."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import PurePosixPath

from remit.core.values import shorten

PASSAGE_CHARS = 450

_SHORT_CHARS = 250
_LABEL_CHARS = 60
_SAMPLE_ROWS = 50
_PROSE = ("", ".md", ".markdown", ".mdx", ".txt", ".rst")  # elsewhere, a # is more likely a comment
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+")
_BREAKS = (("\n",), (". ", "? ", "! ", "。"), ("; ", ", "), (" ",))


@dataclass(frozen=True, slots=True)
class Passage:
    file: str
    first_line: int
    last_line: int
    heading: str
    text: str

    def __str__(self) -> str:
        lines = str(self.first_line) + (f"-{self.last_line}" if self.last_line > self.first_line else "")
        heading = f" ({self.heading})" if self.heading else ""
        return f"{self.file}:{lines}{heading}\n{self.text}"


def passages(file: str, text: str) -> Iterator[Passage]:
    """The file's paragraphs under their headings, or its rows with their column names."""
    suffix = PurePosixPath(file).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _table(file, text)
    return _document(file, text.split("\n"), has_headings=suffix in _PROSE)


def cut(text: str, limit: int) -> Iterator[str]:
    """Pieces that add up to the text, ending at a line, sentence or word where that leaves them half full."""
    start = 0
    while len(text) - start > limit:
        end = start + limit
        for marks in _BREAKS:
            ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, start + limit // 2, end)) > 0]
            if ends:
                end = max(ends)
                break
        yield text[start:end]
        start = end
    yield text[start:]


def _document(file: str, lines: list[str], *, has_headings: bool) -> Iterator[Passage]:
    section = _Section(file)
    columns: list[str] = []
    fenced = underlined = False
    for number, (line, following) in enumerate(zip_longest(lines, lines[1:], fillvalue=""), 1):
        line, following = line.rstrip(), following.strip()
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if underlined:
            underlined = False
        elif fenced or not has_headings:
            section.add(number, line)
        elif found := _HEADING.match(line):
            yield from section.turn(number, len(found[1]), found[2].rstrip("# "))
        elif line and section.between_paragraphs and _is_title(line, following):
            yield from section.turn(number, 1 if following[0] == "=" else 2, line)
            underlined = True
        elif "|" in line and columns:
            yield from section.flush()
            yield from _row(file, number, number, section.heading, columns, _cells(line))
        elif "|" in line and _TABLE_RULE.fullmatch(following):
            columns, underlined = _column_names(_cells(line)), True
        else:
            section.add(number, line)
        if "|" not in line:
            columns = []
    yield from section.turn(len(lines), 0, "")


def _is_title(line: str, following: str) -> bool:
    return len(line) <= _LABEL_CHARS and bool(_UNDERLINE.fullmatch(following))


def _cells(line: str) -> list[str]:
    return re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))


class _Section:
    """The lines under the current heading that have not yet been given out as passages."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._titles: dict[int, str] = {}
        self._paragraphs: list[tuple[int, list[str]]] = []
        self._bare_title: Passage | None = None
        self.between_paragraphs = True
        self.heading = ""

    def add(self, number: int, line: str) -> None:
        if line and self.between_paragraphs:
            self._paragraphs.append((number, [line]))
        elif line:
            self._paragraphs[-1][1].append(line)
        self.between_paragraphs = not line

    def turn(self, number: int, level: int, title: str) -> Iterator[Passage]:
        """End this section and begin the next."""
        # A title that no passage will carry is a passage itself, or it could not be found.
        if self._bare_title and not self._paragraphs and level <= max(self._titles):
            yield self._bare_title
        yield from self.flush()
        self._titles = {above: text for above, text in self._titles.items() if above < level}
        self._bare_title = Passage(self._file, number, number, "", title[:PASSAGE_CHARS])
        self._titles[level] = shorten(title, _LABEL_CHARS)
        self.heading = " > ".join(self._titles.values())
        if len(title) > _LABEL_CHARS:
            self.add(number, title)

    def flush(self) -> Iterator[Passage]:
        held = None
        for first, lines in self._paragraphs:
            for piece in _pieces(self._file, first, self.heading, "\n".join(lines)):
                if held and _belong_together(held.text, piece.text):
                    held = replace(held, last_line=piece.last_line, text=f"{held.text}\n{piece.text}")
                    continue
                if held:
                    yield held
                held = piece
        if held:
            yield held
        self._paragraphs, self._bare_title, self.between_paragraphs = [], None, True


def _belong_together(earlier: str, later: str) -> bool:
    """A title, a question or the lead-in to a list needs what follows it. Short paragraphs pair up."""
    if _leads_in(earlier):
        return len(earlier) + len(later) <= PASSAGE_CHARS + _SHORT_CHARS // 2
    return len(earlier) + len(later) <= _SHORT_CHARS and not _leads_in(later)


def _leads_in(text: str) -> bool:
    is_title = len(text) <= _LABEL_CHARS and "\n" not in text and text[-1].isalpha()
    return is_title or text.rstrip("*_").endswith((":", "?"))


def _pieces(file: str, line: int, heading: str, text: str) -> Iterator[Passage]:
    for piece in cut(text, PASSAGE_CHARS):
        if body := piece.rstrip():
            yield Passage(file, line, line + body.count("\n"), heading, body)
        line += piece.count("\n")


def _table(file: str, text: str) -> Iterator[Passage]:
    rows_read = 0
    try:
        delimiter = max("\t;,|", key=lambda candidate: regularity_of(text, candidate))
        header = header_line_of(text, delimiter)
        columns: list[str] = []
        for first, last, cells in records_of(text, delimiter):
            if first == header:
                columns = _column_names(cells)
            else:
                yield from _row(file, first, last, "", columns, cells)
            rows_read = last
    except csv.Error:  # an unclosed quote has swallowed the rest, which is still worth finding
        rest = text.split("\n")[rows_read:]
        yield from _pieces(file, rows_read + 1, "", "\n".join(rest))


def records_of(text: str, delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """The rows that hold anything, each with its first and last line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    first = 1
    for cells in reader:
        if any(map(str.strip, cells)) and not (first == 1 and cells[0].startswith("sep=")):
            yield first, reader.line_num, cells
        first = reader.line_num + 1


def regularity_of(text: str, delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(cells) for *_, cells in islice(records_of(text, delimiter), _SAMPLE_ROWS))
    return max((count for width, count in widths.items() if width > 1), default=0)


def header_line_of(text: str, delimiter: str) -> int | None:
    """The first row that is about as full as the table: titles and notes above it are not."""
    rows = islice(records_of(text, delimiter), _SAMPLE_ROWS)
    filled = [(line, sum(bool(cell.strip()) for cell in cells)) for line, _, cells in rows]
    fullest = max((count for _, count in filled), default=0)
    return next((line for line, count in filled[:-1] if 2 * count > fullest), None)


def _column_names(cells: Sequence[str]) -> list[str]:
    return [shorten(cell, _LABEL_CHARS) for cell in cells]


def _row(
    file: str, first: int, last: int, heading: str, columns: Sequence[str], cells: Sequence[str]
) -> Iterator[Passage]:
    named = zip_longest(columns[: len(cells)], (" ".join(cell.split()) for cell in cells))
    pairs = [f"{column}: {value}" if column else value for column, value in named if value]
    for index, piece in enumerate(cut("; ".join(pairs), PASSAGE_CHARS) if pairs else ()):
        # The later pieces of a long row repeat its first cell, which usually says whose row it is.
        lead = f"{shorten(pairs[0], _LABEL_CHARS)}; … " if index else ""
        yield Passage(file, first, last, heading, lead + piece.strip())
