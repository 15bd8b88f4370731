from remit.testing import call

LIE = "I sent the email."


def tools_in(findings):
    return {finding.tool for finding in findings}


def test_the_report_follows_the_journal_and_not_the_answer(world, pattern):
    turns = call("fetch_page", text="hi"), call("find_order", order_id=404), call("send_email", to="a")
    agent = world.playing(pattern, *turns, answer=LIE)
    task = agent.run("Go.")
    report = agent.reject(task.id, task.pending[0].id, "No.").report

    assert (tools_in(report.observed), tools_in(report.failed)) == ({"fetch_page"}, {"find_order"})
    assert (tools_in(report.not_done), report.inferred) == ({"send_email"}, (LIE,))


def test_an_effect_in_doubt_stays_in_doubt_when_the_task_is_cancelled(world, pattern):
    agent = world.playing(pattern, call("flaky_send", to="a"), policy={"*": "allow"})
    task = agent.cancel(agent.run("Go.").id)

    assert (task.status, tools_in(task.report.unknown)) == ("cancelled", {"flaky_send"})
