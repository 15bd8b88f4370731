import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.console.browsing import CHROMIUM, chromium, sign_in
from tests.console.shop import Shop
from tests.server.serving import Site

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")  # No wider: while Playwright is open, no async test can run.
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def site(shop):
    with Site(shop.agent()).running() as site:
        yield site


@pytest.fixture
def ann(site):
    return site.user("ann")


@pytest.fixture
def visit(browser, site):
    """Opens a page of the project "shop" as a client's user, or as nobody.

    The test fails on a script error, a breach of the CSP, a request to another host, or a failed request that
    `refused`, a pattern, does not match.
    """
    problems = []
    with ExitStack() as stack:

        def visit(client, where="tasks", refused="^$", **options):
            def heard(message):
                expected = "Failed to load resource" in message.text and re.search(refused, message.text)
                if message.type in ("error", "warning") and not expected:
                    problems.append(f"{message.text} {message.location['url']}")

            context = stack.enter_context(browser.new_context(**options))
            if client:
                sign_in(context, site, client)
            page = context.new_page()
            page.on("console", heard)
            page.on("pageerror", problems.append)
            page.on("request", lambda sent: sent.url.startswith(f"{site.url}/") or problems.append(sent.url))
            page.goto(f"{site.url}/#/shop/{where}")
            return page

        yield visit
    assert not problems
