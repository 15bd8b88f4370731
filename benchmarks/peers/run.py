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
from contestants import CACHE, set_up, upgrade
from faults import faults
from provider import Provider
from servers import server

PARTS = {
    part.__name__: part
    for part in (
        speed.steps,
        speed.long,
        speed.start,
        speed.storage,
        speed.resume,
        speed.listing,
        server,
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
    parser.add_argument("--upgrade", action="store_true", help="first lock each peer's newest release")
    options = parser.parse_args()
    if options.repeats < 1 or set(options.parts) - PARTS.keys():
        parser.error(f"give at least one repeat, and parts from: {', '.join(PARTS)}")

    print(f"Setting up the environments in {CACHE}", file=sys.stderr)
    if options.upgrade:
        upgrade()
    set_up()
    # Not in the system's temporary folder, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        arena = Arena(Provider(), Path(scratch), options.repeats)
        for name in options.parts or PARTS:
            print(f"Measuring: {name}", file=sys.stderr)
            print(PARTS[name](arena), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
