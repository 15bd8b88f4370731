"""Whether a value stands in a text as a whole, and not by chance."""

import re
import string
import unicodedata
from collections.abc import Iterator

from remit.core.addresses import kind_of, written_in
from remit.core.values import Json

# Only ASCII is folded. To a mail server or a browser, a look-alike letter is another place.
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_JOINERS = frozenset(".@/\\:+-=?&%#~")
_SCHEME = re.compile(r"\Ahttps?://", re.I)
_PREFIX = re.compile(r"\A(?:https?://|\./(?=\w)|[#@](?=[^\W\d][\w-]*\Z))", re.I)
_MAILBOX = re.compile(r'"?([^\W\d_][\w ]{0,80}?)"? ?<(.+)>')
_COMMON_NUMBER = re.compile(r"\d{1,3}|(?:19|20)\d\d")
_FILLERS = frozenset({"id", "ids", "no", "nr", "number", "of", "is", "to", "called", "named"})
_NO_NAME = re.compile("an?|the|it|this|that|them|these|those|my|our|me|us|all|and|or|in|on|for")
_AND = r"(?:,? (?:and|or|&) |, ?)"
_AROUND = 80
_MAX_MATCHES = 1000


def leaves(value: Json, path: str = "") -> Iterator[tuple[str, str]]:
    """Each string and number as text, with the dotted path to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            step = key.replace(".", " ")  # Or a key that an outsider wrote could pose as a nested field.
            yield from leaves(item, f"{path}.{step}" if path else step or " ")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    elif isinstance(value, float) and value.is_integer():
        yield path, str(int(value))
    elif value is not None and value != "":
        yield path, str(value)


def keys(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from keys(item)


def values_in(argument: Json, schema: Json) -> Iterator[str]:
    """What the model chose in an argument: its values, each recipient in a string of them, made-up keys."""
    for _, text in leaves(argument):
        parts = re.split(r"[,;] ?", text) if "@" in text else []
        named = [match.groups() if (match := _MAILBOX.fullmatch(part)) else (part,) for part in parts]
        if named and all(kind_of(each[-1]) == "mail" for each in named):
            yield from (piece for each in named for piece in each)
        else:
            yield text
    if isinstance(argument, dict | list):
        declared = set(keys(schema))
        yield from (key for key in keys(argument) if key not in declared)


def choices_in(schema: Json) -> set[str]:
    """The values that a schema itself offers."""
    return {"True", "False", *(text for path, text in leaves(schema) if path.endswith((".enum", ".const")))}


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLD)


def words(name: str) -> frozenset[str]:
    return frozenset(part.removesuffix("s") for part in _parts(name) if part not in _FILLERS)


def bare(value: str) -> str:
    """A link, a path, a channel or a handle as people type it."""
    return _PREFIX.sub("", value.strip()).removesuffix("/")


def holds_whole(text: str, folded: str, value: str, name: str | None = None, is_place: bool = False) -> bool:
    """Whether `value` stands in `text` by itself, and not as a piece of a longer name, address or number.

    Given the `name` of what it is meant to be, a value that most texts hold by chance counts only beside a
    word of that name. That is a small number or a year and, if it `is_place`, a word in lower case.
    """
    value = value.strip()
    if not any(map(str.isalnum, value)):
        return bool(value) and text.strip() == value
    forms = {value, value.removesuffix("/")} if "." in value or _SCHEME.match(value) else {value}
    if not _SCHEME.match(value):
        forms.add(_PREFIX.sub("", value))
    elif kind_of(bare(value)) == "link" or re.match(r"localhost(?:[:/]|\Z)", bare(value)):
        forms |= {_SCHEME.sub("", value), bare(value)}
    for form in filter(None, forms):
        exact = "/" in _SCHEME.sub("", form)  # In a path or a link, letter case can lead elsewhere.
        haystack, needle = (text, form) if exact else (folded, fold(form))
        start = -1
        for _ in range(_MAX_MATCHES):
            if (start := haystack.find(needle, start + 1)) < 0:
                break
            end = start + len(form)
            before, found, after = (
                text[max(start - _AROUND, 0) : start],
                text[start:end],
                text[end : end + _AROUND],
            )
            if _continues(before[::-1], form[0], "'") or _continues(after, form[-1], ""):
                continue
            if name is None or _is_meant(before, found, after, name, is_place):
                return True
    return False


def stands_alone(text: str, value: str) -> bool:
    """Whether the text, which holds the value, holds nothing else of its kind or shape."""
    if text.strip() == value.strip():
        return True
    if (kind := kind_of(value)) and written_in(value):
        return len({fold(other) for other in written_in(text) if kind_of(other) == kind}) == 1
    tokens = {token.strip(".:") for token in re.findall(r"[\w./:-]+", text)}
    return sum(_shape(token) == _shape(value) for token in tokens) == 1


def _shape(token: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", token))


def _parts(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _continues(rest: str, edge: str, more: str) -> bool:
    if edge.isdigit() and re.match(r",\d", rest):
        return True
    for character in rest:
        if character not in _JOINERS and character not in more:
            # Chinese and Japanese are written without spaces, so their letters continue nothing.
            wide = unicodedata.east_asian_width(character) == "W"
            return (character.isalnum() or character == "_") and not wide
    return False


def _is_meant(before: str, found: str, after: str, name: str, is_place: bool) -> bool:
    if _COMMON_NUMBER.fullmatch(found):
        is_id = not {"id", "ids"}.isdisjoint(_parts(name))  # "13 orders" says how many, and not which.
        return _is_called(before, "" if is_id else after, r"#?\d+", name)
    if is_place and (word := found.strip(".,;:!?()")).isalpha() and word.islower():
        is_marked = before.endswith(tuple("#@\"'`\u2018\u201c\u00ab")) or not (before or after)
        return is_marked or (not _NO_NAME.fullmatch(word) and _is_called(before, after, r"\w+", name))
    if found.replace(" ", "").isdigit():
        numbers = (a for a in written_in(before[-40:] + found + after[:40]) if kind_of(a) == "number")
        return not any(found in number and found != number for number in numbers)
    return True


def _is_called(before: str, after: str, item: str, name: str) -> bool:
    """Whether a word of the name is beside the value, or beside the list of such items that it is in."""
    before = re.sub(r"\b(no|nr)\.", r"\1", re.sub(rf"(?:\B#|\b)(?:{item}{_AND})+#?\Z", "", before.lower()))
    earlier = [token for token in re.findall(r"[^\W_]+|[.!?;]", before) if token not in _FILLERS]
    later = re.match(rf"(?:{_AND}{item})* ?([^\W\d_]+)", after)
    return any(words(word) & words(name) for word in [*earlier[-1:], later[1] if later else ""])
