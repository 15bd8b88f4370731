// Statuses, effects and outcomes. Each has words, and never a colour alone.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const STATUSES = {
  pending: ["Queued", "plain", "clock"],
  planning: ["Planning", "busy", "spinner"],
  running: ["Running", "busy", "spinner"],
  waiting: ["Waiting", "warn", "clock"],
  asleep: ["Asleep", "plain", "clock"],
  idle: ["Idle", "plain"],
  approval_required: ["Needs approval", "warn", "clock"],
  completed: ["Completed", "good", "check"],
  failed: ["Failed", "bad", "cross"],
  cancelled: ["Stopped", "plain", "stop"],
  timed_out: ["Timed out", "bad", "clock"],
};
const OUTCOMES = {
  succeeded: ["Done", "good", "check"],
  failed: ["Failed", "bad", "cross"],
  unknown: ["Unknown", "warn", "question"],
  undone: ["Undone", "plain", "undo"],
};
const EFFECTS = {
  read: ["plain", "It changes nothing."],
  write: ["busy", "It changes something."],
  external: ["warn", "It reaches the outside world."],
  irreversible: ["bad", "It is meant to be final."],
};

export const badge = (words, tone = "plain", sign = null) =>
  h(`span.badge.${tone}`, sign && icon(sign), words);
export const statusBadge = (status) => badge(...(STATUSES[status] ?? [status]));
export const outcomeBadge = (outcome) => badge(...(OUTCOMES[outcome] ?? [outcome]));
export const meaningOf = (effect) => EFFECTS[effect]?.[1];

export function effectTag(effect) {
  return effect && h(`span.tag.${EFFECTS[effect]?.[0] ?? "plain"}`, { title: meaningOf(effect) }, effect);
}

export function setbackTag({ setbacks = [] }) {
  return setbacks.length > 0 && h("span.tag.plain", setbacks.includes("interrupted") ? "after a crash" : "after an error");
}

export function callBadge(call) {
  if (call.undone_by) return badge("Undone", "plain", "undo");
  if (call.outcome === "succeeded") return badge("Succeeded", "good", "check");
  if (call.error?.code === "deferred") return badge("Deferred", "plain", "clock");
  if (call.outcome === "unknown") return badge("Outcome unknown", "warn", "question");
  if (call.decision === "rejected") return badge("Rejected", "bad", "barred");
  if (call.error?.code === "already_done") return badge("Already done", "plain", "check");
  if (call.outcome === "failed")
    return call.attempts ? badge("Failed", "bad", "cross") : badge("Not run", "bad", "barred");
  if (call.decision === "undecided") return statusBadge("approval_required");
  if (call.attempts && call.asleep) return statusBadge("asleep");
  if (call.idle) return badge("Waits for its loop", "plain", "clock");
  return statusBadge(call.attempts ? "running" : "pending");
}
