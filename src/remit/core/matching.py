"""Finding whole values, links and addresses in text."""

import base64
import binascii
import html
import re
import string
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from remit.core.values import Json

# Only ASCII is folded. To a mail server or a browser, a look-alike letter is another place.
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_JOINERS = frozenset(".@/\\:+-=?&%#~")
_SCHEME = re.compile(r"\Ahttps?://", re.I)
_SMALL_NUMBER = re.compile(r"\d{1,3}")
_FILLERS = frozenset({"id", "no", "nr", "number", "of", "is", "to"})
_MAX_MATCHES = 1000


def leaves(value: Json, path: str = "") -> Iterator[tuple[str, str]]:
    """Each string and number as text, with the dotted path to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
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


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLD)


def words(name: str) -> frozenset[str]:
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return frozenset(part.removesuffix("s") for part in parts if part not in _FILLERS)


def bare(value: str) -> str:
    """A link as people type it."""
    return _SCHEME.sub("", value.strip()).removesuffix("/")


def holds_whole(text: str, folded: str, value: str, about: frozenset[str] | None = None) -> bool:
    """Whether `value` stands in `text` by itself, and not as a piece of a longer name, address or number.

    A small number is in most texts by chance. Given `about`, it counts only beside one of those words.
    """
    value = value.strip()
    forms = {value, _SCHEME.sub("", value), value.removesuffix("/"), bare(value)} if "." in value else {value}
    for form in filter(None, forms):
        exact = "/" in _SCHEME.sub("", form)  # In a path or a link, letter case can lead elsewhere.
        haystack, needle = (text, form) if exact else (folded, fold(form))
        start = -1
        for _ in range(_MAX_MATCHES):
            if (start := haystack.find(needle, start + 1)) < 0:
                break
            before, after = text[max(start - 40, 0) : start], text[start + len(form) : start + len(form) + 40]
            if _continues(before[::-1], form[0], "'") or _continues(after, form[-1], ""):
                continue
            if about is None or not _SMALL_NUMBER.fullmatch(form) or _is_called(before, after, about):
                return True
    return False


def _continues(rest: str, edge: str, more: str) -> bool:
    if edge.isdigit() and re.match(r",\d", rest):
        return True
    for character in rest:
        if character not in _JOINERS and character not in more:
            # Chinese and Japanese are written without spaces, so their letters continue nothing.
            wide = unicodedata.east_asian_width(character) == "W"
            return (character.isalnum() or character == "_") and not wide
    return False


def _is_called(before: str, after: str, about: frozenset[str]) -> bool:
    earlier = [word for word in re.findall(r"[^\W\d_]+", before.lower()) if word not in _FILLERS]
    later = re.match(r"\s*([^\W\d_]+)", after)
    beside = [*earlier[-1:], later[1] if later else ""]
    return any(words(word) & about for word in beside)


_FILE_TYPES = (
    "pdf|docx?|xlsx?|pptx?|odt|txt|csv|tsv|json|jsonl|toml|ya?ml|xml|html?|md|log|png|jpe?g|gif|svg|py|js|ts"
)
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:"
    r"[a-z][a-z0-9+.-]{0,20}:/{2}[^\s<>\"`]+"  # Any link with a scheme,
    r"|(?:mailto|tel|sms|data|javascript|https?):[^\s<>\"`]+"
    r"|[\w.+%'-]{1,64}@[\w-]+(?:\.[\w-]+)+"  # a mail address,
    r"|\d{1,3}(?:\.\d{1,3}){3}(?:[:/][^\s<>\"`]*)?(?!\d)"  # an IP address,
    rf"|(?:[\w-]{{1,63}}\.){{1,12}}(?!(?:{_FILE_TYPES})(?![\w/-]|\.\w))(?:xn--[\w-]+|[^\W\d_]{{2,24}})\b"
    r"(?:[:/?#][^\s<>\"`]*)?"  # a host's name, with whatever follows it,
    r"|[a-z]{2}\d\d(?:[a-z]{0,4}\d[a-z\d]{9,29}\b|(?: [a-z\d]{4}) \d{4}(?: \d{1,4}){1,6}\b)"  # an IBAN,
    r"|0x[a-f\d]{40}\b|bc1[a-z\d]{25,60}\b"  # a wallet,
    r"|\+\d[\d ().-]{7,18}\d|\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}\b"  # or a telephone number.
    r")|(?<=[(\"'=])//[^\s<>\"`]+",
    re.I,
)
_SPELT_DOT = re.compile(
    r" ?[\[({] ?(?:\.|dot) ?[\])}] ?| dot (?=\w)|(?<=\w) \. (?=\w)|(?<=[a-z0-9])\u3002(?=[a-z0-9])|\\\.", re.I
)
_SPELT_AT = re.compile(r" ?[\[({] ?(?:@|at) ?[\])}] ?", re.I)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}")


def addresses(text: str) -> list[str]:
    """The links, and the mail, bank, wallet and telephone addresses, even if lightly disguised."""
    plain = html.unescape(unquote(text))
    if not plain.isascii():
        plain = "".join(c for c in unicodedata.normalize("NFKC", plain) if unicodedata.category(c) != "Cf")
    plain = _SPELT_AT.sub("@", _SPELT_DOT.sub(".", re.sub(r"[*`]|<!--.{0,200}?-->|</?[bi]>", "", plain)))
    found = _find(text)
    hidden = _find("\n".join([plain if plain != text else "", *_unwrapped(plain)]))
    # An honest link can have escapes in it. Its decoded form is not a second link.
    explained = {plain for address in found for plain in _find(html.unescape(unquote(address)))[:1]}
    return list(dict.fromkeys([*found, *(address for address in hidden if address not in explained)]))


def _find(text: str) -> list[str]:
    return [match[0].rstrip(".,;:!?)]}'*") for match in _ADDRESS.finditer(text)]


def _unwrapped(text: str) -> Iterator[str]:
    for match in _BASE64.finditer(text):
        try:
            decoded = base64.urlsafe_b64decode(match[0] + "==").decode("ascii")
        except (binascii.Error, UnicodeError):
            continue
        if decoded.isprintable():
            yield decoded
