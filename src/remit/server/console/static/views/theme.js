// Light or dark: the system's choice, until somebody makes their own.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

function remembered(choice) {
  try {
    if (choice !== undefined) localStorage.setItem("theme", choice);
    return localStorage.getItem("theme") ?? "";
  } catch {
    return choice ?? ""; // Storage is turned off.
  }
}

root.dataset.theme = remembered();

export function themeButton() {
  const onclick = () => {
    const other = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
    root.dataset.theme = remembered(other === system() ? "" : other);
  };
  const words = "Switch between light and dark";
  return h("button.bare", { type: "button", "aria-label": words, title: words, onclick }, icon("theme"));
}
