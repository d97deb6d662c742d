// Every version of a conversation, as an immutable tree of messages.

import type { Message } from "../../shim/message.js";

export interface TreeNode {
  message: Message;
  /** `""` for a first message. */
  parentId: string;
  /** Sorts siblings, oldest first. */
  order: number;
}

export type Nodes = ReadonlyMap<string, TreeNode>;

export interface Tree {
  /** The visible branch. */
  path: Message[];
  /**
   * A delta replaces only the last message of `path`, so that it does not cost a copy of this map.
   * That message may therefore be out of date here: `nodeOf` and `nodesOf` give the current one.
   */
  nodes: Nodes;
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

const knownChildren = /* @__PURE__ */ new WeakMap<Nodes, Map<string, string[]>>();

export function treeOf(path: Message[]): Tree {
  return withPath({ path: [], nodes: new Map(), chosen: new Map() }, path);
}

export function nodeOf({ nodes, path }: Tree, id: string): TreeNode | undefined {
  const node = nodes.get(id);
  const last = path.at(-1);
  return node && last?.id === id ? { ...node, message: last } : node;
}

/** A copy that is up to date. */
export function nodesOf(tree: Tree): Map<string, TreeNode> {
  const nodes = new Map(tree.nodes);
  const last = tree.path.at(-1);
  return last ? nodes.set(last.id, nodeOf(tree, last.id) as TreeNode) : nodes;
}

export function nextOrder(nodes: ReadonlyMap<string, { order: number }>): number {
  let highest = 0;
  for (const { order } of nodes.values()) if (order > highest) highest = order;
  return highest + 1;
}

/** Makes these messages the visible branch, adding and replacing nodes as needed. */
export function withPath(
  tree: Tree,
  path: Message[],
  leaving: Leaving = "keep",
  changed?: Changed,
): Tree {
  const before = tree.path;
  let same = 0;
  while (same < path.length && path[same] === before[same]) same++;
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
  let order = nextOrder(nodes);
  let parentId = path[same - 1]?.id ?? "";
  for (const message of path.slice(same)) {
    const old = nodes.get(message.id);
    if (old?.message !== message || old.parentId !== parentId) {
      nodes.set(message.id, { message, parentId, order: old?.order ?? order++ });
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
  const children = groupByParent(nodes);
  for (const id of left) {
    const versions = (leaving === "prune" && children.get(parentOf(id))) || [];
    for (const other of [...versions, ...(children.get(id) ?? [])]) {
      if (kept.has(other)) continue;
      changed?.add(other);
      if (leaving === "prune") left.add(other);
      else nodes.set(other, { ...(nodes.get(other) as TreeNode), parentId: parentOf(id) });
    }
    nodes.delete(id);
    changed?.add(id);
  }
  return { ...tree, path, nodes };
}

/** Replaces the message that has this one's id, visible or not. */
export function withMessage(tree: Tree, message: Message): Tree {
  const { id } = message;
  const nodes = nodesOf(tree);
  nodes.set(id, { ...(nodes.get(id) as TreeNode), message });
  return { ...tree, nodes, path: tree.path.map((one) => (one.id === id ? message : one)) };
}

/** Adds a hidden sibling that comes just before the message `id`. */
export function withEarlierVersion(tree: Tree, id: string, message: Message): Tree {
  const nodes = nodesOf(tree);
  const node = nodes.get(id) as TreeNode;
  nodes.set(id, { ...node, order: nextOrder(nodes) }).set(message.id, { ...node, message });
  return { ...tree, nodes };
}

/** Deletes a hidden message that has no children. */
export function withoutVersion(tree: Tree, id: string): Tree {
  const nodes = nodesOf(tree);
  return !hasChildren(tree, id) && nodes.delete(id) ? { ...tree, nodes } : tree;
}

export function hasChildren({ nodes }: Tree, id: string): boolean {
  return childrenOf(nodes).has(id);
}

/** The id of the last visible message, or `""`. */
export function headOf({ path }: Tree): string {
  return path.at(-1)?.id ?? "";
}

/** The messages that lead to this one, itself included. */
export function pathTo(tree: Tree, id: string): Message[] {
  const path: Message[] = [];
  for (let node = nodeOf(tree, id); node; node = nodeOf(tree, node.parentId)) {
    path.push(node.message);
  }
  return path.reverse();
}

/** The end of the branch through this message, as it was last visible. */
export function leafBelow(tree: Tree, id: string): string {
  if (tree.nodes.size === tree.path.length) return tree.path.at(-1)?.id ?? id;
  const children = childrenOf(tree.nodes);
  for (let next; (next = children.get(id));) {
    const chosen = tree.chosen.get(id) as string;
    id = next.includes(chosen) ? chosen : (next.at(-1) as string);
  }
  return id;
}

/** Shows the whole branch through this message. */
export function withBranch(tree: Tree, id: string): Tree {
  if (tree.nodes.size === tree.path.length) return tree;
  return withPath(tree, pathTo(tree, leafBelow(tree, id)));
}

/** This message or, given `index`, that sibling of it. */
export function siblingOf({ nodes }: Tree, id: string, index?: number): string | undefined {
  const node = nodes.get(id);
  return node && (index === undefined ? id : childrenOf(nodes).get(node.parentId)?.[index]);
}

/** Each visible message's place among its siblings. What is as in `known` keeps its identity. */
export function branchesOf({ nodes, path }: Tree, known: Branches): Branches {
  // Most conversations never branch.
  const children = nodes.size > path.length ? childrenOf(nodes) : undefined;
  // Until it is filled it has no prototype, as an id may be `__proto__`.
  const branches = Object.create(null) as Branches;
  let isSame = true;
  let parentId = "";
  for (const { id } of path) {
    const siblings = children?.get(parentId);
    const index = siblings?.indexOf(id) ?? 0;
    const count = siblings?.length ?? 1;
    const before = known[id];
    const isKept = before?.index === index && before.count === count;
    branches[(parentId = id)] = isKept ? before : { index, count };
    isSame &&= isKept;
  }
  if (isSame && Object.keys(known).length === path.length) return known;
  return Object.setPrototypeOf(branches, Object.prototype) as Branches;
}

/** Oldest first. Two tabs can give the same `order`, so the id decides a tie. */
export function inOrder<Node extends { message: Message; order: number }>(
  nodes: ReadonlyMap<string, Node>,
): Node[] {
  return [...nodes.values()].sort(
    (one, other) => one.order - other.order || (one.message.id < other.message.id ? -1 : 1),
  );
}

function childrenOf(nodes: Nodes): Map<string, string[]> {
  const children = knownChildren.get(nodes) ?? groupByParent(nodes);
  knownChildren.set(nodes, children);
  return children;
}

function groupByParent(nodes: Nodes): Map<string, string[]> {
  const children = new Map<string, string[]>();
  for (const { message, parentId } of inOrder(nodes)) {
    const siblings = children.get(parentId);
    if (siblings) siblings.push(message.id);
    else children.set(parentId, [message.id]);
  }
  return children;
}
