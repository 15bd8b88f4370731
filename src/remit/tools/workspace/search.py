"""Searching a folder, with a result short enough for a slow model to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from remit.core.tool import ToolError
from remit.core.values import shorten
from remit.text.decoding import decode_text
from remit.text.passages import Passage, passages
from remit.text.ranking import rank
from remit.tools.workspace.folder import MAX_ENTRIES, Folder

MAX_QUERY_CHARS = 2_000
MAX_SEARCH_BYTES = 16 * 2**20
MAX_PASSAGES = 200_000

_PROBE_BYTES = 8_192
_RESULT_PASSAGES = 4
_RESULT_CHARS = 1_300
_WHOLE_FOLDER_CHARS = 2_500
_LISTING_CHARS = 800
_SKIPPED_CHARS = 150
_REASONS = {"too_large": "too large", "not_a_file": "not a file"}


def search(folder: Folder, query: str) -> str:
    """The best passages or, failing that, the files; and what was not searched."""
    if len(query) > MAX_QUERY_CHARS:
        raise ToolError(f"The query is over {MAX_QUERY_CHARS:,} characters long.", code="invalid_parameters")
    files = list(folder.walk())
    limits = [f"Stopped after {MAX_ENTRIES:,} files and folders."] if folder.truncated else []
    listing = f"Files: {_some([file.name for file in files], _LISTING_CHARS)}" if files else "No files."
    if query.strip() in ("", "*"):
        return "\n".join([f"No query given. {listing}", *limits])
    corpus = _Corpus()
    for file in files:
        if problem := file.problem or corpus.add(folder, file.name):
            corpus.skipped.append(f"{shorten(file.name, 80)} ({problem})")
    if corpus.skipped:
        limits.append(f"Not searched: {_some(corpus.skipped, _SKIPPED_CHARS)}")
    if corpus.full:
        limits.append("The search limit was reached; read_file can still read the rest.")
    if places := rank(((each.file, each.heading, each.text) for each in corpus.passages), query):
        return "\n\n".join([_best([corpus.passages[place] for place in places]), *limits])
    # The answer may be there in other words. A very small folder is quicker read than searched again.
    if corpus.passages and corpus.chars_kept + 40 * len(corpus.passages) <= _WHOLE_FOLDER_CHARS:
        return "\n\n".join([f"No match. {listing}", "All their text:", *map(str, corpus.passages), *limits])
    return "\n\n".join([f"No match. {listing}", *limits])


@dataclass
class _Corpus:
    passages: list[Passage] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    bytes_read: int = 0
    chars_kept: int = 0
    """Can outgrow the bytes read many times over, since every row repeats its column names."""

    @property
    def full(self) -> bool:
        return max(self.bytes_read, self.chars_kept) >= MAX_SEARCH_BYTES or len(self.passages) >= MAX_PASSAGES

    def add(self, folder: Folder, name: str) -> str | None:
        """Take in a file, or say why not."""
        if self.full:
            return "over the limit"
        try:
            # The start alone gives most binary files away, so that photos cost next to nothing.
            decode_text(folder.read(name, _PROBE_BYTES))
            data = folder.read(name)
            text = decode_text(data)
        except ToolError as error:
            return _REASONS.get(error.code, "unreadable")
        except ValueError:
            return "PDF" if name.lower().endswith(".pdf") else "binary"
        for passage in passages(name, text if text.strip() else "(empty)"):
            if self.full:
                return "in part"
            self.passages.append(passage)
            self.chars_kept += len(passage.text)
        self.bytes_read += len(data)
        return None


def _best(matches: Sequence[Passage]) -> str:
    shown: list[str] = []
    for passage in map(str, matches[:_RESULT_PASSAGES]):
        if shown and sum(map(len, shown)) + len(passage) > _RESULT_CHARS:
            break
        shown.append(passage)
    # Without this, four rows of a table would pass for all of them.
    if len(matches) > len(shown):
        shown.append(f"(Best {len(shown)} of {len(matches):,} matches.)")
    return "\n\n".join(shown)


def _some(names: Sequence[str], limit: int) -> str:
    """The first names, up to about `limit` characters, and a count of the rest."""
    count = length = 0
    while count < len(names) and length < limit:
        length += len(names[count]) + 2
        count += 1
    return ", ".join(names[:count]) + (f" and {len(names) - count:,} more" if count < len(names) else "")
