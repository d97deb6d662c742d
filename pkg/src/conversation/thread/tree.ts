// Every version of a conversation, as an immutable tree of messages.

import type { Message } from "../../shim/message.js";
import { sharedLength } from "../../shim/run/fold.js";
import { Nodes, type ReadonlyNodes, type TreeNode } from "./nodes.js";

export interface Tree {
  /** The visible branch. */
  path: Message[];
  /**
   * A delta replaces only the last message of `path`, so that it does not cost a copy of these.
   * That message may therefore be out of date here: `nodeOf` and `nodesOf` give the current one.
   */
  nodes: ReadonlyNodes;
  /** By parent, the child that was last visible. */
  chosen: ReadonlyMap<string, string>;
}

export type Branches = Record<string, { index: number; count: number }>;

/**
 * What becomes of messages that leave the path. `delete` moves what followed them on other branches
 * up to their parent. `prune` deletes that too, and their other versions.
 */
export type Leaving = "keep" | "delete" | "prune";

/** Collects the ids of the messages that a change adds, replaces, moves or deletes. */
export type Changed = Set<string>;

type Place = [id: string, place: Branches[string]];

/** What each `Branches` was made from, since listing a large object's keys is slow. */
const origins = /* @__PURE__ */ new WeakMap<Branches, { layout: object; places: Place[] }>();

export function treeOf(path: Message[]): Tree {
  return withPath({ path: [], nodes: new Nodes(), chosen: new Map() }, path);
}

export function nodeOf({ nodes, path }: Tree, id: string): TreeNode | undefined {
  const node = nodes.get(id);
  const last = path.at(-1);
  return node && last?.id === id ? { ...node, message: last } : node;
}

/** A copy that is up to date. */
export function nodesOf(tree: Tree): Nodes {
  const nodes = tree.nodes.copy();
  const head = nodeOf(tree, headOf(tree));
  if (head) nodes.put(head);
  return nodes;
}

/** Makes these messages the visible branch, adding and replacing nodes as needed. */
export function withPath(
  tree: Tree,
  path: Message[],
  leaving: Leaving = "keep",
  changed?: Changed,
): Tree {
  const before = tree.path;
  const same = sharedLength(path, before);
  if (path.length === before.length) {
    const last = path[same];
    if (!last) return tree;
    if (same === path.length - 1 && last.id === before[same]?.id) {
      changed?.add(last.id);
      return { ...tree, path };
    }
  }

  const nodes = nodesOf(tree);
  const kept = new Set<string>();
  let parentId = path[same - 1]?.id ?? "";
  for (const message of path.slice(same)) {
    const old = nodes.get(message.id);
    if (old?.message !== message || old.parentId !== parentId) {
      nodes.put({ message, parentId, order: old?.order ?? nodes.nextOrder });
      changed?.add(message.id);
    }
    kept.add(message.id);
    parentId = message.id;
  }
  const left = new Set(before.slice(same).flatMap(({ id }) => (kept.has(id) ? [] : id)));
  const parentOf = (id: string): string => nodes.get(id)?.parentId ?? id;
  if (left.size === 0) return { ...tree, path, nodes };
  if (leaving === "keep") {
    const chosen = new Map(tree.chosen);
    for (const id of left) chosen.set(parentOf(id), id);
    return { path, nodes, chosen };
  }
  const whole = nodes.copy();
  for (const id of left) {
    const versions = leaving === "prune" ? whole.childrenOf(parentOf(id)) : [];
    for (const other of [...versions, ...whole.childrenOf(id)]) {
      if (kept.has(other)) continue;
      changed?.add(other);
      if (leaving === "prune") left.add(other);
      else nodes.put({ ...(nodes.get(other) as TreeNode), parentId: parentOf(id) });
    }
    nodes.delete(id);
    changed?.add(id);
  }
  // An app may replace its messages again and again, so their ids must leave the indexes.
  return { ...tree, path, nodes: leaving === "prune" ? new Nodes(nodes.values()) : nodes };
}

/** Replaces the message that has this one's id, visible or not. */
export function withMessage(tree: Tree, message: Message): Tree {
  const nodes = nodesOf(tree);
  const path = tree.path.slice();
  nodes.put({ ...(nodes.get(message.id) as TreeNode), message });
  const index = indexOnPath(tree, message.id);
  if (index >= 0) path[index] = message;
  return { ...tree, nodes, path };
}

export function hasChildren({ nodes }: Tree, id: string): boolean {
  return nodes.childrenOf(id).length > 0;
}

/** Searches from the end, since that is where a turn's messages are. */
export function indexOnPath({ path }: Tree, id: string): number {
  return path.findLastIndex((message) => message.id === id);
}

/** The id of the last visible message, or `""`. */
export function headOf({ path }: Tree): string {
  return path.at(-1)?.id ?? "";
}

/** The messages that lead to this one, itself included. */
export function pathTo(tree: Tree, id: string): Message[] {
  const index = indexOnPath(tree, id);
  if (index >= 0) return tree.path.slice(0, index + 1);
  const path: Message[] = [];
  for (let node = nodeOf(tree, id); node; node = nodeOf(tree, node.parentId)) {
    path.push(node.message);
  }
  return path.reverse();
}

/** The end of the branch through this message, as it was last visible. */
export function leafBelow(tree: Tree, id: string): string {
  if (tree.nodes.size === tree.path.length) return tree.path.at(-1)?.id ?? id;
  for (let next; (next = tree.nodes.childrenOf(id)).length > 0;) {
    const chosen = tree.chosen.get(id) as string;
    id = next.includes(chosen) ? chosen : (next.at(-1) as string);
  }
  return id;
}

/** Shows the whole branch through this message. */
export function withBranch(tree: Tree, id: string): Tree {
  const leaf = leafBelow(tree, id);
  return leaf === headOf(tree) ? tree : withPath(tree, pathTo(tree, leaf));
}

/** Each visible message's place among its siblings. What is as in `known` keeps its identity. */
export function branchesOf({ nodes, path }: Tree, known: Branches): Branches {
  const { layout, places: before = [] } = origins.get(known) ?? {};
  // In the same layout, a message has the same ancestors, and they have the same places.
  const isGrown = layout === nodes.layout && path[before.length - 1]?.id === before.at(-1)?.[0];
  const places = isGrown ? before.slice() : [];
  let isSame = path.length === before.length;
  for (const { id } of path.slice(places.length)) {
    // Most conversations never branch.
    const siblings = nodes.size > path.length ? nodes.childrenOf(places.at(-1)?.[0] ?? "") : [id];
    const place = { index: siblings.indexOf(id), count: siblings.length };
    const old = known[id];
    const isKept = old?.index === place.index && old.count === place.count;
    places.push([id, isKept ? old : place]);
    isSame &&= isKept;
  }
  const branches = isSame ? known : recordOf(places);
  origins.set(branches, { layout: nodes.layout, places });
  return branches;
}

/** For thousands of keys, this is five times as fast as `Object.fromEntries`. */
function recordOf(places: Place[]): Branches {
  // Until it is filled it has no prototype, as an id may be `__proto__`.
  const branches = Object.create(null) as Branches;
  for (const [id, place] of places) branches[id] = place;
  return Object.setPrototypeOf(branches, Object.prototype) as Branches;
}
