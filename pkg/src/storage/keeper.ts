// The lazily loaded half of `createChat`: which threads there are, and which is on show.

import type { Failure } from "../../generated/types.js";
import { firstThreadId, type Keeper, type Withdraw } from "../chat/keeper.js";
import type { Runner } from "../chat/runner.js";
import type { Tree } from "../chat/tree.js";
import { check, fatal } from "../error.js";
import { type Message, notesOf, withNotes } from "../message.js";
import { randomId } from "../random.js";
import type { Turn } from "../run/turn.js";
import { Catalog } from "./catalog.js";
import { announceClosing, closing } from "./closing.js";
import { lastThread } from "./last-thread.js";
import { memoryStorage } from "./memory.js";
import { noPeers, type Peers } from "./peers.js";
import { Replica } from "./replica.js";
import { Session, type SessionHost } from "./session.js";
import { exportJson, importJson } from "./transfer.js";
import type { ChatStorage, ThreadRecord } from "./types.js";
import { titleOf } from "./view.js";

/** Between saves of streaming text. */
const SAVE_MS = 200;
/** Between attempts while the storage fails. */
const RETRY_MS = 2000;
const SENT_TO_DELETED = "The thread was deleted elsewhere, and the last message went with it.";

export async function keepThreads(runner: Runner): Promise<Keeper> {
  const keeper = new ThreadKeeper(runner);
  await keeper.start();
  return keeper;
}

class ThreadKeeper implements Keeper, SessionHost {
  readonly tabs: Peers;
  /** Where this tab notes the thread that it shows. */
  readonly #tabKey: string;
  readonly #storage: ChatStorage;
  readonly #chatId: string;
  readonly #catalog: Catalog;
  #current!: Session;
  /** The thread on show, and any others whose changes are not stored yet. */
  readonly #sessions = new Map<string, Session>();
  /** Why the thread that was last asked for did not open. */
  #refusal: Failure | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isReplacing = false;
  /** Set while the thread on show only stands in for one that could not be read at the start. */
  #standIn: { preferredId: string | undefined; seed: Message[] } | undefined;

  constructor(readonly runner: Runner) {
    this.#storage = runner.options.storage ?? memoryStorage();
    this.#chatId = runner.store.getState().id;
    this.#catalog = new Catalog(this.#storage, this.#chatId);
    this.tabs = this.#storage.tabs?.join(this.#chatId) ?? noPeers();
    this.#tabKey = `millrace:${JSON.stringify([this.#storage.tabs?.name ?? "", this.#chatId])}`;
  }

  get elsewhere(): Keeper["elsewhere"] {
    return this.#current.elsewhere;
  }

