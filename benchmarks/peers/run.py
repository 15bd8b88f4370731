"""remit beside five other frameworks and a bare loop, as the Markdown tables of docs/benchmarks.md.

    python benchmarks/peers/run.py [PART ...] [--repeats 5]

It needs Linux. It installs each peer from its file in locks/, and this checkout without extras, under the
user's cache folder. All parts together take under ten minutes on a quiet machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import speed
from arena import Arena
from contestants import CACHE, set_up
from faults import faults
from provider import Provider
from tables import targets_table

PARTS = {
    part.__name__: part
    for part in (
        speed.steps,
        speed.long,
        speed.start,
        speed.storage,
        speed.resume,
        speed.listing,
        speed.help,
        faults,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:9}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--repeats", type=int, default=5, help="a figure is the median of this many")
    options = parser.parse_args()
    if options.repeats < 1 or set(options.parts) - PARTS.keys():
        parser.error(f"give at least one repeat, and parts from: {', '.join(PARTS)}")

    print(f"Setting up the environments in {CACHE}", file=sys.stderr)
    set_up()
    found = []
    # Not in the system's temporary folder, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        arena = Arena(Provider(), Path(scratch), options.repeats)
        for name in options.parts or PARTS:
            print(f"Measuring: {name}", file=sys.stderr)
            found.append(PARTS[name](arena))
    targets = [target for each in found for target in each.targets]
    tables = [table for each in found for table in each.tables]
    print("\n\n".join([targets_table(targets), *tables] if targets else tables))


if __name__ == "__main__":
    main()
