// The project's documents, and the files that its tasks wrote.

import { api, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { noteQuery } from "../lib/place.js";
import { action, form, segments } from "../views/forms.js";
import { icon } from "../views/icons.js";
import { listing } from "../views/listing.js";
import { confirmed, toast } from "../views/notices.js";
import { empty, heading, note } from "../views/states.js";
import { facts, marked, when } from "../views/text.js";
import { uploader } from "../views/upload.js";

export const downloadUrl = (page, name, generated) =>
  withQuery(path`/v1/documents/${name}`, { project: page.project, generated });

export async function documentsPage(page) {
  let generated = page.query.generated === "true";
  const list = listing("ul.rows", {
    load: (before) => page.get("/v1/documents", { generated, before }),
    key: (file) => file.name,
    draw: (file) => row(page, file, generated, list.refresh),
    empty: () =>
      generated
        ? empty(
            "No task has written a file",
            "What an agent saves with `save_document` is kept here.",
            "documents",
          )
        : empty(
            "No documents yet",
            "Agents search what is added here, and cite it in their answers.",
            "documents",
          ),
  });
  const query = h("input", {
    type: "search",
    "aria-label": "Search the documents",
    placeholder: "Search the documents",
    value: page.query.q,
  });
  const results = h("div");

  async function search() {
    const q = query.value.trim();
    noteQuery({ q, generated: generated || null });
    const found = q ? await page.get("/v1/search", { q }) : null;
    if (q === query.value.trim()) fill(results, found ? hits(page, q, found) : list.element);
  }
  query.addEventListener("input", () => query.value || search());

  function changeKind(value) {
    [generated, query.value] = [value, ""];
    search();
    list.restart();
  }

  await Promise.all([list.refresh(), search()]);
  return [
    heading("Documents", `What agents in ${page.project} can search, read and cite.`),
    page.can("member") && uploader(page, () => list.refresh().catch(() => null)),
    h(
      "div.filters",
      segments(
        "Kind",
        [
          [false, "Documents"],
          [true, "Written by tasks"],
        ],
        generated,
        changeKind,
      ),
      form("form.search", search, query, h("button", "Search")),
    ),
    results,
  ];
}

function row(page, file, generated, refresh) {
  const { name } = file;
  async function remove() {
    if (!(await confirmed(`Remove ${name}?`, "The file and its passages are erased for good.", "Remove")))
      return;
    await api.delete(path`/v1/documents/${name}`, { project: page.project, generated });
    toast(`Removed ${name}.`);
    await refresh();
  }
  return h(
    "li",
    h(
      "div",
      generated
        ? h("bdi.title", name)
        : h("a.title", { href: page.to("documents", name), dir: "auto" }, name),
      facts(
        bytes(file.size),
        file.pages && plural(file.pages, "page"),
        !generated && plural(file.passages, "passage"),
        when(file.added_at),
        file.task && h("a", { href: page.to("tasks", file.task) }, "Its task"),
      ),
    ),
    h(
      "a.button.bare",
      {
        href: downloadUrl(page, name, generated),
        download: true,
        "aria-label": `Download ${name}`,
        title: "Download",
      },
      icon("download"),
    ),
    page.can("member") &&
      action("button.bare", remove, { "aria-label": `Remove ${name}`, title: "Remove" }, icon("remove")),
  );
}

function hits(page, q, { items, notice }) {
  const words = new Map(
    (q.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? [])
      .slice(0, 50)
      .map((word) => [word, (text) => h("mark", text)]),
  );
  const hit = ({ name, piece, cite, text }) =>
    h(
      "li",
      h(
        "div",
        h("a.title", { href: page.to("documents", name, { piece }) }, cite),
        h("p.prose.excerpt", { dir: "auto" }, marked(text, words, "i")),
      ),
    );
  return h(
    "div.stack",
    notice && note("plain", "question", notice),
    items.length
      ? h("ul.rows", { "aria-label": "Passages found" }, items.map(hit))
      : empty("No passage matches", "Try other words.", "documents"),
  );
}
