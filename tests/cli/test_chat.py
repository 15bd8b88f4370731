"""`remit chat` at a real terminal, as an emulator shows it."""

import json
import re
import sys
import threading
import time

import pexpect
import pyte
import pytest

from remit.cli.chat.markdown import render, split_finished
from tests.provider import Raw, Say

AGENT = '''
import asyncio, pathlib
from remit import Agent, tool

def log(line):
    with pathlib.Path("sent.txt").open("a") as file:
        file.write(line + "\\n")

def recall(to: str) -> None:
    log("recalled")

@tool(effect="external", targets=["to"], undo=recall)
def send_email(to: str, text: str = "") -> str:
    """Send a mail."""
    log(to)
    return "sent"

@tool(effect="read")
async def build() -> str:
    """Wait for the build."""
    while not pathlib.Path("built").exists():
        await asyncio.sleep(0.05)
    return "green"

@tool(effect="external")
def ring() -> None:
    """Ring the bell."""

agent = Agent("openai:gpt-4o-mini", tools=[send_email, build, ring], store="shop.db")
'''
ENTER, UP, TAB, CTRL_C, CTRL_D = "\r", "\x1b[A", "\t", "\x03", "\x04"


class Terminal:
    def __init__(self, cli, *words):
        (cli.folder / "shop.py").write_text(AGENT)
        self.screen, self.raw = pyte.Screen(100, 120), ""
        self._stream = pyte.Stream(self.screen)
        env = {k: v for k, v in cli.env.items() if k not in ("COLUMNS", "LINES")} | {"TERM": "xterm"}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "remit", "chat", "--agent", "shop.py", *words],
            cwd=cli.folder,
            env=env,
            encoding="utf-8",
            dimensions=(120, 100),
        )

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def see(self, text, times=1):
        give_up = time.monotonic() + 60
        while self.text.count(text) < times:
            assert time.monotonic() < give_up, f"No {text!r} in:\n{self.text}"
            try:
                self.raw += (data := self.child.read_nonblocking(65536, 0.2))
                self._stream.feed(data)
            except pexpect.TIMEOUT:
                pass
            except pexpect.EOF:
                pytest.fail(f"It ended with no {text!r} in:\n{self.text}")

    def type(self, keys):
        self.child.send(keys)

    def say(self, line, then, times=1):
        self.type(line + ENTER)
        self.see(then, times)

    def answer(self, question, key):
        """As a person would: after reading it. On a busy machine the chat may need longer to accept that."""
        while True:
            self.see(question)
            time.sleep(1)
            self.type(key)
            while not (last := self.text.splitlines()[-1]).endswith(f" {key}"):
                self.raw += (data := self.child.read_nonblocking(65536, 60))
                self._stream.feed(data)
            if not last.startswith(">"):
                return self.type(ENTER)
            self.type(CTRL_C)

    def end(self):
        self.type(CTRL_D)
        self.see("To go on later")
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0


@pytest.fixture
def chat(cli):
    opened = []

    def start(*words):
        opened.append(terminal := Terminal(cli, *words))
        terminal.see("/help lists")
        return terminal

    yield start
    for terminal in opened:
        print(terminal.text)
        terminal.child.close(force=True)


def said(received):
    return [m["content"] for m in received.body["messages"] if m["role"] == "user"]


def echo(received):
    return "Heard: " + " + ".join(text.replace("\n", "/") for text in said(received))


def script(*replies):
    """These in order, and then an echo."""
    left = iter(replies)
    return lambda received: next(left, None) or echo(received)


def calling(name, **arguments):
    return Say(calls=[(name, arguments)])


