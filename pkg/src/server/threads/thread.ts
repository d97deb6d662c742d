import { type Message, type MessagePart } from "../../shim/message.js";
import { pacer } from "../../shim/run/pace.js";
import type { NodeUpdate, ThreadUpdate } from "../../shim/run/thread-protocol.js";
import type { ThreadContents, ThreadRow } from "../store/types.js";
import {
  emptyRecord,
  MESSAGE_PREFIX,
  type MessageItem,
  messageKey,
  partKey,
  readRecord,
  type RequestItem,
  requestKey,
  type ThreadRecord,
} from "./format.js";

export interface Item {
  /** `null` if it was removed. */
  value: unknown;
  size: number;
  revision: number;
}

/**
 * A copy of a stored thread, with the items that were read. It holds only what the store has
 * confirmed: a `Change` stages what is to be written.
 */
export class Thread {
  revision = 0;
  updatedAt = 0;
  isDeleted = false;
  lease: string | undefined;
  isLapsed = false;
  record: ThreadRecord = emptyRecord();
  readonly items = new Map<string, Item>();

  constructor(
    readonly userId: string,
    readonly id: string,
  ) {}

  get exists(): boolean {
    return this.revision > 0 && !this.isDeleted;
  }

  /** Whether the first queued message should be sent. */
  get isQueueDue(): boolean {
    const { queue, run, isHeld, last } = this.record;
    return queue.length > 0 && !run && !isHeld && last?.status !== "paused";
  }

  async merge({ thread, isLapsed, items }: ThreadContents): Promise<void> {
    const record = readRecord(thread.data);
    const pace = pacer();
    const parsed = new Map<string, Item>();
    for (const { id, revision, data } of items) {
      parsed.set(id, { value: JSON.parse(data ?? "null"), size: data?.length ?? 0, revision });
      await pace();
    }
    this.apply(thread, record, parsed);
    this.isLapsed = isLapsed;
  }

  apply(row: ThreadRow, record: ThreadRecord, items: Map<string, Item>): void {
    [this.revision, this.updatedAt, this.isDeleted] = [row.revision, row.updatedAt, row.deleted];
    [this.lease, this.record, this.isLapsed] = [row.lease, record, false];
    if (row.deleted) this.items.clear();
    for (const [key, item] of items) this.items.set(key, item);
  }

  node(id: string): MessageItem | undefined {
    return (this.items.get(messageKey(id))?.value as MessageItem | null) ?? undefined;
  }

  request(id: string): RequestItem | undefined {
    return this.items.get(requestKey(id))?.value as RequestItem | undefined;
  }

  /** Whether the message is in the tree, which a queued one is not. */
  isPlaced(id: string): boolean {
    return this.node(id)?.parentId !== undefined;
  }

  message(id: string): Message {
    return this.#withParts(this.node(id) as MessageItem);
  }

  /** Oldest first. */
  nodes(): MessageItem[] {
    const nodes: MessageItem[] = [];
    for (const [key, { value }] of this.items) {
      if (value && key.startsWith(MESSAGE_PREFIX)) nodes.push(value as MessageItem);
    }
    return nodes.sort((a, b) => a.order - b.order);
  }

  /** The messages that lead to this one, itself included. */
  pathTo(id = ""): Message[] {
    return this.#nodesUpFrom(id)
      .reverse()
      .map((node) => this.#withParts(node));
  }

  /** The end of the visible branch if this message is on it, or else of its newest one. */
  leafOf(id: string): string {
    const { head } = this.record;
    const isIt = ({ message }: MessageItem): boolean => message.id === id;
    if (head && (!id || id === head || this.#nodesUpFrom(head).some(isIt))) id = head;
    const newest = new Map(this.nodes().map((node) => [node.parentId, node.message.id]));
    for (let next; (next = newest.get(id));) id = next;
    return id;
  }

  /** For a page that has revision `since`, and the parts of the messages that it has just `posted`. */
  updateSince(since: number, posted: readonly string[] = []): ThreadUpdate {
    const [nodes, removed]: [NodeUpdate[], string[]] = [[], []];
    for (const [key, { value, revision }] of this.items) {
      if (revision <= since || !key.startsWith(MESSAGE_PREFIX)) continue;
      const id = key.slice(MESSAGE_PREFIX.length);
      if (!value) {
        removed.push(id);
        continue;
      }
      const { parentId, order, message } = value as MessageItem;
      const parts = message.parts.map((part, index) => {
        const item = part || posted.includes(id) ? undefined : this.items.get(partKey(id, index));
        return item && item.revision > since ? (item.value as MessagePart) : part;
      });
      nodes.push({ parentId, order, message: { ...message, parts } });
    }
    const { id, revision, updatedAt, record } = this;
    const { title, head, mode, model, last } = record;
    return {
      ...{ id, revision, updatedAt, title, head, mode, model, nodes, removed },
      deleted: this.isDeleted || undefined,
      queue: record.queue.map(({ messageId }) => messageId),
      running: record.run?.requestId,
      ended: last && { requestId: last.requestId, status: last.status },
    };
  }

  #withParts({ message }: MessageItem): Message {
    const parts = message.parts.map(
      (part, index) => part ?? (this.items.get(partKey(message.id, index))?.value as MessagePart),
    );
    return { ...message, parts };
  }

  #nodesUpFrom(id: string): MessageItem[] {
    const nodes: MessageItem[] = [];
    for (let node = this.node(id); node; node = this.node(node.parentId ?? "")) nodes.push(node);
    return nodes;
  }
}
