// One row of the timeline: a line, and under it a note for each of its marks.

import { details } from "./details.js";
import { button, el, fill } from "./dom.js";
import { dot } from "./dot.js";
import { bytes, choice, clip, clock, duration, joined } from "./format.js";
import { KINDS, sentence } from "./marks.js";

// More than the widest screen shows. The rest is in the details.
const MAX_LINE = 500;
const STRING_OR_KEY = /("[^"\\]*(?:\\.[^"\\]*)*"?)|((?<=^|, )[^\s=",]+=)/g;

export function createRow(onToggle) {
  const head = button("head", onToggle);
  head.tabIndex = -1;
  return el("li", head);
}

export function drawRow(node, row, withConversation) {
  const { event, marks } = row;
  const own = ownLine(row);
  const [line, notes] = own ? [own, marks] : [markLine(marks[0]), marks.slice(1)];
  const head = node.firstChild;
  fill(
    head,
    el("time", clock(row.time)),
    withConversation && el("span.who", event.conversation && [dot(event.conversation), clip(event.conversation, 40)]),
    el("span.lines", el("span.main", line, aside(row)), notes.map(markLine)),
  );
  head.setAttribute("aria-expanded", Boolean(row.open));
  node.className = `row ${marks.length ? `marked ${marks[0].kind}` : ""}`;
  head.nextSibling?.remove();
  if (row.open) node.append(details(row));
}

/** Nothing for a row that is only its mark, such as a loop or a failed request. */
function ownLine({ event, isCall, tool, marks }) {
  if (isCall) return el("span.line.call", el("span.sign", "→ "), callText(sentence(event), event.tool, tool));
  if (event.event === "tool_result")
    return el("span.line.result", el("span.sign", "← "), clip(sentence(event), MAX_LINE));
  if (marks.length && marks[0].kind !== "repaired") return null;
  const text = event.event === "request" ? requestText(event) : sentence(event);
  return el("span.line.quiet", el("span.sign", "– "), clip(text, MAX_LINE));
}

const requestText = ({ api, method, path }) => (api ? "Answered with no tool call" : `${method} ${path}`);

function callText(text, name, fullName) {
  if (text !== name && !text.startsWith(`${name}: `)) return clip(text, MAX_LINE);
  const rest = clip(text.slice(name.length + 2), MAX_LINE);
  // split() gives plain text, then each of the pattern's two groups, over and over.
  const pieces = rest
    .split(STRING_OR_KEY)
    .map((piece, i) => piece && el(`span.${["literal", "string", "key"][i % 3]}`, piece));
  return [el("b", fullName), rest && el("span.key", ": "), pieces];
}

function markLine({ kind, text, detail }) {
  const sign = el("span.sign", `${KINDS[kind].sign} `);
  return el(
    `span.line.note.${kind}`,
    sign,
    clip(text, MAX_LINE),
    detail && el("span.why", ` ${clip(detail, MAX_LINE)}`),
  );
}

/** The right-hand end of the line: how the call or the request ended. */
function aside({ event, isCall, result, request, tellsRequest }) {
  const policy = request?.tool_choice;
  const forced = (isCall || tellsRequest) && policy?.outcome === "injected";
  const badges = [
    forced && el("span.badge", `tool_choice ${clip(choice(policy.sent), 30)}`),
    event.source === "hosted" && el("span.badge", "run by the provider"),
  ];
  let ending = null;
  if (result) {
    const took = result.duration_ms == null ? "" : ` in ${duration(result.duration_ms)}`;
    ending = el("span.ending.answered", `← ${bytes(result.bytes ?? 0)}${took}`);
  } else if (isCall && event.action === "blocked") {
    ending = el("span.ending.blocked", "never ran");
  } else if (isCall && event.source !== "hosted") {
    ending = el("span.ending", "no result yet");
  } else if (event.event === "request") {
    ending = el("span.ending", joined(event.status, event.duration_ms != null && duration(event.duration_ms)));
  }
  return [badges, ending];
}
