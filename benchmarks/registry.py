"""How often the right tool is among the ten offered, and how long choosing takes.

    python benchmarks/registry.py DATA [--split tune|report]

DATA is the BFCL folder that benchmarks/bfcl.py describes, with any more categories as NAME.jsonl. Every
distinct function in it is registered at once.

Functions are distinct if their name, description or parameters differ. Those that share a name get a numbered
suffix, and a question counts only if its own definition is offered; `by name` also takes a namesake. The
questions are those of the three files that have answers, shuffled with seed 0 and cut in two. Only `tune` may
guide changes to the index. The timing is over 1,000 tools, with copies under other names if there are fewer.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from remit.core.tool import ToolSpec
from remit.evals.results import wilson
from remit.tools.registry import ToolIndex

ANSWERED = ("simple_python", "multiple", "parallel")
OFFERED = 10


def rows(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def load(folder: Path) -> tuple[list[ToolSpec], list[tuple[str, set[str]]]]:
    """The tools, and each question with the names of those that its answer calls."""
    specs: dict[str, ToolSpec] = {}
    uses: Counter[str] = Counter()
    questions = []
    others = {file.name.partition(".")[0] for file in folder.glob("*.jsonl")} - set(ANSWERED)
    for category in (*ANSWERED, *sorted(others)):
        answers = rows(folder / f"{category}.answers.jsonl") if category in ANSWERED else []
        called = {row["id"]: {name for call in row["ground_truth"] for name in call} for row in answers}
        for row in rows(folder / f"{category}.jsonl"):
            right = set()
            for entry in row["function"]:
                key, name = json.dumps(entry, sort_keys=True), entry["name"].replace(".", "_")[:60]
                if key not in specs:
                    uses[name] += 1
                    specs[key] = ToolSpec(
                        name=name if uses[name] == 1 else f"{name}-{uses[name]}",
                        description=entry["description"],
                        parameters=entry["parameters"],
                        effect="read",
                    )
                if entry["name"] in called.get(row["id"], ()):
                    right.add(specs[key].name)
            if answers:
                assert right, row["id"]
                questions.append((" ".join(turn["content"] for turn in row["question"][0]), right))
    random.Random(0).shuffle(questions)
    return list(specs.values()), questions


def bare(names: Any) -> set[str]:
    return {name.partition("-")[0] for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["tune", "report"])
    options = parser.parse_args()
    specs, questions = load(options.data)
    index = ToolIndex(specs)
    print(f"{len(specs)} functions under {len(bare(spec.name for spec in specs))} names")
    for split, half in (("tune", questions[::2]), ("report", questions[1::2])):
        if options.split not in (None, split):
            continue
        offers = [(index.rank(text, OFFERED), right) for text, right in half]
        hits = sum(right <= set(offer) for offer, right in offers)
        named = sum(bare(right) <= bare(offer) for offer, right in offers)
        first = sum(offer[0] in right for offer, right in offers if offer)
        low, high = wilson(hits / len(half), len(half))
        print(
            f"{split}: among {OFFERED} for {hits} of {len(half)} ({hits / len(half):.1%}, "
            f"95% interval {low:.1%} to {high:.1%}); by name {named}; first {first}"
        )

    copies = (spec.model_copy(update={"name": f"{spec.name}-c{n}"}) for n, spec in enumerate(cycle(specs)))
    thousand = [*specs, *islice(copies, 1_000)][:1_000]
    start = time.process_time()
    index = ToolIndex(thousand)
    print(f"indexing 1,000 tools: {(time.process_time() - start) * 1e3:.0f} ms of CPU")
    names = [spec.name for spec in thousand]

    def cost(text: str) -> float:
        start = time.process_time()
        index.rank(text, OFFERED, among=names)
        return (time.process_time() - start) * 1e3

    costs = [cost(text) for text, _ in questions]
    print(
        f"choosing among 1,000: median {statistics.median(costs):.2f} ms, slowest {max(costs):.2f} ms of CPU"
    )
    print(f"with every question as one query: {cost(' '.join(text for text, _ in questions)):.2f} ms")


if __name__ == "__main__":
    main()
