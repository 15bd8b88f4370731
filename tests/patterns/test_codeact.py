import asyncio
import sys

import pytest
from pydantic import BaseModel

from remit import Agent, Budget, Message, ToolError, UsageError, tool
from remit.core.model import Reply
from remit.patterns import pattern
from remit.patterns.codeact import codeact
from remit.patterns.reflexion import reflexion
from remit.patterns.self_consistency import self_consistency
from remit.sandbox.session import Session
from remit.testing import ScriptedModel, assert_replays, call
from tests.sandbox.kinds import BUBBLEWRAP, KINDS, descendants, is_running, only_bubblewrap

in_each_sandbox = pytest.mark.parametrize("kind", KINDS)


def python(code):
    return f"Let me see.\n```python\n{code}\n```"


class Shop:
    """Tools that keep a log, and a store that outlasts each agent."""

    def __init__(self, store):
        self.store, self.log = store, []

        @tool(effect="read")
        def price(item: str) -> int:
            """The price of an item."""
            self.log.append(f"price {item}")
            if item == "moon":
                raise ToolError("Not for sale.", code="not_found")
            return len(item)

        @tool(effect="external")
        def send(text: str) -> str:
            """Send a message."""
            self.log.append(f"send {text}")
            return "sent"

        self.tools = [price, send]

    def agent(self, script, pattern=codeact, **options):
        self.model = ScriptedModel(script)
        return Agent(self.model, tools=self.tools, pattern=pattern, store=self.store, **options)

    @property
    def seen(self):
        """The observations in the latest request."""
        texts = [message.text for message in self.model.requests[-1].messages]
        return [text.split("\n", 1)[1].rsplit("\n", 1)[0] for text in texts if 'source="python"' in text]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "remit.db")


def approve(agent, task, **options):
    return agent.approve(task.id, task.pending[0].id, **options)


@in_each_sandbox
def test_code_calls_tools_and_keeps_its_variables(shop, kind):
    script = [python("x = price('tea') + price(item='cake')"), python("print('twice')\nx * 2"), "It is 14."]
    task = shop.agent(script, codeact.using(sandbox=kind)).run("Add up.")
    assert (task.answer, [made.step for made in task.calls]) == ("It is 14.", [1, 1])
    assert shop.seen == ["The code ran, and printed nothing.", "twice\n14"]


def test_the_prompt_lists_the_tools_and_only_grows(shop):
    shop.agent([python("1"), python("2"), "Done."]).run("Go.")
    *_, second, third = shop.model.requests
    assert "price(item: str) -> int  # The price of an item." in second.instructions
    assert (third.instructions, list(third.tools)) == (second.instructions, [])
    assert list(third.messages[:3]) == list(second.messages)


def test_final_answer_ends_the_task_there_and_then(shop):
    task = shop.agent([python("try:\n  final_answer(price('tea'))\nfinally:\n  price('cake')")]).run("Go.")
    assert (task.answer, shop.log) == ("3", ["price tea"])


def test_a_final_answer_can_be_typed_output(shop):
    class Bill(BaseModel):
        total: int
        paid: bool

    task = shop.agent([python("final_answer({'total': 3, 'paid': True})")], output=Bill).run("Go.")
    assert task.output == Bill(total=3, paid=True)


@in_each_sandbox
def test_a_failed_or_denied_call_raises_its_code_and_message(shop, kind):
    script = [python("try:\n  price('moon')\nexcept ToolError as e:\n  print(e)\nsend('hi')"), "No."]
    shop.agent(script, codeact.using(sandbox=kind), policy={"send": "deny"}).run("Go.")
    assert shop.log == ["price moon"]
    assert shop.seen[0].startswith("not_found: Not for sale.\nLine 5: RuntimeError: ")


def test_after_an_error_the_model_is_told_which_effects_were_made(shop):
    shop.agent([python("price('tea')\nsend('hi')\n1 / 0"), "Oops."], policy={"send": "allow"}).run("Go.")
    assert shop.seen[0].splitlines()[1:] == ['Already done: send {"text":"hi"}']


