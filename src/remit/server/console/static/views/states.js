// What a page shows in place of content, and the frame that it puts around content.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

export function loading() {
  return h("div.loading", { role: "status", "aria-label": "Loading" }, h("span"), h("span"), h("span"));
}

/** In `advice`, a command stands between backticks. */
export function empty(title, advice, sign = "question") {
  const words = advice.split("`").map((piece, n) => (n % 2 ? h("code", piece) : piece));
  return h("div.empty", icon(sign), h("h2", title), h("p", words));
}

export function failure(error, retry) {
  if (error.status === undefined && error.name !== "AbortError") console.error(error);
  return h(
    "div.empty",
    { role: "alert" },
    icon("alert"),
    h("h2", error.status === 404 ? "Not found" : "This could not be loaded"),
    h("p", error.message),
    retry && error.status !== 404 && h("button", { type: "button", onclick: retry }, "Try again"),
  );
}

export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", title), h("p", about)), tools);
export const backTo = (href, words) => h("a.back", { href }, icon("back"), words);
export const panel = (title, ...content) =>
  h("section.panel", { "aria-label": title }, h("h2", title), content);
export const note = (tone, sign, ...content) => h(`div.note.${tone}`, icon(sign), h("div", content));
