// The only way event text reaches the document: as text nodes, never as markup.

// Control, line-separator and bidirectional characters could hide or reorder what a model wrote.
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

const printable = (text) =>
  String(text).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const byId = (id) => document.getElementById(id);

/** Replaces a node's children. Null, false and empty ones are left out, so callers can write `test && child`. */
export function fill(node, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  node.replaceChildren(...present.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

/** `el("span.badge.loop", "text", child)` */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  return fill(node, children);
}

export function button(classes, onClick, ...children) {
  const node = el(`button.${classes}`, children);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

/** Browsers offer the clipboard only on HTTPS and loopback; elsewhere there is no button. */
export function copyButton(text) {
  if (!navigator.clipboard) return null;
  const node = button("plain.copy", copy, "Copy");
  async function copy() {
    node.textContent = await navigator.clipboard.writeText(text).then(
      () => "Copied",
      () => "Not allowed",
    );
    setTimeout(() => (node.textContent = "Copy"), 1500);
  }
  return node;
}

/**
 * A list whose nodes outlive redraws, so that focus, selection and a click in progress survive live traffic.
 * `draw(node, item)` runs only when `stamp(item)` changes.
 */
export class KeyedList {
  #entries = new Map();

  constructor(parent, { key, create, draw, stamp = JSON.stringify }) {
    Object.assign(this, { parent, key, create, draw, stamp });
  }

  node(key) {
    return this.#entries.get(key)?.node;
  }

  show(items) {
    const wanted = new Set(items.map(this.key));
    for (const [key, { node }] of this.#entries) {
      if (wanted.has(key)) continue;
      node.remove();
      this.#entries.delete(key);
    }
    let next = this.parent.firstChild;
    for (const item of items) {
      const key = this.key(item);
      if (!this.#entries.has(key)) this.#entries.set(key, { node: this.create(item) });
      const entry = this.#entries.get(key);
      const stamp = this.stamp(item);
      if (entry.stamp !== stamp) this.draw(entry.node, item);
      entry.stamp = stamp;
      if (entry.node === next) next = next.nextSibling;
      else this.parent.insertBefore(entry.node, next);
    }
  }
}

/** True while someone points at or tabs through a list, when reordering it would move their target. */
export const inUse = (node) => node.matches(":has(:focus-visible)") || (MOUSE.matches && node.matches(":hover"));

// A touch screen leaves :hover on whatever was tapped last.
const MOUSE = matchMedia("(hover: hover)");
