// The backend of a chat that keeps its own threads: which there are, and which one is open.

import type { Failure } from "../../../generated/types.js";
import { check, fatal } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import type { Port } from "../../shim/run/port.js";
import { apply } from "../thread/apply.js";
import type { LeaseRequest, ThreadBackend, ThreadHost, ThreadSnapshot } from "../thread/backend.js";
import { newThread, type Operation, type OperationOf } from "../thread/state.js";
import { firstWordsOf } from "../thread/title.js";
import { type Changed, treeOf } from "../thread/tree.js";
import { Catalog } from "./catalog.js";
import { announceClosing, awaitClosing } from "./closing.js";
import { tabValue } from "./tab-value.js";
import { memoryStorage } from "./memory.js";
import { Replica, type ReplicaContext } from "./replica.js";
import type { UserStorage } from "./user-storage.js";
import { exportJson, importJson } from "./transfer.js";
import type { ChatStorage, Note, Tabs, ThreadRecord } from "./types.js";

/** Between saves of streaming text. */
const SAVE_MS = 200;
/** Between attempts while the storage fails. */
const RETRY_MS = 2000;
const SENT_TO_DELETED = "The thread was deleted elsewhere, and the last message went with it.";

/** For a storage that no other tab shares. */
const noTabs = (): Tabs => ({
  hasLocks: false,
  lock: async () => async () => {},
  isRunning: async () => false,
  whenFree: async () => {},
  post() {},
  close() {},
});

export class StoredThreads implements ThreadBackend, ReplicaContext {
  readonly ready: Promise<void>;
  readonly storage: ChatStorage;
  readonly chatId: string;
  readonly tabs: Tabs;
  /** As the app gave it, and so the same for a chat that is made again. */
  readonly #shared: ChatStorage;
  /** Where this tab notes the thread that it has open. */
  readonly #tabKey: string | undefined;
  readonly #catalog: Catalog;
  #current: Replica | undefined;
  /** The open thread, and any others whose changes are not stored yet. */
  readonly #replicas = new Map<string, Replica>();
  /** Why the thread that was last asked for did not open. */
  #refusal: Failure | undefined;
  /** Set while the open thread is a placeholder, because none could be read at the start. */
  #placeholder: { preferredId: string | undefined; seed: ThreadSnapshot } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isReplacing = false;
  #isClosed = false;

