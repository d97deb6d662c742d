// One thread's items, as storage has them: read into messages, and written from changes.

import { messageOf } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { applyPatches } from "../../shim/run/patches.js";
import type { ChatState } from "../../shim/run/state.js";
import { inOrder } from "../thread/nodes.js";
import { diff, erasesText, isSameJson } from "./edits.js";
import { checkItem, checkStored, pack, unpack, VERSION, withoutUnchecked } from "./format.js";
import { isNode, isSamePlace, type Placed } from "./merge.js";
import type { Item, ItemRecord } from "./types.js";

/** A message up to this size is always written whole. */
const SMALL_BYTES = 4096;
/** About what an item takes besides its content. */
const ITEM_BYTES = 200;

export interface StoredEntry extends Placed {
  /** Of its last item. An edit names the revision that it follows. */
  revision: number;
  /** This tab wrote what it says. */
  isOwn: boolean;
  files: string[];
  /** The ids of its `edit` items. */
  edits: string[];
  /** What its items take together, and what the message took when it was last measured. */
  bytes?: [written: number, size: number];
}

/** By id, a message's new version, or `undefined` if it is deleted. */
export type Changes = Map<string, Placed | undefined>;

export class StoredItems {
  /** What was wrong with the records that could not be read. */
  readonly damage = new Set<string>();
  readonly #entries = new Map<string, StoredEntry>();
  /** Each attachment is one item, however many messages and versions hold it. */
  readonly #urls = new Map<string, string>();
  readonly #fileIds = new Map<string, string>();
  /** The ids of `edit` items that are in use. A storage never drops an id, so they are used again. */
  readonly #editIds = new Set<string>();
  #highestOrder = 0;

  constructor(private readonly writer: string) {}

