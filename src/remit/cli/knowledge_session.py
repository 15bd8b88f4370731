"""What the commands on documents, memories and projects share: their store, their output, their progress."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import RenderableType
from rich.table import Table

from remit.cli.agents import _NEARBY, Place
from remit.cli.console import Console
from remit.cli.terminal import errors, note, styled
from remit.config.toml import _naming, _parse
from remit.internals import backend_of
from remit.knowledge import Knowledge, Progress
from remit.runtime.service.tasks import Tasks
from remit.store import open_store

_STAGES = {"reading": "Reading files", "embedding": "Embedding passages"}


@dataclass
class Session:
    knowledge: Knowledge
    tasks: Tasks[Any]
    console: Console
    as_json: bool

    def show(self, result: object, text: RenderableType) -> None:
        if self.as_json:
            self.console.print_json(result)
        elif isinstance(text, str):
            self.console.print_text(text)
        else:
            self.console.print_page(text)


@contextmanager
def session(flags: Mapping[str, Any], *, create: bool = False) -> Iterator[Session]:
    """Without `create`, a store that is not there reads as empty, and is not made."""
    with Console(flags["as_json"]) as console:
        place = Place(flags["agent"], flags["store"])
        location, settings = _as_the_agent_has_it(place, flags["agent"])
        given = {
            "embedder": flags.get("embedder"),
            "reranker": settings.get("reranker") or flags.get("rerank"),
        }
        settings |= {name: value for name, value in given.items() if value}
        store = open_store(flags["store"] or location or backend_of(place.tasks).store.address, create=create)
        with closing(store), Knowledge(store, **settings) as knowledge:
            yield Session(knowledge, place.tasks, console, flags["as_json"])


def _as_the_agent_has_it(place: Place, file: str | None) -> tuple[str | None, dict[str, Any]]:
    """Where the agent keeps its documents, if it says, and how it searches them."""
    path = Path(file or _NEARBY).expanduser()
    if path.suffix.lower() == ".toml":
        with _naming(path):
            return None, dict(_parse(path).search) if file or path.is_file() else {}
    if own := place._named.knowledge:
        return own._address, {"embedder": own._embedders.chosen, "reranker": own._reranker}
    return None, {}


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A bar in a terminal, and elsewhere a line for each tenth of a long job."""
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn()
    bar = bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=errors, transient=True, disable=not errors.is_terminal
    )
    stages: dict[str, bars.TaskID] = {}
    tenths: dict[str, int] = {}

    def show(now: Progress) -> None:
        if now.stage not in stages:
            stages[now.stage] = bar.add_task(_STAGES[now.stage])
        bar.update(stages[now.stage], completed=now.done, total=now.total)
        if (
            bar.disable
            and now.total >= 100
            and (tenth := now.done * 10 // now.total) != tenths.get(now.stage)
        ):
            tenths[now.stage] = tenth
            note(f"{_STAGES[now.stage]}: {now.done:,} of {now.total:,}")

    try:
        with bar:
            yield show
    except KeyboardInterrupt:
        note("Interrupted. What was done is kept: run the same command to go on.", "")
        raise SystemExit(130) from None


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> RenderableType:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        grid.add_column(header, overflow="fold", no_wrap=header == "id")
    for row in rows:
        grid.add_row(*(styled("" if cell is None else str(cell)) for cell in row))
    return grid if grid.rows else empty


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
