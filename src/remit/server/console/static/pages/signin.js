// Trading a key for a session.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../views/forms.js";
import { brand } from "../views/shell.js";
import { note } from "../views/states.js";

export function signInPage(why, onSignedIn) {
  const key = h("input.mono", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    placeholder: "remit_…",
  });
  const submit = async () => onSignedIn(await api.post("/v1/session", { key: key.value }));
  return h(
    "main.alone",
    brand(),
    h(
      "div.panel.signin",
      h("h1", "Sign in"),
      why && note("warn", "alert", why),
      form("form.stack", submit, field("API key", key), h("button.primary", "Sign in")),
    ),
    h("p.quiet", "No key? An operator makes one with ", h("code", "remit keys create"), "."),
  );
}
