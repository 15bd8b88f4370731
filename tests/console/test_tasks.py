"""Starting, watching and deciding, in Chromium."""

import re

from playwright.sync_api import expect

from tests.console.browsing import button, go_to, region, status, tab_to
from tests.console.shop import (
    BROKEN,
    COURIER,
    FAULTY,
    MARKUP,
    PAY,
    POLICIES,
    SHIPPED,
    SLOPPY,
    SLOW,
    VAGUE,
)
from tests.server.serving import Site, outside_server

MAILED = ("email", "maya@example.com", "Your order 1042 has shipped.")


def start(page, goal):
    page.get_by_label("Goal").fill(goal)
    button(page, "Start task").click()


def test_a_task_is_started_watched_and_approved_and_its_answer_does_not_hide_a_rejection(visit, ann, shop):
    ann.put("/v1/documents/returns.md", content=POLICIES[0].read_bytes())
    page = visit(ann)
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    page.get_by_label("Pattern").select_option("plan-and-execute")
    start(page, FAULTY)

    refund = page.get_by_role("article", name="Approval: refund")
    expect(refund).to_contain_text("irreversible")
    expect(region(page, "Plan")).to_contain_text("1 of 3 steps taken")
    assert shop.effects == []
    button(refund, "Approve").dblclick()

    mail = page.get_by_role("article", name="Approval: send_email")
    expect(mail.locator(".suspect")).to_contain_text("only in untrusted data: what find_order returned")
    button(mail, "Reject").click()
    mail.get_by_label("Reason").fill("Wrong address.")
    button(mail, "Reject the call").click()

    expect(status(page)).to_have_text("Completed")
    said = r"send_email was not done\. Rejected by ann: Wrong address\..*and emailed the buyer"
    expect(region(page, "Outcome")).to_contain_text(re.compile(said))
    expect(region(page, "Report")).to_contain_text(re.compile("Donerefund.*Not donesend_email"))
    expect(region(page, "Plan")).to_contain_text("may not have had its effect")
    assert shop.effects == [("refund", 1042, 64.5)]
    usage = ann.task(page.url.rpartition("/")[2])["usage"]
    expect(page.locator(".figures")).to_contain_text(f"Steps{usage['steps']} of 60")
    expect(page.locator(".figures")).to_contain_text(f"${usage['cost']:.4f}".rstrip("0"))
    expect(page.locator(".trace > .step")).to_have_count(usage["steps"])

    region(page, "Citations").get_by_role("link").click()
    expect(page.locator(".cited")).to_contain_text("within 6 working days")


def test_the_first_reply_is_shown_as_it_is_written_and_can_be_stopped(visit, ann):
    page = visit(ann)
    start(page, SLOW)
    expect(page.locator(".writing")).to_contain_text("This week sales rose, and rose, and rose")
    page.reload()
    expect(page.locator(".writing")).to_contain_text("This week sales rose")
    button(page, "Stop").click()
    expect(region(page, "Outcome")).to_have_text("Stopped by ann")
    assert [task["status"] for task in ann.items("/v1/tasks")] == ["cancelled"]


def test_an_edit_is_checked_and_changes_only_what_was_edited(visit, ann, shop):
    page = visit(ann, f"tasks/{ann.run(PAY)['id']}")
    card = page.get_by_role("article")
    expect(card).to_contain_text("9007199254740993")  # A float would make it ...992.
    expect(card).to_contain_text("rentU+202EU+200B")
    button(card, "Edit").click()
    expect(card.get_by_label("memo")).to_have_value(r'"rent\u202e\u200b"')
    for wrong, why in (("four", "Euros: write a number"), ("4,50", "a whole number"), ("4,500", "two ways")):
        card.get_by_label("euros").fill(wrong)
        button(card, "Approve with changes").click()
        expect(card.get_by_role("alert")).to_contain_text(why)
    card.get_by_label("euros").fill("4")
    card.get_by_label("account").fill("9007199254740995")
    button(card, "Approve with changes").click()
    expect(status(page)).to_have_text("Completed")
    assert shop.effects == [("pay", 9007199254740995, "rent\u202e\u200b", 4)]


