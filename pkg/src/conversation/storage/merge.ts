// A three-way merge of a thread: what was last read, what this tab has now, and what others wrote.

import { allToolParts, type Message } from "../../shim/message.js";
import { isOpen } from "../../shim/run/call-state.js";
import { abandon, applyReplies } from "../../shim/run/pending.js";
import type { ThreadSnapshot } from "../thread/backend.js";
import { leafBelow, nodesOf, pathTo, type Tree } from "../thread/tree.js";
import { inOrder, Nodes, type TreeNode } from "../thread/nodes.js";
import { isSameJson } from "./edits.js";

/** A message and its place. One without `parentId` is in the queue. */
export interface Placed {
  message: Message;
  parentId?: string;
  order: number;
}

export interface SavedVersion {
  /** By id. Queued messages are in their order. */
  messages: Map<string, Placed>;
  head: string | undefined;
}

export interface Merged {
  tree: Tree;
  queue: Message[];
  hasLostReplies: boolean;
}

/**
 * A change beats no change, and a deletion beats a change. Where both sides changed a message,
 * theirs keeps the id, and ours becomes its sibling under an id from `newId`.
 */
export function merge(
  base: SavedVersion,
  ours: ThreadSnapshot,
  theirs: SavedVersion,
  newId: () => string,
): Merged {
  const own = placedIn(ours);
  const all = new Map<string, Placed>();
  const rivals: TreeNode[] = [];
  for (const id of new Set([...theirs.messages.keys(), ...own.keys()])) {
    const old = base.messages.get(id);
    const mine = own.get(id);
    const other = theirs.messages.get(id);
    if (!mine || !other) {
      const kept = (mine ?? other) as Placed;
      // Sending a queued message counts for more than removing it.
      if (!old || (!isNode(old) && isNode(kept))) all.set(id, kept);
      continue;
    }
    const isMoved = isNode(other) ? isNode(mine) && isSamePlace(other, old) : isNode(mine);
    const isOurs = mine.message !== old?.message && isSameJson(other.message, old?.message);
    const isRival =
      !isOurs && mine.message !== old?.message && !isSameJson(other.message, mine.message);
    if (isRival && isNode(mine) && isNode(other)) rivals.push(mine);
    const message = isOurs || !(isNode(other) || !isNode(mine)) ? mine.message : other.message;
    const place = isMoved ? mine : other;
    all.set(id, place.message === message ? place : { ...place, message });
  }

  const nodes = new Map([...all].filter((entry): entry is [string, TreeNode] => isNode(entry[1])));
  const isHeadChanged = !isSamePlaced(own.get(ours.head ?? ""), base.messages.get(ours.head ?? ""));
  const keepsHead = ours.isRunning || ours.head !== base.head || isHeadChanged;
  let head = !keepsHead ? theirs.head : ours.isRunning ? ours.tree.path.at(-1)?.id : ours.head;
  let hasLostReplies = false;
  for (const rival of rivals) {
    const { id } = rival.message;
    if (holdsOnlyReplies(base.messages.get(id), rival, ours)) {
      hasLostReplies = true;
      continue;
    }
    const copy = { ...closed(rival.message), id: newId() };
    for (const [childId, child] of nodes) {
      const isNew = child.parentId === id && !isNode(theirs.messages.get(childId));
      if (isNew) nodes.set(childId, { ...child, parentId: copy.id });
    }
    const order = (inOrder(nodes).at(-1)?.order ?? 0) + 1;
    nodes.set(copy.id, { ...(nodes.get(id) as TreeNode), message: copy, order });
    if (head === id) head = copy.id;
  }

  // What was added below a deleted message moves up, so that neither is the deletion undone nor it lost.
  const survivorOf = (id = ""): string => {
    for (const seen = new Set<string>(); id && !nodes.has(id) && !seen.has(id);) {
      seen.add(id);
      id = (own.get(id) ?? theirs.messages.get(id))?.parentId ?? "";
    }
    return id;
  };
  for (const [id, node] of nodes) {
    const parentId = survivorOf(node.parentId);
    if (parentId !== node.parentId) nodes.set(id, { ...node, parentId });
  }
  reattach(nodes);

  const tree: Tree = { nodes: new Nodes(nodes.values()), path: [], chosen: ours.tree.chosen };
  let last = survivorOf(head) || (ours.isRunning ? "" : (inOrder(nodes).at(-1)?.message.id ?? ""));
  // What others added below our head would be out of reach.
  if (keepsHead && !ours.isRunning) last = leafBelow(tree, last);
  const path = pathTo(tree, last);
  const shown = ours.tree.path;
  const isSame = path.length === shown.length && path.every((one, at) => one === shown[at]);
  const queue = [...all.values()].flatMap((one) => (isNode(one) ? [] : one.message));
  return { tree: { ...tree, path: isSame ? shown : path }, queue, hasLostReplies };
}

/** Whether others changed or deleted the message that our run is writing or answering. */
export function clashes(
  base: SavedVersion,
  { tree, isRunning }: ThreadSnapshot,
  theirs: SavedVersion,
): boolean {
  const last = tree.path.at(-1);
  if (!isRunning || !last) return false;
  const old = base.messages.get(last.id);
  const other = theirs.messages.get(last.id);
  return other ? !isSameJson(other.message, old?.message ?? last) : isNode(old);
}

/**
 * Makes every node reachable from the top. One whose parent is lost, or is its own descendant,
 * goes under the nearest node before it that is sound. Returns the ids of those that moved.
 */
export function reattach(nodes: Map<string, Placed>): string[] {
  const sound = new Set([""]);
  const moved: string[] = [];
  let previous = "";
  for (const [id, node] of nodes) {
    if (!isNode(node)) continue;
    if (!sound.has(node.parentId)) {
      const trail = new Set<string>();
      let at = id;
      let top = id;
      for (let link; !sound.has(at) && !trail.has(at) && isNode((link = nodes.get(at)));) {
        trail.add((top = at));
        at = link.parentId;
      }
      if (!sound.has(at)) {
        nodes.set(top, { ...(nodes.get(top) as Placed), parentId: previous });
        moved.push(top);
      }
      for (const member of trail) sound.add(member);
    }
    sound.add((previous = id));
  }
  return moved;
}

function placedIn({ tree, queue }: ThreadSnapshot): Map<string, Placed> {
  const placed = new Map<string, Placed>();
  for (const node of nodesOf(tree).values()) placed.set(node.message.id, node);
  for (const message of queue) placed.set(message.id, { message, order: 0 });
  return placed;
}

export function isNode(placed: Placed | undefined): placed is TreeNode {
  return placed?.parentId !== undefined;
}

export function isSamePlaced(one: Placed | undefined, other: Placed | undefined): boolean {
  return one?.message === other?.message && isSamePlace(one, other);
}

export function isSamePlace(one: Placed | undefined, other: Placed | undefined): boolean {
  return one?.parentId === other?.parentId && (!isNode(one) || one.order === other?.order);
}

/** Their version may run the same calls, so ours must leave none open. */
function closed(message: Message): Message {
  const isUnsettled = message.status === "running" || allToolParts([message]).some(isOpen);
  return isUnsettled ? abandon(message, "aborted") : message;
}

function holdsOnlyReplies(
  old: Placed | undefined,
  mine: Placed,
  { replies = [] }: ThreadSnapshot,
): boolean {
  if (!old || replies.length === 0) return false;
  const calls = new Set(allToolParts([old.message]).map(({ toolCallId }) => toolCallId));
  const known = replies.filter(({ toolCallId }) => calls.has(toolCallId));
  return isSameJson(applyReplies([old.message], known)[0], mine.message);
}
