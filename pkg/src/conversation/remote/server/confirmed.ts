import type { Message, MessagePart } from "../../../shim/message.js";
import { sharedLength } from "../../../shim/run/fold.js";
import type { Task } from "../../../shim/run/task.js";
import { Nodes, type TreeNode } from "../../thread/nodes.js";
import type { ThreadUpdate } from "../../thread/protocol.js";
import { newThread, type ThreadState } from "../../thread/state.js";
import { indexOnPath, pathTo, type Tree } from "../../thread/tree.js";

/** A thread as the server has last told of it. */
export class ConfirmedThread {
  /** Revision 0 is a thread that the server does not have yet. */
  latest: Omit<ThreadUpdate, "nodes" | "removed">;
  /** The whole thread while the server has none. It holds the mode and model that were chosen. */
  blank: ThreadState = newThread();
  /** Of every branch. */
  readonly tasks: Task[] = [];
  readonly #nodes = new Nodes();
  /** A run's output may begin from one of these, such as a message that its guardrail blocked. */
  readonly #removedNodes = new Map<string, TreeNode>();
  /** Every message that the server has, queued ones too. */
  readonly #messages = new Map<string, Message>();
  /** Messages on their way, whose large parts the server does not send back. */
  readonly #posted = new Map<string, Message>();
  /** These are built when they are asked for, and kept until an update outdates them. */
  #state: ThreadState | undefined;
  #tree: Tree | undefined;
  /** The tree that was last on show, which knows the versions that the user last saw. */
  #lastTree: Tree = this.blank.tree;
  /** How many messages at the start of its path no update has changed since. */
  #unchanged = 0;

  constructor(readonly id: string) {
    this.latest = { id, revision: 0, queue: [], applied: [] };
  }

  get exists(): boolean {
    return this.latest.revision > 0;
  }

  get state(): ThreadState {
    if (!this.exists) return this.blank;
    if (this.#state) return this.#state;
    const { title, namedBy, heldBy, failure, retryId, applied, mode, model } = this.latest;
    const { goal, running, stopping, isHandedOff } = this.latest;
    const queue = this.latest.queue.flatMap(({ messageId, ...entry }) => {
      const message = this.#messages.get(messageId);
      return message ? { ...entry, message } : [];
    });
    return (this.#state = {
      ...{ title, namedBy, heldBy, failure, retryId, applied, queue, isHandedOff },
      tree: (this.#tree ??= this.#buildTree()),
      selection: { mode, model, goal },
      run: running ? { requestId: running, stopping } : undefined,
    });
  }

  expect(messages: readonly Message[]): void {
    for (const message of messages) this.#posted.set(message.id, message);
  }

  /** Returns whether the update was news. Two requests can bring them out of order. */
  take({ nodes, removed, tasks = [], ...latest }: ThreadUpdate): boolean {
    const before = this.latest;
    if (latest.revision <= before.revision) return false;
    const isSameFailure = JSON.stringify(latest.failure) === JSON.stringify(before.failure);
    this.latest = isSameFailure ? { ...latest, failure: before.failure } : latest;
    this.#state = undefined;
    if (nodes.length + removed.length > 0 || latest.head !== before.head) this.#tree = undefined;
    for (const { order, task } of tasks) this.tasks[order] = task;
    for (const id of removed) {
      const node = this.#nodes.get(id);
      if (node) this.#removedNodes.set(id, node);
      this.#outdate(id);
      this.#nodes.delete(id);
      this.#messages.delete(id);
    }
    for (const { parentId, order, message: sent } of nodes) {
      const known = this.#messages.get(sent.id) ?? this.#posted.get(sent.id);
      const parts = sent.parts.map((part, index) => part ?? (known?.parts[index] as MessagePart));
      const message = { ...sent, parts };
      this.#outdate(sent.id);
      this.#posted.delete(sent.id);
      this.#messages.set(sent.id, message);
      if (parentId !== undefined) this.#nodes.put({ parentId, order, message });
    }
    return true;
  }

  /** A message that the server has dropped. */
  removed(id: string): Message | undefined {
    return this.#removedNodes.get(id)?.message ?? this.#posted.get(id);
  }

  /** The messages that a reply to `parentId` follows. */
  historyOf(parentId: string): Message[] {
    const { tree } = this.state;
    const removed = this.#removedNodes.get(parentId);
    if (tree.nodes.has(parentId) || !parentId) return pathTo(tree, parentId);
    return removed ? [...this.historyOf(removed.parentId), removed.message] : tree.path;
  }

  #outdate(id: string): void {
    const index = this.#nodes.has(id) ? indexOnPath(this.#lastTree, id) : -1;
    if (index >= 0) this.#unchanged = Math.min(this.#unchanged, index);
  }

  /** Walks back from the head only as far as the messages that are unchanged. */
  #buildPath(): Message[] {
    const start = this.#lastTree.path.slice(0, this.#unchanged);
    const rest: Message[] = [];
    let node = this.#nodes.get(this.latest.head ?? "");
    for (; node && node.message !== start.at(-1); node = this.#nodes.get(node.parentId)) {
      rest.push(node.message);
    }
    return (node ? start : []).concat(rest.reverse());
  }

  #buildTree(): Tree {
    const chosen = new Map(this.#lastTree.chosen);
    const tree: Tree = { path: this.#buildPath(), nodes: this.#nodes.copy(), chosen };
    this.#unchanged = tree.path.length;
    const shown = this.#lastTree.path;
    for (let at = sharedLength(shown, tree.path); at < shown.length; at++) {
      const { id } = shown[at] as Message;
      if (tree.path[at]?.id !== id) chosen.set(shown[at - 1]?.id ?? "", id);
    }
    return (this.#lastTree = tree);
  }
}
