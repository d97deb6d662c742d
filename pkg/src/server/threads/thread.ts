import type { NodeUpdate, ThreadUpdate } from "../../conversation/thread/protocol.js";
import type { ThreadState } from "../../conversation/thread/state.js";
import { Nodes } from "../../conversation/thread/nodes.js";
import { pathTo, type Tree } from "../../conversation/thread/tree.js";
import type { Message, MessagePart } from "../../shim/message.js";
import { pacer } from "../../shim/run/pace.js";
import type { Task, TaskRecord } from "../../shim/run/task.js";
import type { ThreadContents, ThreadRow } from "../store/types.js";
import {
  emptyData,
  isRunDue,
  MESSAGE_PREFIX,
  type MessageItem,
  messageKey,
  partKey,
  readItem,
  type RequestItem,
  requestKey,
  TASK_PREFIX,
  type TaskItem,
  type ThreadData,
} from "./format.js";
import { type LoadedItem, LoadedItems } from "./loaded-items.js";

/** Each item's message with all its parts, so that a message keeps its identity until it changes. */
export const wholeMessages: WeakMap<MessageItem, Message> = new WeakMap();

/**
 * A copy of a stored thread, with the items that were read. It holds only what the store has
 * confirmed: a `ThreadChange` stages what is to be written.
 */
export class LoadedThread {
  revision = 0;
  updatedAt = 0;
  isDeleted = false;
  lease: string | undefined;
  isLapsed = false;
  data: ThreadData = emptyData();
  items = new LoadedItems();
  /** In a copy that is not whole, the messages that were read with all their parts. */
  readonly loadedIds = new Set<string>();
  #state: ThreadState | undefined;

  constructor(
    readonly userId: string,
    readonly id: string,
    /** Every item that was written after this revision is here. */
    readonly since: number,
  ) {}

  get exists(): boolean {
    return this.revision > 0 && !this.isDeleted;
  }

  get isWhole(): boolean {
    return this.since === 0;
  }

  get isRunDue(): boolean {
    return isRunDue(this.data);
  }

  /** For `apply`. Unless the copy is whole, it has no visible branch, and only the loaded messages. */
  get state(): ThreadState {
    return (this.#state ??= this.#buildState());
  }

  /** Oldest first. Only a copy that is whole has them all. */
  get tasks(): TaskRecord[] {
    return this.#taskItems(0).map(({ task }) => task);
  }

  /** As a page is shown them. */
  get shownTasks(): Task[] {
    return this.#taskItems(0).map(({ shown }) => shown);
  }

  clone(): LoadedThread {
    const copy = Object.assign(new LoadedThread(this.userId, this.id, this.since), this);
    copy.items = this.items.copy();
    copy.#state = this.#state;
    return copy;
  }

  async merge({ thread, isLapsed, items }: ThreadContents, data: ThreadData): Promise<void> {
    const state = thread.revision === this.revision ? this.#state : undefined;
    this.take(thread, data, await parsed(items), state);
    this.isLapsed = isLapsed;
  }

  /** Takes in items that were asked for by name. */
  async add(items: ThreadContents["items"]): Promise<void> {
    for (const [key, item] of await parsed(items)) this.items.set(key, item);
    this.#state = undefined;
  }

  /** `state` spares building it again, where it is known. */
  take(
    row: ThreadRow,
    data: ThreadData,
    items: Map<string, LoadedItem>,
    state?: ThreadState,
  ): void {
    this.revision = row.revision;
    this.updatedAt = row.updatedAt;
    this.isDeleted = row.deleted;
    this.lease = row.lease;
    this.isLapsed = false;
    this.data = data;
    this.#state = state;
    if (row.deleted) this.items = new LoadedItems();
    else for (const [key, item] of items) this.items.set(key, item);
  }

  /** The thread's rows were deleted from the store. */
  markErased(): void {
    this.isDeleted = true;
    this.lease = this.#state = undefined;
  }

  node(id: string): MessageItem | undefined {
    return (this.items.get(messageKey(id))?.value as MessageItem | null) ?? undefined;
  }

  request(id: string): RequestItem | undefined {
    return (this.items.get(requestKey(id))?.value as RequestItem | null) ?? undefined;
  }

  message(id: string): Message {
    return this.#withParts(this.node(id) as MessageItem);
  }

  /** For a page that has revision `since`, and the parts of the messages that it has just `posted`. */
  updateSince(since: number, posted: readonly string[] = []): ThreadUpdate {
    const nodes: NodeUpdate[] = [];
    const removed: string[] = [];
    for (const [key, { value }] of this.items.since(since)) {
      if (!key.startsWith(MESSAGE_PREFIX)) continue;
      const id = key.slice(MESSAGE_PREFIX.length);
      if (!value) {
        removed.push(id);
        continue;
      }
      const {
        parentId,
        shownParentId = parentId,
        isWithheld,
        order,
        message,
      } = value as MessageItem;
      if (isWithheld) continue;
      const parts = message.parts.map((part, index) => {
        const item = part || posted.includes(id) ? undefined : this.items.get(partKey(id, index));
        return item && item.revision > since ? (item.value as MessagePart) : part;
      });
      nodes.push({ parentId: shownParentId, order, message: { ...message, parts } });
    }
    const { id, revision, updatedAt, lease, data } = this;
    const { title, namedBy, mode, model, heldBy, retryId, applied, isHandedOff } = data;
    const head = (data.shownHead ?? data.head) || undefined;
    // A page passes over an entry whose message it lacks.
    const { queue, goal } = data;
    // The user did not ask for the reply to a hidden message, and has nothing to retry.
    const failure = data.shownHead === undefined ? data.failure : undefined;
    return {
      ...{ id, revision, updatedAt, title, namedBy, head, mode, model, goal, nodes, removed },
      ...{ queue, heldBy, failure, retryId, applied, lease, isHandedOff },
      tasks:
        data.tasks &&
        this.#taskItems(since).map(({ task, shown }) => ({ order: task.order, task: shown })),
      deleted: this.isDeleted || undefined,
      running: data.run?.requestId,
      stopping: data.run?.stopping,
      ended: data.last,
    };
  }

  #taskItems(since: number): TaskItem[] {
    if (!this.data.tasks || this.isDeleted) return [];
    const found: TaskItem[] = [];
    for (const [key, { value }] of this.items.since(since)) {
      if (key.startsWith(TASK_PREFIX)) found.push(value as TaskItem);
    }
    return found.sort((one, other) => one.task.order - other.task.order);
  }

