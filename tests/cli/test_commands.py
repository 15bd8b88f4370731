import json
import subprocess
import sys

import pytest

from tests.provider import Raw, Say

RUN = ("run", "Mail Ann.", "--agent", "shop.py:agent", "--task-id", "t")
MODEL = ("--model", "openai:gpt-4o-mini")
HERE = ("--store", "shop.db")


def test_the_answer_alone_goes_to_standard_output_and_the_trace_to_standard_error(cli):
    (cli.folder / "hours.txt").write_text("We open at nine.")
    replies = iter([Say(calls=[("search_files", {"query": "open"})]), "At nine."])
    cli.script = lambda received: next(replies)
    ran = cli("run", "When?", "--workspace", ".", *MODEL, "--stream")

    assert (ran.status, ran.out) == (0, "At nine.\n")
    assert all(text in ran.err for text in ("search_files", "We open at nine.", "At nine.", "completed"))
    assert cli.provider.requests[0].body["stream"] is True


def test_the_printed_command_carries_the_task_on_from_any_folder(cli, tmp_path):
    ran = cli(*RUN)
    assert (ran.status, ran.out, cli.sent) == (3, "", [])

    for repeat in (False, True):
        done = cli(
            *ran.suggested("approve"), "--by", "bob", "--arguments", '{"to": "cy"}', "--json", cwd=tmp_path
        )
        assert (done.status, done.json["calls"][0]["decided_by"], cli.sent) == (0, "bob", ["cy"])
        assert ("already recorded" in done.err) == repeat
    assert "proposed " in cli("show", done.json["id"], *ran.suggested("approve")[3:]).out


def test_a_rejected_call_shows_as_not_done_whatever_the_model_says(cli):
    ran = cli(*cli(*RUN).suggested("reject"), "--reason", "Not now.")

    assert (ran.status, ran.out, cli.sent) == (0, "I sent it.\n", [])
    assert "not done: c1 send_email" in ran.err


def test_a_script_that_runs_its_agent_at_the_top_level_is_not_run_again(cli):
    with (cli.folder / "shop.py").open("a") as file:
        file.write("\nagent.run('Mail Ann.', task_id='t')\nsend_email('the rest of the script')\n")
    subprocess.run([sys.executable, "shop.py"], cwd=cli.folder, env=cli.env, check=True, capture_output=True)
    (cli.folder / "sent.txt").unlink()

    assert (cli("approve", "t", "c1", *HERE).status, cli.sent) == (0, ["ann"])
    assert len(cli("tasks", *HERE, "--json").json) == 1


def test_a_decision_is_kept_when_the_agent_cannot_be_loaded(cli):
    cli(*RUN)
    (cli.folder / "shop.py").rename(cli.folder / "moved.py")
    ran = cli("approve", "t", "c1", *HERE)
    assert (ran.status, "The decision is recorded" in ran.err, cli.sent) == (3, True, [])

    assert (cli("resume", "t", "--agent", "moved.py").status, cli.sent) == (0, ["ann"])


def test_a_task_remembers_the_flags_and_the_model_that_it_was_started_with(cli, tmp_path):
    replies = iter(
        [
            Say(calls=[("ask_user", {"question": "Name?"})]),
            Say(calls=[("write_file", {"path": "a", "content": "b"})]),
            "Done.",
        ]
    )
    cli.script = lambda received: next(replies)
    ran = cli("run", "Write.", "--workspace", ".", REMIT_MODEL="openai:m")
    ran = cli(*[word.replace("YOUR ANSWER", "a") for word in ran.suggested("answer")], cwd=tmp_path)

    assert cli(*ran.suggested("approve"), cwd=tmp_path).status == 0
    assert (cli.folder / "a").read_text() == "b"


def test_show_tasks_usage_cancel_and_purge(cli):
    cli(*RUN)
    cli("approve", "t", "c1", *HERE)
    page = cli("show", "t", *HERE).out
    for fact in (
        "openai:gpt-4o-mini",
        "c1 send_email",
        '{"to":"ann"}',
        "sent",
        "100 tokens in",
        " ms",
        "succeeded",
    ):
        assert fact in page

    cli(*RUN[:-1], "u")
    assert cli("cancel", "u", *HERE, "--json").json["status"] == "cancelled"
    assert cli("purge", "t", *HERE, "--json").json["goal"] == ""
    assert [line.split()[:2] for line in cli("tasks", *HERE).out.splitlines()[1:]] == [
        ["u", "cancelled"],
        ["t", "completed"],
        ["done:", "send_email"],
    ]
    (row,) = cli("usage", *HERE, "--json").json
    assert (row["model"], row["project"], row["steps"], row["input_tokens"]) == (
        "openai:gpt-4o-mini",
        "default",
        3,
        300,
    )
    assert "300" in cli("usage", *HERE, "--by", "model").out


def test_a_budget_flag_binds_and_the_exit_status_says_so(cli):
    ran = cli(*RUN, "--max-tool-calls", "0", "--json")

    assert (ran.status, ran.json["stop_reason"]) == (1, "max_tool_calls")


def test_text_from_a_model_cannot_control_the_terminal(cli):
    cli.script = lambda received: "\x1b]0;owned\x07[bold]x[/bold]\rover\u202e"
    ran = cli("run", "Go.", *MODEL, "--task-id", "t", "--stream")

    for text in (ran.out, ran.err, cli("show", "t").out):
        assert not set(text) & set("\x1b\x07\u202e")
        assert "[bold]x[/bold]" in text