  sorted(): StoredEntry[] {
    return inOrder(this.#entries);
  }

  /** Takes in newer items. Returns the ids of the messages that this tab turns out to have written. */
  read(items: ItemRecord[]): string[] {
    const sound = items.filter((item) => this.#attempt(item?.id ?? "?", () => checkItem(item)));
    const own = new Map<string, boolean>();
    // Files come before the messages that hold them, and those before their edits.
    for (const item of sound) if (item.type === "file") this.#keepFile(item.id, item.url);
    for (const item of sound) {
      if (item.type === "file" || item.type === "edit") continue;
      own.set(item.id, item.writer === this.writer);
      if (item.type === "removed") {
        this.#put(item.id, undefined);
        this.#keepFile(item.id, undefined);
        continue;
      }
      const { id, order, revision, files = [] } = item;
      const read = this.#unpack(id, item.message, files);
      const old = this.#entries.get(id);
      // A message that was only moved is still its author's.
      const { message, isOwn } =
        old && isSameJson(old.message, read) ? old : { message: read, isOwn: !!own.get(id) };
      const parentId = item.type === "message" ? item.parentId : undefined;
      this.#put(id, { message, parentId, order, revision, isOwn, files, edits: [] });
    }
    const edits = sound.filter((item) => item.type === "edit");
    for (const item of edits.sort((one, other) => one.revision - other.revision)) {
      this.#editIds.add(item.id);
      own.set(item.messageId, own.get(item.messageId) !== false && item.writer === this.writer);
      this.#attempt(item.id, () => this.#applyEdit(item));
    }
    return [...own].flatMap(([id, isOwn]) => (isOwn ? id : []));
  }

  /** The items that store these changes, and what to call once they are written. */
  write(changes: Changes, revision: number): [ItemRecord[], commit: () => void] {
    const items = new Map<string, Item>();
    const entries = new Map<string, StoredEntry | undefined>();
    const added = new Map<string, string>();
    const idOf = (url: string): string => {
      const id = this.#fileIds.get(url) ?? added.get(url) ?? randomId();
      if (!this.#fileIds.has(url)) added.set(url, id);
      return id;
    };
    let lastOrder = this.#highestOrder;
    for (const [id, placed] of changes) {
      const old = this.#entries.get(id);
      const stamp = { revision, isOwn: !old || old.isOwn || old.message !== placed?.message };
      const patches = old && placed && this.#patchesOf(old, placed);
      if (old && patches) {
        const [value, files, length] = pack(patches, idOf);
        const editId = this.#freeEditId(items);
        items.set(editId, {
          type: "edit",
          messageId: id,
          after: old.revision,
          patches: value,
          ...listed(files),
        });
        const [written, size] = old.bytes as [number, number];
        entries.set(id, {
          ...old,
          ...placed,
          ...stamp,
          files: [...old.files, ...files],
          edits: [...old.edits, editId],
          bytes: [written + length + ITEM_BYTES, size],
        });
        continue;
      }
      for (const editId of old?.edits ?? []) items.set(editId, { type: "removed" });
      if (!placed) {
        items.set(id, { type: "removed" });
        entries.set(id, undefined);
        continue;
      }
      const { parentId } = placed;
      const [message, files, length] = pack(withoutUnchecked(placed.message), idOf);
      let { order } = isNode(placed) || !old ? placed : old;
      if (!isNode(placed) && (!old || isNode(old))) order = ++lastOrder;
      const place = parentId === undefined ? { type: "queued" } : { type: "message", parentId };
      items.set(id, { ...place, order, message, ...listed(files) } as Item);
      entries.set(id, { ...placed, ...stamp, order, files, edits: [], bytes: [length, length] });
    }
    for (const [url, id] of added) items.set(id, { type: "file", url });
    const unused = this.#unusedFiles(entries);
    for (const id of unused) items.set(id, { type: "removed" });

    const { writer } = this;
    const records = Array.from(items, ([id, item]) => ({
      version: VERSION,
      id,
      revision,
      writer,
      ...item,
    }));
    const commit = (): void => {
      for (const [id, entry] of entries) this.#put(id, entry);
      for (const [url, id] of added) this.#keepFile(id, url);
      for (const id of unused) this.#keepFile(id, undefined);
    };
    return [records, commit];
  }

  /** `undefined` if the message should be written whole, which also erases its earlier edits. */
  #patchesOf(old: StoredEntry, placed: Placed): ReturnType<typeof diff> | undefined {
    const statuses = [old.message.status, placed.message.status];
    const isGrowing = statuses.some((status) => status === "running" || status === "waiting");
    if (!isGrowing || !isNode(placed) || !isSamePlace(old, placed) || this.damage.size > 0) return;
    const measure = (message: Message): number => pack(message, () => "")[2];
    const known = old.bytes?.[1] ?? measure(old.message);
    const bytes = (old.bytes ??= [known + old.edits.length * ITEM_BYTES, known]);
    if (bytes[0] < SMALL_BYTES) return undefined;
    // Measuring costs the whole message, so while it grows that waits until the items have doubled.
    if (bytes[0] > 2 * bytes[1] || placed.message.status !== "running") {
      bytes[1] = measure(placed.message);
      if (bytes[0] > 1.5 * bytes[1]) return undefined;
    }
    const patches = diff(withoutUnchecked(old.message), withoutUnchecked(placed.message));
    return patches.some(erasesText) ? undefined : patches;
  }

  #applyEdit(item: Extract<ItemRecord, { type: "edit" }>): void {
    const { id, messageId, revision, files = [] } = item;
    const old = this.#entries.get(messageId);
    // It is erased with its message even if it cannot be used.
    old?.edits.push(id);
    if (old?.revision !== item.after) throw new Error("what it changes is missing.");
    const patches = this.#unpack(messageId, item.patches, files);
    const message = applyPatches(old.message as object as ChatState, patches) as object as Message;
    checkStored(message, messageId);
    const isOwn = item.writer === this.writer;
    const entry = { ...old, message, revision, isOwn, files: [...old.files, ...files] };
    this.#entries.set(messageId, { ...entry, bytes: undefined });
  }

  #put(id: string, entry: StoredEntry | undefined): void {
    for (const editId of this.#entries.get(id)?.edits ?? []) this.#editIds.delete(editId);
    for (const editId of entry?.edits ?? []) this.#editIds.add(editId);
    this.#highestOrder = Math.max(this.#highestOrder, entry?.order ?? 0);
    if (entry) this.#entries.set(id, entry);
    else this.#entries.delete(id);
  }

  #freeEditId(items: Map<string, Item>): string {
    for (let number = 0; ; number++) {
      const id = `millrace-edit-${number}`;
      if (!this.#editIds.has(id) && !items.has(id)) return id;
    }
  }

  #keepFile(id: string, url: string | undefined): void {
    this.#fileIds.delete(this.#urls.get(id) ?? "");
    if (url === undefined) return void this.#urls.delete(id);
    this.#urls.set(id, url);
    this.#fileIds.set(url, id);
  }

  #unusedFiles(entries: Map<string, StoredEntry | undefined>): Set<string> {
    const unused = new Set<string>();
    // A damaged message may hold a file too, and is to be left as it is.
    for (const [id, entry] of this.damage.size > 0 ? [] : entries) {
      for (const file of this.#entries.get(id)?.files ?? []) {
        if (!entry?.files.includes(file)) unused.add(file);
      }
    }
    for (const entry of unused.size > 0 ? new Map([...this.#entries, ...entries]).values() : []) {
      for (const file of entry?.files ?? []) unused.delete(file);
    }
    return unused;
  }

  #unpack<Value>(messageId: string, value: Value, files: string[]): Value {
    if (files.some((file) => !this.#urls.has(file))) {
      this.damage.add(`A file of the message "${messageId}" is lost.`);
    }
    return unpack(value, files, (file) => this.#urls.get(file));
  }

  #attempt(id: string, read: () => void): boolean {
    try {
      read();
      return true;
    } catch (error) {
      this.damage.add(`The record "${id}" is damaged: ${messageOf(error)}`);
      return false;
    }
  }
}

function listed(files: string[]): { files?: string[] } {
  return files.length > 0 ? { files } : {};
}
