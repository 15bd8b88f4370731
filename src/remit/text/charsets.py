"""Reading a page in the character set that it, or its server, declares."""

import codecs
import re
from contextlib import suppress

from remit.text.decoding import decode_text, wide_or_marked

_DECLARED = re.compile(rb"<(?:meta[^<>]*?charset|\?xml[^<>]*?encoding)\s*=[\s\"']*([\w-]+)", re.IGNORECASE)
_DECLARED_WITHIN = 4096
# Browsers read these labels as the larger code page, and pages rely on it.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
# Python also has codecs that are no character set, such as punycode, whose decoder is quadratic.
_CODE_PAGE = re.compile(r"cp\d{3,4}|iso8859-\d+|iso2022_\w+|koi8-\w|euc_\w+|gb\w+|big5\w*|tis-620|mac-\w+")


def as_declared(data: bytes, label: str | None = None) -> str | None:
    """The text, or None if the bytes belie the label or there is none. A server's `label` comes first."""
    if not label and (declared := _DECLARED.search(data, 0, _DECLARED_WITHIN)):
        label = declared[1].decode()
    if not label or wide_or_marked(data) or _is_utf8(data):
        return None
    with suppress(LookupError, ValueError):
        encoding = codecs.lookup(label.lower().replace("windows-", "cp").removeprefix("x-")).name
        if _CODE_PAGE.fullmatch(encoding := _SUPERSETS.get(encoding, encoding)):
            text = data.decode(encoding, "replace")
            foreign = len(text) - len(text.encode("ascii", "ignore"))
            if text.count("\ufffd") <= 1 + foreign // 20:  # A stray byte or a cut-off end is no lie.
                return decode_text(text.encode())
    return None


def _is_utf8(data: bytes) -> bool:
    """A page that is saved again as UTF-8 often keeps its old label."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(data).isascii()
    except UnicodeError:
        return False
