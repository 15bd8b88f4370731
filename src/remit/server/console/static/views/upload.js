// Adding files to a project's documents, by choosing or dropping them.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { badge } from "./badges.js";
import { icon } from "./icons.js";
import { confirmed } from "./notices.js";

const MAX_FILE_BYTES = 100_000_000; // The server's limit. A browser reports its early refusal as a broken connection.
const CHANGES = { added: "Added", replaced: "Replaced", unchanged: "Unchanged" };

export function uploader(page, onUploaded) {
  const results = h("ul.uploads", { "aria-live": "polite", "aria-label": "Uploads" });
  const input = h("input.unseen-input", {
    type: "file",
    multiple: true,
    onchange: () => add([...input.files]),
  });
  const zone = h(
    "label.dropzone",
    {
      ondragover: (event) => (event.preventDefault(), zone.classList.add("over")),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => (event.preventDefault(), add([...event.dataTransfer.files])),
    },
    input,
    icon("upload"),
    h("strong", "Choose files, or drop them here"),
    h(
      "span.quiet",
      `PDF, Word, Markdown, HTML or text, up to ${bytes(MAX_FILE_BYTES).replace(".0", "")} each`,
    ),
  );
  let queue = Promise.resolve();

  function add(files) {
    zone.classList.remove("over");
    const rows = files.map((file) => [file, h("li")]);
    input.value = "";
    for (const [file, row] of rows) results.append(show(row, file, badge("Queued", "plain", "clock")));
    queue = queue.then(() => sendAll(rows));
  }

  async function sendAll(rows) {
    let taken;
    for (const [file, row] of rows) {
      try {
        if (file.size > MAX_FILE_BYTES)
          throw new Error(`It is ${bytes(file.size)}, and the limit is ${bytes(MAX_FILE_BYTES)}.`);
        taken ??= await names(page.project);
        if (
          taken.has(file.name) &&
          !(await confirmed(`Replace ${file.name}?`, "The project has a document of this name.", "Replace"))
        ) {
          show(row, file, badge("Skipped"));
          continue;
        }
        show(row, file, badge("Indexing", "busy", "spinner"));
        const done = await api.put(path`/v1/documents/${file.name}`, file, { project: page.project });
        show(
          row,
          file,
          badge(CHANGES[done.change], "good", "check"),
          done.notice ?? plural(done.passages, "passage"),
        );
        onUploaded();
      } catch (error) {
        show(row, file, badge("Not added", "bad", "cross"), error.message);
      }
    }
  }

  return h("div", zone, results);
}

const show = (row, file, state, detail) => fill(row, state, h("bdi", file.name), h("span.quiet", detail));

async function names(project) {
  const found = new Set();
  for (let before = 0; before != null;) {
    const { items, next } = await api.get("/v1/documents", { project, before, limit: 200 });
    for (const item of items) found.add(item.name);
    before = next;
  }
  return found;
}
