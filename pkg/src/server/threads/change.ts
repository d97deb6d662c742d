import type { Message } from "../../shim/message.js";
import { titleOf } from "../../conversation/storage/title.js";
import type { OutputChunk, ThreadWrite } from "../store/types.js";
import {
  emptyRecord,
  type MessageItem,
  messageKey,
  partKey,
  type RequestItem,
  requestKey,
  type ThreadRecord,
} from "./format.js";
import type { Item, Thread } from "./thread.js";

/** Parts beyond this much of a message are items of their own, so a save writes only what changed. */
const INLINE_SIZE = 1024;

/** One write to a thread. The thread itself changes only once the store has taken it. */
export class Change {
  record: ThreadRecord;
  updatedAt: number;
  isDeleted = false;
  lease: string | undefined;
  leaseMs: number | undefined;
  chunks: OutputChunk[] = [];
  readonly #staged = new Map<string, { value: unknown; data: string | null }>();

  constructor(readonly thread: Thread) {
    this.record = JSON.parse(JSON.stringify(thread.record)) as ThreadRecord;
    this.updatedAt = thread.updatedAt;
    this.lease = thread.lease;
  }

  /** Adds or replaces a message. The `fields` that are left out stay as they are. */
  putMessage(message: Message, fields: Omit<Partial<MessageItem>, "message"> = {}): void {
    const { id } = message;
    const before = this.#value(messageKey(id)) as MessageItem | undefined;
    let [inlineSize, hasChanged] = [0, false];
    const parts = message.parts.map((part, index) => {
      const key = partKey(id, index);
      if (this.#value(key) === part) return null;
      const data = JSON.stringify(part);
      const isInline = part.type === "step-start" || inlineSize + data.length <= INLINE_SIZE;
      if (isInline && part.type !== "step-start") inlineSize += data.length;
      hasChanged = (isInline ? this.#remove(key) : this.#put(key, part, data)) || hasChanged;
      return isInline ? part : null;
    });
    this.#removeParts(id, parts.length, before);

    const isPlaced = fields.parentId !== undefined && before?.parentId === undefined;
    const order = fields.order ?? (!before || isPlaced ? ++this.record.order : before.order);
    const item: MessageItem = { ...before, ...fields, order, message: { ...message, parts } };
    // A reader finds a changed part through its message.
    this.#put(messageKey(id), item, JSON.stringify(item), hasChanged);
    if (!before) this.record.count++;
    // Never backwards, since the clocks of two processes differ.
    if (!before || isPlaced) this.updatedAt = Math.max(Date.now(), this.updatedAt);
    const isOpening = item.parentId === "" || (item.parentId !== undefined && !this.record.title);
    if (isOpening && !this.record.namedBy) this.record.title = titleOf([message]);
  }

  removeMessage(id: string): void {
    const before = this.#value(messageKey(id)) as MessageItem | undefined;
    this.record.queue = this.record.queue.filter(({ messageId }) => messageId !== id);
    if (this.record.queue.length === 0) delete this.record.isHeld;
    if (!before) return;
    this.#removeParts(id, 0, before);
    this.#remove(messageKey(id));
    this.record.count--;
    if (before.parentId === "" && !this.record.namedBy) delete this.record.title;
  }

  /** The end of the newest branch through this message, as staged. */
  leafOf(id: string): string | undefined {
    const nodes = this.thread
      .nodes()
      .map(({ message }) => this.#value(messageKey(message.id)) as MessageItem | undefined);
    const newest = new Map(nodes.map((node) => [node?.parentId, node?.message.id]));
    for (let next; (next = newest.get(id));) id = next;
    return id || undefined;
  }

  putRequest(id: string, request: RequestItem): void {
    this.#put(requestKey(id), request, JSON.stringify(request));
  }

  /** Leaves only the thread's id, so that no page that has it open brings it back. */
  delete(): void {
    [this.record, this.lease, this.isDeleted] = [emptyRecord(), undefined, true];
  }

  toWrite(): ThreadWrite {
    const { thread, updatedAt, lease, leaseMs, chunks } = this;
    const row = { id: thread.id, revision: thread.revision + 1, updatedAt, lease };
    return {
      thread: { ...row, deleted: this.isDeleted, data: JSON.stringify(this.record) },
      items: Array.from(this.#staged, ([id, { data }]) => ({ id, data })),
      chunks,
      leaseMs,
    };
  }

  /** The store has taken `write`. */
  confirm(write: ThreadWrite): void {
    const { revision } = write.thread;
    const items = new Map<string, Item>();
    for (const [key, { value, data }] of this.#staged) {
      items.set(key, { value, size: data?.length ?? 0, revision });
    }
    this.thread.apply(write.thread, this.record, items);
  }

  #value(key: string): unknown {
    return (this.#staged.get(key) ?? this.thread.items.get(key))?.value ?? undefined;
  }

  /** Returns whether the item changed. */
  #put(key: string, value: unknown, data: string | null, isForced = false): boolean {
    const [staged, stored] = [this.#staged.get(key), this.thread.items.get(key)];
    const size = staged ? (staged.data?.length ?? 0) : (stored?.size ?? 0);
    if (!isForced && size === data?.length && data === JSON.stringify(this.#value(key)))
      return false;
    this.record.size += (data?.length ?? 0) - size;
    this.#staged.set(key, { value, data });
    return true;
  }

  #remove(key: string): boolean {
    return this.#value(key) !== undefined && this.#put(key, null, null);
  }

  #removeParts(id: string, start: number, before: MessageItem | undefined): void {
    for (let index = start; index < (before?.message.parts.length ?? 0); index++) {
      this.#remove(partKey(id, index));
    }
  }
}
