import { Tree, type TreeNode } from "../chat/tree.js";
import { fatal, messageOf } from "../error.js";
import { allToolParts, type Message } from "../message.js";
import { randomId } from "../random.js";
import { abandon, isOpen, pendingOf } from "../run/pending.js";
import { Files } from "./files.js";
import {
  checkItem,
  damagedFields,
  packMessage,
  readThread,
  refuseNewer,
  unpackMessage,
  VERSION,
} from "./format.js";
import { reattach } from "./lineage.js";
import { recover } from "./recover.js";
import type { ChatStorage, Item, ItemRecord, StoredThread, ThreadRecord } from "./types.js";

/** A message and its place. One without `parentId` is in the queue. */
interface Placed {
  message: Message;
  parentId?: string;
}

type Saved = Placed & { order: number; files?: string[] };

/** What a read brought: the thread's record, and each changed message (`undefined` if removed). */
export interface News {
  thread: ThreadRecord;
  changes: { id: string; theirs: Saved | undefined; isOwn: boolean }[];
}

/** This tab's copy of a thread. It knows what storage has, writes the difference, and merges. */
export class Replica {
  /** What was wrong with the records that could not be read. */
  readonly damage = new Set<string>();
  /** The last read found the thread gone, as when the database is deleted. */
  wasWiped = false;
  queue: readonly Message[] = [];
  #stored: ThreadRecord;
  /** The revision that storage is thought to have, and the one up to which items have been read. */
  #expected: number;
  #readUpTo = 0;
  #edits: Partial<ThreadRecord> = {};
  readonly #saved = new Map<string, Saved>();
  readonly #files = new Files();
  /** Stored as `running`, by a run that may be dead. */
  readonly #unfinished = new Set<string>();
  /** Each recovered message as it is stored, in case its run proves to be alive. */
  readonly #originals = new WeakMap<Message, Message>();
  readonly #writer = randomId();
  #order = 0;

  constructor(
    private readonly storage: ChatStorage,
    private readonly chatId: string,
    known: { id: string } | ThreadRecord,
    readonly tree = new Tree(),
  ) {
    this.#stored = { version: VERSION, revision: 0, ...known };
    this.#expected = this.#stored.revision;
  }

