"""The browser behind the tools. Each task has its own visit, which lasts while it waits for a person."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NotRequired, TypeAlias

from typing_extensions import TypedDict

from remit.core.caller import ToolContext
from remit.core.errors import UsageError
from remit.core.screens import NOWHERE, Control, Screen, Step
from remit.core.tool import ToolError
from remit.tools.browser.chromium import launch
from remit.tools.browser.confining import Confinement
from remit.tools.browser.manners import Manners
from remit.tools.browser.naming import find
from remit.tools.home import Home

if TYPE_CHECKING:
    from remit.tools.browser.visit import Visit

MAX_VISITS = 16
Plan: TypeAlias = Callable[[Control, Screen], list[Step]]
"""The steps to take on a control of this screen."""


class Page(TypedDict):
    url: str
    title: str
    text: str
    problem: NotRequired[str]
    faults: NotRequired[list[str]]


class Desk:
    """Holds the browser, on a loop of its own, for as long as the tools exist."""

    def __init__(self, manners: Manners, program: str | None) -> None:
        self._manners, self._program = manners, program
        self._home: _Room | None = None
        self._lock = threading.Lock()

    def act(self, context: ToolContext, steps: list[Step]) -> Awaitable[Page]:
        """Take steps that name no control, or with none just look."""
        room = self._room()
        return room.run(room.act(context, steps))

    def operate(self, context: ToolContext, control: str, plan: Plan, agree: bool = False) -> Awaitable[Page]:
        room = self._room()
        return room.run(room.operate(context, control, plan, agree))

    def _room(self) -> "_Room":
        with self._lock:
            if self._home is None or self._home.pid != os.getpid():
                self._home = _Room(self._manners, self._program)
                weakref.finalize(self, self._home.close)
            return self._home


@dataclass
class _Seat:
    visit: "Visit"
    screen: Screen = NOWHERE
    """The last that the task was given."""
    chosen_on: tuple[int | None, Screen] = (None, NOWHERE)
    """The latest step, and its screen. A reply's later calls were chosen before the first changed it."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class _Room(Home):
    def __init__(self, manners: Manners, program: str | None) -> None:
        self._manners, self._program, self._stack = manners, program, AsyncExitStack()
        self._confinement: Confinement | None = None
        self._seats: dict[str, _Seat] = {}
        """By task, the last used last."""
        self._starting = asyncio.Lock()
        super().__init__("remit-browser")

    async def leave(self) -> None:
        await self._stack.aclose()

    async def act(self, context: ToolContext, steps: list[Step]) -> Page:
        seat = await self._seat(context.task_id, opens=any(step.verb == "open" for step in steps))
        async with seat.turn:
            seat.screen = await seat.visit.perform(steps, agree=False)
            seat.chosen_on = context.step, seat.screen
            return _page(seat.screen)

    async def operate(self, context: ToolContext, control: str, plan: Plan, agree: bool) -> Page:
        seat = await self._seat(context.task_id, opens=False)
        async with seat.turn:
            if context.step is None or context.step != seat.chosen_on[0]:
                seat.chosen_on = context.step, seat.screen
            now = await seat.visit.perform([], agree=False)  # An approval can come long after.
            steps = plan(find(control, seat.chosen_on[1], now), now)
            seat.screen = await seat.visit.perform(steps, agree=agree)
            return _page(seat.screen)

    async def _seat(self, task: str, opens: bool) -> _Seat:
        if not self._running() or task not in self._seats:
            if not opens:
                raise ToolError("No page is open, so nothing was done. Open one first.", code="no_page")
            await self._admit(task)
        seat = self._seats[task] = self._seats.pop(task)
        return seat

    def _running(self) -> Confinement | None:
        return self._confinement if self._confinement and self._confinement.browser.is_connected() else None

    async def _start(self) -> Confinement:
        await self._stack.aclose()
        self._seats = {}
        try:
            self._confinement = await self._stack.enter_async_context(launch(self._program, self._manners))
        except UsageError as error:
            raise ToolError(str(error), code="no_browser", then="fail") from None
        return self._confinement

    async def _admit(self, task: str) -> None:
        async with self._starting:
            confinement = self._running() or await self._start()
            from remit.tools.browser.visit import Visit  # Only now is Playwright known to be installed.

            for old in list(self._seats)[: 1 - MAX_VISITS]:
                await self._seats.pop(old).visit.end()
            if task not in self._seats:
                self._seats[task] = _Seat(await Visit.begin(confinement))


def _page(screen: Screen) -> Page:
    page = Page(url=screen.url, title=screen.title, text=screen.text)
    if screen.problem:
        page["problem"] = screen.problem
    if screen.faults:
        page["faults"] = [f"{fault.kind}: {fault.detail}" for fault in screen.faults]
    return page
