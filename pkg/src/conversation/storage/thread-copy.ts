// What storage has of one thread, as far as this tab knows, and what has yet to be written.

import { fatal } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { ThreadSnapshot } from "../thread/backend.js";
import { firstWordsOf } from "../thread/title.js";
import { type Changed, nodeOf } from "../thread/tree.js";
import { isSameJson } from "./edits.js";
import { damagedFields, readThread, refuseNewer, VERSION } from "./format.js";
import { type Changes, StoredItems } from "./items.js";
import { isNode, isSamePlaced, type Placed, reattach, type SavedVersion } from "./merge.js";
import { recover } from "./recover.js";
import type { ChatStorage, StoredThread, ThreadRecord } from "./types.js";

interface WriteOptions {
  /** The run's mark to store. With `isMarking`, that is reason enough to write. */
  run: string | undefined;
  isMarking: boolean;
  /** For a proposal: what its operation, which is not committed yet, changes. */
  proposed?: Changed;
  now(): number;
}

export class ThreadCopy {
  /** What counts as saved. The messages of a dead run are here as they are shown, recovered. */
  base: SavedVersion = { messages: new Map(), head: undefined };
  /** As last read or written. */
  stored: ThreadRecord;
  /** The revision that has been read, which is 0 before the first read and after a wipe. */
  revision = 0;
  readonly #writer = randomId();
  #items = new StoredItems(this.#writer);
  #edits: Partial<ThreadRecord> = {};
  /** The messages that committed operations have changed. After a merge, any may need writing. */
  #changed: Changed | "any" = "any";
  /** The unsaved message that `updatedAt` was set for. A retried save keeps its first timestamp. */
  #datedId: string | undefined;
  readonly #recovered = new WeakMap<Message, Message>();
  /**
   * A message that had its answers when its run died. It is shown as interrupted only because of the
   * dead run's mark, so it must be written as interrupted when that mark is replaced.
   */
  #answeredId: string | undefined;

  constructor(
    private readonly storage: ChatStorage,
    private readonly chatId: string,
    known: { id: string } | ThreadRecord,
  ) {
    this.stored = { version: VERSION, revision: 0, ...known };
  }

