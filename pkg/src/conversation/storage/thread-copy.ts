// What storage has of one thread, as far as this tab knows, and how a snapshot differs from that.

import { fatal } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { withoutCloseReasons } from "../../shim/run/call-state.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { ThreadSnapshot } from "../thread/backend.js";
import { nodeOf, type Nodes } from "../thread/tree.js";
import { damagedFields, readThread, refuseNewer } from "./format.js";
import { type Changes, StoredItems } from "./items.js";
import { isNode, isSamePlaced, type Placed, placedIn, reattach, type Version } from "./merge.js";
import { recover } from "./recover.js";
import { titleOf } from "./title.js";
import type { ChatStorage, StoredThread, ThreadRecord } from "./types.js";

export class ThreadCopy {
  /** What counts as saved. The messages of a dead run are here as they are shown, recovered. */
  base: Version = { messages: new Map(), head: undefined };
  /** As last read or written. */
  stored: ThreadRecord;
  /** The revision that has been read, which is 0 before the first read and after a wipe. */
  revision = 0;
  readonly #writer = randomId();
  #items = new StoredItems(this.#writer);
  #edits: Partial<ThreadRecord> = {};
  /** The nodes that were last found to be saved, and the queue then. Deltas change neither. */
  #compared: { nodes: Nodes; queue: readonly Message[] } | undefined;
  /** The unsaved message that `updatedAt` was set for. A retried save keeps its first timestamp. */
  #datedId: string | undefined;
  readonly #recovered = new WeakMap<Message, Message>();
  /** An answered message whose run died. Only the run's mark says so, and the next run replaces that. */
  #answeredId: string | undefined;

  constructor(
    private readonly storage: ChatStorage,
    private readonly chatId: string,
    known: { id: string } | ThreadRecord,
  ) {
    this.stored = { version: 1, revision: 0, ...known };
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
      this.stored[name as keyof ThreadRecord] !== value;
    this.#edits = Object.fromEntries(edits.filter(differs));
  }

  isDirty(ours: ThreadSnapshot, changes = this.changesIn(ours)): boolean {
    const isEdited = Object.keys(this.#edits).length > 0 || ours.head !== this.base.head;
    return !this.stored.deleted && (isEdited || changes.size > 0);
  }

  changesIn(ours: ThreadSnapshot): Changes {
    const { tree, queue } = ours;
    let placed: Map<string, Placed | undefined>;
    let saved: Iterable<string> = this.base.messages.keys();
    if (tree.nodes === this.#compared?.nodes) {
      placed = new Map(queue.map((message) => [message.id, { message, order: 0 }]));
      for (const { id } of tree.path.slice(-1)) placed.set(id, nodeOf(tree, id));
      saved = this.#compared.queue.map(({ id }) => id);
    } else {
      placed = placedIn(ours);
    }
    for (const id of saved) if (!placed.has(id)) placed.set(id, undefined);
    return new Map(
      [...placed].filter(([id, one]) => !isSamePlaced(one, this.base.messages.get(id))),
    );
  }

  /**
   * Writes what has changed. `run` is the mark to store, and `isMarking` makes that reason enough.
   * Resolves to `conflict` if somebody else wrote first.
   */
  async write(
    ours: ThreadSnapshot,
    { run, isMarking, now }: { run: string | undefined; isMarking: boolean; now(): number },
  ): Promise<"written" | "unchanged" | "conflict"> {
    const changes = this.changesIn(ours);
    const compared = { nodes: ours.tree.nodes, queue: ours.queue };
    if (!this.isDirty(ours, changes) && (!isMarking || this.stored.deleted)) {
      if (changes.size === 0) this.#compared = compared;
      return "unchanged";
    }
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
    if (!this.record.named) this.edit({ title: titleOf(ours.tree.path) });

    const { id, deleted, version } = this.record;
    const revision = this.stored.revision + 1;
    const [items, commit] = this.#items.write(deleted ? new Map() : changes, revision);
    const thread = JSON.parse(
      JSON.stringify({
        ...(deleted ? { id, deleted } : { ...this.record, head: ours.head, run }),
        version: items.reduce((highest, item) => Math.max(highest, item.version), version),
        revision,
      }),
    ) as ThreadRecord;
    const edits = this.#edits;
    if (!(await this.storage.write(this.chatId, thread, items, this.revision))) return "conflict";

    commit();
    for (const [id, placed] of changes) this.#accept(id, placed);
    if (answered) this.#answeredId = undefined;
    this.base.head = ours.head;
    this.#compared = compared;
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
    this.base = { messages: new Map(), head: undefined };
    this.#items = new StoredItems(this.#writer);
    this.#compared = undefined;
    onWipe();
    return found && this.fetch(onWipe);
  }

  /**
   * Takes in a read, and returns the thread as others have left it. Each message that no run is
   * writing is closed. That is not saved, so it can harm no run that this tab cannot see.
   */
  absorb(found: StoredThread | undefined, run: "live" | "dead" | "none"): Version {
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
    this.#compared = undefined;
    return { messages, head };
  }

  #recover(message: Message): Message {
    const recovered = this.#recovered.get(message) ?? withoutCloseReasons(recover(message));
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