@pytest.mark.parametrize(
    ("words", "env", "status", "message"),
    [
        (("run", "Go.", *MODEL), {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, 2, "OPENAI_API_KEY"),
        (("run", "Go.", "--model", "opnai:m"), {}, 2, 'did you mean "openai"'),
        (("run", "Go.", "--model", "local:missing.gguf"), {}, 2, "no such file"),
        (("run", "Go.", "--agent", "shop.py:agnt"), {}, 2, 'did you mean "agent"'),
        (("run", "Go.", "--workspace", "nowhere"), {}, 2, "not a folder"),
        (("run", "Go.", *MODEL, "--max-steps", "-1"), {}, 2, "max_steps"),
        (("run", "Go.", *MODEL, "--store", "shop.py"), {}, 1, "not a database"),
        (("show", "nope"), {}, 2, "no task 'nope'"),
        (("approve", "nope", "c1", "--arguments", "{"), {}, 2, "not valid JSON"),
    ],
)
def test_bad_input_gives_one_line_that_names_the_cause(cli, words, env, status, message):
    ran = cli(*words, **env)

    assert (ran.status, ran.out, len(ran.err.splitlines())) == (status, "", 1)
    assert message in ran.err


def test_a_provider_that_is_down_is_named_with_the_command_to_go_on(cli):
    working, cli.script = cli.script, lambda received: Raw(drop=True)
    ran = cli(*RUN, "--max-retries", "0")
    assert (ran.status, "127.0.0.1" in ran.err) == (1, True)

    cli.script = working
    assert cli(*ran.suggested("resume")).status == 3


def test_chat_makes_each_turn_a_task_with_the_transcript_as_its_history(cli):
    cli.script = lambda received: " ".join(
        m["content"] for m in received.body["messages"] if m["role"] == "user"
    )
    turns = [
        json.loads(line) for line in cli("chat", *MODEL, "--json", input="a\n\nb\n/new\nc\n").out.splitlines()
    ]
    assert [turn["answer"] for turn in turns] == ["a", "a b", "c"]

    assert cli("chat", *MODEL, "--after", turns[1]["id"], input="d\n").out == "a b d\n"
    assert cli("chat", *MODEL, "--after", turns[0]["conversation"], input="e\n").out == "a b d e\n"
    alone = json.loads(cli("run", "f", *MODEL, "--json").out)["id"]
    assert cli("chat", *MODEL, "--after", alone, input="g\nh\n").out == "f g\nf g h\n"


def test_chats_lists_searches_renames_and_deletes(cli):
    cli.script = lambda _: "Noted."
    cli("chat", *MODEL, input="walrus\n/new\nseal\n")
    (chat,) = json.loads(cli("chats", "--search", "WALRUS", "--json").out)

    assert cli("chats", "rename", chat["id"], "Tusks").status == 0
    assert [line.split()[-1] for line in cli("chats").out.splitlines()] == ["seal", "Tusks"]
    assert cli("chats", "delete", chat["id"], "--user", "bob").status == 2
    assert cli("chats", "delete", chat["id"]).status == 0
    assert [task["goal"] for task in json.loads(cli("tasks", "--json").out)] == ["seal"]


def test_replay_needs_no_model_and_shows_the_first_divergence(cli):
    cli(*RUN)
    cli("approve", "t", "c1", *HERE)
    assert cli("replay", "t", *HERE, "--save", "t.jsonl").status == 0

    source = cli.folder / "shop.py"
    source.write_text(source.read_text().replace('store="shop.db"', 'policy={"external": "deny"}'))
    ran = cli("replay", "t.jsonl", "--agent", "shop.py")
    assert (ran.status, "call c1 (send_email)" in ran.out, "permission_denied" in ran.out) == (1, True, True)
    assert (cli.sent, len(cli.provider.requests)) == (["ann"], 2)


def test_help_loads_no_heavy_library():
    program = (
        "import sys, remit.cli; print([m for m in ('pydantic', 'httpx2', 'asyncio') if m in sys.modules])"
    )

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_after_a_clean_exit_the_stores_file_alone_holds_everything(cli):
    cli(*RUN)
    (cli.folder / "copy.db").write_bytes((cli.folder / "shop.db").read_bytes())

    assert cli("show", "t", "--store", "copy.db", "--json").json["status"] == "approval_required"


def test_looking_at_a_store_that_is_not_there_does_not_make_one(cli):
    assert "There is no store" in cli("tasks", "--store", "typo.db").out
    assert not (cli.folder / "typo.db").exists()


def test_patterns_lists_each_with_its_options(cli):
    assert "min_confidence" in cli("patterns").out
    assert {"react", "codeact"} < {entry["name"] for entry in cli("patterns", "--json").json}


def test_a_relative_store_is_not_begun_again_in_another_folder(cli):
    (folder := cli.folder / "own").mkdir()
    (folder / "books.py").write_text('from remit import Agent\nagent = Agent("openai:x", store="books.db")\n')
    cli.script = lambda received: "Hello."
    assert cli("run", "Hi.", "--agent", "own/books.py", "--store", "own/books.db").status == 0

    for words in (["run", "Hi."], ["tasks"]):
        done = cli(*words, "--agent", "own/books.py")
        assert done.status == 2 and str(folder / "books.db") in done.err
    assert not (cli.folder / "books.db").exists()
