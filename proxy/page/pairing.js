// Finds the call that a result answers. Ids alone will not do: some servers name every call `call_0`.

// Legacy function calls have no id, and are answered by name.
const idOf = (event) => event.call_id || `\n${event.tool}`;
const placeOf = (event) => `${event.conversation}\n${idOf(event)}`;

export class Pairing {
  #latest = new Map(); // conversation and id → the rows of the last reply that used that id
  #waiting = new Map(); // id → the unanswered rows of every conversation

  expect(row) {
    const call = row.event;
    const earlier = this.#latest.get(placeOf(call)) ?? [];
    if (earlier[0]?.event.request_id === call.request_id) earlier.push(row);
    else this.#latest.set(placeOf(call), [row]);
    this.#waiting.set(idOf(call), (this.#waiting.get(idOf(call)) ?? new Set()).add(row));
  }

  /** The row that this result answers, or nothing: a result on its own is better than a wrong pair. */
  claim(result) {
    const here = this.#latest.get(placeOf(result));
    const row = here ? here.find((candidate) => !candidate.result) : this.#elsewhere(result);
    if (row) this.#stopWaiting(row);
    return row;
  }

  forget(row) {
    this.#stopWaiting(row);
    if (this.#latest.get(placeOf(row.event))?.at(-1) === row) this.#latest.delete(placeOf(row.event));
  }

  // When the provider keeps the history, the request with the result has another conversation id.
  #elsewhere(result) {
    const rows = this.#waiting.get(idOf(result));
    if (rows?.size !== 1 || !result.call_id) return undefined;
    const [row] = rows;
    const { client, api, tool } = row.event;
    return client == result.client && api == result.api && tool === (result.tool || tool) ? row : undefined;
  }

  #stopWaiting(row) {
    const rows = this.#waiting.get(idOf(row.event));
    if (rows?.delete(row) && !rows.size) this.#waiting.delete(idOf(row.event));
  }
}