  /** The thread's record, with what has yet to be saved. */
  get record(): ThreadRecord {
    return { ...this.stored, ...this.#edits };
  }

  get damage(): ReadonlySet<string> {
    return this.#items.damage;
  }

  edit(fields: Partial<ThreadRecord>): void {
    const edits = Object.entries({ ...this.#edits, ...fields });
    const differs = ([name, value]: [string, unknown]): boolean =>
      !isSameJson(this.stored[name as keyof ThreadRecord], value);
    this.#edits = Object.fromEntries(edits.filter(differs));
  }

  commit(changed: Iterable<string>): void {
    if (this.#changed !== "any") for (const id of changed) this.#changed.add(id);
  }

  /** Takes another version as what is saved. */
  rebase(base: SavedVersion): void {
    this.base = base;
    this.#changed = "any";
  }

  isDirty(ours: ThreadSnapshot, changes = this.unsavedIn(ours)): boolean {
    const isEdited = Object.keys(this.#edits).length > 0 || ours.head !== this.base.head;
    return !this.stored.deleted && (isEdited || changes.size > 0);
  }

  /** The changed messages that storage does not have as they now are. */
  unsavedIn({ tree, queue }: ThreadSnapshot, proposed?: Changed): Changes {
    const queued = new Map(queue.map((message) => [message.id, { message, order: 0 }]));
    const saved = this.base.messages;
    const changed =
      this.#changed === "any"
        ? [...tree.nodes.values().map(({ message }) => message.id), ...saved.keys()]
        : this.#changed;
    const changes: Changes = new Map();
    // A message that waits for a run to end is stored as queued, before any operation names it.
    for (const id of [...queued.keys(), ...changed, ...(proposed ?? [])]) {
      const placed = queued.get(id) ?? nodeOf(tree, id);
      if (!isSamePlaced(placed, saved.get(id))) changes.set(id, placed);
    }
    if (!proposed) this.#changed = new Set(changes.keys());
    return changes;
  }

  /** Writes what is unsaved. Resolves to `conflict` if somebody else wrote first. */
  async write(
    ours: ThreadSnapshot,
    { run, isMarking, proposed, now }: WriteOptions,
  ): Promise<"written" | "unchanged" | "conflict"> {
    const changes = this.unsavedIn(ours, proposed);
    if (!this.isDirty(ours, changes) && (!isMarking || this.stored.deleted)) return "unchanged";
    refuseNewer(this.stored, `The thread "${this.stored.id}"`);
    const answered = run !== this.stored.run && nodeOf(ours.tree, this.#answeredId ?? "");
    if (answered) changes.set(answered.message.id, answered);
    const isNew = (id: string): boolean =>
      isNode(changes.get(id)) && !isNode(this.base.messages.get(id));
    const newest = [...changes.keys()].findLast(isNew);
    if (newest && newest !== this.#datedId) this.edit({ updatedAt: now() });
    this.#datedId = newest;
    // A thread that has only a queue must be listed too.
    if (ours.queue.length > 0) this.edit({ updatedAt: this.record.updatedAt ?? now() });
    if (!this.record.named) this.edit({ title: firstWordsOf(ours.tree.path) });

    const { id, deleted } = this.record;
    const revision = this.stored.revision + 1;
    const [items, commit] = this.#items.write(deleted ? new Map() : changes, revision);
    const thread = JSON.parse(
      JSON.stringify({
        ...(deleted ? { id, deleted } : { ...this.record, head: ours.head, run }),
        version: VERSION,
        revision,
      }),
    ) as ThreadRecord;
    const edits = this.#edits;
    if (!(await this.storage.write(this.chatId, thread, items, this.revision))) return "conflict";

    commit();
    for (const [id, placed] of changes) this.#accept(id, placed);
    if (answered) this.#answeredId = undefined;
    this.base.head = ours.head;
    // One of these may have changed back during the write, or have been only proposed.
    this.commit(changes.keys());
    // Edits made during the write are measured against what it stored.
    const wanted = this.record;
    this.#take(thread);
    this.edit(Object.fromEntries(Object.keys(edits).map((name) => [name, wanted[name as "id"]])));
    return "written";
  }

  /** Reads what is new. `onWipe` is told if the thread has gone, as when the database is deleted. */
  async fetch(onWipe: () => void): Promise<StoredThread | undefined> {
    const { id } = this.stored;
    const found = await this.storage.read(this.chatId, id, this.revision);
    for (const record of [found?.thread, ...(found?.items ?? [])]) {
      refuseNewer(record, `The thread "${id}"`);
    }
    const thread = found && readThread(found.thread);
    if (found && !thread) throw fatal("storage", `The record of the thread "${id}" is damaged.`);
    for (const name of found ? damagedFields(found.thread) : []) {
      this.#items.damage.add(`The \`${name}\` of the thread "${id}" is damaged.`);
    }
    if ((thread?.revision ?? 0) >= this.revision) return found && thread && { ...found, thread };

    this.revision = 0;
    this.rebase({ messages: new Map(), head: undefined });
    this.#items = new StoredItems(this.#writer);
    onWipe();
    return found && this.fetch(onWipe);
  }

  /**
   * Takes in a read, and returns the thread as others have left it. Each message that no run is
   * writing is closed. That is not saved, so it can harm no run that this tab cannot see.
   */
  absorb(found: StoredThread | undefined, run: "live" | "dead" | "none"): SavedVersion {
    const ownIds = found ? this.#items.read(found.items) : [];
    if (found) this.#take(found.thread);
    const { head } = this.stored;
    const messages = new Map<string, Placed>();
    this.#answeredId = undefined;
    for (const { message, parentId, order, isOwn } of this.#items.sorted()) {
      const isHead = message.id === head;
      const isAnswered =
        isHead && run === "dead" && message.status === "waiting" && pendingOf(message).length === 0;
      const isDead =
        !isOwn && !(isHead && run === "live") && (isAnswered || message.status === "running");
      if (isDead && isAnswered) this.#answeredId = message.id;
      messages.set(message.id, {
        message: isDead ? this.#recover(message) : message,
        parentId,
        order,
      });
    }
    reattach(messages);
    // What this tab wrote, and never saw confirmed, is no newer than what it holds.
    for (const id of ownIds) this.#accept(id, messages.get(id));
    this.#changed = "any";
    return { messages, head };
  }

  #recover(message: Message): Message {
    const recovered = this.#recovered.get(message) ?? recover(message);
    this.#recovered.set(message, recovered);
    return recovered;
  }

  #accept(id: string, placed: Placed | undefined): void {
    if (placed) this.base.messages.set(id, placed);
    else this.base.messages.delete(id);
  }

  #take(thread: ThreadRecord): void {
    // A title that somebody gave outranks one that was only worked out here.
    if (thread.named && !this.record.named) delete this.#edits.title;
    this.stored = thread;
    this.revision = thread.revision;
    this.edit({});
  }
}
