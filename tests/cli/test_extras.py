"""`scripts/check-wheel` tries every extra, in an install that really lacks them."""

import subprocess
import sys


def test_a_worker_without_extras_names_the_one_that_has_all_it_needs():
    program = "import sys; sys.modules['prometheus_client'] = None; from remit.cli import main; main()"
    command = [sys.executable, "-c", program, "worker", "--temporal", "127.0.0.1:0"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert (done.returncode, 'pip install ".[cluster]"' in done.stderr) == (2, True), done.stderr