  constructor(
    readonly host: ThreadHost,
    readonly port: Port,
    storage: ChatStorage | undefined,
    /** The part of `storage` to use, where it is kept apart by user. */
    private readonly userStorage?: UserStorage,
  ) {
    this.#shared = storage ?? memoryStorage();
    this.storage = userStorage ?? this.#shared;
    this.chatId = host.display.read().id;
    this.#catalog = new Catalog(this.storage, this.chatId);
    this.tabs = this.storage.tabs?.join(this.chatId, (note) => this.#hear(note)) ?? noTabs();
    this.#tabKey = storage && `millrace:${JSON.stringify([storage.tabs?.name ?? "", this.chatId])}`;
    this.ready = this.#start(!storage);
  }

  get user(): string | undefined {
    return this.userStorage?.user;
  }

  async acquire(request: LeaseRequest): Promise<unknown> {
    if (!this.#current) return request.grant();
    // The user goes on with this thread, so the error of another that would not open is cleared.
    if (this.#refusal?.retryable) this.#refusal = undefined;
    this.#keepPlaceholder();
    return this.#current.acquire(request);
  }

  release(isDetached: boolean): void {
    void this.#current?.release(isDetached);
    this.userStorage?.compare(this.port.offer?.()?.user);
  }

  commit(operation: Operation, changed: Changed): void {
    this.#current?.commit(operation, changed);
  }

  scheduleSave(isUrgent: boolean): void {
    if (this.#failure) this.#saveLater(RETRY_MS);
    else if (isUrgent) void this.save();
    else this.#saveLater(SAVE_MS);
  }

  async save(): Promise<boolean> {
    return !!this.#current && !this.#isPlaceholder && this.#current.save();
  }

  stop(): void {
    this.tabs.post({ type: "stop", threadId: this.#open.id });
  }

  /** Resolves once the chat's thread is no longer needed. Saving it may take longer. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.userStorage?.close();
    globalThis.document?.removeEventListener("visibilitychange", this.#onVisibility);
    globalThis.removeEventListener?.("pagehide", this.#onVisibility);
    const left = this.host.leave().then(() => {
      if (this.#isPlaceholder) this.#replicas.delete(this.#open.id);
      this.#current?.park();
      this.#current = this.#placeholder = undefined;
    });
    announceClosing(this.#shared, () => this.host.track(left.then(() => this.#retry())));
    return left;
  }

  async newThread(): Promise<void> {
    await this.#create(new Replica(this, { id: randomId() }));
  }

  async switchThread(id: string): Promise<void> {
    const record = await this.#find(id);
    if (id === this.#current?.id) return;
    const replica = await this.#read(record);
    if (!replica) return this.#publish();
    await this.#moveTo(replica);
    this.host.emit({ type: "thread.changed", threadId: id });
    await replica.sync();
  }

  async renameThread(id: string, title: string): Promise<void> {
    const rename = { op: "rename", title } as const;
    // A wrong title is refused before anything is read.
    apply(newThread(), rename);
    const record = await this.#find(id);
    const updatedAt = record.updatedAt ?? this.now();
    if (!(await this.#amend(record, (now) => ({ ...renamed(now, rename), updatedAt })))) return;
    this.host.emit({ type: "thread.renamed", threadId: id, title });
  }

  isNamed(id: string): boolean {
    return !!(this.#replicas.get(id)?.copy.record ?? this.#catalog.get(id))?.named;
  }

  async suggestTitle(id: string, title: string): Promise<void> {
    const record = this.#catalog.get(id);
    if (!record || this.#isClosed) return;
    // Another tab's rename may not have been heard of yet.
    await this.#replicas.get(id)?.sync();
    const rename = { op: "rename", title, by: "model" } as const;
    if (!(await this.#amend(record, (now) => renamed(now, rename)))) return;
    this.host.emit({ type: "thread.renamed", threadId: id, title });
  }

  async deleteThread(id: string): Promise<void> {
    const record = await this.#find(id);
    const isOpen = id === this.#current?.id;
    this.#isReplacing ||= isOpen;
    if (isOpen) await this.host.leave();
    if (!(await this.#amend(record, () => ({ deleted: true })))) return;
    this.host.emit({ type: "thread.deleted", threadId: id });
    if (isOpen) await this.#replaceDeleted();
  }

  async exportThread(id = this.#open.id): Promise<string> {
    const isOpen = id === this.#current?.id;
    const replica = isOpen ? this.#open : await this.#read(await this.#find(id));
    if (!replica) throw fatal("storage", this.#refusal?.message ?? "The thread was deleted.");
    if (isOpen) this.#keepPlaceholder();
    await replica.save();
    const { snapshot } = replica;
    const tasks = await this.host.tasksOf?.(id, snapshot.tree);
    return exportJson(replica.copy.record.title, snapshot, tasks ?? []);
  }

  async importThread(json: string | Blob): Promise<void> {
    const { title, ...content } = await importJson(json);
    const replica = new Replica(this, { id: randomId() });
    replica.fill(content);
    if (title && title !== firstWordsOf(content.tree.path))
      replica.copy.edit({ title, named: true });
    await this.#create(replica);
  }

  now(): number {
    return Math.max(Date.now(), (this.#catalog.threads[0]?.updatedAt ?? 0) + 1);
  }

  onChange(replica: Replica): void {
    const { record } = replica.copy;
    const isOpen = replica === this.#current;
    this.#catalog.put(record);
    if (!isOpen && this.#replicas.get(replica.id) === replica && replica.isSettled) {
      this.#replicas.delete(replica.id);
    }
    this.#publish();
    if (!isOpen || !record.deleted || this.#isReplacing || this.#isClosed) return;
    this.#isReplacing = true;
    void this.host.load(this.#replaceDeletedElsewhere(replica));
  }

  /** Actions wait until a thread is open. */
  get #open(): Replica {
    return this.#current as Replica;
  }

  async #start(isInMemory: boolean): Promise<void> {
    const { threadId } = this.host.display.read();
    if (isInMemory && threadId) {
      // A chat with no storage has had a thread from the start.
      this.#show(new Replica(this, { id: threadId }), true);
    } else {
      const preferredId = tabValue(this.#tabKey);
      await awaitClosing(this.#shared);
      const replica = await this.#firstThread(preferredId);
      const seed = this.host.snapshot();
      const isBlank = this.#catalog.isEmpty && replica.snapshot.tree.nodes.size === 0;
      if ((this.#catalog.failure ?? this.#refusal)?.retryable)
        this.#placeholder = { preferredId, seed };
      // A chat that is made again must not find two copies of its first messages.
      if (isBlank && !seed.isClosed) replica.fill({ ...replica.snapshot, tree: seed.tree });
      this.#show(replica);
      // Other tabs were not listened to until now.
      if (this.storage.tabs && !this.#catalog.failure) await replica.sync();
    }
    globalThis.document?.addEventListener("visibilitychange", this.#onVisibility);
    globalThis.addEventListener?.("pagehide", this.#onVisibility);
    await this.save();
  }

  async #find(id: string): Promise<ThreadRecord> {
    if (id === this.#current?.id) return this.#open.copy.record;
    if (!this.#catalog.get(id)) await this.#catalog.load();
    const record = this.#catalog.get(id);
    check(record, "id", `the id of a thread, not "${id}"`);
    return record;
  }

  /** One whose changes are only in memory can be opened even if the storage fails. */
  async #read(record: ThreadRecord): Promise<Replica | undefined> {
    const known = this.#replicas.get(record.id);
    const replica = known ?? new Replica(this, record);
    const isInMemory = known && known.copy.revision === known.copy.stored.revision;
    const isRead = (await replica.sync()) || isInMemory;
    this.#refusal = isRead ? undefined : replica.failure;
    return isRead && !replica.copy.record.deleted ? replica : undefined;
  }

  /** The preferred thread, or the newest, or an empty one that the chat's other tabs share. */
  async #firstThread(preferredId?: string): Promise<Replica> {
    const catalog = this.#catalog;
    await catalog.load();
    let record = catalog.get(preferredId) ?? catalog.newest;
    if (!record && !catalog.failure && this.storage.tabs) {
      const release = await this.tabs.lock("", {});
      record = await catalog.shareBlank(randomId());
      await release?.();
    }
    return (record && (await this.#read(record))) ?? new Replica(this, { id: randomId() });
  }

  async #create(replica: Replica): Promise<void> {
    this.#refusal = undefined;
    await this.#moveTo(replica);
    replica.copy.edit({ updatedAt: this.now() });
    this.#replicas.set(replica.id, replica);
    await replica.save();
    this.host.emit({ type: "thread.created", threadId: replica.id });
  }

  async #amend(
    record: ThreadRecord,
    edit: (current: ThreadRecord) => Partial<ThreadRecord> | undefined,
  ): Promise<boolean> {
    if (record.id === this.#current?.id) this.#keepPlaceholder();
    let replica = this.#replicas.get(record.id);
    if (!replica) {
      replica = new Replica(this, record);
      // What a newer version wrote is left alone. A change that merely cannot be saved yet is kept.
      if (!(await replica.sync()) && !replica.failure?.retryable) {
        this.#refusal = replica.failure;
        this.#publish();
        return false;
      }
      replica = this.#replicas.get(record.id) ?? replica;
    }
    const fields = edit(replica.copy.record);
    if (!fields) return false;
    replica.copy.edit(fields);
    this.#replicas.set(record.id, replica);
    await replica.save();
    return true;
  }

  async #moveTo(replica: Replica): Promise<void> {
    await this.host.leave();
    await this.save();
    // News that came during the save may have begun a run.
    await this.host.leave();
    const before = this.#open;
    const isUnused = this.#isPlaceholder;
    this.#placeholder = undefined;
    before.park();
    if (isUnused || before.isSettled) this.#replicas.delete(before.id);
    else void before.save();
    this.#show(replica);
  }

  #show(replica: Replica, isInChat = false): void {
    this.#replicas.set(replica.id, (this.#current = replica));
    if (!this.#placeholder) tabValue(this.#tabKey, replica.id);
    replica.open(isInChat);
    this.#publish();
  }

  async #replaceDeleted(): Promise<void> {
    const replica = await this.#firstThread();
    await this.#moveTo(replica);
    this.#isReplacing = false;
    this.host.emit({ type: "thread.changed", threadId: replica.id });
    await replica.sync();
  }

  async #replaceDeletedElsewhere(deleted: Replica): Promise<void> {
    await this.host.leave();
    const changes = [...deleted.copy.unsavedIn(deleted.snapshot)];
    const isLost = changes.some(
      ([id, placed]) => placed?.message.role === "user" && !deleted.copy.base.messages.has(id),
    );
    this.host.emit({ type: "thread.deleted", threadId: deleted.id, elsewhere: true });
    await this.#replaceDeleted();
    if (isLost) this.#refusal = { code: "storage", message: SENT_TO_DELETED, retryable: true };
    this.#publish();
  }

  /** A placeholder is not stored until the user has done something in it. */
  get #isPlaceholder(): boolean {
    if (!this.#placeholder) return false;
    const { tree, queue } = this.host.snapshot();
    const isUsed = tree.path.length > 0 && tree.path !== this.#placeholder.seed.tree.path;
    if (isUsed || queue.length > 0) this.#keepPlaceholder();
    return !!this.#placeholder;
  }

  #keepPlaceholder(): void {
    if (this.#placeholder) tabValue(this.#tabKey, this.#open.id);
    this.#placeholder = undefined;
  }

  /** Opens the thread that the chat would have begun with, if it can now be read. */
  async #replacePlaceholder(): Promise<void> {
    const catalog = this.#catalog;
    const record = catalog.get(this.#placeholder?.preferredId) ?? catalog.newest;
    const isAwaited = record && record.id !== this.#open.id && !catalog.isEmpty;
    const replica = isAwaited ? await this.#read(record) : undefined;
    // If the user went on with the placeholder meanwhile, a read that failed no longer matters.
    if (!isAwaited || (!this.#isPlaceholder && this.#refusal?.retryable)) this.#refusal = undefined;
    if (!this.#isPlaceholder || this.host.display.read().loading || this.#isClosed) return;
    if (replica) {
      await this.host.load(this.#moveTo(replica));
      this.host.emit({ type: "thread.changed", threadId: replica.id });
    } else if (!this.#refusal?.retryable) {
      // Only a chat in which nothing has ever been stored is seeded.
      if (!catalog.isEmpty) this.host.report({ ...this.host.snapshot(), tree: treeOf([]) });
      this.#keepPlaceholder();
    }
  }

  /** What a later attempt may mend. */
  get #failure(): Failure | undefined {
    for (const { failure } of this.#replicas.values()) if (failure) return failure;
    return this.#catalog.failure;
  }

  #publish(): void {
    const { display } = this.host;
    if (this.#failure?.retryable || this.#placeholder) this.#saveLater(RETRY_MS);
    if (!this.#current) return;
    const damage = [...this.#current.copy.damage, ...this.#catalog.damage];
    const count = damage.length > 1 ? ` (${damage.length - 1} more like it)` : "";
    const damaged = damage[0] && { code: "storage", message: damage[0] + count, retryable: false };
    const error = (this.#failure ?? this.#refusal ?? damaged) as Failure | undefined;
    const known = display.read().storageError;
    const storageError = known?.message === error?.message ? known : error;
    display.update({ threads: this.#catalog.threads, storageError });
  }

  #saveLater(ms: number): void {
    if (this.#timer !== undefined || (this.#isClosed && this.#replicas.size === 0)) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      void this.host.track(this.#retry());
    }, ms);
    // In Node, a storage that never mends would keep the process alive.
    (this.#timer as { unref?(): void }).unref?.();
  }

  /**
   * Saves every thread, and tries again what failed. That goes on after the chat is disposed of,
   * until this resolves to `true`.
   */
  async #retry(): Promise<boolean> {
    if (this.#catalog.failure && !this.#isClosed) await this.#catalog.load();
    if (this.#isPlaceholder && !this.#catalog.failure) await this.#replacePlaceholder();
    const isSkipped = (one: Replica): boolean => one === this.#current && this.#isPlaceholder;
    await Promise.all([...this.#replicas.values()].map((one) => isSkipped(one) || one.retry()));
    this.#publish();
    if (!this.#isClosed || this.#replicas.size > 0) return false;
    clearTimeout(this.#timer);
    this.tabs.close();
    return true;
  }

  #hear(note: Note): void {
    const current = this.#current;
    if (note.type === "saved" && note.thread?.id !== current?.id) {
      this.#catalog.put(note.thread);
      this.#publish();
    } else if (note.type === "saved") {
      void current?.sync();
    } else if (note.threadId === current?.id) {
      if (note.type === "stop") void this.host.stopRun();
      if (note.type === "alive") current.markAlive();
    }
  }

  readonly #onVisibility = (event: Event): void => {
    if (event.type === "pagehide" || document.hidden) return void this.host.track(this.#retry());
    // A page that was frozen, or another device, has told this one nothing.
    void this.host.track(this.#catalog.load().then(() => this.#current?.sync()));
  };
}

/** The fields that a rename changes, or `undefined` if it changes none. */
function renamed(
  { title, named, deleted }: ThreadRecord,
  rename: OperationOf<"rename">,
): Partial<ThreadRecord> | undefined {
  if (deleted) return undefined;
  const before = { ...newThread(), title, namedBy: named ? ("user" as const) : undefined };
  const { thread } = apply(before, rename);
  return thread === before ? undefined : { title: thread.title, named: true };
}
