"""examples/report.py, as a user runs it, with a scripted model."""

import subprocess
import sys
from pathlib import Path

from tests.provider import Say

EXAMPLE = Path(__file__).parents[2] / "examples" / "report.py"
REPORT = "## Sales\n\nThe bakery sold 41,200 loaves [sales.pdf, p. 1]."


def test_the_report_is_written_from_the_pdfs_and_its_citations_open(cli):
    turns = iter([Say(calls=[("search_documents", {"query": "loaves sold"})]), REPORT])
    cli.script = lambda received: next(turns)
    settings = {"REMIT_MODEL": "openai:gpt-4o-mini", "REMIT_EMBEDDER": "none"}

    ran = subprocess.run(
        [sys.executable, EXAMPLE], cwd=cli.folder, env=cli.env | settings, capture_output=True, text=True
    )

    assert ran.returncode == 0, ran.stderr
    first, second = (received.raw.decode() for received in cli.provider.requests if received.body)
    assert "a heading for each subject" in first and "41,200" in second
    assert ran.stdout.startswith(REPORT) and "unverified" not in ran.stdout
    assert "Sourdough" in ran.stdout.partition("\n[sales.pdf, p. 1]\n")[2]