  /** The thread's record, with what has yet to be saved. */
  get record(): ThreadRecord {
    return { ...this.#stored, ...this.#edits };
  }

  get isLoaded(): boolean {
    return this.#readUpTo === this.#expected;
  }

  get isDirty(): boolean {
    if (this.#stored.deleted) return false;
    const isMissing = this.#expected < this.#stored.revision;
    return isMissing || Object.keys(this.#edits).length > 0 || this.changedIds().length > 0;
  }

  edit(fields: Partial<ThreadRecord>): void {
    const edits = Object.entries({ ...this.#edits, ...fields });
    const differs = ([name, value]: [string, unknown]): boolean =>
      this.#stored[name as keyof ThreadRecord] !== value;
    this.#edits = Object.fromEntries(edits.filter(differs));
  }

  /** Takes back an edit that was not saved. */
  revert(name: keyof ThreadRecord): void {
    delete this.#edits[name];
  }

  setQueue(queue: readonly Message[]): void {
    for (const { id } of [...this.queue, ...queue]) this.tree.changed.add(id);
    this.queue = queue;
  }

  changedIds(): string[] {
    const { changed } = this.tree;
    for (const id of changed) if (!this.#isChanged(id)) changed.delete(id);
    return [...changed];
  }

  isSaved(id: string): boolean {
    return this.#saved.get(id)?.parentId !== undefined;
  }

  /** Whether a message of the user's has never reached storage. */
  get hasUnsavedInput(): boolean {
    const isInput = (id: string): boolean => this.#local(id)?.message.role === "user";
    return this.changedIds().some((id) => isInput(id) && !this.#saved.has(id));
  }

  /** Writes what has changed. Resolves to `false` if somebody else wrote first. */
  async push(): Promise<boolean> {
    refuseNewer(this.#stored, `The thread "${this.#stored.id}"`);
    const { id, deleted } = this.record;
    const stamp = { version: VERSION, revision: this.#stored.revision + 1 };
    const whole = { ...(deleted ? { id, deleted } : this.record), ...stamp };
    const thread = JSON.parse(JSON.stringify(whole)) as ThreadRecord;
    const states = new Map<string, Saved | undefined>();
    const items = deleted ? new Map<string, Item>() : this.#changedItems(states);
    const records = Array.from(items, ([id, item]) => ({
      ...stamp,
      id,
      writer: this.#writer,
      ...item,
    }));
    const edits = this.#edits;
    if (!(await this.storage.write(this.chatId, thread, records, this.#expected))) return false;

    if (this.isLoaded) this.#readUpTo = thread.revision;
    // Edits made during the write are measured against what it stored.
    const wanted = this.record;
    this.#take(thread);
    this.edit(Object.fromEntries(Object.keys(edits).map((name) => [name, wanted[name as "id"]])));
    for (const [id, item] of items) {
      if (states.has(id)) this.#remember(id, states.get(id));
      else if (item.type === "file") this.#files.stored.add(id);
      else this.#files.remove(id);
    }
    return true;
  }

  /** Reads what is new. Nothing on show changes until `merge`. */
  async fetch(): Promise<StoredThread | undefined> {
    const { id } = this.#stored;
    const found = await this.storage.read(this.chatId, id, this.#readUpTo);
    for (const record of [found?.thread, ...(found?.items ?? [])]) {
      refuseNewer(record, `The thread "${id}"`);
    }
    const thread = found && readThread(found.thread);
    if (found && !thread) throw fatal("storage", `The record of the thread "${id}" is damaged.`);
    for (const name of found ? damagedFields(found.thread) : []) {
      this.damage.add(`The \`${name}\` of the thread "${id}" is damaged.`);
    }
    if ((thread?.revision ?? 0) >= this.#expected) return found && thread && { ...found, thread };

    this.wasWiped = true;
    this.#expected = this.#readUpTo = 0;
    this.#saved.clear();
    this.#files.stored.clear();
    for (const id of this.tree.nodes.keys()) this.tree.changed.add(id);
    this.setQueue(this.queue);
    return found && this.fetch();
  }

  decode({ thread, items }: StoredThread): News {
    const sound = items.filter((item) => this.#isSound(item));
    for (const item of sound) {
      if (item.type === "file") this.#files.stored.add(this.#files.add(item.id, item.url));
      else if (item.type === "removed") this.#files.remove(item.id);
    }
    const changes = sound.flatMap((item): News["changes"] => {
      if (item.type === "file") return [];
      const theirs = item.type === "removed" ? undefined : this.#unpack(item);
      return [{ id: item.id, theirs, isOwn: item.writer === this.#writer }];
    });
    const orderOf = ({ theirs }: News["changes"][0]): number => theirs?.order ?? 0;
    return { thread, changes: changes.sort((one, other) => orderOf(one) - orderOf(other)) };
  }

  /** Whether somebody else has changed this message, or one that is also changed here. */
  clashes({ changes }: News, messageId: string): boolean {
    return changes.some(({ id, theirs, isOwn }) => {
      return !isOwn && (id === messageId || (this.#isChanged(id) && this.#isRival(id, theirs)));
    });
  }

  /**
   * Takes in what others wrote. Where both changed a message, ours becomes a sibling of theirs,
   * unless its id is `yieldingId`. Returns whether that one was given up.
   */
  merge({ thread, changes }: News, yieldingId?: string): boolean {
    this.#take(thread);
    this.#readUpTo = thread.revision;
    const needed = changes.some(({ theirs }) => !theirs) ? this.#neededIds() : undefined;
    let hasYielded = false;
    for (const { id, theirs, isOwn } of changes) {
      const isChanged = this.#isChanged(id);
      const isInTree = this.tree.nodes.has(id);
      // What this tab wrote, and never saw confirmed, is no newer than what it holds.
      const staysOurs =
        isOwn ||
        (theirs ? isChanged && isInTree && theirs.parentId === undefined : needed?.has(id));
      if (!staysOurs && isChanged && this.#isRival(id, theirs)) {
        if (id === yieldingId) hasYielded = true;
        else this.#fork(id);
      }
      this.#remember(id, theirs);
      if (!staysOurs) this.#place(id, theirs);
    }
    if (changes.length > 0) for (const id of reattach(this.tree.nodes)) this.#accept(id);
    return hasYielded;
  }

  /**
   * Closes each message that no run is writing. That is not saved, so it can harm no run that
   * this tab cannot see, such as one on another device.
   */
  recover(isLive: boolean): void {
    const { head = "", run } = this.#stored;
    const last = this.tree.nodes.get(head)?.message;
    const original = isLive && last && !this.#isChanged(head) && this.#originals.get(last);
    if (original) {
      this.#showAs(head, original);
      this.#unfinished.add(head);
    }
    // The run died between the last answer and its first step.
    if (run && !isLive && last?.status === "waiting" && pendingOf(last).length === 0) {
      this.#unfinished.add(head);
    }
    for (const id of this.#unfinished) {
      if (isLive && id === head) continue;
      this.#unfinished.delete(id);
      const node = this.tree.nodes.get(id);
      if (!node || this.#isChanged(id)) continue;
      const recovered = recover(node.message);
      this.#originals.set(recovered, node.message);
      this.#showAs(id, recovered);
    }
  }

  #showAs(id: string, message: Message): void {
    this.tree.nodes.set(id, { ...(this.tree.nodes.get(id) as TreeNode), message });
    this.#accept(id);
  }

  #take(thread: ThreadRecord): void {
    // A title that somebody gave outranks one that was only worked out here.
    if (thread.named && !this.record.named) this.revert("title");
    this.#stored = thread;
    this.#expected = thread.revision;
    this.edit({});
  }

  #local(id: string): Placed | undefined {
    const node = this.tree.nodes.get(id);
    const message = node ? undefined : this.queue.find((queued) => queued.id === id);
    return message ? { message } : node;
  }

  #isChanged(id: string): boolean {
    const [ours, saved] = [this.#local(id), this.#saved.get(id)];
    return ours?.message !== saved?.message || ours?.parentId !== saved?.parentId;
  }

  #isRival(id: string, theirs: Saved | undefined): boolean {
    const ours = this.tree.nodes.get(id);
    if (!ours || theirs?.parentId === undefined) return false;
    return JSON.stringify(ours.message) !== JSON.stringify(theirs.message);
  }

  #remember(id: string, saved: Saved | undefined): void {
    if (saved) this.#saved.set(id, saved);
    else this.#saved.delete(id);
    this.#order = Math.max(this.#order, saved?.order ?? 0);
    this.#unfinished.delete(id);
    this.tree.changed.add(id);
  }

  /** Counts a node as saved the way it is now. */
  #accept(id: string): void {
    const saved = this.#saved.get(id);
    if (saved) this.#saved.set(id, { ...saved, ...this.tree.nodes.get(id) });
  }

  #place(id: string, theirs: Saved | undefined): void {
    const index = this.queue.findIndex((queued) => queued.id === id);
    if (theirs?.parentId === undefined) {
      this.tree.nodes.delete(id);
    } else {
      this.tree.nodes.set(id, { message: theirs.message, parentId: theirs.parentId });
      if (theirs.message.status === "running") this.#unfinished.add(id);
    }
    const queued = theirs && theirs.parentId === undefined ? [theirs.message] : [];
    if (index >= 0) this.queue = this.queue.flatMap((old, at) => (at === index ? queued : old));
    else if (queued.length > 0) this.queue = [...this.queue, ...queued];
  }

  /** Keeps our version under a new id. Its calls are closed, since theirs may run the same ones. */
  #fork(id: string): void {
    const { nodes, changed } = this.tree;
    const { message, parentId = "" } = this.#local(id) as Placed;
    const isUnsettled = message.status === "running" || allToolParts([message]).some(isOpen);
    const fork = { ...(isUnsettled ? abandon(message, "aborted") : message), id: randomId() };
    for (const childId of this.changedIds()) {
      const child = nodes.get(childId);
      if (child?.parentId === id) nodes.set(childId, { ...child, parentId: fork.id });
    }
    nodes.set(fork.id, { message: fork, parentId });
    changed.add(fork.id);
    if (this.#edits.head === id) this.edit({ head: fork.id });
  }

  /** The messages that our unsaved ones rest on, which nobody else's removal may take away. */
  #neededIds(): Set<string> {
    const needed = new Set<string>();
    for (let id of this.changedIds()) {
      for (let node; !needed.has(id) && (node = this.tree.nodes.get(id)); id = node.parentId) {
        needed.add(id);
      }
    }
    return needed;
  }

  #changedItems(states: Map<string, Saved | undefined>): Map<string, Item> {
    const items = new Map<string, Item>();
    const released = new Set<string>();
    for (const id of this.changedIds()) {
      const [ours, saved] = [this.#local(id), this.#saved.get(id)];
      const packed = ours && packMessage(ours.message, this.#files.idOf);
      for (const file of saved?.files ?? []) if (!packed?.files?.includes(file)) released.add(file);
      if (!ours || !packed) {
        items.set(id, { type: "removed" });
        states.set(id, undefined);
        continue;
      }
      const { parentId } = ours;
      const isMoved = (saved?.parentId === undefined) !== (parentId === undefined);
      const order = saved && !isMoved ? saved.order : ++this.#order;
      const place = parentId === undefined ? { type: "queued" } : { type: "message", parentId };
      items.set(id, { ...place, order, ...packed } as Item);
      states.set(id, { ...ours, order, files: packed.files });
      for (const file of packed.files ?? []) {
        const url = this.#files.urlOf(file) as string;
        if (!this.#files.stored.has(file)) items.set(file, { type: "file", url });
      }
    }
    // A damaged message may hold a file too, and is to be left as it is.
    if (released.size === 0 || this.damage.size > 0) return items;
    for (const saved of new Map([...this.#saved, ...states]).values()) {
      for (const file of saved?.files ?? []) released.delete(file);
    }
    for (const file of released) items.set(file, { type: "removed" });
    return items;
  }

  #isSound(item: ItemRecord): boolean {
    try {
      checkItem(item);
      return true;
    } catch (error) {
      this.damage.add(`The record "${item?.id ?? "?"}" is damaged: ${messageOf(error)}`);
      return false;
    }
  }

  #unpack(item: Extract<ItemRecord, { message: unknown }>): Saved {
    const { order, files } = item;
    for (const file of files ?? []) {
      if (!this.#files.urlOf(file)) this.damage.add(`A file of the message "${item.id}" is lost.`);
    }
    const parentId = item.type === "message" ? item.parentId : undefined;
    return { message: unpackMessage(item, this.#files.urlOf), parentId, order, files };
  }
}