def test_a_paste_is_one_message_and_a_later_chat_recalls_it_until_it_is_purged(cli, chat):
    cli.script = echo
    first = chat("--conversation", "notes")
    first.say("\x1b[200~one\ntwo\x1b[201~", "completed")
    first.say("my password", "Heard: one/two + my password")
    first.see("completed", 2)
    first.end()
    newest = cli("tasks", "--store", "shop.db", "--json").json[0]["id"]
    cli("purge", newest, "--store", "shop.db")

    second = chat("--continue")
    second.see("Heard: one/two")
    second.say("/usage", "2 turns")
    second.type(UP + UP)
    second.see("> one\n  two")
    second.say("", "completed  ")
    assert "password" not in second.text
    assert said(cli.provider.requests[-1])[0] == said(cli.provider.requests[-1])[-1] == "one\ntwo"


def test_ctrl_c_stops_only_the_turn_and_typing_steers_the_next(cli, chat):
    cli.script = script(calling("build"), calling("build"))
    terminal = chat()
    terminal.say("Build it.", "build (")
    terminal.type(CTRL_C)
    terminal.see("cancelled  ")

    terminal.say("Again.", "build (")
    terminal.say("Leave prod alone.", "> Leave prod alone.\n")
    terminal.say("/usage", "After this turn: /usage")
    (cli.folder / "built").touch()
    terminal.see("2 turns")
    assert "Leave prod alone." in str(cli.provider.requests[2].body["messages"][-1])
    terminal.end()


def test_a_line_begun_before_an_approval_appears_is_a_message_and_always_is_remembered(cli, chat):
    cli.script = script(
        calling("build"), calling("send_email", to="ann"), "Sent.", calling("send_email", to="ann", text="2")
    )
    terminal = chat()
    terminal.say("Build, then mail.", "build (")
    terminal.type("y")
    terminal.see("> y")
    (cli.folder / "built").touch()
    terminal.see("This line is a message")
    terminal.say("", "It answers nothing")
    assert cli.sent == []

    terminal.answer("Run it?", "w")
    terminal.see("completed")
    terminal.say("Once more.", "completed", 2)
    assert cli.sent == ["ann", "ann"]

    terminal.type("/und")
    terminal.see("Take back the latest")
    terminal.type(TAB)
    terminal.see("> /undo")
    terminal.type(ENTER)
    terminal.answer("Go on?", "y")
    terminal.see("completed", 3)
    assert cli.sent == ["ann", "ann", "recalled"]


def test_undo_passes_over_a_turn_that_cannot_be_undone(cli, chat):
    cli.script = script(calling("send_email", to="ann"), "Sent.", calling("ring"), "Rung.")
    terminal = chat()
    for count, words in enumerate(["Mail her.", "Ring her."], 1):
        terminal.say(words, "Run it?", count)
        terminal.answer("Run it?", "y")
        terminal.see("completed", count)

    terminal.say("/undo", "Cannot undo: c1 ring")
    terminal.answer("Go on?", "y")
    terminal.see("completed", 3)
    assert cli.sent == ["ann", "recalled"]


def test_lines_typed_at_any_moment_of_a_turn_reach_the_model_in_order(cli, chat):
    cli.script = echo
    terminal, words = chat(), [f"word{n}." for n in range(12)]
    for number, word in enumerate(words):
        terminal.type(word + ENTER)
        time.sleep(0.03 * number)
    terminal.see("word11.", 2)

    assert list(dict.fromkeys(re.findall(r"word\d+\.", str(said(cli.provider.requests[-1]))))) == words


def test_commands_top_up_fork_attach_and_refuse_bad_input(cli, chat):
    (cli.folder / "built").touch()
    cli.script = script(calling("build"))
    terminal = chat("--max-steps", "1", "--conversation", "main")
    terminal.say("a", "/budget max_steps=MORE")
    terminal.say("/budget max_steps=-1", "Error: ")
    terminal.say("/budget max_steps=5", "completed")
    terminal.say("/fork 1 b", "Heard: b")
    terminal.see("completed", 2)
    terminal.say("c", "Heard: b + c")
    terminal.see("completed", 3)
    terminal.say("/show", "goal ")
    terminal.say("/open main", "To go back", 2)
    terminal.say("/attach nothing.png", "there is no such file")
    terminal.say("/hlep", "did you mean")
    terminal.say("/etc/hosts is odd", "+ /etc/hosts is odd")

    assert "b" not in said(cli.provider.requests[-1])


