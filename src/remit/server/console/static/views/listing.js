// A list that comes from the server a page at a time.

import { h, settle, sync } from "../lib/dom.js";
import { action } from "./forms.js";
import { failure, loading } from "./states.js";

/**
 * `load(before)` gives a page. `refresh` reads again every page that is shown, and `restart` goes back to the first,
 * for when a filter has changed. With `steady`, a new item joins at the end, so that none moves under the pointer.
 */
export function listing(selector, { load, key, draw, empty, steady = false }) {
  const [rows, foot] = [h(selector), h("div.listing-foot")];
  const element = h("div", rows, foot);
  let [pages, turn, order] = [1, 0, []];

  async function refresh() {
    const mine = ++turn;
    const found = new Map();
    let next = null;
    for (let n = 0; n < pages && (n === 0 || next); n++) {
      const page = await load(next);
      for (const item of page.items) found.set(key(item), item);
      next = page.next;
    }
    if (mine !== turn) return;
    if (steady && order.some((each) => !found.has(each))) settle(rows);
    order = [...new Set([...(steady ? order : []), ...found.keys()])].filter((each) => found.has(each));
    // A steady item is drawn once: it may hold what somebody is typing.
    sync(
      rows,
      order.map((each) => [each, steady || found.get(each), () => draw(found.get(each))]),
    );
    sync(foot, [
      ["empty", found.size || next ? null : empty().textContent, (words) => words && empty()],
      ["more", Boolean(next), (more) => more && action("button", showMore, "Show more")],
    ]);
  }

  function showMore() {
    pages += 1;
    return refresh();
  }

  async function restart() {
    [pages, order] = [1, []];
    sync(rows, []);
    sync(foot, [["loading", null, loading]]);
    const mine = turn + 1;
    try {
      await refresh();
    } catch (error) {
      if (mine === turn) sync(foot, [["failure", error.message, () => failure(error, restart)]]);
    }
  }

  return { element, refresh, restart };
}
