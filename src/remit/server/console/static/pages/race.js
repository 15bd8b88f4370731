// One race, with a lane for each pattern. It polls, since a stream a lane would use up the browser's connections.

import { api, path } from "../lib/api.js";
import { h, sync } from "../lib/dom.js";
import { count, dollars, duration, tokensOf } from "../lib/format.js";
import { hasEnded, isWorking } from "../lib/live.js";
import { address } from "../lib/place.js";
import { poll } from "../lib/waiting.js";
import { answerView } from "../views/answer.js";
import { callBadge, statusBadge } from "../views/badges.js";
import { action } from "../views/forms.js";
import { icon } from "../views/icons.js";
import { activity, bar } from "../views/progress.js";
import { backTo, empty, note } from "../views/states.js";
import { facts, when } from "../views/text.js";

const MEASURES = [
  ["Steps", (usage) => usage.steps, count],
  ["Tokens", tokensOf, count],
  ["Cost", (usage) => usage.cost, dollars],
  ["Time", (usage) => usage.seconds, duration],
];
const CALLS_SHOWN = 8;

export async function racePage(page) {
  const url = path`/v1/races/${page.id}`;
  const first = await page.get(url);
  if (first.project !== page.project) return location.replace(address(first.project, "races", first.id));
  const [lanes, controls] = [h("div.lanes"), h("div.buttons.push")];

  function draw({ racers, user }) {
    const most = MEASURES.map(([, of]) => Math.max(...racers.map(({ task }) => of(task.usage) ?? 0)));
    sync(
      lanes,
      racers.map((racer) => [
        racer.label,
        [racer.task.updated_at, racer.task.status, most],
        () => lane(page, racer, most),
      ]),
    );
    const over = racers.every(({ task }) => hasEnded(task));
    const stop = async () => draw(await api.post(`${url}/cancel`));
    sync(controls, [
      [
        "stop",
        over,
        () => !over && page.canSteer(user) && action("button.stop", stop, icon("stop"), "Stop all"),
      ],
    ]);
    return over;
  }

  if (!draw(first)) poll(async () => draw(await page.get(url)), 700, page.signal);
  return [
    h("div.buttons.toolbar", backTo(page.to("races"), "Races"), controls),
    h(
      "header.stack.tight",
      h("h1.goal", { dir: "auto" }, first.goal || "(purged)"),
      facts(
        first.user,
        first.agent,
        when(first.created_at),
        "One run of each, and no answer is marked right or wrong",
      ),
    ),
    first.queued &&
      note("plain", "clock", "The model serves one request at a time, so these times include waiting."),
    first.racers.length
      ? lanes
      : empty("No racers are left", "This race's tasks have been deleted.", "races"),
  ];
}

function lane(page, { label, task }, most) {
  const measure = ([name, of, say], n) =>
    h("div", h("dt", name), h("dd", bar(of(task.usage) / most[n]), say(of(task.usage))));
  const hidden = task.calls.length - CALLS_SHOWN;
  return h(
    "section.panel.lane",
    { "aria-label": label },
    h("header", h("h2", label), statusBadge(task.status)),
    h("dl.measures", MEASURES.map(measure)),
    h(
      "div.stack",
      isWorking(task) && activity(task),
      task.pending.map((item) => note("warn", "question", item.message ?? item.tool)),
      answerView(page, task),
    ),
    h(
      "ul.lane-calls",
      hidden > 0 && h("li.quiet", `${count(hidden)} earlier`),
      task.calls.slice(-CALLS_SHOWN).map((call) => h("li", h("code", call.tool), callBadge(call))),
    ),
    h("a", { href: page.to("tasks", task.id) }, "Open the trace"),
  );
}
