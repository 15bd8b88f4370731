"""HTML as a shallow tree of its visible parts.

`html.parser` is not used: on the Pythons that remit supports, unfinished tags can cost it quadratic time.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from html import unescape

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
MAX_DEPTH = 16
"""Lists, tables and quotations nested deeper than this keep their text and lose their form."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEPT = _names("a code sup pre blockquote ul ol li table tr td h1")
_BLOCKS = _names(
    "address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 header hr legend li main nav ol p pre section summary table td tr ul"
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_UNSEEN = _names("audio canvas datalist nav rp select svg template video")
_SAME = {"th": "td", "menu": "ul", "kbd": "code", "samp": "code", **dict.fromkeys(HEADINGS, "h1")}
_RAW_END = {
    tag: re.compile(rf"</{tag}(?=[\s/>])|\Z", re.IGNORECASE)
    for tag in ("script", "style", "title", "textarea", "iframe", "noembed", "noframes")
}
# An opening tag ends the nearest open one of the first group, unless one of the second lies between.
_ENDS = {
    "li": (("li",), ("ul", "ol")),
    "dt": (("dt", "dd"), ("dl",)),
    "dd": (("dt", "dd"), ("dl",)),
    "td": (("td",), ("table",)),
    "tr": (("tr",), ("table",)),
    "tbody": (("thead", "tbody"), ("table",)),
    "a": (("a",), ("table",)),
    "h1": (("h1",), ("table",)),
}
# Every closing mark is optional, so that a match which has begun cannot fail and be tried again.
_MARKUP = re.compile(
    r"""<(?: !--(?:-?>|.*?(?:--!?>|\Z))
        | (/?)([a-zA-Z][^\s/>]*) ((?:[^>=]+|=\s*(?:"[^"]*"?|'[^']*'?|[^\s>]*))*) >?
        | [!?/][^>]*>? )""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)\s*(?:=\s*(?:"([^"]*)"?|'([^']*)'?|(\S*)))?""")
_HIDING = re.compile(r"(?:^|;)(?:display:none|visibility:(?:hidden|collapse))")
_HUGE_REFERENCE = re.compile(r"&#[0-9]{20,};?")  # int() refuses a long enough one
_CONTROL = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\ufeff\U000e0000-\U000e007f]")


class Gap(Enum):
    LINE = "line"
    BLOCK = "block"


@dataclass(slots=True)
class Node:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Node | Gap | str"] = field(default_factory=list)
    depth: int = 0


def parse(html: str) -> tuple[Node, str]:
    """The tree and the title. Only elements that shape the text become nodes, and `th` becomes `td`."""
    tree, title = _Tree(), ""
    for kind, name, rest in _tokens(html.replace("\r\n", "\n").replace("\r", "\n")):
        if kind == "open":
            tree.open(name, rest)
        elif kind == "close":
            tree.close(name)
        elif not name:
            tree.add(_text(rest))
        elif name == "title" and not title and tree.nearest(["svg"]) < 0:
            title = " ".join(_text(rest).split())
    return tree.root, title


def _tokens(html: str) -> Iterator[tuple[str, str, str]]:
    position = 0
    while found := _MARKUP.search(html, position):
        if found.start() > position:
            yield "text", "", html[position : found.start()]
        position, name = found.end(), (found[2] or "").lower()
        if name in _RAW_END and not found[1]:
            if not found[3].endswith("/") and (end := _RAW_END[name].search(html, position)):
                yield "text", name, html[position : end.start()]
                position = end.start()
        elif name:
            yield "close" if found[1] else "open", name, found[3]
    yield "text", "", html[position:]


class _Tree:
    def __init__(self) -> None:
        self.root = Node("")
        self._open: list[tuple[str, Node]] = [("", self.root)]
        """Each open element, with the node that takes its content."""
        self._places: dict[str, list[int]] = defaultdict(list)

    def add(self, child: Node | Gap | str) -> None:
        self._open[-1][1].children.append(child)

    def nearest(self, tags: Iterable[str]) -> int:
        return max((places[-1] for tag in tags if (places := self._places.get(tag))), default=-1)

    def open(self, name: str, source: str) -> None:
        tag, attributes = _SAME.get(name, name), _attributes(source)
        if tag in _BLOCKS:
            self._end(["p"], ["table"])
        if tag in _ENDS:
            self._end(*_ENDS[tag])
        node = self._open[-1][1]
        if tag in _UNSEEN or _is_hidden(tag, attributes):
            node = Node("")  # attached to nothing
        elif tag in _KEPT and node.depth < MAX_DEPTH:
            node = Node(name if name in HEADINGS else tag, attributes, depth=node.depth + 1)
            self.add(node)
        elif tag in _BLOCKS or tag == "br":
            self.add(Gap.LINE if tag == "br" else Gap.BLOCK)
        elif tag == "img" and (description := attributes.get("alt", "").strip()):
            self.add(f" (image: {description}) ")
        # Browsers ignore the slash in <div/>, but not in <svg/>.
        if tag not in _VOID and not (tag == "svg" and source.endswith("/")):
            self._places[tag].append(len(self._open))
            self._open.append((tag, node))

    def close(self, name: str) -> None:
        tag = _SAME.get(name, name)
        if tag not in ("body", "html"):
            self._end([tag], [] if tag in ("table", "template") else ["table", "template"])

    def _end(self, tags: Iterable[str], barriers: Iterable[str]) -> None:
        place = self.nearest(tags)
        if place > self.nearest(barriers):
            while len(self._open) > place:
                tag, node = self._open.pop()
                self._places[tag].pop()
                if tag in _BLOCKS and node is self._open[-1][1]:
                    self.add(Gap.BLOCK)


def _attributes(source: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, *forms in _ATTRIBUTE.findall(source):
        attributes.setdefault(name.lower(), _text("".join(forms)))
    return attributes


def _is_hidden(tag: str, attributes: dict[str, str]) -> bool:
    if tag in ("html", "body"):  # hidden only until a script has loaded
        return False
    return (
        attributes.get("hidden", "until-found") != "until-found"
        or attributes.get("aria-hidden", "").lower() == "true"
        or (tag == "dialog" and "open" not in attributes)
        or ("style" in attributes and bool(_HIDING.search("".join(attributes["style"].lower().split()))))
    )


def _text(source: str) -> str:
    return _CONTROL.sub("", unescape(_HUGE_REFERENCE.sub("\ufffd", source)) if "&" in source else source)
