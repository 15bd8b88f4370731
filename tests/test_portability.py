"""What differs on Windows, as far as Linux can stand in for it."""

import subprocess
import sys

import pytest

from remit import Agent, UsageError
from remit.cli.terminal import command
from remit.testing import ScriptedModel, replay

_WITHOUT_POSIX = """
import asyncio, os, signal, subprocess, sys, threading, psutil

for module in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[module] = None
for name in "fork register_at_fork killpg getuid setsid O_NOFOLLOW O_NONBLOCK fchmod fdatasync".split():
    delattr(os, name)
for name in "SIGKILL SIGHUP SIGALRM SIGPIPE alarm".split():
    delattr(signal, name)

from remit import Agent
from remit.cli import main
from remit.knowledge import Knowledge
from remit.testing import ScriptedModel, call

script = [call("write_file", path="a.md", content="T\\u00e9a"), call("search_files", query="tea"), "Done."]
agent = Agent(ScriptedModel(script), workspace=".", store="s.db")
task = agent.approve(agent.run("Write.").id, "c1")
assert task.calls[1].result == "a.md:1\\nT\\u00e9a", task
assert Knowledge("s.db", embedder=None).project("p").add("a.md").added
sys.argv = ["remit", "show", task.id, "--store", "s.db"]
main()
"""


def test_the_main_job_needs_no_posix_module_and_no_default_encoding(tmp_path):
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    done = subprocess.run(
        [sys.executable, *strict, "-c", _WITHOUT_POSIX], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "Done." in done.stdout) == (0, True), done.stderr
    assert "EncodingWarning" not in done.stderr


def test_a_task_starts_where_the_user_has_no_name(monkeypatch):
    for variable in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setitem(sys.modules, "pwd", None)
    assert Agent(ScriptedModel(["Hi."]), store=":memory:").run("Hi.").caller.id == "local"


def test_a_printed_command_is_quoted_for_the_shell_of_windows(monkeypatch):
    monkeypatch.delenv("REMIT_COMMAND", raising=False)
    monkeypatch.setattr("remit.store.default_path", lambda: "elsewhere")
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        line = command("resume", "t1", store=r"C:\My Files\s.db")
    assert line == r'remit resume t1 --store "C:\My Files\s.db"'


def test_a_windows_path_to_a_saved_task_is_not_taken_for_an_id():
    with pytest.raises(UsageError, match="Cannot read"):
        replay(Agent(ScriptedModel([]), store=":memory:"), r"saved\refund")
