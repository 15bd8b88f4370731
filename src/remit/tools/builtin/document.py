"""A tool that writes Markdown, HTML or DOCX files, in which the model's text runs and loads nothing."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path, PurePath
from typing import Annotated, Literal, get_args

from remit.core.errors import UsageError, did_you_mean
from remit.core.tool import Tool, ToolError
from remit.core.values import shorten
from remit.tools.builtin.as_markdown import as_markdown
from remit.tools.builtin.blocks import blocks, parse
from remit.tools.builtin.options import before_approval, checked
from remit.tools.folder import Folder
from remit.tools.function import tool

Format = Literal["md", "html", "docx"]

_PAGE = """<!doctype html>
<html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 1rem/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #8886; padding: .3rem .7rem; text-align: start }}
pre {{ background: #8882; padding: .8rem; overflow-x: auto }}
blockquote {{ margin-inline: 0; padding-inline: 1rem; border-inline-start: 3px solid #8886 }}
</style>
<body dir="auto">
{body}</body>
</html>
"""


def render(markdown: str, format: Format) -> bytes:
    """The file's content. Raises ValueError, with the cause, for text that is over a limit.

    HTML stays text, an image becomes its description and address, and only web and mail links work.
    """
    if format not in get_args(Format):
        raise UsageError(f'unknown document format "{format}"{did_you_mean(format, get_args(Format))}')
    parser, tokens = parse(markdown)
    if format == "md":
        return as_markdown(blocks(tokens))
    heading = next((block.runs for block in blocks(tokens) if block.tag in ("h1", "h2")), [])
    title = shorten("".join(run.text for run in heading), 200) or "Document"
    if format == "html":
        body = parser.renderer.render(tokens, parser.options, {})
        return _PAGE.format(title=escape(title), body=body).encode()
    from remit.tools.builtin.as_docx import as_docx

    return as_docx(blocks(tokens), title)


@checked
def document_tool(folder: str | Path, *, name: str = "write_document", scopes: Sequence[str] = ()) -> Tool:
    """A tool that writes documents inside `folder`, which must exist. A path's ending chooses the format."""
    root = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 (Path.expanduser raises on "~nobody")
    if not folder or not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir raises on a long name)
        raise UsageError(f'"{folder}" is not a folder. Create it, or name another.')

    @tool(
        effect="write",
        name=name,
        scopes=scopes,
        targets=["path"],
        idempotent=True,
        tags=["document", "report"],
        trusted=True,
        public=True,
    )
    def write_document(path: Annotated[str, before_approval(_format)], markdown: str) -> str:
        """Save Markdown as a .md, .html or .docx document."""
        try:
            data = render(markdown, _format(path))
        except UsageError as error:
            raise ToolError(str(error), code="missing_extra") from None
        except ValueError as error:
            raise ToolError(f"The document was not written: {error}.", code="too_large") from None
        Folder(root, ()).write(path, data)
        return "Saved."  # The path is not repeated, since a trusted result would vouch for it.

    return write_document


def _format(path: str) -> Format:
    formats: tuple[Format, ...] = get_args(Format)
    for format in formats:
        if PurePath(path).suffix.lower() == f".{format}":
            return format
    raise ToolError("The path must end in .md, .html or .docx.", code="invalid_parameters")
