"""Which of many tools suit a request: BM25F over their names, descriptions, tags and parameters."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from statistics import fmean

from remit.core.tool import ToolSpec
from remit.core.values import Json
from remit.text.ranking import indexed, query_terms

MAX_TEXT_CHARS = 8_000
"""Of a query, and of each field of a tool. Past it, the start and the end count."""

_WEIGHTS = (3.0, 2.0, 1.5, 1.0)  # name, tags, description, parameters
_SATURATION = 1.5
_LENGTH_PENALTY = 0.75
_MAX_SCHEMA_NODES = 2_000
_PLURAL = re.compile(r"(?<=...)(?<![su])s$")
_ENDING = re.compile(
    r"(?<=...)(?:ations?|ating|ated|ate|ator|ions?|ing|ment|ity|ical|ic|al|ed|er|ly|ie|e|y|i)$"
)


class ToolIndex:
    """Build it once for a set of tools. It does not change, so threads may share it."""

    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._names = [spec.name for spec in specs]
        tools = [
            [Counter(map(_stem, indexed(_clip(text)).split())) for text in _fields(spec)] for spec in specs
        ]
        means = [
            fmean([field.total() for field in column if field] or [1]) for column in zip(*tools, strict=True)
        ]
        counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for position, fields in enumerate(tools):
            for field, weight, mean in zip(fields, _WEIGHTS, means, strict=True):
                length = 1 - _LENGTH_PENALTY + _LENGTH_PENALTY * field.total() / mean
                for term, count in field.items():
                    counts[term][position] += weight * count / length
        self._postings: dict[str, list[tuple[int, float]]] = {}
        for term, holders in counts.items():
            rarity = math.log(1 + (len(tools) - len(holders) + 0.5) / (len(holders) + 0.5))
            self._postings[term] = [(at, rarity * n / (n + _SATURATION)) for at, n in holders.items()]

    def rank(self, query: str, limit: int, among: Collection[str] | None = None) -> list[str]:
        """The names of up to `limit` tools that share a word with the query, best first.

        A tool that the query names exactly comes first. Ties keep the order in which the tools were given.
        """
        query = _clip(query)
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(map(_stem, query_terms(query))):
            for position, score in self._postings.get(term, ()):
                scores[position] += score
        # In a sentence, a name that is one plain word may be just that word.
        named = {word for word in re.findall(r"[\w-]+", query) if not word.isalpha()} | {query.strip()}
        allowed = None if among is None else set(among)
        candidates = (
            (name not in named, -scores.get(position, 0), position)
            for position, name in enumerate(self._names)
            if (position in scores or name in named) and (allowed is None or name in allowed)
        )
        return [self._names[position] for *_, position in heapq.nsmallest(limit, candidates)]


def _fields(spec: ToolSpec) -> tuple[str, ...]:
    parameters = " ".join(map(_clip, islice(_words_of(spec.parameters), _MAX_SCHEMA_NODES)))
    return spec.name, " ".join(spec.tags), spec.description, parameters


def _words_of(schema: Json) -> Iterator[str]:
    """What a schema's author wrote, at any depth, without JSON Schema's own vocabulary."""
    waiting = [schema]
    for node in islice(waiting, _MAX_SCHEMA_NODES):  # the list grows as it is read
        if not isinstance(node, dict):
            continue
        for key, value in node.items():
            if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                yield from value if key == "properties" else ()
                waiting += value.values()
            elif key in ("description", "enum", "const"):
                yield from (item for item in _listed(value) if isinstance(item, str))
            elif key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
                waiting += _listed(value)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _clip(text: str) -> str:
    half = MAX_TEXT_CHARS // 2
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:half]} {text[-half:]}"


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    """The same for most forms of an English word: calculates, calculating, calculation."""
    stem = _ENDING.sub("", _PLURAL.sub("", word))
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] and stem.isalpha() else stem
