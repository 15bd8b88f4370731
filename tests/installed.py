"""Builds the wheel from HEAD, installs it outside the checkout, and uses it as a new user would.

It is slow and needs the package index, so pytest does not run it: `scripts/check-wheel` does.
The model is the stand-in on loopback.
"""

import argparse
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from tests.provider import Provider, Say
from tests.server.serving import Client

ROOT = Path(__file__).parent.parent
QUESTION = ("run", "How long do customers have to return an item?", "--workspace", "examples/shop")
MODEL = "openai:gpt-4o-mini"
CONSOLE = "src/remit/server/console/static"

NEEDING_AN_EXTRA = [
    ("local", ("run", "Hi.", "--model", "local")),
    ("sandbox", ("run", "Hi.", "--pattern", "codeact")),
    ("server", ("serve", "--port", "0")),
    ("mcp", ("mcp",)),
    ("mcp", ("run", "Hi.", "--agent", "mcp.toml")),
    ("documents", ("docs", "add", "examples/bakery/costs.pdf")),
    ("embeddings", ("docs", "add", "examples/shop", "--embedder", "local")),
    ("browser", ("explore", "{origin}")),
    ("browser", ("run", "Open {origin}", "--agent", "browser.toml")),
    ("postgres", ("tasks", "--store", "postgresql://ann@{address}/remit")),
    ("postgres", ("store", "copy", "remit.db", "postgresql://ann@{address}/remit")),
    ("cluster", ("worker", "--temporal", "{address}")),
]
NEEDING_NONE = [
    ("--help",),
    ("patterns",),
    ("tasks",),
    ("usage",),
    ("tools", "--workspace", "examples/shop"),
    ("memory", "add", "The shop sells tea."),
    ("docs", "search", "returns"),
    ("race", "Hi.", "--patterns", "direct,react", "--html", "race.html"),
]


def reply(received):
    """It does what each goal here needs, and then answers with what the tool gave."""
    last, everything = received.body["messages"][-1], json.dumps(received.body)
    if last["role"] == "tool":
        return last["content"]
    if "final_answer" in everything:
        return "```python\nfinal_answer(str(calculate('6 * 7')))\n```"
    if "Order 1042" in everything:
        return Say(calls=[("refund", {"order": 1042, "amount": 54.5})])
    if "send_email" in everything:
        return Say(calls=[("send_email", {"to": "ann@example.com", "body": "It shipped."})])
    if "browser_open" in everything:
        return Say(calls=[("browser_open", {"url": re.search(r"Open (http[^\s\"]+)", everything)[1]})])
    return (
        Say(calls=[("search_files", {"query": "return an item"})]) if "search_files" in everything else "Hi."
    )


def check(holds, what, shown=""):
    print(f"{'ok  ' if holds else 'FAIL'} {what}", flush=True)
    if not holds:
        print(shown, flush=True)
        check.failed = True


check.failed = False


def uv(*words, cwd):
    subprocess.run([ROOT / "scripts/uv", "--quiet", *words], cwd=cwd, check=True)


