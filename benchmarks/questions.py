"""Ask the embedded model questions about folders, each through the CLI in a process of its own.

    python benchmarks/questions.py [--questions FILE] [--results FILE]

An answer is right if the task completed, a tool was used, and the answer matches the question's pattern.
With --results, finished questions are kept in that file and not asked again.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def ask(case: dict[str, str], base: Path, flags: list[str]) -> dict[str, object]:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        words = ["run", case["question"], "--workspace", str(base / case["folder"]), "--json", *flags]
        command = [sys.executable, "-m", "remit", *words, "--store", f"{scratch}/remit.db"]
        done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    task = json.loads(done.stdout)
    matches = re.search(case["expect"], task["answer"] or "", re.IGNORECASE | re.DOTALL)
    return {
        "question": case["question"],
        "right": bool(task["status"] == "completed" and task["usage"]["tool_calls"] and matches),
        "seconds": round(time.monotonic() - started, 1),
        "model": task["steps"][0]["model"],
        "status": task["status"],
        "calls": [[call["tool"], call["arguments"]] for call in task["calls"]],
        "answer": task["answer"] or task["detail"] or [item["message"] for item in task["pending"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--questions", type=Path, default=Path(__file__).parent / "questions/questions.json")
    parser.add_argument("--results", type=Path)
    options, flags = parser.parse_known_args()
    kept = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    rows = [json.loads(line) for line in kept]
    for case in json.loads(options.questions.read_text())[len(rows) :]:
        rows.append(ask(case, options.questions.parent, flags))
        print(json.dumps(rows[-1]), flush=True)
        if options.results:
            options.results.write_text("".join(json.dumps(row) + "\n" for row in rows))
    slowest = max(row["seconds"] for row in rows)
    right = sum(row["right"] for row in rows)
    print(f"{right} of {len(rows)} right with {rows[0]['model']}; slowest {slowest} s")


if __name__ == "__main__":
    main()
