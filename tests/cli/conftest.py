import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass

import pytest

from tests.provider import Provider, Say

SHOP = '''
import pathlib
from remit import Agent, tool

@tool(effect="external")
def send_email(to: str) -> str:
    """Send a mail."""
    print("a tool that prints")
    with pathlib.Path("sent.txt").open("a") as file:
        file.write(to + "\\n")
    return "sent"

agent = Agent("openai:gpt-4o-mini", tools=[send_email], store="shop.db")
'''


def mail_then_answer(received):
    last = received.body["messages"][-1]
    return "I sent it." if last["role"] == "tool" else Say(calls=[("send_email", {"to": "ann"})])


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def suggested(self, verb):
        """The command that the output offers, as words."""
        line = next(line for line in self.err.splitlines() if line.strip().startswith(f"remit {verb} "))
        return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)[1:]


class Cli:
    def __init__(self, folder):
        self.folder, self.script = folder, mail_then_answer
        self.provider = Provider(lambda received: self.script(received))
        (folder / "shop.py").write_text(SHOP)

    @property
    def env(self):
        return os.environ | self.provider.env

    def __call__(self, *words, cwd=None, input="", **env):
        command = [sys.executable, "-m", "remit", *words]
        done = subprocess.run(
            command, cwd=cwd or self.folder, env=self.env | env, input=input, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)

    @property
    def sent(self):
        path = self.folder / "sent.txt"
        return path.read_text().split() if path.exists() else []


@pytest.fixture
def cli(tmp_path):
    (folder := tmp_path / "my shop").mkdir()
    cli = Cli(folder)
    with cli.provider:
        yield cli
