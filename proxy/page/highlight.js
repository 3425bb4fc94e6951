// Paints search hits over the text as it stands, so that no node is split or rebuilt for them.

const MAX_HITS = 500;

export function highlight(root, terms) {
  if (!CSS.highlights) return;
  const hits = new Highlight();
  const patterns = terms.map((term) => new RegExp(term, "gi"));
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (patterns.length && hits.size < MAX_HITS && walker.nextNode()) {
    const node = walker.currentNode;
    for (const pattern of patterns) {
      for (const { 0: text, index } of node.data.matchAll(pattern)) {
        if (hits.size >= MAX_HITS) break;
        hits.add(
          new StaticRange({
            startContainer: node,
            startOffset: index,
            endContainer: node,
            endOffset: index + text.length,
          }),
        );
      }
    }
  }
  CSS.highlights.set("search", hits);
}
