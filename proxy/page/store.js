// Folds log events into the timeline's rows, and forgets the oldest.
//
// A row starts with one `event`. A call's row then gathers its `violations`, its `result` and its `request`.

import { marksOf } from "./marks.js";
import { Pairing } from "./pairing.js";

const MAX_ROWS = 10_000;
// Arguments can be 256 KB each, so a count alone would not bound memory.
const MAX_CHARACTERS = 40_000_000;

export class Store {
  rows = [];
  forgotten = 0;
  // Counted apart from their warning row, which a filter can hide and the flood behind it can push out.
  missed = 0;
  #characters = 0;
  #open = new Map(); // request id → its rows, until its `request` event
  #pairing = new Pairing();

  add(event, size) {
    const row = this.#attach(event) ?? this.#append(event);
    if (event.event === "request") this.#close(event, row);
    if (event.event === "feed_gap") this.missed += event.count;
    row.size += size;
    this.#characters += size;
    touch(row);
    while (this.rows.length > MAX_ROWS || this.#characters > MAX_CHARACTERS) this.#forgetOldest();
  }

  /** Puts the event in the row it belongs to, if there is one. */
  #attach(event) {
    let row;
    if (event.event === "tool_result") {
      row = this.#pairing.claim(event);
      if (row) row.result = event;
    } else if (event.event === "policy_violation") {
      // A reply's calls are all logged before its violations, and their ids may be missing or alike.
      const suspects = this.#callsOf(event).filter((call) => couldBreak(call.event, event));
      row = suspects.find((call) => !call.violations.length) ?? suspects.at(-1);
      row?.violations.push(event);
    } else if (event.event === "request" && event.outcome === "ok" && !(event.status >= 400)) {
      // A request that went well and made calls is told by those calls.
      row = this.#callsOf(event).at(-1);
    }
    return row;
  }

  #callsOf(event) {
    return this.#open.get(event.request_id)?.filter((row) => row.isCall) ?? [];
  }

  #append(event) {
    const row = {
      seq: this.forgotten + this.rows.length,
      time: Date.parse(event.timestamp) || (this.rows.at(-1)?.time ?? Date.now()),
      event,
      isCall: event.event === "tool_call",
      tool: toolOf(event),
      violations: [],
      result: null,
      request: null,
      tellsRequest: false,
      marks: [],
      size: 0,
      version: 0,
    };
    this.rows.push(row);
    if (event.request_id) {
      if (!this.#open.has(event.request_id)) this.#open.set(event.request_id, []);
      this.#open.get(event.request_id).push(row);
    }
    if (row.isCall && event.action !== "blocked") this.#pairing.expect(row);
    return row;
  }

  #close(request, teller) {
    teller.tellsRequest = true;
    teller.request = request;
    for (const row of this.#open.get(request.request_id) ?? []) {
      row.request = request;
      touch(row);
    }
    this.#open.delete(request.request_id);
  }

  #forgetOldest() {
    const row = this.rows.shift();
    this.forgotten += 1;
    this.#characters -= row.size;
    if (row.isCall) this.#pairing.forget(row);
    const open = this.#open.get(row.event.request_id);
    if (open?.[0] === row) open.shift();
    if (open?.length === 0) this.#open.delete(row.event.request_id);
  }
}

const toolOf = ({ tool, namespace }) => (namespace ? `${namespace}.${tool}` : (tool ?? null));

const couldBreak = (call, violation) =>
  call.call_id == violation.call_id &&
  call.tool === violation.tool &&
  (call.action === "blocked" || violation.action === "logged");

function touch(row) {
  row.marks = marksOf(row);
  row.version += 1;
}
