// What the viewer chose to see. It lives in the URL's fragment, so a reload keeps it and a link shares it.

import { hasProblem } from "./marks.js";

export const NO_FILTER = { conversation: "", search: "", kind: "", tool: "", model: "", client: "" };

export function readFilter() {
  const saved = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.keys(NO_FILTER).map((name) => [name, saved.get(name) ?? ""]));
}

export function saveFilter(filter) {
  const fragment = new URLSearchParams(Object.entries(filter).filter(([, value]) => value)).toString();
  history.replaceState(null, "", fragment ? `#${fragment}` : location.pathname);
}

/** One pattern per word or "quoted phrase". */
export function searchTerms(search) {
  const terms = [...search.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
  return terms.map((term) => new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i"));
}

const SEARCHED = ["line", "arguments", "preview", "call_id", "request_id", "conversation", "model", "client", "path"];

function found(row, search, terms) {
  // Remembered on the row, or live traffic would search every argument again at each redraw.
  if (row.searched?.search !== search || row.searched.version !== row.version) {
    const texts = [
      ...SEARCHED.map((name) => row.event[name]),
      row.result?.preview,
      ...row.violations.map((violation) => violation.rule),
      ...row.marks.flatMap(({ text, detail }) => [text, detail]),
    ];
    const hit = terms.every((term) => texts.some((text) => text && term.test(text)));
    row.searched = { search, version: row.version, hit };
  }
  return row.searched.hit;
}

export function isKind(row, kind) {
  if (!kind) return true;
  return kind === "problems" ? hasProblem(row) : row.marks.some((mark) => mark.kind === kind);
}

/** Each part of the page gets the rows that pass every filter but its own, so that it still offers the other choices. */
export function select(rows, { conversation, search, kind, tool, model, client }) {
  const terms = searchTerms(search);
  const isTool = (row) => !tool || row.tool === tool;
  const isHere = (row) =>
    !conversation || row.event.conversation === conversation || row.result?.conversation === conversation;
  const base = rows.filter(
    (row) =>
      (!model || row.event.model === model) &&
      (!client || row.event.client === client) &&
      (!terms.length || found(row, search, terms)),
  );
  const anyTool = base.filter(isHere);
  const anyKind = anyTool.filter(isTool);
  return {
    anyConversation: base.filter((row) => isTool(row) && isKind(row, kind)),
    anyTool,
    anyKind,
    shown: anyKind.filter((row) => isKind(row, kind)),
  };
}
