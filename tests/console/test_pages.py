"""Signing in, roles, and the pages beside tasks, in Chromium."""

import re
from decimal import ROUND_HALF_UP, Context

import pytest
from playwright.sync_api import expect

from remit.server.credentials import sign_in_link
from remit.text.wording import dollars
from tests.console.browsing import button, go_to, region
from tests.console.shop import POLICIES, POLICY, SHIPPED, SLOW

SECTIONS = ("Chat", "Inbox", "Races", "Documents", "Memory", "Usage", "Tasks")


def test_a_link_signs_in_once_and_the_project_can_be_switched(visit, site, ann):
    ann.run("Hello")
    site.user("eve", project="depot")
    page, link = visit(None, refused="401"), sign_in_link(site.accounts, None, site.url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.goto(link)
    page.get_by_label("Project").select_option("shop")
    expect(page.get_by_role("link", name="Hello")).to_be_visible()
    assert "signin" not in page.url and page.evaluate("document.cookie") == ""
    page.get_by_label("Project").select_option("depot")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.request.get(f"{site.url}/v1/me").status == 401
    page.goto(link)
    expect(page.get_by_text("The link has been used")).to_be_visible()


def test_a_link_leads_to_a_project_that_was_joined_after_the_page_loaded(visit, site):
    page = visit(None, refused="401")
    page.goto(sign_in_link(site.accounts, None, site.url))
    page.get_by_label("Project").wait_for()
    site.user("eve", project="depot").run("Hello")

    page.goto(f"{site.url}/#/depot/tasks")

    expect(page.get_by_role("link", name="Hello")).to_be_visible()


def test_a_key_signs_in_and_an_ended_session_keeps_the_page_and_the_draft(visit, site, ann):
    page = visit(None, "races", refused="401|404")

    def sign_in(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    sign_in("remit_wrong")
    expect(page.get_by_role("alert")).to_have_text("The key is unknown, revoked or expired.")
    sign_in(ann.key.key)
    page.get_by_label("Goal").fill("Half a thought")
    site.accounts.revoke_key(ann.key.id)
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    sign_in(site.user("ann").key.key)
    expect(page.get_by_label("Goal")).to_have_value("Half a thought")
    nowhere = {"shop/tasks/t0": "Not found", "shop/x": "No such page", "x": "No such project"}
    for where, words in nowhere.items():
        page.goto(f"{site.url}/#/{where}")
        expect(page.get_by_role("heading", name=words)).to_be_visible()


def test_a_role_is_offered_only_what_it_may_do(visit, site, ann):
    task = ann.run(SHIPPED)
    ann.put("/v1/documents/a.txt", content="Some words.")
    ann.post("/v1/memories", json={"text": "I like tea."})
    site.set_member("ann", "viewer")
    page = visit(ann, f"tasks/{task['id']}")
    expect(page.get_by_text("An approver has to decide this.")).to_be_visible()
    offers = page.locator("main").locator("textarea, [type=file], button:not(form.search *, form.finding *)")
    for section in SECTIONS:
        expect(offers).to_have_count(0)
        go_to(page, section)
    expect(offers).to_have_count(0)

    site.set_member("ann", "member")
    page.get_by_role("link", name=SHIPPED).click()
    expect(offers).to_have_text(["Stop", "Fork from here", "Fork from here", "", "Tell it"])
    site.set_member("ann", "approver")
    site.settings(separate_approver=True)
    go_to(page, "Inbox")
    expect(button(page, "Approve")).to_be_disabled()
    expect(button(page, "Reject")).to_be_enabled()


def test_documents_are_uploaded_searched_downloaded_and_removed(visit, ann):
    page, name = visit(ann, "documents", refused="409|422"), "50% #1 résumé?.md"
    expect(page.get_by_text("No documents yet")).to_be_visible()

    def upload(*files):
        files = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files]
        page.get_by_label("Choose files").set_input_files(files)

    upload(("empty.txt", b""), (name, content := POLICIES[0].read_bytes()))
    uploads = page.get_by_role("list", name="Uploads").get_by_role("listitem")
    expect(uploads).to_contain_text([re.compile("Not added.*empty"), "Added"])
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate("(data, name) => data.items.add(new File(['Something else.'], name))", name)
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": dropped})
    button(page.get_by_role("dialog"), "Cancel").click()
    expect(uploads.last).to_contain_text("Skipped")
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {name}").click()
    assert download.value.path().read_bytes() == content

    page.get_by_role("searchbox").fill("postage")
    page.keyboard.press("Enter")
    expect(page.locator(".excerpt mark")).to_have_text("postage")
    page.get_by_role("list", name="Passages found").get_by_role("link").click()
    expect(page.locator(".cited")).to_contain_text("3.90 euros")
    go_to(page, "Documents")
    button(page, f"Remove {name}").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(page.get_by_text("No documents yet")).to_be_visible()
    assert ann.items("/v1/documents") == []


def test_memories_and_instructions_reach_a_task(visit, site, shop):
    ann = site.user("ann", "admin")
    page = visit(ann, "memory")
    page.get_by_label("Instructions", exact=True).fill("Be brief.")
    button(page, "Save").click()
    expect(page.get_by_text("Saved the instructions.")).to_be_visible()
    page.get_by_label("The project's").check()
    page.get_by_label("New memory").fill("We close at six.")
    button(page, "Remember").click()
    expect(page.locator(".rows")).to_contain_text("We close at six.")
    assert [memory["text"] for memory in site.user("bob").run()["memories"]] == ["We close at six."]
    assert "Be brief." in shop.model.requests[-1].instructions
    button(page, "Forget").click()
    button(page.get_by_role("dialog"), "Forget").click()
    expect(page.get_by_text("A copy stays in 1 task")).to_be_visible()
    assert ann.items("/v1/memories", scope="project") == []


def test_a_race_shows_its_patterns_side_by_side_and_can_be_stopped(visit, ann):
    ann.put("/v1/documents/returns.md", content=POLICIES[0].read_bytes())
    page = visit(ann, "races")
    page.get_by_label("Goal").fill(POLICY)
    page.get_by_role("checkbox", name="direct").check()
    button(page, "Start race").click()
    expect(page.locator(".lane header .badge")).to_have_text(["Completed"] * 4)
    for racer in ann.get(f"/v1/races/{page.url.rpartition('/')[2]}").json()["racers"]:
        usage, lane = racer["task"]["usage"], region(page, racer["label"])
        expect(lane).to_contain_text(f"Tokens{usage['input_tokens'] + usage['output_tokens']:,}")
        expect(lane.get_by_text("Cited, but never retrieved")).to_have_count(int(racer["label"] == "direct"))
    assert len({lane.bounding_box()["y"] for lane in page.locator(".lane").all()}) == 1

    go_to(page, "Races")
    page.get_by_label("Goal").fill(SLOW)
    button(page, "Start race").click()
    button(page, "Stop all").click()
    expect(page.locator(".lane header .badge")).to_have_text(["Stopped"] * 3)


def test_usage_is_charted_and_an_unknown_price_is_not_shown_as_free(visit, site, ann, shop, monkeypatch):
    page = visit(ann, "usage")
    expect(page.get_by_text("Nothing was spent")).to_be_visible()
    usage = ann.run()["usage"]
    monkeypatch.setattr(shop.model, "cost", lambda tokens: None)
    site.user("bob").run()
    page.get_by_label("7 days").check()
    tokens = f"{usage['input_tokens'] + usage['output_tokens']:,}"
    cost = f"${Context(3, ROUND_HALF_UP).create_decimal(str(usage['cost'])).normalize()}"
    expect(page.get_by_role("row", name="ann").get_by_role("cell")).to_have_text(["1", tokens, cost])
    expect(page.get_by_role("row", name="bob")).to_contain_text("Unknown")
    expect(page.locator(".figures")).to_contain_text(f"≥ {cost}")
    chart = page.get_by_role("img", name="Tokens")
    expect(chart.locator(".column")).to_have_count(7)
    read, written = (bar.bounding_box()["height"] for bar in chart.locator(".column span").all())
    assert read / written == pytest.approx(usage["input_tokens"] / usage["output_tokens"], rel=0.05)


def test_every_page_fits_a_small_phone_and_the_theme_follows_the_system_until_chosen(visit, ann):
    ann.run("x" * 300)
    task = ann.run(SHIPPED)
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "color_scheme": "dark"}
    page = visit(ann, f"tasks/{task['id']}", **phone)
    expect(button(page, "Approve")).to_be_visible()
    for section in (*SECTIONS, "Inbox"):
        assert page.evaluate("document.documentElement.scrollWidth") == 320, page.url
        go_to(page, section)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 20)")
    button(page, "Switch between light and dark").tap()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 247, 244)")


def test_the_files_are_served_to_anyone_and_nothing_beside_them_is(site):
    nobody = site.client()
    script = nobody.get("/console/main.js")
    assert script.headers["content-type"].startswith("text/javascript")
    assert nobody.get(script.url, headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    assert not re.search("unsafe|http|[*]", nobody.get("/").headers["content-security-policy"])
    for path in ("/console/", "/console/lib", "/console/%2e%2e/__init__.py"):
        assert nobody.get(path).json()["error"]["code"] == "not_found"


def test_the_console_writes_money_as_the_terminal_does(visit, ann):
    amounts = {0: "$0", 1.2e-05: "$0.000012", 0.001: "$0.001", 0.012345: "$0.0123", 0.3125: "$0.313"}
    amounts |= {0.5: "$0.50", 0.9996: "$1.00", 1.005: "$1.01", 1200: "$1,200.00"}
    script = """async (amounts) => {
        const format = new URL("lib/format.js", document.querySelector("script[type=module]").src);
        return amounts.map((await import(format)).dollars);
    }"""

    assert visit(ann).evaluate(script, list(amounts)) == list(map(dollars, amounts)) == list(amounts.values())
