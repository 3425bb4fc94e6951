// What an expanded row shows.

import { fieldsOf } from "./arguments.js";
import { copyButton, el } from "./dom.js";
import { bytes, choice, count, duration, joined, number } from "./format.js";

const OUTCOMES = {
  no_tools: "the request declares no tools",
  not_declared: "the request does not declare that tool",
  released: "released, as the turn already has a result",
  kept: "the client's choice stands",
  rejected: "the upstream rejected the rule's",
  injected: "injected",
};

export function details(row) {
  const result = row.event.event === "tool_result" ? row.event : row.result;
  const raw = [row.event, ...row.violations, row.request !== row.event && row.request, row.result].filter(Boolean);
  return el(
    "div.details",
    row.isCall && argumentsPart(row.event),
    result?.preview && el("section", el("h4", "Result preview"), el("pre.block", result.preview)),
    facts(row, result),
    rawPart(raw),
  );
}

function argumentsPart({ arguments: text, redacted, cut }) {
  const notes = [redacted && el("span.badge", "secrets redacted"), cut && el("span.badge", "cut by the log")];
  const heading = el("h4", "Arguments", notes, text && copyButton(text));
  if (text == null) return el("section", heading, el("p.hint", "Not in the log."));
  const fields = text.trim() ? fieldsOf(text) : [];
  if (!fields) return el("section", heading, el("pre.block", text));
  if (!fields.length) return el("section", heading, el("p.hint", "None."));
  const pairs = fields.map(({ name, value, isString }) => [
    el("dt", name),
    el(isString ? "dd.string" : "dd.literal", value.replaceAll("\r\n", "\n")),
  ]);
  return el("section", heading, el("dl.block.fields", pairs));
}

function facts({ event, request }, result) {
  const { input_tokens: input, output_tokens: output } = request?.usage ?? {};
  const pairs = Object.entries({
    Call: joined(event.call_id, event.source),
    Result: result && joined(bytes(result.bytes ?? 0), result.duration_ms != null && duration(result.duration_ms)),
    Conversation: event.conversation,
    Model: joined(event.model, event.api, event.upstream && `upstream ${event.upstream}`),
    Client: event.client,
    Request: request && joined(`${request.method} ${request.path}`, request.status, request.outcome),
    "Request id": joined(event.request_id, request?.upstream_request_id && `upstream ${request.upstream_request_id}`),
    Time: joined(
      request?.duration_ms != null && duration(request.duration_ms),
      request?.first_byte_ms != null && `first byte after ${duration(request.first_byte_ms)}`,
      request?.attempts > 1 && count(request.attempts, "attempt"),
    ),
    Tokens: joined(input != null && `${number(input)} in`, output != null && `${number(output)} out`),
    Rules: request?.rules?.join(", "),
    tool_choice: request?.tool_choice && toolChoice(request.tool_choice),
    Error: joined(request?.error, request?.detail),
  });
  const known = pairs.filter(([, value]) => value);
  return (
    known.length > 0 &&
    el(
      "dl.facts",
      known.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
    )
  );
}

function toolChoice({ client, sent, rule, outcome, shadow, obeyed }) {
  if (client == null && sent == null && rule == null && shadow == null) return null;
  return joined(
    choice(client) === choice(sent) ? choice(sent) : `${choice(client)} → ${choice(sent)}`,
    OUTCOMES[outcome],
    rule != null && `rule ${choice(rule)}`,
    obeyed != null && (obeyed ? "obeyed" : "not obeyed"),
    shadow != null && `a shadow rule would send ${choice(shadow)}`,
  );
}

function rawPart(events) {
  const node = el("details.raw", el("summary", "Log events"));
  const draw = () => node.append(el("pre.block", events.map((event) => JSON.stringify(event, null, 2)).join("\n")));
  node.addEventListener("toggle", draw, { once: true });
  return node;
}