def test_the_model_is_told_of_arguments_that_a_person_changed(shop):
    agent = shop.agent([python("send('hi')"), "Sent."])
    approve(agent, agent.run("Go."), arguments={"text": "hello"})
    assert shop.seen == ['\'sent\'\nA person changed the arguments of a call: send {"text":"hello"}']


@pytest.mark.parametrize("form", ["{}", "```\n{}\n```", "Like this:\r\n``` \r\n{}\r\n```"])
def test_code_without_a_label_is_run_but_an_answer_that_looks_like_code_is_not(shop, form):
    task = shop.agent([form.format("x = price('tea')\nprint(x)\n"), form.format("x = 3")]).run("Go.")
    assert (shop.seen, task.answer) == (["3"], form.format("x = 3"))


@pytest.mark.parametrize("form", ["{}", "```\n{}\n```\n"])
@pytest.mark.parametrize(
    "code", ["final_answer(2)", "final_answer(\n    1 + 1\n)", "final_answer(2)  # Done."]
)
def test_final_answer_without_a_label_is_run(shop, form, code):
    assert shop.agent([form.format(code)]).run("Go.").answer == "2"


@pytest.mark.parametrize(
    "answer",
    [
        "```lua\nprint(1)\n```\nor\n```ruby\nprint(2)\n```",
        "You would run:\n```\nprint(send('hi'))\n```\nShall I?",
        "````markdown\n```\nprint(1)\n```\n````",
        "print(x) shows it.",
    ],
)
def test_an_example_of_code_is_an_answer(shop, answer):
    assert (shop.agent([answer]).run("Go.").answer, shop.seen) == (answer, [])


@pytest.mark.parametrize("answer", ["```\nprint(send('hi'))\n```", "final_answer(send('hi'))"])
def test_a_task_of_format_1_runs_only_the_code_that_it_ran_then(shop, answer):
    @pattern("old-codeact", version=1)
    async def old(episode):
        episode.format = 1
        return await codeact(episode)

    task = shop.agent(["print(price('tea'))", answer], pattern=old).run("Go.")
    assert (task.answer, [each.tool for each in task.calls]) == (answer, ["price"])


def test_the_model_is_not_shown_its_own_guess_at_what_the_code_prints(shop):
    shop.agent([python("price('tea')") + "\nThis prints 9.", "3"]).run("Go.")
    assert shop.model.requests[-1].messages[1].text == python("price('tea')")


def test_the_model_is_warned_before_the_same_code_ends_the_task(shop):
    task = shop.agent([python("price('tea')")] * 2 + ["3"]).run("Go.")
    warned = ["same result before" in request.messages[-1].text for request in shop.model.requests]
    assert (warned, task.answer) == ([False, False, True], "3")


def test_only_the_first_block_runs(shop):
    shop.agent([python("price('tea')") + "\nIt printed 9.\n" + python("final_answer(9)"), "3"]).run("Go.")
    assert shop.seen == ["3"]
    assert "Only your first block" in shop.model.requests[-1].messages[-1].text


@in_each_sandbox
def test_an_approval_in_mid_snippet_survives_a_restart(shop, kind):
    pattern, others = codeact.using(sandbox=kind), descendants()
    script = [python("x = price('tea')"), python("for n in (1, 2):\n  print(send(str(x * n)))")]
    task = shop.agent(script, pattern).run("Go.")
    assert (task.status, shop.log) == ("approval_required", ["price tea"])
    assert not any(map(is_running, descendants() - others))

    task = approve(shop.agent([], pattern), task)
    task = approve(shop.agent([python("x + n"), "Done."], pattern), task)
    assert (task.answer, shop.log) == ("Done.", ["price tea", "send 3", "send 6"])
    assert shop.seen[1:] == ["sent\nsent", "5"]


def test_code_can_ask_the_user(shop):
    task = shop.agent([python("final_answer(price(ask_user('Which?')))")]).run("Go.")
    assert shop.agent([]).answer(task.id, "cake").answer == "4"


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("monty", "random.Random().random()"),
        pytest.param("bubblewrap", "__import__('uuid').uuid4()", marks=BUBBLEWRAP.marks),
    ],
)
def test_clocks_randomness_and_hash_order_are_the_same_after_a_restart(shop, kind, more):
    pattern = codeact.using(sandbox=kind)
    code = (
        "import datetime, random, time\nclass Thing: pass\nprint(Thing())\n"
        f"x = str([time.time(), datetime.datetime.now(), random.random(), set('abcdefg'), hash('a'), {more}])"
    )
    task = shop.agent([python(code), python("send(x)\nfinal_answer(x)")], pattern).run("Go.")
    task = approve(shop.agent([], pattern), task)
    assert shop.log == [f"send {task.answer}"]


