"""One look for every table."""

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.table import Table

from remit.cli.terminal import styled


def new_table(*headers: str) -> Table:
    """Its columns do not wrap. More can be added that do."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, no_wrap=True)
    return table


def listing(headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> RenderableType:
    """Plain values, of which only an id is never folded."""
    table = new_table()
    for header in headers:
        table.add_column(header, overflow="fold", no_wrap=header == "id")
    for row in rows:
        table.add_row(*(styled("" if cell is None else str(cell)) for cell in row))
    return table if table.rows else empty
