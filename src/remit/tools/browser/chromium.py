"""Finding and starting Chromium, so that its tabs cannot leave the sites that it was given."""

import asyncio
import base64
import json
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from remit.core.errors import UsageError, needs_extra
from remit.core.paths import expand_home
from remit.core.screens import page_of
from remit.core.secrets import Secrets
from remit.core.values import shorten
from remit.text.decoding import decode_text

if TYPE_CHECKING:
    from playwright.async_api import Browser

VARIABLE = "REMIT_CHROMIUM"
NAMES = (
    *("chromium-headless-shell", "chrome-headless-shell"),  # These take half the CPU of a whole browser.
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge"),
)
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
NOT_FOUND = re.compile(r"^\W*((error )?404\W*)?(404|((page|file) )?not found)\W*$", re.I)
FIRST_OPTION = "e => [...e.options].find(o => o.value && !o.disabled)?.index ?? 0"
TICK = "(e, on) => { const box = e.closest('label')?.control ?? e; if (box.checked !== on) box.click() }"
"""A styled checkbox has no size, or lies under its label, and Playwright will not click it."""
MAX_ADDRESS = 8_000
MAX_LOGIN_BYTES = 16 * 2**20
_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@dataclass
class Manners:
    """What all the visits of one browser share."""

    origins: Sequence[str]
    patience: float = 5.0
    """Seconds before a request or a script counts as hung."""
    login: dict[str, Any] | None = None
    secrets: Secrets = field(default_factory=lambda: Secrets({}))
    declines: Callable[..., bool] | None = None
    """Whether some texts, such as a button's name and its dialog's question, speak of something forbidden."""
    doing: str = ""
    """The name of the control that is being operated."""
    blocked: str | None = None
    """The last address that was refused, for being elsewhere."""
    withheld: str | None = None
    """The last request that was stopped, because `declines` said so."""

    def forbids(self, text: str) -> bool:
        return self.declines is not None and self.declines(self.doing, text)


def origin_of(url: str) -> str | None:
    """As a browser writes it, or None if this is no web address."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not host or "\\" in parts.netloc:
        return None
    usual = port in (None, 80 if parts.scheme == "http" else 443)
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{'' if usual else f':{port}'}"


def require_origin(url: str) -> str:
    if len(url) > MAX_ADDRESS:
        raise UsageError(f"The address has {len(url):,} characters; the limit is {MAX_ADDRESS:,}.")
    if "@" in url.partition("//")[2].partition("/")[0]:
        raise UsageError("The address holds a user or a password. Leave them out, and give a saved login.")
    if (origin := origin_of(url)) is None:
        raise UsageError(f'"{shorten(url, 100)}" is not a web address, such as http://localhost:8000/.')
    return origin


def read_login(file: str | os.PathLike[str] | None) -> dict[str, Any] | None:
    """Cookies and storage, as Playwright saves them. An error never quotes them."""
    if file is None:
        return None
    path = expand_home(file)
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if path.stat().st_size > MAX_LOGIN_BYTES:
            raise ValueError(f"it is over the limit of {MAX_LOGIN_BYTES >> 20} MiB")
        login = json.loads(decode_text(path.read_bytes()))
        parts = [login[key] for key in ("cookies", "origins") if isinstance(login, dict) and key in login]
        if not parts or not all(isinstance(p, list) and all(isinstance(e, dict) for e in p) for p in parts):
            raise ValueError('it is not an object with lists of "cookies" and "origins"')
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(
            f"The saved login {path} cannot be used: {error}. "
            "Make one with `playwright codegen --save-storage=login.json URL`."
        ) from None
    return dict(login)


def content_of(name: str) -> tuple[str, bytes]:
    """The type and content of the small file that is uploaded under this name."""
    return ("image/png", base64.b64decode(_PNG)) if name.endswith(".png") else ("text/csv", b"a,b\n1,2\n")


def find_chromium(given: str | os.PathLike[str] | None) -> str | None:
    """None leaves it to Playwright, which may have downloaded one."""
    if not (chosen := given or os.environ.get(VARIABLE)):
        return next(filter(None, map(shutil.which, NAMES)), None)
    if found := shutil.which(expand_home(chosen)):
        return found
    raise UsageError(f"There is no program {os.fspath(chosen)}. Give the path of Chromium or Chrome.")


@asynccontextmanager
async def launch(program: str | None, manners: Manners) -> AsyncIterator["Browser"]:
    try:
        from playwright.async_api import Error, async_playwright
    except ImportError:
        raise UsageError(needs_extra("The browser", "browser")) from None

    async with async_playwright() as playwright:
        if program is None and not Path(playwright.chromium.executable_path).exists():
            raise UsageError(
                f"Chromium is not on PATH. Install it, set {VARIABLE} to its path, "
                "or run `playwright install chromium`."
            )
        try:
            browser = await playwright.chromium.launch(
                executable_path=program, args=list(QUIET), handle_sigint=False
            )
        except Error as error:
            raise UsageError(f"Chromium did not start: {shorten(error.message, 300)}") from None
        try:
            await _confine(browser, manners)
            if manners.login:
                try:
                    await (await browser.new_context(storage_state=manners.login)).close()  # type: ignore[arg-type]
                except Error as error:
                    raise UsageError(
                        f"The saved login cannot be used: {shorten(error.message, 200)}"
                    ) from None
            yield browser
        finally:
            with suppress(Exception):  # Ctrl-C reaches Playwright's own process too.
                await asyncio.wait_for(browser.close(), 10)


async def _confine(browser: "Browser", manners: Manners) -> None:
    """At the level of the browser, because Playwright's routes miss redirects."""
    devtools = await browser.new_browser_cdp_session()

    async def is_tab(frame: str) -> bool:
        tabs = (await devtools.send("Target.getTargets"))["targetInfos"]
        return any(tab["targetId"] == frame and tab["type"] != "iframe" for tab in tabs)

    async def judge(event: dict[str, Any]) -> None:
        method, url, which = (
            event["request"]["method"],
            event["request"]["url"],
            {"requestId": event["requestId"]},
        )
        elsewhere = event["resourceType"] == "Document" and origin_of(url) not in manners.origins
        with suppress(Exception):  # Its tab may have closed.
            if elsewhere and await is_tab(event["frameId"]):
                manners.blocked = url
            elif method not in ("GET", "HEAD", "OPTIONS") and manners.forbids(f"{method} {page_of(url)}"):
                manners.withheld = f"{method} {page_of(url)}"
            else:
                await devtools.send("Fetch.continueRequest", which)
                return
            await devtools.send("Fetch.failRequest", which | {"errorReason": "Aborted"})  # The tab stays.

    devtools.on("Fetch.requestPaused", judge)
    kinds = ("Document", "XHR", "Fetch") if manners.declines else ("Document",)
    await devtools.send("Fetch.enable", {"patterns": [{"resourceType": kind} for kind in kinds]})
