// One document's text, as a model reads it.

import { path } from "../lib/api.js";
import { h, sync } from "../lib/dom.js";
import { action } from "../views/forms.js";
import { icon } from "../views/icons.js";
import { backTo } from "../views/states.js";
import { downloadUrl } from "./documents.js";

const FULL_READ_CHARS = 90_000; // The server gives about 100,000 at a time.

export async function documentPage(page) {
  const { cite, piece: wanted } = page.query;
  const [passages, foot] = [h("ol.passages"), h("div.listing-foot")];
  const citedPage = Number(cite?.match(/\b(?:pp?\.?|pages?) ?(\d+)\S*$/)?.[1]);
  const citedHeading = cite?.slice(page.id.length + ", ".length);
  const isCited = (passage) =>
    String(passage.piece) === wanted ||
    passage.page === citedPage ||
    (citedHeading && passage.cite.endsWith(citedHeading));
  let [next, found] = [1, false];

  async function readOn() {
    const { items } = await page.get(path`/v1/passages/${page.id}`, { piece: next });
    for (const passage of items) {
      const cited = isCited(passage);
      const where = passage.page ? `Page ${passage.page}` : passage.heading;
      const attributes = cited && !found ? { tabindex: -1, "data-arrive": true } : {};
      passages.append(
        h(
          cited ? "li.cited" : "li",
          attributes,
          where && h("p.eyebrow", where),
          h("div.prose", { dir: "auto" }, passage.text),
        ),
      );
      [next, found] = [passage.piece + 1, found || cited];
    }
    const more = items.reduce((chars, passage) => chars + passage.text.length, 0) > FULL_READ_CHARS;
    sync(foot, [["more", more, () => more && action("button", readOn, "Read on")]]);
    return more;
  }

  const seeking = wanted || (cite && cite !== page.id);
  while ((await readOn()) && seeking && !found);
  return [
    h(
      "div.buttons.toolbar",
      backTo(page.to("documents"), "Documents"),
      h("a.button.push", { href: downloadUrl(page, page.id), download: true }, icon("download"), "Download"),
    ),
    h(
      "header.stack.tight",
      h("h1.goal", { dir: "auto" }, page.id),
      h("p.quiet", "Its passages, as a model reads them."),
    ),
    h("div.narrow", passages, foot),
  ];
}
