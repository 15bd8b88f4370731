"""The states as a tree, by their distance from the start. Other moves are drawn faintly."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from remit.core.screens import path_of
from remit.core.values import shorten
from remit.evals.pages.markup import Markup, tag
from remit.explorer.actions import navigates
from remit.explorer.results import Exploration

MAX_STATES = 200
_WIDTH, _HEIGHT, _ACROSS, _DOWN = 156, 38, 196, 48


def graph(exploration: Exploration) -> Markup:
    states = {state.id: state for state in exploration.states[:MAX_STATES]}
    moves = {(e.state, e.next_state): e for e in reversed(exploration.experiences) if e.state != e.next_state}
    moves = {ends: e for ends, e in reversed(moves.items()) if ends[0] in states and ends[1] in states}
    moves = {ends: e for ends, e in moves.items() if e.action.last.verb not in ("open", "back")}
    parents = _parents(list(states), list(moves))
    corners = _lay_out(list(states), parents)
    # The pages that a menu links to from everywhere would bury the rest.
    linked = Counter(to for (_, to), e in moves.items() if navigates(e.action))
    found = {finding.detail for finding in exploration.findings}
    faulty = {
        e.next_state if navigates(e.action) and e.result != "failed" else e.state
        for e in exploration.experiences
        if e.faulty and found
    }

    def lines() -> Iterator[Markup]:
        for (start, end), e in moves.items():
            is_first = parents.get(end) == start
            if is_first or linked[end] <= 2:
                (x1, y1), (x2, y2) = corners[start], corners[end]
                x1, y1, y2 = x1 + _WIDTH, y1 + _HEIGHT // 2, y2 + _HEIGHT // 2
                curve = f"M{x1} {y1}C{x1 + 28} {y1} {x2 - 28} {y2} {x2} {y2}"
                yield tag("path.first" if is_first else "path", tag("title", str(e.action)), d=curve)

    boxes = (
        tag(
            "g.faulty" if id in faulty else "g",
            tag("title", f"{state.title}\n{state.url}"),
            tag("rect", width=_WIDTH, height=_HEIGHT, rx=6),
            tag("text.title", shorten(state.title.partition(" · ")[0] or "(no title)", 21), x=9, y=16),
            tag("text", shorten(path_of(state.url), 23), x=9, y=30),
            transform="translate({} {})".format(*corners[id]),
        )
        for id, state in states.items()
    )
    width = max((x for x, _ in corners.values()), default=0) + _WIDTH + 32
    height = max((y for _, y in corners.values()), default=0) + _HEIGHT + 2
    size = f"width: {width}px; height: {height}px"
    return tag("div.card.graph", tag("svg", lines(), boxes, style=size, role="img", aria_label="The states"))


def _parents(states: list[str], moves: list[tuple[str, str]]) -> dict[str, str]:
    """Breadth first, so that a state's depth is its distance from the start."""
    onward = defaultdict(list)
    for start, end in moves:
        onward[start].append(end)
    parents: dict[str, str] = {}
    seen: set[str] = set()
    for root in (state for state in states if state not in seen):
        seen.add(root)
        for state in (queue := [root]):
            for end in (end for end in onward[state] if end not in seen):
                seen.add(end)
                parents[end] = state
                queue.append(end)
    return parents


def _lay_out(states: list[str], parents: dict[str, str]) -> dict[str, tuple[int, int]]:
    corners: dict[str, tuple[int, int]] = {}

    def place(state: str, depth: int, row: int) -> int:
        corners[state], below = (1 + depth * _ACROSS, 1 + row * _DOWN), row
        for child in (child for child in states if parents.get(child) == state):
            below = place(child, depth + 1, below)
        return max(below, row + 1)

    row = 0
    for root in (state for state in states if state not in parents):
        row = place(root, 0, row)
    return corners
