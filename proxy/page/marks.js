// Decides what about a row deserves attention. Colours, counts, filters and findings all follow from these marks.

import { choice, count } from "./format.js";

/** Gravest first. A repair is worth knowing about, but is a problem already solved. */
export const KINDS = {
  blocked: { label: "Blocked", sign: "✗", problem: true },
  failed: { label: "Failed", sign: "⚠\ufe0e", problem: true },
  loop: { label: "Loops", sign: "↻", problem: true },
  warning: { label: "Warnings", sign: "!", problem: true },
  repaired: { label: "Repaired", sign: "✓", problem: false },
};

export const RANK = Object.fromEntries(Object.keys(KINDS).map((kind, index) => [kind, index]));

export const hasProblem = (row) => row.marks.some(({ kind }) => KINDS[kind].problem);

/** An event's line without its leading sign, which the page draws in a column of its own. */
export const sentence = (event) => String(event.line ?? event.event).replace(/^[^\p{L}\p{N}\s] /u, "");

const REPAIRS = {
  text_call: "text turned into a real call",
  index: "call indexes",
  id: "call ids",
  name: "tool name",
  finish_reason: "finish reason",
};

/** Marks with one `group` are counted as one finding. */
const mark = (kind, text, { detail = null, group = text } = {}) => ({ kind, text, detail, group: `${kind} ${group}` });

export function marksOf(row) {
  const marks = [...ownMarks(row), ...row.violations.map(violationMark)];
  if (row.tellsRequest) marks.push(...requestMarks(row.request));
  return marks.sort((a, b) => RANK[a.kind] - RANK[b.kind]);
}

function ownMarks(row) {
  const { event } = row;
  switch (event.event) {
    case "tool_call":
      return callMarks(row);
    case "policy_violation":
      return [violationMark(event)];
    case "loop_detected":
      return [mark("loop", sentence(event), { group: `${event.kind} ${event.tool} ${event.action}` })];
    case "history_fault":
      return [mark("warning", sentence(event), { group: `${event.kind} ${event.action}` })];
    case "feed_gap": {
      const text = `This page fell behind and missed ${count(event.count, "event")}`;
      return [mark("warning", text, { group: event.event })];
    }
    case "config_rejected":
    case "log_dropped":
      return [mark("warning", sentence(event), { group: event.event })];
    case "worker_exited":
    case "internal_error":
      return [mark("failed", sentence(event), { group: event.event })];
    default:
      return [];
  }
}

function callMarks({ event: call, tool, violations, request }) {
  const marks = [];
  if (call.action === "blocked" && !violations.some(stops)) {
    marks.push(mark("blocked", `${tool} withheld`, { detail: "its reply broke a rule" }));
  }
  if (call.complete === false) marks.push(mark("warning", `${tool} has cut-off or malformed arguments`));
  if (call.source === "text" && call.action !== "blocked" && request && !request.repairs?.includes("text_call")) {
    const detail = "the client got no tool call; --repair turns it into one";
    marks.push(mark("warning", `${tool} was written as text`, { detail }));
  }
  return marks;
}

const stops = (violation) => !violation.shadow && violation.action !== "logged";

function violationMark(violation) {
  const text = sentence(violation);
  const detail = violation.reason && !text.includes(violation.reason) ? violation.reason : null;
  return mark(stops(violation) ? "blocked" : "warning", text, { detail });
}

function requestMarks({ outcome, status, error, detail, repairs, tool_choice: toolChoice }) {
  const marks = [];
  if (outcome === "client_gone") {
    marks.push(mark("warning", "Client left before the reply ended"));
  } else if (outcome === "truncated") {
    marks.push(mark("failed", `Reply cut short${error ? `: ${error}` : ""}`, { detail }));
  } else if (outcome !== "ok" || status >= 400) {
    const cause = [status, error].filter(Boolean).join(" ");
    marks.push(mark("failed", `Request ${outcome === "refused" ? "refused" : "failed"}: ${cause}`, { detail }));
  }
  if (toolChoice?.outcome === "rejected") {
    marks.push(
      mark("warning", "Upstream rejected the rule's tool_choice", { detail: `sent ${choice(toolChoice.sent)}` }),
    );
  }
  if (repairs?.length) {
    const names = repairs.map((name) => (Object.hasOwn(REPAIRS, name) ? REPAIRS[name] : name));
    marks.push(mark("repaired", `Repaired: ${names.join(", ")}`));
  }
  return marks;
}
