// The project's tasks, and a place to start one.

import { h } from "../lib/dom.js";
import { noteQuery } from "../lib/place.js";
import { poll } from "../lib/waiting.js";
import { statusBadge } from "../views/badges.js";
import { composer } from "../views/composer.js";
import { segments, select } from "../views/forms.js";
import { listing } from "../views/listing.js";
import { empty, heading } from "../views/states.js";
import { facts, when } from "../views/text.js";

const GROUPS = [
  ["", "All", []],
  ["active", "Active", ["pending", "planning", "running"]],
  ["waiting", "Waiting", ["approval_required", "waiting"]],
  ["completed", "Completed", ["completed"]],
  ["unfinished", "Unfinished", ["failed", "cancelled", "timed_out"]],
];

export async function tasksPage(page) {
  const filter = {
    show: page.query.show ?? "",
    agent: page.query.agent ?? "",
    caller: page.query.caller ?? "",
  };
  const list = listing("ul.rows", {
    load: (before) => {
      const status = GROUPS.find(([name]) => name === filter.show)?.[2];
      return page.get("/v1/tasks", { status, agent: filter.agent, caller: filter.caller, before, limit: 25 });
    },
    key: (task) => task.id,
    draw: (task) => row(page, task),
    empty: () =>
      Object.values(filter).some(Boolean)
        ? empty("No task matches", "Try another filter.", "tasks")
        : empty(
            "No tasks yet",
            page.can("member")
              ? "Give the agent a goal above, and watch it work."
              : "They appear here as members start them.",
            "tasks",
          ),
  });
  const [agents, patterns] = await Promise.all([
    page.get("/v1/agents"),
    page.get("/v1/patterns"),
    list.refresh(),
  ]);
  poll(list.refresh, 3000, page.signal);

  const change = (name, value) => {
    filter[name] = value;
    noteQuery(filter);
    list.restart();
  };
  const choice = (name, label, any, values) => {
    const options = [...new Set([...values, filter[name]])].filter(Boolean).map((value) => [value, value]);
    return select(
      { "aria-label": label, onchange: (event) => change(name, event.target.value) },
      [["", any], ...options],
      filter[name],
    );
  };
  return [
    heading("Tasks", `Everything that agents have been asked to do in ${page.project}.`),
    page.can("member") && composer(page, agents.items, patterns.items),
    h(
      "div.filters",
      segments("Status", GROUPS, filter.show, (value) => change("show", value)),
      (agents.items.length > 1 || filter.agent !== "") &&
        choice(
          "agent",
          "Filter by agent",
          "Any agent",
          agents.items.map((agent) => agent.name),
        ),
      choice("caller", "Started by", "Anyone", [page.user]),
    ),
    list.element,
  ];
}

function row(page, task) {
  const title = h("a.title", { href: page.to("tasks", task.id), dir: "auto" }, task.goal || "(purged)");
  return h(
    "li",
    h("div", title, facts(task.caller, task.agent, task.conversation && "chat", when(task.created_at))),
    statusBadge(task.status),
  );
}
