// Wires the page together: feed → store → filter → the views, redrawn at a steady pace however fast events come.

import { TimeChart, ToolChart } from "./charts.js";
import { Controls } from "./controls.js";
import { Conversations } from "./conversations.js";
import { byId, fill } from "./dom.js";
import { dot } from "./dot.js";
import { Feed } from "./feed.js";
import { readFilter, saveFilter, searchTerms, select } from "./filter.js";
import { Findings } from "./findings.js";
import { clip, count, joined, number } from "./format.js";
import { bindKeys } from "./keys.js";
import { showRecipes } from "./recipes.js";
import { savedKey } from "./saved.js";
import { Store } from "./store.js";
import { bindTheme } from "./theme.js";
import { Timeline } from "./timeline.js";

const REDRAW_MS = 150;
const SLOWEST_REDRAW_MS = 1000;
const STATUS = {
  connecting: "Connecting",
  live: "Live",
  reconnecting: "Reconnecting",
  locked: "Locked",
  forbidden: "No access",
};

const store = new Store();
const feed = new Feed({ onEvent, onState });
const timeline = new Timeline();
const controls = new Controls(change);
const conversations = new Conversations(change);
const findings = new Findings(reveal);
const timeChart = new TimeChart(reveal);
const toolChart = new ToolChart((tool) => change({ tool: tool === filter.tool ? "" : tool }));

let filter = readFilter();
let state = "connecting";
let key = savedKey.get();
let redrawDue = false;
let redrawCost = 0;

function onEvent(event, size) {
  store.add(event, size);
  redrawSoon();
}

function onState(next) {
  state = next;
  byId("status").dataset.state = state;
  if (byId("status").textContent !== STATUS[state]) byId("status").textContent = STATUS[state];
  if (state === "live") savedKey.set(key);
  // Not at once when live: history is on its way, and the empty state would flash.
  if (state !== "locked") return redrawSoon();
  savedKey.set("");
  fill(byId("key-error"), key && "That key was not accepted.");
  byId("key-form").inert = false;
  redraw();
  byId("key").focus();
}

function unlock(submit) {
  submit.preventDefault();
  key = byId("key").value.trim();
  byId("key").value = "";
  byId("key-form").inert = true;
  feed.follow(key);
}

function change(changes) {
  filter = { ...filter, ...changes };
  redraw({ fresh: true });
  saveFilter(filter);
}

/** The overview ignores the kind filter, so a row that it points at may be hidden by it. */
function reveal(row) {
  if (!select([row], filter).shown.length) change({ kind: "" });
  timeline.reveal(row);
}

function redrawSoon() {
  if (redrawDue) return;
  redrawDue = true;
  // A slow machine redraws less often, which leaves it time to scroll. A hidden tab gets no frames, so draws nothing.
  setTimeout(requestAnimationFrame, Math.min(Math.max(REDRAW_MS, redrawCost * 10), SLOWEST_REDRAW_MS), () => {
    redrawDue = false;
    const start = performance.now();
    redraw();
    redrawCost = performance.now() - start;
  });
}

function redraw({ fresh = false } = {}) {
  const hasTraffic = store.rows.some((row) => row.event.request_id);
  const screen = state === "locked" || state === "forbidden" ? state : hasTraffic ? "traffic" : "empty";
  for (const name of ["locked", "forbidden", "empty", "traffic"]) byId(name).hidden = name !== screen;
  byId("search").disabled = screen !== "traffic";
  if (screen === "empty") fill(byId("last-notice"), store.rows.at(-1)?.event.line);
  if (screen !== "traffic") return;

  const { anyConversation, anyTool, anyKind, shown } = select(store.rows, filter);
  const { id, model, client, calls, conversations: total } = conversations.show(anyConversation, filter.conversation);
  fill(byId("title"), id && dot(id), clip(id, 200) || "All conversations");
  fill(byId("subtitle"), joined(id ? joined(model, client) : count(total, "conversation"), count(calls, "call")));
  controls.show(store.rows, anyKind, filter);
  findings.show(anyKind);
  timeChart.show(anyKind);
  toolChart.show(anyTool, filter.tool);
  byId("no-match").hidden = shown.length > 0;
  const part = shown.length < store.rows.length ? `${number(shown.length)} of ` : "";
  const forgotten = store.forgotten > 0 && `${number(store.forgotten)} older ones dropped`;
  const missed = store.missed > 0 && `missed ${count(store.missed, "event")}`;
  fill(byId("count"), joined(part + count(store.rows.length, "row"), missed, forgotten));
  timeline.show(shown, { withConversation: !filter.conversation, terms: searchTerms(filter.search) }, fresh);
}

bindTheme();
bindKeys(timeline, change);
showRecipes();
byId("key-form").addEventListener("submit", unlock);
byId("overview").open = matchMedia("(min-height: 600px)").matches;
addEventListener("hashchange", () => change(readFilter()));
feed.follow(key);
