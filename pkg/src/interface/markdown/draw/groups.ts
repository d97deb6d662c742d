import { isSame } from "../blocks.js";
import type { MarkdownElement, MarkdownNode } from "../nodes.js";

const GROUP = 16;

/** By its first node, so that a group that has not changed keeps its identity. */
const groups = new WeakMap<object, { nodes: MarkdownNode[]; element: MarkdownElement }>();

/**
 * Wraps the nodes from `start` on in groups, each of which must begin with an element. A browser
 * lays out and paints every item of a list when one is added, but passes over an unchanged group.
 */
export function grouped(
  all: MarkdownNode[],
  start: number,
  wrap: (nodes: MarkdownNode[]) => MarkdownElement,
): MarkdownElement[] {
  const elements = [];
  for (let at = start; at < all.length; at += GROUP) {
    const nodes = all.slice(at, at + GROUP);
    let group = groups.get(nodes[0] as object);
    if (!group || !isSame(group.nodes, nodes))
      groups.set(nodes[0] as object, (group = { nodes, element: wrap(nodes) }));
    elements.push(group.element);
  }
  return elements;
}
