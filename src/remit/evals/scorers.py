"""How an answer is compared with the expected one. If a list is expected, its best match counts."""

import math
import unicodedata
from collections import Counter

from remit.core.values import Json, as_text
from remit.evals.numbers import final_number, readings

_ARTICLES = {"a", "an", "the"}
_WRAPPING = " *`\"'\u201c\u201d\u2018\u2019"


def exact(answer: str, expected: Json) -> bool:
    """The same text, apart from letter case, spacing, quotes or bold around it, and a final full stop."""
    return any(_bare(answer) == _bare(as_text(option)) for option in alternatives(expected))


def numeric(answer: str, expected: Json) -> bool:
    """The answer's final number is the expected one, which may follow "####" and hold commas."""
    given = final_number(answer)
    values = (next(iter(readings(option).values()), math.nan) for option in alternatives(expected))
    return given is not None and any(math.isclose(given, value, rel_tol=1e-12) for value in values)


def f1(answer: str, expected: Json) -> float:
    """The F1 of the words in common, without letter case, punctuation or English articles, as in SQuAD."""
    given, best = _words(answer), 0.0
    for option in alternatives(expected):
        wanted = _words(as_text(option))
        size = given.total() + wanted.total()
        best = max(best, 2 * (given & wanted).total() / size if size else exact(answer, option))
    return float(best)


def alternatives(expected: Json) -> list[Json]:
    return list(expected) if isinstance(expected, list | tuple) else [expected]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def _bare(text: str) -> str:
    return " ".join(_folded(text).split()).strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)


def _words(text: str) -> Counter[str]:
    letters = "".join(c for c in _folded(text) if unicodedata.category(c)[0] not in "PS")
    return Counter(word for word in letters.split() if word not in _ARTICLES)
