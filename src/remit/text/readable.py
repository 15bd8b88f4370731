"""From an HTML page to the text that a reader would see, in the manner of Markdown."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urljoin

from remit.text.html_tree import HEADINGS, Gap, Node, parse

_MAX_SPAN = 40
_MAX_URL_CHARS = 2_000
_LAYOUT = {*HEADINGS, "table", "pre"}
_INLINE = {"a", "code", "sup"}


def readable(html: str, *, base_url: str | None = None) -> str:
    """Headings, paragraphs, lists, quotations, tables and code, in time linear in the length of any input.

    Scripts, styles, navigation and elements that their own attributes hide are left out. Style sheets are not
    read. Links keep their addresses only if `base_url` is given.
    """
    root, title = parse(html)
    blocks = _Page(base_url, link_chars=100_000 + 2 * len(html)).blocks(root)
    if title and not any(block.startswith("# ") for block in blocks):
        blocks.insert(0, f"# {title}")
    return "\n\n".join(blocks)


class _Page:
    def __init__(self, base_url: str | None, link_chars: int) -> None:
        self._base_url = base_url
        self._link_chars = link_chars  # a long base would otherwise multiply the size of a page of links

    def blocks(self, node: Node) -> list[str]:
        blocks: list[str] = []
        run: list[str] = []
        for child in (*node.children, Gap.BLOCK):
            if isinstance(child, str):
                run.append(child.replace("\n", " "))
            elif child is Gap.LINE:
                run.append("\n")
            elif isinstance(child, Node) and child.tag in _INLINE and not _has_layout(child):
                run.append(self._inline(child))
            else:
                if run:
                    lines = (" ".join(line.split()) for line in "".join(run).split("\n"))
                    blocks += re.split(r"\n{2,}", "\n".join(lines).strip())
                    run.clear()
                if isinstance(child, Node):
                    blocks += self._block(child)
        return list(filter(None, blocks))

    def _line(self, node: Node) -> str:
        return " ".join(" ".join(self.blocks(node)).split())

    def _inline(self, node: Node) -> str:
        text, raw = self._line(node), _verbatim(node)
        if text and node.tag == "code":
            text = f"`` {text} ``" if "`" in text else f"`{text}`"
        elif node.tag == "sup":
            text = f"^{text}" if text.lstrip("-+\u2212").isdigit() else text  # ten squared is not 102
        elif text and (address := self._address(node)):
            text = f"[{text}]({address})"
        return " " * raw[:1].isspace() + text + " " * raw[-1:].isspace()

    def _block(self, node: Node) -> list[str]:
        if node.tag in HEADINGS:
            text = self._line(node)
            return [f"{'#' * int(node.tag[1])} {text}"] if text else []
        if node.tag == "pre":
            code = _verbatim(node).strip("\n").rstrip()
            fence = "`" * max([2, *map(len, re.findall("`+", code))]) + "`"
            return [f"{fence}\n{code}\n{fence}"] if code else []
        if node.tag == "blockquote":
            text = "\n\n".join(self.blocks(node))
            return ["\n".join(f"> {line}".rstrip() for line in text.splitlines())]
        if node.tag in ("ul", "ol"):
            return ["\n".join(self._items(node))]
        if node.tag == "table":
            return self._table(node)
        blocks = self.blocks(node)
        address = self._address(node) if blocks else None
        return [*blocks, f"<{address}>"] if address else blocks

    def _items(self, node: Node) -> Iterator[str]:
        number = _number(node, "start")
        for part in _parts(node, "li"):
            text = "\n".join(self.blocks(part))
            if text and part.tag == "li":
                marker = f"{number}. " if node.tag == "ol" else "- "
                yield marker + text.replace("\n", "\n" + " " * len(marker))
            elif text:
                yield "  " + text.replace("\n", "\n  ")
            number += part.tag == "li"

    def _table(self, table: Node) -> list[str]:
        parts = list(_parts(table, "tr"))
        rows = [_cells(part) for part in parts if part.tag == "tr"]
        cells = [cell for row in rows for cell in row]
        # Older pages and most mail use tables to place whole columns of text.
        if all(len(row) < 2 for row in rows) or any(map(_has_layout, cells)):
            return self.blocks(table)
        lines: list[str] = []
        busy_until: dict[int, int] = {}
        width = 0
        for index, row in enumerate(rows):
            texts: list[str] = []
            for cell in row:
                while busy_until.get(len(texts), 0) > index:
                    texts.append("")
                text = self._line(cell).replace("|", "\\|")
                for offset in range(max(1, min(_number(cell, "colspan"), _MAX_SPAN))):
                    if len(texts) < _MAX_SPAN:
                        busy_until[len(texts)] = index + _number(cell, "rowspan")
                    texts.append("" if offset else text)
            if any(texts):
                lines.append(f"| {' | '.join(texts)} |")
                width = width or len(texts)
        if lines:
            lines.insert(1, "|" + " --- |" * width)
        loose = [block for part in parts if part.tag != "tr" for block in self.blocks(part)]
        return [*loose, "\n".join(lines)]

    def _address(self, node: Node) -> str | None:
        href = node.attributes.get("href", "").strip() if node.tag == "a" else ""
        if self._base_url is None or href[:1] in ("", "#") or self._link_chars <= 0:
            return None
        self._link_chars -= len(self._base_url) + len(href)
        with suppress(ValueError):
            address = urljoin(self._base_url, href)
            if address.startswith(("http://", "https://", "mailto:")) and len(address) <= _MAX_URL_CHARS:
                return address.replace(" ", "%20").replace("(", "%28").replace(")", "%29")
        return None


def _parts(node: Node, tag: str) -> Iterator[Node]:
    """The children with this tag, and whatever lies between them in nodes with no tag."""
    loose = Node("")
    for child in node.children:
        if isinstance(child, Node) and child.tag == tag:
            yield from (loose, child) if loose.children else (child,)
            loose = Node("")
        else:
            loose.children.append(child)
    yield loose


def _cells(row: Node) -> list[Node]:
    return [part for part in _parts(row, "td") if part.tag or _verbatim(part).strip()]


def _has_layout(node: Node) -> bool:
    return any(
        isinstance(child, Node) and (child.tag in _LAYOUT or _has_layout(child)) for child in node.children
    )


def _verbatim(node: Node) -> str:
    pieces: list[str] = []
    for child in node.children:
        if child is not Gap.BLOCK or (pieces and not pieces[-1].endswith("\n")):
            pieces.append(
                _verbatim(child) if isinstance(child, Node) else "\n" if isinstance(child, Gap) else child
            )
    return "".join(pieces)


def _number(node: Node, attribute: str) -> int:
    value = node.attributes.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 7 else 1
