"""Play many schedules, and hold each to the contract.

    python -m tests.schedules [--count 10000] [--first 0] [--log FILE]

With `--log`, a later run skips the seeds that have passed. `--first SEED --count 1` plays one again.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from tests.schedules.oracle import examine, explain
from tests.schedules.schedule import generate


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    passed = dict(json.loads(line) for line in lines if line.endswith("]]"))
    reached, failures = Counter(), 0
    for seed in range(options.first, options.first + options.count):
        if seed not in passed:
            breaches, seen = examine(generate(seed))
            if breaches:
                failures += 1
                print(explain(generate(seed), breaches), flush=True)
                continue
            passed[seed] = list(seen)
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps([seed, passed[seed]]), file=log)
        reached.update(passed[seed])
    print("Schedules that came to each:", *(f"{n:7} {what}" for what, n in sorted(reached.items())), sep="\n")
    print(f"{failures} of {options.count} schedules broke the contract.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
