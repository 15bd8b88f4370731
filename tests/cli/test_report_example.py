"""examples/report.py, as a user runs it, with a scripted model."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from tests.provider import Say

EXAMPLE = Path(__file__).parents[2] / "examples" / "report.py"
FACT = "The bakery sold 41,200 loaves [sales.pdf, p. 1]."
REPORT = f"## Step 1\n\n{FACT}"


def test_the_report_is_written_from_the_pdfs_and_published_only_after_approval(cli):
    turns = iter(
        [
            "PostgreSQL.",
            Say(calls=[("search_documents", {"query": "loaves sold"})]),
            '{"headings": ["Step 1"]}',
            json.dumps({"Step 1": FACT}),
        ]
    )
    cli.script = lambda received: next(turns)
    settings = {"REMIT_MODEL": "openai:gpt-4o-mini", "REMIT_EMBEDDER": "none"}

    ran = subprocess.run(
        [sys.executable, EXAMPLE], cwd=cli.folder, env=cli.env | settings, capture_output=True, text=True
    )

    assert ran.returncode == 0, ran.stderr
    asked = [received.raw.decode() for received in cli.provider.requests if received.body]
    assert "This project uses PostgreSQL." in asked[0] and "go step by step" in asked[2]
    assert "41,200" in asked[3] and "610 euros" in asked[3] and "four more bakers" in asked[3]
    assert "approval_required" in ran.stdout and "publish (Waiting for approval.)" in ran.stdout

    *_, last = ran.stdout.splitlines()
    task = cli(*shlex.split(last.removeprefix("To go on: remit")), "--json", **settings).json

    assert (task["status"], task["calls"][-1]["result"]) == (
        "completed",
        f"Published {len(REPORT) + 1} bytes.",
    )
    assert task["report"]["citations"] == [{"text": "sales.pdf, p. 1", "call": "c1"}]
    assert cli("docs", "download", "report.md", "--project", "bakery", "--store", "bakery.db").status == 0
    assert (cli.folder / "report.md").read_text().strip() == REPORT