def test_a_reply_is_rendered_and_cannot_control_the_terminal(cli, chat):
    cli.script = script("# Title\n\n**Bold** [here](https://example.com/x) \x1b]0;owned\x07\n\n- one\n- two")
    terminal = chat()
    terminal.say("Hi.", "completed")

    assert "Bold here (https://example.com/x) \\x1b]0;owned\\x07" in terminal.text
    assert (terminal.text.count("• two"), "\x1b]" in terminal.raw) == (1, False)


def test_a_reply_is_rendered_while_it_is_written_and_typing_goes_on_below_it(cli, chat):
    seen = threading.Event()

    def chunks():
        for text, finish in [("**First**\n\n- an", None), (" item", "stop")]:
            choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
            yield f"data: {json.dumps({'choices': [choice]})}\n\n"
            seen.wait(60)

    cli.script = script(Raw(chunks=chunks(), headers={"content-type": "text/event-stream"}))
    terminal = chat()
    terminal.say("Hi.", "First\n\n • an\n")
    terminal.type("half a line")
    terminal.see("> half a line")
    seen.set()
    terminal.see("completed")
    terminal.see("\n\n> half a line")

    assert (terminal.text.count("First"), terminal.text.count("• an item")) == (1, 1)


def test_a_write_shows_its_diff_and_can_be_left_for_later(cli, chat):
    (cli.folder / "notes").mkdir()
    (file := cli.folder / "notes/a.txt").write_text("old\n")
    cli.script = script(calling("write_file", path="a.txt", content="new\n"))
    terminal = chat("--workspace", "notes")
    terminal.say("Change it.", "| -old\n      | +new")
    terminal.answer("Run it?", "l")
    terminal.see("/resume goes on")
    assert file.read_text() == "old\n"

    terminal.say("/resume", "Run it?", 2)
    terminal.answer("Run it?", "y")
    terminal.see("completed")
    assert file.read_text() == "new\n"


def test_piped_input_goes_on_with_a_named_conversation(cli):
    cli.script, words = echo, ("chat", "--agent", "shop.py", "--conversation", "notes")
    cli(*words, input="a\n")

    assert cli(*words, input="b\n").out == "Heard: a + b\n"
    assert cli(*words, "--continue").status == 2


def test_a_conversation_keeps_its_workspace_and_model(cli):
    def asked():
        body = cli.provider.requests[-1].body
        return body["model"], "read_file" in str(body["tools"])

    cli.script = echo
    (cli.folder / "notes").mkdir()
    cli("chat", "--workspace", "notes", "--model", "openai:gpt-4o", input="a\n")

    assert (cli("chat", "--continue", input="b\n").out, asked()) == ("Heard: a + b\n", ("gpt-4o", True))
    cli("chat", "--continue", "--model", "openai:gpt-4o-mini", input="c\n")
    assert asked() == ("gpt-4o-mini", True)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("a&#x202e;b", "a\\u202eb"),
        ("<http://a.example/%1b[2J>", "<http://a.example/%1b[2J>"),
        ("a <!-- hidden --> List<T>", "a <!-- hidden --> List<T>"),
        ("![alt](http://a.example/p)", "!alt (http://a.example/p)"),
        ("[1]: http://a.example", "[1]: http://a.example"),
        (">" * 25 + " deep", ">" * 25 + " deep"),
        ("```py\nif a:\n    b\n```", "if a:\n    b"),
    ],
)
def test_markdown_hides_nothing(source, shown):
    assert "\n".join(line.plain for line in render(source)) == shown


def test_a_block_is_finished_only_once_the_next_has_begun():
    assert split_finished("a\n\n```\nb\n\nc\n") == ("a\n", "```\nb\n\nc\n")
    assert split_finished("1. a\n\n2") == ("", "1. a\n\n2")
