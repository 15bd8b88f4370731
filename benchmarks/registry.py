"""How often the right tool is among the ten offered, and how long choosing takes.

    python benchmarks/registry.py DATA [--split tune|report]

DATA is the BFCL folder that benchmarks/bfcl.py describes, with all 13 single-turn categories, which the
`bfcl-eval` package also has. Every distinct function in it is registered at once.

Functions are distinct if their name, description or parameters differ. Those that share a name get a numbered
suffix, and a question counts only if its own definition is offered; `by name` also takes a namesake. Only
`tune` may guide changes to the index. The timing is over 1,000 tools, with copies if there are fewer.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from remit.core.tool import ToolSpec
from remit.evals.results import wilson
from remit.tools.registry import ToolIndex

SPLITS = {"tune": ("simple_python", "multiple", "parallel"), "report": ("live_simple", "live_multiple")}
ANSWERED = [category for categories in SPLITS.values() for category in categories]
OFFERED = 10


def rows(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def load(folder: Path) -> tuple[list[ToolSpec], list[tuple[str, str, set[str]]]]:
    """The tools; and each question, with its category and the names of those that its answer calls."""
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
                questions.append((category, " ".join(turn["content"] for turn in row["question"][0]), right))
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
    for split in [options.split] if options.split else SPLITS:
        asked = [(text, right) for category, text, right in questions if category in SPLITS[split]]
        offers = [(index.rank(text, OFFERED), right) for text, right in asked]
        hits = sum(right <= set(offer) for offer, right in offers)
        named = sum(bare(right) <= bare(offer) for offer, right in offers)
        first = sum(offer[0] in right for offer, right in offers if offer)
        low, high = wilson(hits / len(asked), len(asked))
        print(
            f"{split}: among {OFFERED} for {hits} of {len(asked)} ({hits / len(asked):.1%}, "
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

    costs = [cost(text) for _, text, _ in questions]
    print(
        f"choosing among 1,000: median {statistics.median(costs):.2f} ms, slowest {max(costs):.2f} ms of CPU"
    )


if __name__ == "__main__":
    main()
