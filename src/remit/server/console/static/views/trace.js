// A task's steps, calls and questions, in the order that the server gives them.

import { h } from "../lib/dom.js";
import { count, dollars, duration, plural, sentence } from "../lib/format.js";
import { asText, parse } from "../lib/json.js";
import { inBrief } from "./arguments.js";
import { groundsOf, stamp } from "./authority.js";
import { callBadge, effectTag, setbackTag } from "./badges.js";
import { icon } from "./icons.js";
import { clipped, facts, spelt } from "./text.js";

const SHOWN_AT_FIRST = 200;

/**
 * Gives a function of the live task and of `control(number)`, a step's button, which gives parts for `sync`. A long
 * trace opens at its last entries, or at the call `linked`.
 */
export function tracing(linked, redraw) {
  let hidden = null;
  const showAll = () => ((hidden = 0), redraw());
  const earlier = (n) =>
    n > 0 && h("li.earlier", h("button.link", { type: "button", onclick: showAll }, `Show the ${count(n)} earlier entries`));
  return (live, control) => {
    const parts = traceParts(live, control, linked);
    const wanted = parts.findIndex(([key]) => key === linked);
    hidden ??= Math.max(0, Math.min(parts.length - SHOWN_AT_FIRST, wanted < 0 ? Infinity : wanted - 1));
    return [["earlier", hidden, earlier], ...parts.slice(hidden)];
  };
}

function traceParts(live, control, linked) {
  const { task } = live;
  const parts = {
    step(index) {
      const step = task.steps[index];
      const text = step.status === "running" ? live.draftOf(step) : step.text;
      const isAnswer = step === task.steps.at(-1) && text !== "" && text === task.answer;
      const draw = (shown) => stepView(shown, control(step.number));
      return [`step ${step.number}`, { ...step, text, isAnswer, purged: task.purged }, draw];
    },
    call(index) {
      const call = task.calls[index];
      const now = call.outcome == null && { asleep: Boolean(task.wakes_at), idle: task.idle };
      return [call.id, { ...call, ...now, isLinked: call.id === linked }, callView];
    },
    question: (index) => [task.questions[index].id, task.questions[index], questionView],
  };
  const messages = task.messages.map((message, n) => [`message ${n}`, message, (each) => messageView(each, task)]);
  if (task.gated) {
    const time = ([, entry]) => Date.parse(entry.told_at ?? entry.proposed_at);
    return [...messages, ...task.calls.map((_, n) => parts.call(n))].sort((a, b) => time(a) - time(b));
  }
  const readBy = (step) => messages.filter(([, message]) => message.step === step);
  const entries = task.trace.flatMap(({ kind, index }) => [
    ...(kind === "step" ? readBy(task.steps[index].number) : []),
    parts[kind](index),
  ]);
  return [...entries, ...readBy(null)];
}

function messageView({ text, by, untrusted, source, step }, { gated }) {
  const about = source
    ? facts(`From ${source}`, "Untrusted", !text && "Its words are not known")
    : facts(`From ${by}`, untrusted && "Information only", !step && !gated && "Not read");
  return h(
    "li.step.message",
    h("span.marker", "!"),
    h("header", h("h3", source ? "Read outside the gate" : "Message"), about),
    text && clipped("blockquote.prose", text),
  );
}

function stepView(step, control) {
  const { tokens } = step;
  return h(
    `li.step.${step.status}`,
    h("span.marker", step.status === "running" ? icon("spinner") : String(step.number)),
    h(
      "header",
      h("h3", step.label === "react" ? "ReAct" : sentence(step.label)),
      facts(
        step.status === "failed" && "No reply",
        step.model,
        tokens && `${tokens.estimated ? "~" : ""}${count(tokens.input)} in, ${count(tokens.output)} out`,
        step.cost > 0 && dollars(step.cost),
        step.seconds != null && duration(step.seconds),
      ),
      control,
    ),
    [step.why, step.notice].map((words) => words && h("p.why", words)),
    step.errors.map((error) => h("p.problem", error)),
    step.reasoning &&
      h("details.aside", h("summary", "Reasoning"), clipped("div.prose.quiet", step.reasoning)),
    step.isAnswer ? h("p.quiet", "Wrote the answer.") : step.text && said(step),
  );
}

function said({ status, text }) {
  if (status === "running") return h("div.prose.writing", { dir: "auto" }, text);
  const value = structured(text);
  if (!value) return clipped("div.prose", text);
  return h("details.aside.structured", h("summary", inBrief(value)), clipped("pre.block", asText(value)));
}

function structured(text) {
  try {
    return text.startsWith("{") && parse(text);
  } catch {
    return null;
  }
}

function decisionOf({ authority, decision, decided_by: by, decided_at: at }) {
  if (authority) return [groundsOf(authority), ", ", stamp(authority.at)];
  return decision !== "undecided" && [`${sentence(decision)} by ${by}`, at && [", ", stamp(at)]];
}

function callView(call) {
  const block = (title, value) => h("div", h("p.eyebrow", title), clipped("pre.block", asText(value), spelt));
  return h(
    "li.call",
    h(
      "details",
      h(
        "summary",
        { "data-arrive": call.isLinked },
        h("code", call.tool),
        effectTag(call.effect),
        h("span.brief", (call.outcome == null && call.progress) || inBrief(call.arguments)),
        setbackTag(call),
        callBadge(call),
      ),
      h(
        "div.stack.tight",
        facts(
          call.id,
          decisionOf(call),
          call.undone_by && `Undone by task ${call.undone_by}`,
          ...[...new Set(call.setbacks)].map((code) => `An attempt ended as ${code}`),
          call.resolved_by && `Resolved by ${call.resolved_by}`,
          call.attempts > 1 && plural(call.attempts, "attempt"),
          call.seconds != null && duration(call.seconds),
        ),
        call.proposed_arguments && block("As proposed", call.proposed_arguments),
        block("Arguments", call.arguments),
        call.result != null && block("Result", call.result),
        call.error && block(`Error: ${call.error.code}`, call.error.message),
      ),
    ),
  );
}

function questionView({ text, answer, answered_by: by }) {
  return h(
    "li.step",
    h("span.marker", "?"),
    h("header", h("h3", "Question"), facts(by ? `Answered by ${by}` : "Not answered")),
    clipped("div.prose", text),
    answer && clipped("blockquote.prose", answer),
  );
}