class Install:
    """An environment of its own, and a folder to work in that has the examples and no source."""

    def __init__(self, folder, python, source, provider):
        self.folder, self.source, self.provider = folder, source, provider
        self.python, self.program = folder / "venv/bin/python", folder / "venv/bin/remit"
        uv("venv", "--python", python, folder / "venv", cwd=folder.parent)
        (folder / "examples").symlink_to(source / "examples")
        ours = ("REMIT_", "PYTHON", "VIRTUAL_ENV", "OTEL_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= provider.env | {"REMIT_MODEL": MODEL, "REMIT_STORE": str(folder / "remit.db")}

    def add(self, *requirements):
        uv("pip", "install", "--python", self.python, *requirements, cwd=self.folder)

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input="", capture_output=True, text=True, timeout=300
        )
        return done.returncode, done.stdout + done.stderr

    def check_the_readme(self):
        readme = (self.source / "README.md").read_text(encoding="utf-8")
        words = shlex.split(re.search(r"^scripts/remit (.*)", readme, re.M)[1])
        waiting, asked = self.run(self.program, *words, "--task-id", "first")
        status, output = self.run(self.program, "approve", "first", "--all")
        is_right = (waiting, status) == (3, 0) and "done: c1 refund" in output
        check(is_right, "the README's first command", asked + output)
        status, output = self.run(self.program, *QUESTION)
        check(status == 0 and "45 days" in output, "a question about a folder", output)
        status, output = self.run(self.python, "-c", re.search(r"```python\n(.*?)```", readme, re.S)[1])
        check(status == 0 and output.startswith("sent"), "the README's library example", output)

    def check_without_extras(self):
        """Each address is the stand-in's, though none should be reached."""
        origin = self.provider.origin
        (self.folder / "mcp.toml").write_text(f'[mcp.desk]\nurl = "{origin}"')
        (self.folder / "browser.toml").write_text(
            f'[builtin.browser]\norigins = ["{origin}"]\n[policy]\nbrowser_open = "allow"'
        )
        for extra, words in NEEDING_AN_EXTRA:
            filled = [word.format(origin=origin, address=origin.removeprefix("http://")) for word in words]
            _, output = self.run(self.program, *filled)
            named = f".[{extra}]" in output and "Traceback" not in output
            check(named, f"remit {' '.join(words)} names the extra {extra}", output)
        for words in NEEDING_NONE:
            status, output = self.run(self.program, *words)
            check(status == 0, f"remit {' '.join(words)}", output)
        manual = (self.source / "docs/explorer.md").read_text(encoding="utf-8")
        status, output = self.run(self.python, "-c", re.search(r"```python\n(.*?)```", manual, re.S)[1])
        check(status == 0, "the explorer on a simulated app", output)

    def check_the_sandbox(self):
        status, output = self.run(self.program, *QUESTION, "--pattern", "codeact")
        check(status == 0 and output.startswith("42"), "codeact calls a tool from the sandbox", output)

    def check_the_console(self):
        command = [self.program, "serve", "--port", "0", "--workspace", "examples/shop", "--json"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE) as server:
            try:
                self._use(_first_json(server.stdout))
            finally:
                server.terminate()

    def _use(self, listening):
        static = self.source / CONSOLE
        files = {f"/console/{p.relative_to(static)}": p for p in static.rglob("*") if p.is_file()}
        files["/"] = static / "index.html"
        headers = {"Authorization": f"Bearer {listening['key']}"}
        with Client(
            base_url=listening["url"], headers=headers, trust_env=False, timeout=httpx2.Timeout(60)
        ) as client:
            wrong = [path for path, file in files.items() if client.get(path).content != file.read_bytes()]
            check(not wrong, f"the console's page and its {len(files) - 1} files", wrong)
            task = client.run(QUESTION[1])
            check("45 days" in (task["answer"] or ""), "a task through the server", task)


def _first_json(stream):
    text = b""
    for line in stream:
        text += line
        try:
            return json.loads(text)
        except ValueError:
            continue
    raise SystemExit(f"The server ended before it was ready: {text.decode()}")


def build(scratch, commit):
    source = scratch / "source"
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(source, filter="data")
    package = {str(p.relative_to(source / "src")) for p in (source / "src").rglob("*") if p.is_file()}
    uv("build", "--out-dir", scratch / "dist", cwd=source)  # The wheel is built from the sdist.
    (wheel,) = (scratch / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as zipped:
        held = {name for name in zipped.namelist() if ".dist-info/" not in name}
    data = sum(not name.endswith(".py") for name in held)
    check(
        held == package,
        f"the wheel holds src/ and no more: {len(held)} files, {data} of data",
        held ^ package,
    )
    return source, wheel


def main():
    parser = argparse.ArgumentParser("scripts/check-wheel", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the Python to install into")
    parser.add_argument(
        "--tests", nargs="+", metavar="PATH", help="also run these tests on the installed wheel"
    )
    options = parser.parse_args()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()

    with TemporaryDirectory() as scratch, Provider(reply) as provider:
        source, wheel = build(Path(scratch), commit)
        for name, url in {"wheel": wheel.as_uri(), "git": f"git+{ROOT.as_uri()}@{commit}"}.items():
            install = Install(Path(scratch, name), options.python, source, provider)
            print(f"From {name}, on {install.run(install.python, '-V')[1]}", end="", flush=True)
            install.add(f"remit @ {url}")
            install.check_the_readme()
            if name == "wheel":
                install.check_without_extras()
            install.add(f"remit[sandbox,server] @ {url}")
            install.check_the_sandbox()
            install.check_the_console()
            if name == "wheel" and options.tests:
                install.add(f"remit[all] @ {url}", "--group", f"{source}/pyproject.toml:dev")
                status = subprocess.call([install.python, "-m", "pytest", "-q", *options.tests], cwd=source)
                check(status == 0, " ".join(options.tests))
    sys.exit(check.failed)


if __name__ == "__main__":
    main()