@in_each_sandbox
def test_a_stopped_snippet_loses_its_own_variables_and_never_runs_again(shop, kind, monkeypatch):
    pattern = codeact.using(sandbox=kind, seconds=0.5)
    script = [python("x = 1"), python("x = price('tea')\nwhile True: pass"), python("send(str(x))")]
    task = shop.agent(script, pattern).run("Go.")
    before, fed, feed = shop.seen, [], Session._feed
    assert before[1].endswith("0.5 seconds.\nThe code was stopped. Variables are as they were before it.")

    monkeypatch.setattr(Session, "_feed", lambda *args: fed.append(args[2].text) or feed(*args))
    approve(shop.agent(["Done."], pattern), task)
    assert (shop.log, shop.seen) == (["price tea", "send 1"], [*before, "'sent'"])
    assert "x = 1" in fed
    assert not any("while" in text for text in fed)


@in_each_sandbox
def test_code_that_goes_another_way_after_a_restart_changes_nothing_that_was_approved(shop, kind, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "note").write_text("old")
    pattern = codeact.using(sandbox=kind, files={"/data": str(folder)})
    task = shop.agent([python("x = open('/data/note').read()\nx"), python("send(x)")], pattern).run("Go.")
    (folder / "note").write_text("new")
    approve(shop.agent([python("x"), "Done."], pattern), task)
    assert (shop.log, shop.seen[0]) == (["send old"], "'old'")
    assert shop.seen[1].endswith('All variables are lost.\nAlready done: send {"text":"old"}')
    assert "NameError" in shop.seen[2]


def test_replaying_a_finished_task_runs_no_code(shop, monkeypatch):
    agent = shop.agent([python("price('tea')"), python("final_answer(1)")])
    task = agent.run("Go.")
    monkeypatch.setattr(Session, "_catch_up", None)
    assert_replays(agent, task.id)


@in_each_sandbox
@pytest.mark.parametrize(
    ("statement", "status"), [("send('hi')", "approval_required"), ("price('tea')", "failed")]
)
def test_code_cannot_swallow_a_pause_or_a_stop(shop, kind, statement, status):
    code = f"while True:\n  try:\n    {statement}\n  except BaseException:\n    final_answer('swallowed')"
    task = shop.agent([python(code)], codeact.using(sandbox=kind), budget=Budget(max_tool_calls=2)).run("Go.")
    assert (task.status, shop.log) == (status, ["price tea"] * 2 if status == "failed" else [])


@in_each_sandbox
def test_the_deadline_ends_busy_code_and_its_process(shop, kind):
    others, budget = descendants(), Budget(max_seconds=0.4)
    task = shop.agent([python("while True: pass")], codeact.using(sandbox=kind), budget=budget).run("Go.")
    assert task.status == "timed_out"
    assert not any(map(is_running, descendants() - others))


@in_each_sandbox
async def test_a_cancel_gets_through_while_code_is_busy(shop, kind):
    agent = shop.agent([python("price('tea')\nwhile True: pass")], codeact.using(sandbox=kind, seconds=60))
    others, running = descendants(), asyncio.create_task(agent.arun("Go.", task_id="busy"))
    while not shop.log:
        await asyncio.sleep(0.05)
    await agent.tasks.cancel("busy")
    assert (await running).status == "cancelled"
    assert not any(map(is_running, descendants() - others))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "invalid_output"),
        ("```python\nprice('tea')", "invalid_output"),
        (Reply(message=Message.assistant("```python\nprice('tea')"), finish="length"), "output_truncated"),
        (call("price", item="tea"), "invalid_calls"),
        (python("1 / 0"), "loop"),
        (python("while True:\n  try: price([])\n  except ToolError: pass"), "invalid_calls"),
        (Reply(message=Message.assistant("No."), finish="refusal"), "refused"),
    ],
)
def test_nonsense_ends_the_task_cleanly(shop, line, reason):
    task = shop.agent(lambda request: line).run("Go.")
    assert (task.stop_reason, shop.log) == (reason, [])


