"""The figures in an answer, and whether a text vouches for them however either writes its numbers."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

# A letter is a scale only without a space, and M only as a capital: "5 m" and "5m" are lengths.
_FIGURE = re.compile(
    r"(?<![^\W\d]|[\d_])(\d{1,30}(?:[.,'\u00a0\u202f]\d{1,30})*)"
    r"((?:[ \u00a0-](?ai:thousand|million|billion|trillion)|[kKM]|bn)\b)?"
)
_ZEROS = {"thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "trillion": 12}
_is_plain = re.compile(r"\d+(?:\.\d+)?").fullmatch
_NUMBERING = re.compile(r"^[ \t#*>-]*(step )?(\d{1,3})[.):](?!\d)(?=.*\w)", re.M | re.I)


class Figure:
    """Such as "1,910.50" or "37 million". Units are not checked, so a bare 37 vouches for the latter too."""

    def __init__(self, digits: str, scale: str) -> None:
        self.text = digits + scale
        self.readings = _readings(digits)
        self.ranges = [
            _rounding_to(each, _zeros(scale)) for each in self.readings if scale and _is_plain(each)
        ]
        """With a scale: the amounts that it is a rounding of, from the first and below the second."""


def figures_in(answer: str) -> list[Figure]:
    return [Figure(*found) for found in dict.fromkeys(_FIGURE.findall(_unnumbered(answer)))]


def absent_from(text: str, figures: list[Figure]) -> list[Figure]:
    places = {len(reading.partition(".")[2]) for figure in figures for reading in figure.readings}
    seen: set[str] = set()
    for digits, scale in set(_FIGURE.findall(text)):
        seen.update(_forms(digits, places))
        if scale:
            seen.update(_scaled(each, _zeros(scale)) for each in _readings(digits) if _is_plain(each))
    figures = [figure for figure in figures if figure.readings.isdisjoint(seen)]
    if not any(figure.ranges for figure in figures):
        return figures
    amounts = sorted(map(Decimal, filter(_is_plain, seen)))
    return [
        figure
        for figure in figures
        if all(bisect_left(amounts, low) == bisect_left(amounts, high) for low, high in figure.ranges)
    ]


def _unnumbered(answer: str) -> str:
    """Without the numbers of a list's items. A line that only begins with a figure keeps it."""
    seen = {0}

    def drop(match: re.Match[str]) -> str:
        if not match[1] and int(match[2]) - 1 not in seen:
            return match[0]
        seen.add(int(match[2]))
        return ""

    return _NUMBERING.sub(drop, answer)


def _readings(figure: str) -> set[str]:
    """1,910.50 and 1.910,50 are the same number. 1,910 may be either of two."""
    readings = set()
    for point, grouping in ((".", r"[,'\u00a0\u202f]"), (",", r"[.'\u00a0\u202f]")):
        whole, _, fraction = figure.partition(point)
        if re.fullmatch(rf"\d+|\d{{1,3}}(?:{grouping}\d{{2,3}})*{grouping}\d{{3}}", whole) and (
            not fraction or fraction.isdigit()
        ):
            whole = str(int(re.sub(r"\D", "", whole)))
            readings.add(f"{whole}.{fraction}".rstrip("0").rstrip("."))
    return readings or {figure}


def _forms(figure: str, places: set[int]) -> Iterator[str]:
    """What a figure in the evidence vouches for: itself, itself rounded, and each cell of "3,45,6"."""
    yield figure
    if not re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", figure):
        yield from (reading for cell in figure.split(",") for reading in _readings(cell))
    for reading in _readings(figure):
        yield reading
        if re.fullmatch(r"\d{1,12}\.\d+", reading):
            for count in (count for count in places if 0 < count < 12):
                rounded = Decimal(reading).quantize(Decimal(10) ** -count, ROUND_HALF_UP)
                yield f"{rounded:f}".rstrip("0").rstrip(".")


def _zeros(scale: str) -> int:
    return _ZEROS[scale.lstrip(" \u00a0-").lower()]


def _scaled(reading: str, zeros: int) -> str:
    whole, _, fraction = reading.partition(".")
    fraction = fraction.ljust(zeros, "0")
    return f"{int(whole + fraction[:zeros])}.{fraction[zeros:]}".rstrip(".")


def _rounding_to(reading: str, zeros: int) -> tuple[Fraction, Fraction]:
    value, half = Fraction(reading), Fraction(1, 2 * 10 ** len(reading.partition(".")[2]))
    low = value if value == 1 else value - half  # Nobody calls 600,000 "1 million".
    return low * 10**zeros, (value + half) * 10**zeros
