"""The part of an episode that tells people how the work is going. Nothing here changes what it does."""

from collections.abc import Sequence
from typing import Any, Literal

from remit.core.events import Noted, PlanChanged
from remit.core.values import Json, storable
from remit.runtime.positions import Cursor

BEST_SO_FAR = "best so far"


class Reporting(Cursor):
    def note(self, label: str, value: Json) -> None:
        """Put something in `task.notes`, and in the live trace."""
        with self._operation("note", label) as position:
            if position not in self._journal.state.operations:
                self._journal.record(Noted(position=position, label=label, value=storable(value)))

    def keep(self, answer: str) -> None:
        """The partial result, should the task end without an answer. By default, the model's last text."""
        self.note(BEST_SO_FAR, answer)

    def begin_planning(self) -> None:
        """The task's status is `planning` until the next `set_plan` or `progress`."""
        self._change_plan("planning")

    def set_plan(self, steps: Sequence[str], *, done: int = 0, reason: str | None = None) -> None:
        """Store a plan on the task. Earlier revisions are kept."""
        self._change_plan(
            "planned", **storable({"steps": steps, "reason": reason}), done=done, total=len(steps)
        )

    def progress(self, done: int, total: int, unit: str | None = None) -> None:
        """Shown as "2 of 5 documents"."""
        self._change_plan("advanced", done=done, total=total, unit=storable(unit))

    def _change_plan(self, change: Literal["planning", "planned", "advanced"], **fields: Any) -> None:
        with self._operation("plan", change) as position:
            if position not in self._journal.state.operations:
                self._journal.record(PlanChanged(position=position, change=change, **fields))
