"""The browser as tools. Each task has its own cookies and tabs, which last while it waits for a person."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired

from typing_extensions import TypedDict

from remit.core.caller import ToolContext
from remit.core.errors import UsageError, did_you_mean
from remit.core.screens import NOWHERE, PASSWORD, Control, Screen, Step, step_on
from remit.core.secrets import Secrets
from remit.core.tool import Tool, ToolError
from remit.tools.browser.chromium import Manners, find_chromium, launch, origin_of, read_login, require_origin
from remit.tools.builtin.options import Seconds, checked
from remit.tools.function import tool
from remit.tools.home import Home

if TYPE_CHECKING:
    from playwright.async_api import Browser

    from remit.tools.browser.visit import Visit

MAX_VISITS = 16


class Page(TypedDict):
    url: str
    title: str
    text: str
    problem: NotRequired[str]
    faults: NotRequired[list[str]]


@checked
def browser_tools(
    origins: Sequence[str],
    *,
    login: str | Path | None = None,
    password: str | None = None,
    chromium: str | Path | None = None,
    timeout: Seconds = 15,
    name: str = "browser",
    scopes: Sequence[str] = (),
) -> list[Tool]:
    """Tools that operate Chromium. It starts on first use, and ends with the process.

    Args:
        origins: The sites that its tabs may show, such as "https://shop.example.com".
        login: A file of cookies and storage, as Playwright saves it.
        password: Adds a tool that types it into a password field. The model never sees it.
        chromium: The program. By default REMIT_CHROMIUM, or else one on PATH.
        timeout: Seconds to wait for a page.
    """
    if not origins:
        raise UsageError('give at least one origin, such as "http://localhost:8000".')
    allowed, hidden = list(map(require_origin, origins)), Secrets({"password": password} if password else {})
    desk = _Desk(Manners(allowed, timeout, read_login(login), hidden), find_chromium(chromium))
    terms: dict[str, Any] = {"scopes": scopes, "tags": ["web", "browser"], "timeout": 60 + 4 * timeout}

    @tool(
        effect="external", name=f"{name}_open", description=f"Open a page of {', '.join(allowed)}.", **terms
    )
    async def open_page(url: str, context: ToolContext) -> Page:
        if origin_of(address := allowed[0] + url if url.startswith("/") else url) not in allowed:
            raise ToolError(f"Only pages of {', '.join(allowed)} can be opened.", code="permission_denied")
        return await desk.act(context, lambda screen: [Step(verb="open", leads_to=address)], opens=True)

    @tool(effect="read", name=f"{name}_read", **terms)
    async def read(context: ToolContext) -> Page:
        """Look at the open page again."""
        return await desk.act(context, lambda screen: [])

    @tool(effect="external", name=f"{name}_click", **terms)
    async def click(control: str, context: ToolContext, confirm: bool = False) -> Page:
        """Click a control. Name it as the page's text does: button "Save", or link "Edit" #2.

        Args:
            confirm: Say yes if the page then asks a question in a dialog.
        """
        return await desk.act(
            context, lambda screen: [step_on(_find(screen, control), "click")], agree=confirm
        )

    @tool(effect="external", name=f"{name}_fill", **terms)
    async def fill(control: str, text: str, context: ToolContext, enter: bool = False) -> Page:
        """Type text into a field, or choose the option with that text, and then press Enter if asked."""

        def steps(screen: Screen) -> list[Step]:
            found = _find(screen, control)
            kind = found.field.type if found.field else None
            if kind in (None, "pw", "checkbox", "radio", "file"):
                advice = f"use {name}_password" if kind == "pw" and password else "it takes no text from you"
                raise ToolError(f"Nothing was typed into {found}: {advice}.", code="invalid_parameters")
            first = step_on(found, "select" if kind == "select" else "type", text)
            return [first, step_on(found, "enter")] if enter else [first]

        return await desk.act(context, steps)

    @tool(effect="external", name=f"{name}_back", **terms)
    async def back(context: ToolContext) -> Page:
        """Go back a page, or close a new tab."""
        return await desk.act(context, lambda screen: [Step(verb="back")])

    @tool(effect="external", name=f"{name}_password", **terms)
    async def type_password(control: str, context: ToolContext) -> Page:
        """Type the user's password into a password field."""

        def steps(screen: Screen) -> list[Step]:
            found = _find(screen, control)
            if not found.field or found.field.type != "pw" or origin_of(screen.url) != allowed[0]:
                raise ToolError(f"{found} is not a password field of {allowed[0]}.", code="permission_denied")
            return [step_on(found, "type", PASSWORD)]

        return await desk.act(context, steps)

    return [open_page, read, click, fill, back, *([type_password] if password else [])]


