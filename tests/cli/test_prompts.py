"""At a real terminal."""

import sys

import pexpect
import pytest


def at_terminal(cli, *words):
    words = ["-m", "remit", *words, "--agent", "shop.py"]
    return pexpect.spawn(sys.executable, words, cwd=cli.folder, env=cli.env, encoding="utf-8", timeout=30)


def status_of(terminal):
    terminal.expect(pexpect.EOF)
    return terminal.wait()


@pytest.mark.parametrize(
    ("exchange", "status", "sent"),
    [
        ([("Run it", "y")], 0, ["ann"]),
        ([("Run it", ""), ("Run it", "n"), ("Why not", "No.")], 0, []),
        ([("Run it", "e"), ("Enter keeps it", "bob")], 0, ["bob"]),
        ([("Run it", "l")], 3, []),
        ([("Run it", "c")], 1, []),
    ],
)
def test_an_approval_is_a_prompt(cli, exchange, status, sent):
    terminal = at_terminal(cli, "run", "Mail Ann.")
    for prompt, typed in exchange:
        terminal.expect(prompt)
        terminal.sendline(typed)

    assert (status_of(terminal), cli.sent) == (status, sent)


def test_ctrl_c_at_a_prompt_leaves_the_call_waiting(cli):
    terminal = at_terminal(cli, "run", "Mail Ann.", "--task-id", "t")
    terminal.expect("Run it")
    terminal.sendintr()

    assert status_of(terminal) == 130
    assert cli("show", "t", "--store", "shop.db", "--json").json["status"] == "approval_required"