def test_the_inbox_settles_each_kind_and_a_new_item_joins_at_the_end(visit, ann, shop):
    courier, vague = ann.run(COURIER), ann.run(VAGUE)
    page = visit(ann, "inbox")
    expect(page.locator(".count")).to_have_text("2")
    page.get_by_label("Your answer").fill("Order 7")
    page.get_by_role("heading", name="Inbox").click()
    mail = ann.run(SHIPPED)
    expect(page.get_by_role("article")).to_contain_text([COURIER, VAGUE, SHIPPED])

    button(page, "Answer").click()
    button(page, "It did not").click()
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.locator(".count")).to_be_hidden()
    assert ann.rested(vague["id"])["questions"][0]["answer"] == "Order 7"
    assert ann.rested(courier["id"])["calls"][0]["error"]["code"] == "resolved_as_failed"
    assert ann.rested(mail["id"])["status"] == "completed" and shop.effects == [("courier", 1042), MAILED]


def test_a_click_meant_for_a_card_that_has_gone_does_not_approve_the_next(visit, ann, shop):
    top, _ = ann.run(SHIPPED), ann.run(SHIPPED)
    page = visit(ann, "inbox", viewport={"width": 1280, "height": 1400})  # Both fit, so it does not scroll.
    button(page, "Approve").first.hover()
    aim = button(page, "Approve").first.bounding_box()
    # The page's animations stand still, so that the moment after the cards have moved lasts.
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0})
    ann.decide(top, "reject")
    expect(page.get_by_role("article")).to_have_count(1)
    assert button(page, "Approve").bounding_box() == aim
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    page.mouse.click(aim["x"] + 9, aim["y"] + 9)
    go_to(page, "Usage")
    assert set(sent) == {"GET"} and shop.effects == []


def test_markup_from_a_user_a_model_a_tool_or_a_document_stays_text(visit, ann):
    ann.put("/v1/documents/<b>bold.txt", content=MARKUP)
    ann.post("/v1/memories", json={"text": MARKUP})
    chat = ann.post("/v1/conversations").json()["id"]
    task = ann.run(MARKUP, conversation=chat)
    page = visit(ann, "inbox")

    def shows_text(selector, where=None, text=MARKUP):
        if where:
            page.evaluate("where => location.hash = `/shop/${where}`", where)
        expect(page.locator(selector).first).to_contain_text(text)
        expect(page.locator("main").locator("img, script, b, a:not([href^='#/'], [download])")).to_have_count(
            0
        )

    shows_text(".arguments pre")
    ann.decide(task, "approve")
    as_markdown = MARKUP.replace("![x](", "Image, not loaded: x (")
    shows_text(".said", f"tasks/{task['id']}", as_markdown)
    page.locator(".call summary").first.click()
    shows_text(".call [open] div:last-child > .block")
    shows_text(".bubble", f"chat/{chat}")
    shows_text(".rows .title", "tasks")
    shows_text(".excerpt", "documents?q=pixel")
    shows_text(".passages", "documents/<b>bold.txt")
    shows_text(".rows .prose", "memory")
    # Were the console ever to treat a string as markup, the browser would refuse.
    assert "require-trusted-types-for 'script'" in ann.get("/").headers["content-security-policy"]


def test_a_task_can_be_started_edited_and_approved_by_keyboard_alone(visit, ann, shop):
    page = visit(ann)
    page.get_by_label("Goal").wait_for()  # The frame of the page is drawn before its content.
    tab_to(page, button(page, "Skip to content"))
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type(SHIPPED)
    page.keyboard.press("Control+Enter")
    tab_to(page, button(page, "Reject"))
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(button(page, "Reject")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Control+A")
    page.keyboard.type("bob@example.com")
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_have_text("Completed")
    assert shop.effects == [("email", "bob@example.com", MAILED[2])]
    page.keyboard.press("Tab")  # The focus was left where the card had been.
    expect(button(page, "Fork from here").first).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".call [open]")).to_contain_text("maya@example.com")


def test_a_page_carries_on_after_the_server_restarts(visit, ann, site, shop):
    page = visit(ann, f"tasks/{ann.run(SHIPPED)['id']}", refused="net::ERR_")
    page.locator(".call summary").first.click()
    site.stop()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    button(page, "Approve").click()
    expect(page.get_by_role("article").get_by_role("alert")).to_contain_text("cannot be reached")
    with Site(shop.agent()).running(port=int(site.url.rpartition(":")[2])) as again:
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        bob = again.user("bob")
        bob.decide(bob.task(page.url.rpartition("/")[2]), "approve")
        expect(status(page)).to_have_text("Completed")
        expect(page.locator(".call")).to_have_count(2)
        expect(page.locator(".call [open]")).to_have_count(1)
    assert shop.effects == [MAILED]


