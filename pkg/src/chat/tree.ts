import type { Message } from "../message.js";
import type { ChatState } from "../run/state.js";

type Branches = ChatState["branches"];

export interface TreeNode {
  message: Message;
  /** `""` for a first message. */
  parentId: string;
}

/** What becomes of messages that leave the display. `prune` deletes their other versions too. */
export type Leaving = "keep" | "delete" | "prune";

/** Every version of a conversation. The display holds the one path through it that is on show. */
export class Tree {
  /** Oldest first, which is also the order of siblings. */
  readonly nodes = new Map<string, TreeNode>();
  /** The nodes that were added, changed or deleted. Storage takes them out as it saves. */
  readonly changed = new Set<string>();
  #visible: readonly Message[] = [];
  /** By parent, the child that was last on show. */
  readonly #chosen = new Map<string, string>();

  /** Takes in the visible messages. */
  record(visible: readonly Message[], leaving: Leaving): void {
    const before = this.#visible;
    this.#visible = visible;
    let same = 0;
    while (same < visible.length && visible[same] === before[same]) same++;
    let parentId = visible[same - 1]?.id ?? "";
    const kept = new Set<string>();
    for (const message of visible.slice(same)) {
      const { id } = message;
      const node = this.nodes.get(id);
      if (node?.message !== message || node.parentId !== parentId) {
        this.nodes.set(id, { message, parentId });
        this.changed.add(id);
      }
      this.#chosen.set(parentId, id);
      kept.add((parentId = id));
    }
    const doomed = new Set(before.slice(same).flatMap(({ id }) => (kept.has(id) ? [] : id)));
    if (leaving === "keep" || doomed.size === 0) return;
    const children = this.#children();
    for (const id of doomed) {
      const versions = leaving === "prune" && children.get(this.nodes.get(id)?.parentId ?? id);
      for (const other of [...(versions || []), ...(children.get(id) ?? [])]) {
        if (!kept.has(other)) doomed.add(other);
      }
      this.nodes.delete(id);
      this.changed.add(id);
    }
  }

  /** Each visible message's place among its siblings. What is as in `known` keeps its identity. */
  branches(known: Branches): Branches {
    const visible = this.#visible;
    // Most conversations never branch.
    const children = this.nodes.size > visible.length ? this.#children() : undefined;
    // Until it is filled it has no prototype, as an id may be `__proto__`.
    const branches = Object.create(null) as Branches;
    let isSame = true;
    let parentId = "";
    for (const { id } of visible) {
      const siblings = children?.get(parentId);
      const index = siblings?.indexOf(id) ?? 0;
      const count = siblings?.length ?? 1;
      const before = known[id];
      const isKept = before?.index === index && before.count === count;
      branches[(parentId = id)] = isKept ? before : { index, count };
      isSame &&= isKept;
    }
    if (isSame && Object.keys(known).length === visible.length) return known;
    return Object.setPrototypeOf(branches, Object.prototype) as Branches;
  }

  /** This message or, given `index`, that sibling of it. */
  siblingOf(id: string, index?: number): string | undefined {
    const node = this.nodes.get(id);
    return node && (index === undefined ? id : this.#children().get(node.parentId)?.[index]);
  }

  /** The messages that lead to this one, itself included. */
  pathTo(id: string): Message[] {
    const path: Message[] = [];
    for (let node = this.nodes.get(id); node; node = this.nodes.get(node.parentId)) {
      path.push(node.message);
    }
    return path.reverse();
  }

  /** The whole branch through this message, as it was last on show. */
  pathThrough(id: string): Message[] {
    const children = this.#children();
    for (let next; (next = children.get(id));) {
      const chosen = this.#chosen.get(id) as string;
      id = next.includes(chosen) ? chosen : (next.at(-1) as string);
    }
    return this.pathTo(id);
  }

  #children(): Map<string, string[]> {
    const children = new Map<string, string[]>();
    for (const [id, { parentId }] of this.nodes) {
      const siblings = children.get(parentId);
      if (siblings) siblings.push(id);
      else children.set(parentId, [id]);
    }
    return children;
  }
}
