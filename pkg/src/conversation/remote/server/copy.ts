import type { Message, MessagePart } from "../../../shim/message.js";
import type { ThreadUpdate } from "../../../shim/run/thread-protocol.js";
import { pathTo, type Tree, type TreeNode } from "../../thread/tree.js";

/** What the page knows of a thread on the server. */
export class ThreadCopy {
  /** Revision 0 is a thread that the server does not have yet. */
  state: Omit<ThreadUpdate, "nodes" | "removed">;
  readonly nodes = new Map<string, TreeNode>();
  /** Every message that the server has or had, queued ones too. `undefined` if it was removed. */
  readonly #messages = new Map<string, Message | undefined>();
  /** Messages on their way, whose large parts the server does not send back. */
  readonly #posted = new Map<string, Message>();

  constructor(readonly id: string) {
    this.state = { id, revision: 0, queue: [] };
  }

  get queue(): Message[] {
    return this.state.queue.flatMap((id) => this.#messages.get(id) ?? []);
  }

  hasSeen(id: string): boolean {
    return this.#messages.has(id);
  }

  hasChildren(id: string): boolean {
    return [...this.nodes.values()].some(({ parentId }) => parentId === id);
  }

  expect(messages: Message[]): void {
    for (const message of messages) this.#posted.set(message.id, message);
  }

  /** Returns whether the update was news. Two requests can bring them out of order. */
  apply({ nodes, removed, ...state }: ThreadUpdate): boolean {
    if (state.revision <= this.state.revision) return false;
    this.state = state;
    for (const id of removed) {
      this.nodes.delete(id);
      this.#messages.set(id, undefined);
    }
    for (const { parentId, order, message: sent } of nodes) {
      const known = this.#messages.get(sent.id) ?? this.#posted.get(sent.id);
      const parts = sent.parts.map((part, index) => part ?? (known?.parts[index] as MessagePart));
      const message = { ...sent, parts };
      this.#posted.delete(sent.id);
      this.#messages.set(sent.id, message);
      if (parentId !== undefined) this.nodes.set(sent.id, { parentId, order, message });
    }
    return true;
  }

  /** With the branch that ends in `head` visible. */
  treeTo(head: string | undefined, chosen: Tree["chosen"] = new Map()): Tree {
    const tree: Tree = { path: [], nodes: new Map(this.nodes), chosen };
    return { ...tree, path: pathTo(tree, head ?? "") };
  }
}
