// The items of one write: messages, their large parts, and requests.

import type { Message } from "../../shim/message.js";
import type { ItemRow } from "../store/types.js";
import {
  type MessageItem,
  messageKey,
  partKey,
  type TaskItem,
  taskKey,
  type ThreadData,
  writeItem,
} from "./format.js";
import type { LoadedItem } from "./loaded-items.js";
import { type LoadedThread, wholeMessages } from "./thread.js";

/** Parts beyond this much of a message are items of their own, so a save writes only what changed. */
const INLINE_SIZE = 1024;
/** So are the parts after these, which keeps the item of a long reply from growing with each step. */
const INLINE_PARTS = 16;

export class StagedItems {
  readonly #staged = new Map<string, { value: unknown; json: string | null }>();

  constructor(
    private readonly thread: LoadedThread,
    /** Kept in step with what is staged. */
    private readonly totals: Pick<ThreadData, "size" | "count">,
  ) {}

  get rows(): ItemRow[] {
    return Array.from(this.#staged, ([id, { json }]) => ({ id, data: json }));
  }

  /** As the store has them once it has taken the write. */
  loadedAt(revision: number): Map<string, LoadedItem> {
    const items = new Map<string, LoadedItem>();
    for (const [key, { value, json }] of this.#staged) {
      items.set(key, { value, size: json?.length ?? 0, revision });
    }
    return items;
  }

  message(id: string): MessageItem | undefined {
    return this.#value(messageKey(id)) as MessageItem | undefined;
  }

  task(id: string): TaskItem | undefined {
    return this.#value(taskKey(id)) as TaskItem | undefined;
  }

  putMessage(message: Message, fields: Omit<MessageItem, "message">): void {
    const { id } = message;
    const before = this.message(id);
    let inlineSize = 0;
    let hasChanged = false;
    // A page is sent only the parts that were written since it last heard, and has none of these.
    const isRevealed = !!before?.isWithheld && !fields.isWithheld;
    const parts = message.parts.map((part, index) => {
      const key = partKey(id, index);
      if (this.#value(key) === part && !isRevealed) return null;
      const json = JSON.stringify(part);
      const fits = part.type === "step-start" || inlineSize + json.length <= INLINE_SIZE;
      const isInline = fits && index < INLINE_PARTS;
      if (isInline && part.type !== "step-start") inlineSize += json.length;
      hasChanged =
        (isInline ? this.#remove(key) : this.put(key, part, json, isRevealed)) || hasChanged;
      return isInline ? part : null;
    });
    this.#removeParts(id, parts.length, before);

    const item: MessageItem = { ...fields, message: { ...message, parts } };
    wholeMessages.set(item, message);
    // A reader finds a changed part through its message.
    const key = messageKey(id);
    this.put(key, item, writeItem(key, item), hasChanged);
    if (!before) this.totals.count++;
  }

  removeMessage(id: string): void {
    const before = this.message(id);
    if (!before) return;
    this.#removeParts(id, 0, before);
    this.#remove(messageKey(id));
    this.totals.count--;
  }

  /** Returns whether the item changed. */
  put(key: string, value: unknown, json: string | null, isForced = false): boolean {
    const staged = this.#staged.get(key);
    const size = staged ? (staged.json?.length ?? 0) : (this.thread.items.get(key)?.size ?? 0);
    const isSame = size === json?.length && json === writeItem(key, this.#value(key));
    if (isSame && !isForced) return false;
    this.totals.size += (json?.length ?? 0) - size;
    this.#staged.set(key, { value, json });
    return true;
  }

  /** Removes an item that need not have been read. */
  erase(key: string, size: number): void {
    this.totals.size -= size;
    this.#staged.set(key, { value: null, json: null });
  }

  #value(key: string): unknown {
    return (this.#staged.get(key) ?? this.thread.items.get(key))?.value ?? undefined;
  }

  #remove(key: string): boolean {
    return this.#value(key) !== undefined && this.put(key, null, null);
  }

  #removeParts(id: string, start: number, before: MessageItem | undefined): void {
    for (let index = start; index < (before?.message.parts.length ?? 0); index++) {
      this.#remove(partKey(id, index));
    }
  }
}