  #buildState(): ThreadState {
    const { head = "", mode, model, title, namedBy, heldBy, failure, retryId, applied } = this.data;
    const isLoaded = (id: string): boolean => this.isWhole || this.loadedIds.has(id);
    const nodes = new Nodes();
    for (const [key, { value }] of this.items.since(0)) {
      if (!value || !key.startsWith(MESSAGE_PREFIX)) continue;
      const { parentId, order, message } = value as MessageItem;
      if (parentId === undefined || !isLoaded(message.id)) continue;
      nodes.put({ parentId, order, message: this.#withParts(value as MessageItem) });
    }
    const tree: Tree = { nodes, path: [], chosen: new Map() };
    if (this.isWhole) tree.path = pathTo(tree, head);
    const messageOf = (id: string): Message =>
      isLoaded(id) ? this.message(id) : { id, role: "user", parts: [] };
    const queue = this.data.queue.map(({ messageId, ...entry }) => ({
      ...entry,
      message: messageOf(messageId),
    }));
    const reminders = this.data.reminders?.map(({ messageId, ...entry }) => ({
      ...entry,
      message: messageOf(messageId),
    }));
    const { isHandedOff, isResumeDue } = this.data;
    const { requestId, stopping, headBefore, addedIds, earlierId } = this.data.run ?? {};
    return {
      ...{ tree, queue, title, namedBy, heldBy, failure, retryId, applied },
      ...{ reminders, isHandedOff, isResumeDue },
      selection: { mode, model, goal: this.data.goal },
      run: this.data.run && { requestId, stopping, headBefore, addedIds, earlierId },
      isDeleted: this.isDeleted,
    };
  }

  #withParts(item: MessageItem): Message {
    const known = wholeMessages.get(item);
    if (known) return known;
    const { id } = item.message;
    const parts = item.message.parts.map(
      (part, index) => part ?? (this.items.get(partKey(id, index))?.value as MessagePart),
    );
    const message = { ...item.message, parts };
    wholeMessages.set(item, message);
    return message;
  }
}

async function parsed(items: ThreadContents["items"]): Promise<Map<string, LoadedItem>> {
  const pace = pacer();
  const loaded = new Map<string, LoadedItem>();
  for (const { id, revision, data } of items) {
    loaded.set(id, { value: readItem(id, data), size: data?.length ?? 0, revision });
    await pace();
  }
  return loaded;
}
