// What the journal says happened, whatever the model says.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { icon } from "./icons.js";
import { note, panel } from "./states.js";

const SECTIONS = {
  not_done: ["Not done", "bad", "barred", "was not done"],
  failed: ["Failed", "bad", "cross", "failed"],
  unknown: ["Outcome unknown", "warn", "question", "may or may not have happened"],
};
const isEffect = (finding) => finding.effect !== "read";

/** What whoever reads the answer must be told with it. */
export function caveats(task) {
  const { report } = task;
  const lines = Object.entries(SECTIONS).flatMap(([name, [, , , verdict]]) =>
    report[name]
      .filter(isEffect)
      .map((f) => h("li", h("code", f.tool), " ", h("strong", `${verdict}.`), " ", cause(task, f))),
  );
  const missing = report.citations.filter((citation) => !citation.call).map((citation) => citation.text);
  const doubts = [
    ["In no result and no input", report.unverified],
    ["Cited, but never retrieved", missing],
  ].filter(([, items]) => items.length);
  const title = task.answer ? "Whatever the answer says, the journal shows:" : "The journal shows:";
  return [
    lines.length > 0 && note("bad", "alert", h("strong", title), h("ul.caveats", lines)),
    doubts.length > 0 &&
      note(
        "warn",
        "question",
        doubts.map(([what, items]) => h("p", h("strong", `${what}: `), items.join("; "))),
      ),
  ];
}

function cause(task, finding) {
  const call = task.calls.find((each) => each.id === finding.call);
  if (call?.decision !== "rejected") return finding.detail.replace(/^[a-z_]+: /, "");
  const reason = call.error?.message.match(/Their reason: (.*)/s)?.[1];
  return `Rejected by ${call.decided_by}${reason ? `: ${reason}` : "."}`;
}

/** The effects that were made, for where the whole report has no room. */
export function effectsMade({ report }) {
  const tools = report.observed.filter(isEffect).map((finding) => finding.tool);
  return tools.length > 0 && h("p.made", icon("check"), `Done: ${tools.join(", ")}`);
}

export function reportPanel(task) {
  const { observed } = task.report;
  const reads = observed.filter((finding) => !isEffect(finding));
  const group = (title, tone, sign, findings, say) =>
    findings.length > 0 &&
    h(
      "div.findings",
      h(`h3.${tone}`, icon(sign), title),
      h(
        "ul",
        findings.map((f) => h("li", h("code", f.tool), " ", h("span.quiet", f.call), h("p.quiet", say(f)))),
      ),
    );
  const made = observed.filter(isEffect);
  return panel(
    "Report",
    group("Done", "good", "check", made, (finding) => finding.detail),
    Object.entries(SECTIONS).map(([name, [title, tone, sign]]) =>
      group(title, tone, sign, task.report[name], (finding) => cause(task, finding)),
    ),
    reads.length > 0 &&
      h(
        "div.findings",
        h("h3", icon("documents"), `Observed in ${plural(reads.length, "read")}`),
        h("p.quiet", toolsOf(reads)),
      ),
    !made.length &&
      !task.report.unknown.length &&
      !task.report.failed.some(isEffect) &&
      h("p.quiet", "No effect has been made."),
    h("p.footnote", "From the journal, not the model's word."),
  );
}

const toolsOf = (findings) => [...new Set(findings.map((finding) => finding.tool))].join(", ");

export function sourcesPanel(page, task) {
  const source = (citation) =>
    h(
      "li",
      citation.call ? sourceLink(page, task, citation) : h("mark.doubted", citation.text),
      h("p.quiet", citation.call ? `Retrieved by ${citation.call}` : "Never retrieved"),
    );
  const { citations } = task.report;
  return citations.length > 0 && panel("Citations", h("ul.stack.tight", citations.map(source)));
}

/** A link only if one of the project's own document tools retrieved it, and only to the console's own reader. */
export function sourceLink(page, task, { text, call }) {
  const tool = task.calls.find((each) => each.id === call)?.tool;
  if (tool !== "search_documents" && tool !== "read_document") return h("span.cite", text);
  const name = text.match(/^.*?\.\w+(?=,| p|$)/)?.[0] ?? text.split(",")[0];
  return h("a.cite", { href: page.to("documents", name, { cite: text }) }, text);
}