  async start(): Promise<void> {
    const { runner } = this;
    const { store } = runner;
    const { threadId, messages: seed } = store.getState();
    const preferredId = lastThread(this.#tabKey);
    this.tabs.onSaved = (thread) => this.#catalog.put(thread);
    // A chat with no storage has had a thread from the start.
    if (!threadId) await closing.get(this.#storage);
    const session = threadId ? undefined : await this.#findThread(preferredId);
    if (runner.isDisposed) return this.tabs.close?.();
    runner.keeper = this;
    if ((this.#catalog.failure ?? this.#refusal)?.retryable) this.#standIn = { preferredId, seed };
    store.subscribers.batch(() => {
      this.#show(session ?? this.#session({ id: threadId as string }, store.tree));
      if (session && this.#catalog.isEmpty && session.replica.tree.nodes.size === 0)
        store.show(seed);
    });
    store.onChange = (isUrgent) => this.#changed(isUrgent);
    this.tabs.onSaved = (thread) => this.#heardOf(thread);
    globalThis.document?.addEventListener("visibilitychange", this.#onVisibility);
    globalThis.addEventListener?.("pagehide", this.#onVisibility);
    // Other tabs were not listened to until now.
    if (this.#storage.tabs && !this.#catalog.failure) await this.#current.sync();
    await this.save();
  }

  admit(turn: Turn, before: Message[], withdraw: Withdraw): Promise<void> {
    // A thread that could not be read a moment ago is old news once the user goes on with this one.
    if (this.#refusal?.retryable) this.#refusal = undefined;
    this.#keepStandIn();
    return this.#current.admit(turn, before, withdraw);
  }

  async save(): Promise<boolean> {
    return !this.#isStandingIn && this.#current.save();
  }

  close(): void {
    const { runner } = this;
    runner.store.onChange = undefined;
    this.#current.isDetached = !!runner.turn && !!runner.port.reattaches;
    this.tabs.onSaved = this.tabs.shown = undefined;
    clearTimeout(this.#timer);
    globalThis.document?.removeEventListener("visibilitychange", this.#onVisibility);
    globalThis.removeEventListener?.("pagehide", this.#onVisibility);
    const { turn, store } = runner;
    const wasStopped = turn?.signal.aborted;
    const finish = async (): Promise<void> => {
      await turn?.done;
      this.#current.shelve();
      const { messages } = store.getState();
      const last = messages.at(-1) as Message;
      // Nobody chose to end this reply, so `resume` treats it as it would after a reload.
      if (
        turn &&
        !wasStopped &&
        last?.id === turn.messageId &&
        notesOf(last).reason === "aborted"
      ) {
        store.show([...messages.slice(0, -1), withNotes(last, { reason: "interrupted" })]);
      }
      await this.#saveAll();
      this.#current.hide();
      this.tabs.close?.();
    };
    announceClosing(this.#storage, runner.track(finish()));
  }

  async newThread(): Promise<void> {
    await this.#create(this.#session({ id: randomId() }));
  }

  async switchThread(id: string): Promise<void> {
    const record = await this.#find(id);
    if (id === this.#current.id) return;
    const session = await this.#open(record);
    if (!session) return this.#publish();
    await this.#moveTo(session);
    this.runner.emit({ type: "thread.changed", threadId: id });
    await session.sync();
  }

  async renameThread(id: string, title: string): Promise<void> {
    check(typeof title === "string" && title.trim(), "title", "some text");
    const record = await this.#find(id);
    if (id === this.#current.id) this.#keepStandIn();
    const updatedAt = record.updatedAt ?? this.now();
    if (!(await this.#amend(record, { title, named: true, updatedAt }))) return;
    this.runner.emit({ type: "thread.renamed", threadId: id, title });
  }

  async deleteThread(id: string): Promise<void> {
    const record = await this.#find(id);
    const isShown = id === this.#current.id;
    this.#isReplacing ||= isShown;
    if (isShown) await this.#leave();
    if (!(await this.#amend(record, { deleted: true }))) return;
    this.runner.emit({ type: "thread.deleted", threadId: id });
    if (isShown) await this.#replaceDeleted();
  }

  async exportThread(id = this.#current.id): Promise<string> {
    const session =
      id === this.#current.id ? this.#current : await this.#open(await this.#find(id));
    if (!session) throw fatal("storage", this.#refusal?.message ?? "The thread was deleted.");
    if (session === this.#current) this.#keepStandIn();
    await session.save();
    return exportJson(session.replica);
  }

  async importThread(json: string | Blob): Promise<void> {
    const { title, head, nodes, queue } = await importJson(json);
    const session = this.#session({ id: randomId() });
    const { replica } = session;
    for (const [id, node] of nodes) {
      replica.tree.nodes.set(id, node);
      replica.tree.changed.add(id);
    }
    replica.setQueue(queue);
    const derived = titleOf(replica.tree.pathTo(head ?? "").find(({ role }) => role === "user"));
    replica.edit(
      title && title !== derived ? { head, title, named: true } : { head, title: derived },
    );
    await this.#create(session);
  }

  now(): number {
    return Math.max(Date.now(), (this.#catalog.threads[0]?.updatedAt ?? 0) + 1);
  }

  onChange(session: Session): void {
    const { record, isDirty } = session.replica;
    this.#catalog.put(record);
    if (session !== this.#current && !isDirty && this.#sessions.get(session.id) === session) {
      this.#sessions.delete(session.id);
    }
    if (!this.runner.keeper) return;
    this.#publish();
    if (session === this.#current && record.deleted && !this.#isReplacing) {
      this.#isReplacing = true;
      const replace = async (): Promise<void> => {
        await this.#leave();
        await this.#replaceDeleted();
        if (!session.replica.hasUnsavedInput) return;
        this.#refusal = { code: "storage", message: SENT_TO_DELETED, retryable: true };
        this.#publish();
      };
      void this.runner.load(replace());
    }
  }

  #session(known: { id: string } | ThreadRecord, tree?: Tree): Session {
    return new Session(this, new Replica(this.#storage, this.#chatId, known, tree));
  }

  async #find(id: string): Promise<ThreadRecord> {
    if (id === this.#current.id) return this.#current.replica.record;
    if (!this.#catalog.get(id)) await this.#catalog.load();
    const record = this.#catalog.get(id);
    check(record, "id", `the id of a thread, not "${id}"`);
    return record;
  }

  /** Reads a thread. One whose changes are only in memory opens even if the storage fails. */
  async #open(record: ThreadRecord): Promise<Session | undefined> {
    const session = this.#sessions.get(record.id) ?? this.#session(record);
    const isInMemory = this.#sessions.has(record.id) && session.replica.isLoaded;
    const isOpen = (await session.sync()) || isInMemory;
    this.#refusal = isOpen ? undefined : session.failure;
    return isOpen && !session.replica.record.deleted ? session : undefined;
  }

  /** The preferred thread, or the newest, or an empty one that the chat's other tabs share. */
  async #findThread(preferredId?: string): Promise<Session> {
    const catalog = this.#catalog;
    await catalog.load();
    let record = catalog.get(preferredId) ?? catalog.newest;
    if (!record && !catalog.failure)
      record = await this.tabs.shareBlank?.(catalog, this.#freshId());
    return (record && (await this.#open(record))) ?? this.#session({ id: this.#freshId() });
  }

  #freshId(): string {
    return this.#catalog.isUnused ? firstThreadId(this.#chatId) : randomId();
  }

  async #create(session: Session): Promise<void> {
    this.#refusal = undefined;
    await this.#moveTo(session);
    session.replica.edit({ updatedAt: this.now() });
    await session.save();
    this.runner.emit({ type: "thread.created", threadId: session.id });
  }

  async #amend(record: ThreadRecord, fields: Partial<ThreadRecord>): Promise<boolean> {
    let session = this.#sessions.get(record.id);
    if (!session) {
      session = this.#session(record);
      // What a newer version wrote is left alone. A change that merely cannot be saved yet is kept.
      if (!(await session.sync()) && !session.failure?.retryable) {
        this.#refusal = session.failure;
        this.#publish();
        return false;
      }
    }
    session.replica.edit(fields);
    this.#sessions.set(record.id, session);
    await session.save();
    return true;
  }

  /** Ends what goes on in the thread on show, and saves it. */
  async #leave(): Promise<void> {
    const { runner } = this;
    runner.queue.abandon();
    this.#current.isDetached = !!runner.turn && !!runner.port.reattaches;
    while (runner.turn) {
      const { turn } = runner;
      turn.detach();
      await turn.done;
    }
    this.#current.shelve();
    await this.save();
  }

  async #moveTo(session: Session): Promise<void> {
    // An action that was waiting for another tab may begin a run during the save.
    do await this.#leave();
    while (this.runner.turn);
    if (this.#isStandingIn) this.#sessions.delete(this.#current.id);
    this.#standIn = undefined;
    this.#show(session);
  }

  async #replaceDeleted(): Promise<void> {
    const session = await this.#findThread();
    await this.#moveTo(session);
    this.#isReplacing = false;
    this.runner.emit({ type: "thread.changed", threadId: session.id });
  }

  /** The stand-in is not stored until the user has done something in it. */
  get #isStandingIn(): boolean {
    const { messages } = this.runner.store.getState();
    if (messages.length > 0 && messages !== this.#standIn?.seed) this.#keepStandIn();
    return !!this.#standIn;
  }

  #keepStandIn(): void {
    if (!this.#standIn) return;
    this.#standIn = undefined;
    lastThread(this.#tabKey, this.#current.id);
  }

  /** Opens the thread that the chat would have begun with, if it can now be read. */
  async #replaceStandIn(): Promise<void> {
    const catalog = this.#catalog;
    const record = catalog.get(this.#standIn?.preferredId) ?? catalog.newest;
    const isAwaited = record && record.id !== this.#current.id && !catalog.isEmpty;
    const session = isAwaited ? await this.#open(record) : undefined;
    if (!isAwaited) this.#refusal = undefined;
    const { runner } = this;
    if (!this.#isStandingIn || runner.turn || runner.loading || runner.isDisposed) return;
    if (session) {
      await runner.load(this.#moveTo(session));
      runner.emit({ type: "thread.changed", threadId: session.id });
    } else if (!this.#refusal?.retryable) {
      if (!catalog.isEmpty) runner.store.show([], "prune");
      this.#keepStandIn();
    }
  }

  #show(session: Session): void {
    if (this.runner.isDisposed) return;
    const before = this.#current as Session | undefined;
    this.runner.store.subscribers.batch(() => {
      before?.hide();
      if (before && !before.replica.isDirty) this.#sessions.delete(before.id);
      this.#sessions.set(session.id, (this.#current = this.tabs.shown = session));
      if (this.runner.options.storage && !this.#standIn) lastThread(this.#tabKey, session.id);
      session.show();
      this.#publish();
    });
  }

  /** What a later attempt may mend. */
  get #failure(): Failure | undefined {
    const failed = [...this.#sessions.values()].find((session) => session.failure);
    return failed?.failure ?? this.#catalog.failure;
  }

  #publish(): void {
    const { display } = this.runner.store;
    const damage = [...this.#current.replica.damage, ...this.#catalog.damage];
    const count = damage.length > 1 ? ` (${damage.length - 1} more like it)` : "";
    const damaged = damage[0] && { code: "storage", message: damage[0] + count, retryable: false };
    const error = (this.#failure ?? this.#refusal ?? damaged) as Failure | undefined;
    const known = display.read().storageError;
    const storageError = known?.message === error?.message ? known : error;
    display.update({ threads: this.#catalog.threads, storageError });
    if (this.#failure?.retryable || this.#standIn) this.#saveLater(RETRY_MS);
  }

  #changed(isUrgent: boolean): void {
    if (this.#failure) this.#saveLater(RETRY_MS);
    else if (isUrgent) void this.save();
    else this.#saveLater(SAVE_MS);
  }

  #saveLater(ms: number): void {
    if (this.#timer !== undefined || this.runner.isDisposed) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      void this.#saveAll();
    }, ms);
    // In Node, a storage that never mends would keep the process alive.
    (this.#timer as { unref?(): void }).unref?.();
  }

  async #saveAll(): Promise<void> {
    if (this.#catalog.failure) await this.runner.track(this.#catalog.load());
    if (this.#isStandingIn && !this.#catalog.failure)
      await this.runner.track(this.#replaceStandIn());
    const save = (session: Session): unknown => (session === this.#current ? this : session).save();
    await Promise.all([...this.#sessions.values()].map(save));
    this.#publish();
  }

  #heardOf(thread: ThreadRecord): void {
    if (thread?.id === this.#current.id) return void this.#current.sync();
    this.#catalog.put(thread);
    this.#publish();
  }

  readonly #onVisibility = (event: Event): void => {
    if (event.type === "pagehide" || document.hidden) return void this.#saveAll();
    // A page that was frozen, or another device, has told this one nothing.
    void this.runner.track(this.#catalog.load().then(() => this.#current.sync()));
  };
}
