// Folds log events into the timeline's rows, and forgets the oldest.
//
// A row starts with one `event`. A call's row then gathers its `violations`, its `result` and its `request`.

import { marksOf } from "./marks.js";
import { Pairing } from "./pairing.js";

const MAX_ROWS = 10_000;
// Arguments can be 256 kB each, so a count alone would not bound memory.
const MAX_CHARACTERS = 40_000_000;

export class Store {
  rows = [];
  forgotten = 0;
  #characters = 0;
  #open = new Map(); // request id → its rows, until its `request` event
  #pairing = new Pairing();

  add(event, size) {
    const row = this.#attach(event) ?? this.#append(event);
    if (event.event === "request") this.#close(event, row);
    row.size += size;
    this.#characters += size;
    touch(row);
    while (this.rows.length > MAX_ROWS || this.#characters > MAX_CHARACTERS) this.#forgetOldest();
  }

  /** Puts the event in the row it belongs to, if there is one. */
  #attach(event) {
    const lastCall = (test) => this.#open.get(event.request_id)?.findLast((row) => row.isCall && test(row.event));
    let row;
    if (event.event === "tool_result") {
      row = this.#pairing.claim(event);
      if (row) row.result = event;
    } else if (event.event === "policy_violation" && event.tool != null) {
      row = lastCall((call) => call.call_id == event.call_id && [call.tool, toolOf(call)].includes(event.tool));
      row?.violations.push(event);
    } else if (event.event === "request" && event.outcome === "ok" && !(event.status >= 400)) {
      // A request that went well and made calls is told by those calls.
      row = lastCall(() => true);
    }
    return row;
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

function touch(row) {
  row.marks = marksOf(row);
  row.version += 1;
}