def test_a_start_whose_response_was_lost_keeps_its_limits_and_is_not_made_twice(visit, ann):
    page = visit(ann, refused="net::ERR_")
    button(page, "Limits").click()
    page.get_by_label("Steps").fill("5")
    page.get_by_label("send_email").uncheck()
    page.route("**/v1/tasks?project=shop", lambda route: (route.fetch(), route.abort()), times=1)
    start(page, SHIPPED)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Start task").click()
    expect(region(page, "Report")).to_contain_text("Not donesend_email")
    (task,) = ann.items("/v1/tasks")
    assert ann.task(task["id"])["budget"]["max_steps"] == 5


def test_the_list_filters_and_pages_and_a_task_shows_its_doubts_or_resumes(visit, site, shop):
    ann = site.user("ann", "admin")
    ann.run(SLOPPY), site.user("bob").run(BROKEN)
    for number in range(25):
        ann.start(f"Hello {number}")
    page = visit(ann)
    rows = page.locator(".rows > li")
    expect(rows).to_have_count(25)
    button(page, "Show more").click()
    expect(rows).to_have_count(27)
    page.get_by_role("link", name=SLOPPY).click()
    expect(page.locator(".said mark")).to_have_text(["17.25", "fees.pdf, p. 2"])
    expect(region(page, "Citations")).to_contain_text("Never retrieved")
    button(page, "Purge").click()
    button(page.get_by_role("dialog"), "Purge").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("(purged)")

    go_to(page, "Tasks")
    button(page, "Filters").click()
    page.get_by_label("Started by").select_option("ann")
    page.get_by_label("Unfinished").check()
    expect(page.get_by_text("No task matches")).to_be_visible()
    page.get_by_label("Started by").select_option("")
    page.reload()
    expect(rows).to_contain_text([BROKEN])
    page.get_by_role("link", name=BROKEN).click()
    expect(region(page, "Outcome")).to_contain_text("The provider is down.")
    shop.model.proceed.set()
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Completed")


def test_a_page_on_another_port_cannot_approve_with_the_session(visit, ann, site, shop):
    task = ann.run(SHIPPED)
    other = visit(ann).context.new_page()
    url = f"{site.url}/v1/tasks/{task['id']}/calls/{task['pending'][0]['id']}/approve"
    with outside_server(lambda *_: (200, "Another site")) as address:
        other.goto(address)
        form = "url => document.body.appendChild(Object.assign(document.createElement('form'), url)).submit()"
        with other.expect_response(url) as posted:
            other.evaluate(form, {"action": url, "method": "post"})
    assert "remit_session" in posted.value.request.all_headers()["cookie"] and posted.value.status == 403
    assert ann.task(task["id"])["status"] == "approval_required"


def test_a_card_warns_of_a_repeat_and_shows_what_would_change(visit, ann):
    task = ann.run(SHIPPED)
    task["pending"][0] |= {
        "repeat_of": "a call of an earlier turn",
        "preview": "Adds <b>1</b> mail\nto the outbox",
    }
    page = visit(ann)
    page.route(re.compile(rf"/v1/tasks/{task['id']}(\?|$)"), lambda route: route.fulfill(json=task))
    page.get_by_role("link", name=SHIPPED).click()

    card = page.get_by_role("article", name="Approval: send_email")
    expect(card).to_contain_text("This is a repeat of a call of an earlier turn.")
    expect(card).to_contain_text("Would changeAdds <b>1</b> mail")
    expect(button(card, "Approve the repeat")).to_be_visible()


def test_an_answer_comes_with_its_effects_or_says_that_there_are_none(visit, ann):
    page = visit(ann, "chat")
    page.get_by_label("Message").fill("Did you pay?")
    page.keyboard.press("Enter")
    expect(page.locator(".made")).to_have_text("No effect was made or attempted.")
    expect(page.get_by_text("The model answered without calling any tool.")).to_be_visible()

    page.get_by_label("Message").fill(SHIPPED)
    page.keyboard.press("Enter")
    button(page, "Edit").click()
    page.get_by_label("body").fill("It is on its way.")
    button(page, "Approve with changes").click()
    expect(page.locator(".made").nth(1)).to_have_text("Effects made: send_email.")
    expect(page.get_by_text("ann changed it to")).to_contain_text("send_email was edited before it ran.")

    page.get_by_role("link", name="Trace").nth(1).click()
    expect(region(page, "Outcome")).to_contain_text("Effects made: send_email.")
    expect(region(page, "Report")).to_contain_text("ann changed it to “body: It is on its way.”, from")


def test_a_call_that_succeeded_after_an_error_says_so_while_it_is_folded(visit, ann, shop):
    task = ann.run(COURIER)
    page = visit(ann, f"tasks/{task['id']}")
    button(page, "It took effect").click()
    expect(status(page)).to_have_text("Completed")
    expect(page.get_by_text("after an error")).to_be_visible()
