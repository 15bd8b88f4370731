"""Ctrl-C during `remit explore`, sent as a terminal sends it: to the whole group of processes."""

import json
import os
import signal
import sys
import threading
from subprocess import PIPE, Popen

import psutil
import pytest

from remit import Agent
from remit.explorer import stored_experiences
from remit.testing import ScriptedModel
from tests.explorer.pages import needs_chromium, serving
from tests.world import eventually

pytestmark = needs_chromium
BROKEN = "<script>console.error('Broken')</script>"


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def interrupt(tmp_path):
    """Interrupts it once `stalls` holds of the paths asked for, and gives what it printed."""

    def run(pages, stalls):
        stalled, release = threading.Event(), threading.Event()

        def page(request):
            if stalls([path for path, _ in site.asked if path in pages]):
                stalled.set()
                release.wait(120)
            return pages[request.path]

        with serving(dict.fromkeys(pages, page)) as site:
            command = [sys.executable, "-m", "remit", "explore", site.url, "--hang-seconds=120", "--json"]
            process = Popen(command, cwd=tmp_path, process_group=0, text=True, stdout=PIPE, stderr=PIPE)
            try:
                assert stalled.wait(120)
                children = psutil.Process(process.pid).children(recursive=True)
                assert any("chrom" in child.name() for child in children)
                os.killpg(process.pid, signal.SIGINT)
                out, errors = process.communicate(timeout=60)
            finally:
                process.kill()
                release.set()

        eventually(lambda: not any(map(is_alive, children)))
        assert process.returncode == 130 and "Traceback" not in errors, errors
        return json.loads(out) if out else errors

    return run


def statuses(result):
    agent = Agent(ScriptedModel([]), name="explorer")
    return [agent.get(id).status for id in result["task_ids"]]


def test_what_was_seen_and_not_yet_replayed_is_reported_as_unconfirmed(interrupt, tmp_path):
    result = interrupt({"/": f"{BROKEN}<a href=/on>On</a>", "/on": ""}, lambda asked: "/on" in asked)

    assert (result["stop_reason"], result["findings"], statuses(result)) == ("stopped", [], ["cancelled"])
    assert [fault["detail"] for fault in result["unconfirmed"]] == ["Broken"]
    page = (tmp_path / result["report"]).read_text()
    assert "interrupted" in page and "not confirmed" in page and "Broken" in page
    assert len(stored_experiences()) == 1


def test_a_fault_that_was_replayed_once_is_a_finding_that_may_have_a_shorter_way(interrupt, tmp_path):
    pages = {
        "/": """<button onclick="this.hidden = true; two.hidden = false">One</button>
        <button id=two hidden onclick="console.error('Broken'); fetch('/seen')">Two</button>""",
        "/seen": "",
    }

    result = interrupt(pages, lambda asked: asked.count("/seen") == 2 and asked[-1] == "/")

    (finding,) = result["findings"]
    assert (finding["detail"], finding["shortest"], result["unconfirmed"]) == ("Broken", False, [])
    assert (tmp_path / finding["test"]).exists() and statuses(result) == ["completed", "cancelled"]


def test_before_the_first_page_there_is_no_report(interrupt, tmp_path):
    assert "no report" in interrupt({"/": ""}, lambda asked: True)
    assert not (tmp_path / "explore-report").exists()