class _Desk:
    """Holds the browser, on a loop of its own, for as long as the tools exist."""

    def __init__(self, manners: Manners, program: str | None) -> None:
        self._manners, self._program = manners, program
        self._home: _Room | None = None
        self._lock = threading.Lock()

    def act(
        self,
        context: ToolContext,
        plan: Callable[[Screen], list[Step]],
        opens: bool = False,
        agree: bool = False,
    ) -> Awaitable[Page]:
        with self._lock:
            if self._home is None or self._home.pid != os.getpid():
                self._home = _Room(self._manners, self._program)
                weakref.finalize(self, self._home.close)
        return self._home.run(self._home.act(context.task_id, plan, opens, agree))


class _Room(Home):
    def __init__(self, manners: Manners, program: str | None) -> None:
        self._manners, self._program, self._stack = manners, program, AsyncExitStack()
        self._browser: Browser | None = None
        self._visits: dict[str, tuple[Visit, asyncio.Lock]] = {}
        """By task, the last used last."""
        self._screens: dict[str, Screen] = {}
        self._starting = asyncio.Lock()
        super().__init__("remit-browser")

    async def leave(self) -> None:
        await self._stack.aclose()

    async def act(self, task: str, plan: Callable[[Screen], list[Step]], opens: bool, agree: bool) -> Page:
        alive = self._browser is not None and self._browser.is_connected()
        if not alive or task not in self._visits:
            if not opens:
                raise ToolError("No page is open, so nothing was done. Open one first.", code="no_page")
            await self._admit(task)
        visit, turn = self._visits[task] = self._visits.pop(task)
        async with turn:
            steps = plan(self._screens.get(task) or NOWHERE)
            screen = self._screens[task] = await visit.perform(steps, agree=agree)
        page = Page(url=screen.url, title=screen.title, text=screen.text)
        if screen.problem:
            page["problem"] = screen.problem
        if screen.faults:
            page["faults"] = [f"{fault.kind}: {fault.detail}" for fault in screen.faults]
        return page

    async def _admit(self, task: str) -> None:
        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                await self._stack.aclose()
                self._visits, self._screens = {}, {}
                try:
                    self._browser = await self._stack.enter_async_context(
                        launch(self._program, self._manners)
                    )
                except UsageError as error:
                    raise ToolError(str(error), code="no_browser", then="fail") from None
            from remit.tools.browser.visit import Visit

            for old in list(self._visits)[: 1 - MAX_VISITS]:
                self._screens.pop(old, None)
                await self._visits.pop(old)[0].end()
            if task not in self._visits:
                self._visits[task] = await Visit.begin(self._browser, self._manners), asyncio.Lock()


def _find(screen: Screen, wanted: str) -> Control:
    """By its label on the screen that the model last saw, or by its name alone if that is unique."""
    by_label = {str(control): control for control in screen.controls}
    named = [control for control in screen.controls if control.name == wanted.strip().strip("\"'")]
    if found := by_label.get(wanted.strip()) or by_label.get(wanted.strip().replace("'", '"')):
        return found
    if len(named) == 1:
        return named[0]
    raise ToolError(f"The page has no control {wanted}{did_you_mean(wanted, by_label)}", code="not_found")
