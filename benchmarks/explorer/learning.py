"""The actions that a first and a second run take to one goal, simulated and in Chromium.

python benchmarks/explorer/learning.py [simulated] [chromium]
"""

import runpy
import sys
import tempfile
from pathlib import Path

from apps import shop
from planted import running

from remit.explorer import explore

SEEDS = range(20)
simulated = runpy.run_path(Path(__file__).parents[2] / "examples/signup.py")["two_runs"]


def chromium(seed):
    with tempfile.TemporaryDirectory() as folder, running(shop, repaired=True) as url:
        options = {"goal": "sign up", "until": "Hello,", "seed": seed, "store": Path(folder, "remit.db")}
        runs = [explore(url, **options) for _ in range(2)]
    assert all(run.reached for run in runs)
    return runs[0].actions, runs[1].actions


if __name__ == "__main__":
    for name, two_runs in {"simulated": simulated, "chromium": chromium}.items():
        if name in (sys.argv[1:] or [name]):
            pairs = [two_runs(seed) for seed in SEEDS]
            first, second = (sum(counts) / len(pairs) for counts in zip(*pairs, strict=True))
            halved = sum(2 * again <= once for once, again in pairs)
            print(f"{name}: on average {first:.1f} actions, then {second:.1f}; halved in {halved}")
            print(f"  {pairs}", flush=True)
