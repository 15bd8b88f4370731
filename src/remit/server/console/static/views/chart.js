// A column for each day.

import { h } from "../lib/dom.js";

const dayName = (day) =>
  new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** `series` holds `[name, valueOf]` pairs, which are stacked. The page gives the same numbers as a table. */
export function dailyChart(title, days, series, say) {
  const total = (day) => series.reduce((sum, [, valueOf]) => sum + valueOf(day), 0);
  const peak = days.reduce((most, day) => (total(day) > total(most) ? day : most));
  const top = roundUp(total(peak) || 1);
  const reading = (day) =>
    `${dayName(day.day)}: ${series.map(([name, valueOf]) => `${say(valueOf(day))} ${name}`).join(", ")}`;
  const readout = h("p.quiet.readout", `Highest on ${reading(peak)}`);
  const column = (day) =>
    h(
      "div.column",
      { onpointerenter: () => (readout.textContent = reading(day)) },
      series.map(
        ([, valueOf], n) => valueOf(day) > 0 && h(`span.series-${n}`, { "--share": valueOf(day) / top }),
      ),
    );
  const labelled = [days[0], days[Math.floor(days.length / 2)], days.at(-1)];
  return h(
    "section.panel",
    h(
      "header.buttons",
      h("h2", title),
      series.length > 1 &&
        h(
          "p.legend.push",
          series.map(([name], n) => [h(`span.series-${n}`), name]),
        ),
    ),
    h(
      "div.chart",
      { role: "img", "aria-label": `${title}. ${readout.textContent}` },
      h(
        "div.scale",
        [top, top / 2, 0].map((value) => h("span", say(value))),
      ),
      h("div.columns", days.map(column)),
      h(
        "div.dates",
        labelled.map((day) => h("span", dayName(day.day))),
      ),
    ),
    total(peak) > 0 && readout,
  );
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}
