import type { Message } from "../message.js";
import type { ChatState } from "../run/state.js";

export interface TreeNode {
  message: Message;
  /** `""` for a first message. */
  parentId: string;
}

/** Every version of a conversation. The display holds the one path through it that is on show. */
export class Tree {
  /** Oldest first, which is also the order of siblings. */
  readonly nodes = new Map<string, TreeNode>();
  #visible: readonly Message[] = [];
  /** By parent, the child that was last on show. */
  readonly #chosen = new Map<string, string>();

  /** Takes in the visible messages. Those that have left are deleted, unless `keepHidden`. */
  record(visible: readonly Message[], keepHidden = false): void {
    let parentId = "";
    for (const message of visible) {
      const node = this.nodes.get(message.id);
      if (node?.message !== message || node.parentId !== parentId) {
        this.nodes.set(message.id, { message, parentId });
      }
      this.#chosen.set(parentId, message.id);
      parentId = message.id;
    }
    const before = this.#visible;
    this.#visible = visible;
    if (keepHidden || before.every(({ id }, index) => id === visible[index]?.id)) return;
    const kept = new Set(visible.map(({ id }) => id));
    const children = this.#children();
    const doomed = before.map(({ id }) => id).filter((id) => !kept.has(id));
    for (const id of doomed) {
      this.#chosen.delete(id);
      if (this.nodes.delete(id)) doomed.push(...(children.get(id) ?? []));
    }
  }

  branches(): ChatState["branches"] {
    const children = this.#children();
    return Object.fromEntries(
      this.#visible.map(({ id }, depth) => {
        const siblings = children.get(this.#visible[depth - 1]?.id ?? "") ?? [id];
        return [id, { index: siblings.indexOf(id), count: siblings.length }];
      }),
    );
  }

  /** The whole branch through this message or, given `index`, through that sibling of it. */
  pathThrough(id: string, index?: number): Message[] | undefined {
    const children = this.#children();
    const parentId = this.nodes.get(id)?.parentId;
    if (parentId === undefined) return undefined;
    const start = index === undefined ? id : children.get(parentId)?.[index];
    if (start === undefined) return undefined;

    const path: Message[] = [];
    for (let node = this.nodes.get(start); node; node = this.nodes.get(node.parentId)) {
      path.push(node.message);
    }
    path.reverse();
    for (let at = start, next; (next = children.get(at));) {
      const chosen = this.#chosen.get(at);
      at = chosen && next.includes(chosen) ? chosen : (next.at(-1) as string);
      path.push((this.nodes.get(at) as TreeNode).message);
    }
    return path;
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
