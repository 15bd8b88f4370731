// What agents are reminded of, and the project's standing instructions.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { noteQuery } from "../lib/place.js";
import { badge } from "../views/badges.js";
import { action, draftArea, form, segments } from "../views/forms.js";
import { icon } from "../views/icons.js";
import { listing } from "../views/listing.js";
import { confirmed, toast } from "../views/notices.js";
import { empty, heading, panel } from "../views/states.js";
import { facts, when } from "../views/text.js";

const SCOPES = {
  user: { name: "Mine here", reach: "your tasks in this project", add: "member", forget: "member" },
  long_term: {
    name: "Mine everywhere",
    reach: "your tasks in every project",
    add: "member",
    forget: "member",
  },
  project: {
    name: "The project's",
    reach: "everybody's tasks in this project",
    add: "admin",
    forget: "approver",
  },
};

export async function memoryPage(page) {
  let scope = Object.hasOwn(SCOPES, page.query.scope) ? page.query.scope : "user";
  const query = h("input", {
    type: "search",
    "aria-label": "Search the memories",
    placeholder: "Search the memories",
  });
  const list = listing("ul.rows", {
    load: (before) => page.get("/v1/memories", { scope, q: query.value.trim(), before }),
    key: (memory) => memory.id,
    draw: (memory) => row(page, memory, list.refresh),
    empty: () =>
      query.value.trim()
        ? empty("No memory matches", "Try other words.", "memory")
        : empty("Nothing is remembered", `What is kept here is given to ${SCOPES[scope].reach}.`, "memory"),
  });
  query.addEventListener("input", () => query.value || list.restart());
  const adding = h("div.contents");
  const offerAdding = () => fill(adding, page.can(SCOPES[scope].add) && addForm(page, scope, list.refresh));

  function changeScope(value) {
    noteQuery({ scope: (scope = value) });
    offerAdding();
    list.restart();
  }

  const url = path`/v1/projects/${page.project}/instructions`;
  const [{ text }] = await Promise.all([page.get(url), list.refresh()]);
  offerAdding();
  const scopes = Object.entries(SCOPES).map(([value, { name }]) => [value, name]);
  return [
    heading("Memory", "Facts that an agent with memory is given before it plans."),
    h(
      "div.split",
      h(
        "div.stack",
        h(
          "div.filters",
          segments("Whose", scopes, scope, changeScope),
          form("form.search", list.restart, query, h("button", "Search")),
        ),
        adding,
        list.element,
      ),
      instructions(page, url, text),
    ),
  ];
}

function addForm(page, scope, refresh) {
  const attributes = {
    rows: 1,
    "aria-label": "New memory",
    placeholder: `A fact for ${SCOPES[scope].reach}`,
  };
  const text = draftArea(`${page.project}/memory`, attributes);
  async function add() {
    await api.post("/v1/memories", { text: text.value, scope }, { project: page.project });
    text.sent();
    await refresh();
  }
  return form("form.composer", add, h("div.buttons", text, h("button.primary", "Remember")));
}

function row(page, memory, refresh) {
  async function forget() {
    if (!(await confirmed("Forget this memory?", memory.text, "Forget"))) return;
    const { tasks } = await api.delete(path`/v1/memories/${memory.id}`, {
      project: page.project,
      scope: memory.scope,
    });
    toast(
      tasks.length
        ? `Forgotten. A copy stays in ${plural(tasks.length, "task")} until purged.`
        : "Forgotten.",
    );
    await refresh();
  }
  return h(
    "li",
    h(
      "div",
      h("p.prose", { dir: "auto" }, memory.text),
      facts(
        when(memory.created_at),
        memory.expires_at && ["Expires ", when(memory.expires_at)],
        memory.task && h("a", { href: page.to("tasks", memory.task) }, "Kept by a task"),
      ),
    ),
    !memory.trusted && badge("Untrusted", "warn", "alert"),
    page.can(SCOPES[memory.scope].forget) &&
      action("button.bare", forget, { "aria-label": "Forget", title: "Forget" }, icon("remove")),
  );
}

function instructions(page, url, text) {
  const about = h("p.quiet", "The project's agents obey these, whoever starts the task. Admins change them.");
  if (!page.can("admin"))
    return panel("Standing instructions", about, h("p.prose", text || "There are none."));
  const area = h("textarea", { rows: 5, dir: "auto", "aria-label": "Instructions", value: text });
  const save = () => api.put(url, { text: area.value }).then(() => toast("Saved the instructions."));
  return panel(
    "Standing instructions",
    about,
    form("form.stack", save, area, h("div.buttons", h("button", "Save"))),
  );
}
