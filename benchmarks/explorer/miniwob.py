"""Ten MiniWoB++ tasks, with the model policy and with a random one. Run it again to go on where it stopped.

pip install --no-deps --target DIR miniwob
python benchmarks/explorer/miniwob.py DIR/miniwob/html [--model NAME] [--log FILE]
"""

import argparse
import json
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from remit.explorer import at_random, explore
from remit.models import resolve_model

TASKS = [
    *("click-button", "click-link", "click-dialog-2", "click-widget", "click-tab"),
    *("click-collapsible", "click-option", "click-checkboxes", "choose-list", "enter-text"),
]
ACTIONS = 6
# Starts a seeded episode with no time limit or scoreboard. The title is the request, and then the reward.
START = """<script>addEventListener("load", () => {
  Math.seedrandom("SEED");
  core.EPISODE_MAX_TIME = 36e5;
  core.countdownTimer = () => {};
  core.startEpisodeReal();
  document.getElementById("reward-display").hidden = true;
  document.title = core.getUtterance();
  core.startEpisode = () => (document.title = `reward ${WOB_RAW_REWARD_GLOBAL}`);
})</script>"""


class Pages(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        path, _, seed = self.path.partition("?seed=")
        if not seed.isdigit():
            return super().do_GET()
        page = Path(self.translate_path(path)).read_text("utf-8") + START.replace("SEED", seed)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        return self.wfile.write(page.encode())


def episode(url, seed, **policy):
    screens = []
    options = {"store": ":memory:", "allow": ["*"], "on_step": lambda _, screen: screens.append(screen)}
    explore(url, max_steps=0, max_replay_steps=0, **options)
    goal, began = screens[0].title, time.monotonic()
    result = explore(
        url,
        goal=goal,
        until=lambda s: s.title.startswith("reward "),
        max_steps=ACTIONS,
        seed=seed,
        **options,
        **policy,
    )
    return {
        "goal": goal,
        "won": screens[-1].title == "reward 1",
        "actions": [str(e.action) for e in result.experiences[1:]],
        "seconds": round(time.monotonic() - began),
        "detail": result.detail,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--model", default="local")
    parser.add_argument("--policies", nargs="+", default=["random", "model"])
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--log", type=Path, default=Path("miniwob.jsonl"))
    options = parser.parse_args()
    options.log.touch()
    done = {tuple(row["case"]): row for row in map(json.loads, options.log.read_text().splitlines())}
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=options.folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in options.policies:
        policy = {"select": at_random} if name == "random" else {"model": resolve_model(options.model)}
        for case in ((name, task, seed) for seed in options.seeds for task in options.tasks):
            if case not in done:
                url = f"http://127.0.0.1:{server.server_port}/miniwob/{case[1]}.html?seed={case[2]}"
                done[case] = {"case": case, **episode(url, case[2], **policy)}
                with options.log.open("a") as log:
                    print(json.dumps(done[case]), file=log)
        wins = {task: sum(done[name, task, seed]["won"] for seed in options.seeds) for task in options.tasks}
        print(f"{name}: {sum(wins.values())} of {len(wins) * len(options.seeds)} {wins}")
