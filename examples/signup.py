"""The explorer learns a simulated site: its second run to a goal goes straight there. No model is used."""

import sys
import tempfile
from pathlib import Path

from remit.explorer import SimulatedUI, explore

MENU = {"Home": "Home", "Products": "Products", "Blog": "Blog", "Help": "Help"}
SITE = SimulatedUI(
    {
        "Home": MENU | {"Pricing": "Pricing", "About us": "About", "Account": "Account"},
        "Products": MENU | {"Desktop": "Desktop", "Mobile": "Mobile"},
        "Desktop": MENU | {"Download": "Download"},
        "Mobile": MENU,
        "Download": {},
        "Blog": MENU | {"Archive": "Archive"},
        "Archive": MENU,
        "Help": MENU | {"Contact": "Contact"},
        "Contact": MENU | {"Send": ("Message sent", ["Message"])},
        "Message sent": MENU,
        "Pricing": MENU | {"Compare": "Plans compared"},
        "Plans compared": MENU,
        "About": MENU,
        "Account": MENU | {"Forgotten details": "Recovery", "New here?": "Your details"},
        "Recovery": {},
        "Your details": {"Terms": "Terms", "Continue": ("Your profile", ["Email", "Password"])},
        "Terms": {},
        "Your profile": {"Finish": ("Welcome", ["Name"])},
        "Welcome": MENU,
    }
)


def two_runs(seed: int) -> tuple[int, int]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store = Path(folder, "remit.db")
        runs = [explore(SITE, goal="sign up", until="Welcome", seed=seed, store=store) for _ in range(2)]
    assert all(run.reached for run in runs)
    return runs[0].actions, runs[1].actions


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 1):
        print("seed {}: {} actions, and then {}".format(seed, *two_runs(seed)))