def test_a_model_can_recover_from_an_unusable_reply(shop):
    script = ["", call("price", item="tea"), python("1"), "", python("final_answer(price('tea'))")]
    assert shop.agent(script).run("Go.").answer == "3"


def test_under_reflexion_a_second_attempt_does_not_repeat_an_effect(shop):
    pattern = reflexion.using(inner="codeact", checker=lambda answer: answer == "right")
    script = [python("send('hi')\nfinal_answer('wrong')"), "Think.", python("send('hi')"), "right"]
    task = shop.agent(script, pattern, policy={"send": "allow"}).run("Go.")
    assert (task.answer, shop.log) == ("right", ["send hi"])
    assert "already_done" in shop.seen[0]


@in_each_sandbox
def test_under_self_consistency_only_the_winner_makes_its_effect(shop, kind):
    pattern = self_consistency.using(inner=codeact.using(sandbox=kind), samples=3)
    agent = shop.agent(lambda _: python("x = price('tea')\nsend('hi')\nfinal_answer(x)"), pattern)
    task = approve(agent, agent.run("Go."))
    assert (task.answer, shop.log) == ("3", ["price tea", "price tea", "send hi"])


def test_variables_of_the_environment_are_granted_by_name(shop, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    script = [python("import os\nfinal_answer(os.environ)")]
    assert (
        shop.agent(script, codeact.using(env=["REGION", "UNSET"])).run("Go.").answer == '{"REGION":"north"}'
    )


@pytest.mark.parametrize(
    "options", [{"sandbox": "docker"}, {"seconds": 0}, {"files": {"/a/../b": "."}}, {"env": "HOME"}]
)
def test_invalid_options_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        codeact.using(**options)


def test_monty_refuses_to_grant_a_network(shop):
    task = shop.agent([], codeact.using(network=True)).run("Go.")
    assert task.stop_reason == "setup_error"
    assert 'sandbox="bubblewrap"' in task.detail


@in_each_sandbox
def test_a_task_waits_for_a_missing_sandbox_to_be_installed(shop, kind, monkeypatch):
    agent = shop.agent([python("final_answer(1)")], codeact.using(sandbox=kind))
    with monkeypatch.context() as missing:
        missing.setitem(sys.modules, "pydantic_monty", None)
        missing.setenv("PATH", "")
        task = agent.run("Go.")
    assert (task.stop_reason, shop.model.requests) == ("setup_error", [])
    assert {"monty": 'pip install ".[sandbox]"', "bubblewrap": "install bubblewrap"}[kind] in task.detail
    assert agent.resume(task.id).answer == "1"


@only_bubblewrap
def test_a_task_waits_when_bubblewrap_cannot_start(shop, kind, monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    task = shop.agent([python("1")], codeact.using(sandbox=kind)).run("Go.")
    assert task.stop_reason == "setup_error"
    assert "bwrap: no namespaces" in task.detail


@pytest.mark.parametrize(("granted", "status"), [(False, "completed"), (True, "approval_required")])
def test_granted_files_are_untrusted_input(world, tmp_path, granted, status):
    (folder := tmp_path / "data").mkdir()
    chosen = codeact.using(files={"/data": folder} if granted else {})
    agent = world.agent(
        [python("send_email('a')"), "Done."], pattern=chosen, policy={"send_email": "guarded"}
    )

    assert agent.run("Go.").status == status


@in_each_sandbox
@pytest.mark.parametrize("miscall", ["send()", "send('a', 'b')", "send('a', txt='b')"])
def test_an_effect_called_with_the_wrong_arguments_stops_the_later_ones(shop, kind, miscall):
    code = f"try:\n    {miscall}\nexcept TypeError as error:\n    print(error)\nsend('It is sent.')"
    task = shop.agent([python(code), "No."], codeact.using(sandbox=kind), policy={"*": "allow"}).run("Go.")

    assert (shop.log, [made.error.code for made in task.calls]) == ([], ["not_run"])
    assert shop.seen[0].startswith("send() ")
