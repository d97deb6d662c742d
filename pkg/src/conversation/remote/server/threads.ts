// A chat's backend for `threads: "server"`: whose threads there are, and which one is open.

import type { Failure } from "../../../../generated/types.js";
import { check, fatal, MillraceError } from "../../../shim/error.js";
import { randomId } from "../../../shim/random.js";
import { takeOffer } from "../../../shim/remote/choices.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import type { ChatState, Unsent } from "../../../shim/run/state.js";
import { tabValue } from "../../storage/tab-value.js";
import { showTasks } from "../../tasks/show.js";
import { apply } from "../../thread/apply.js";
import type { Extras, SubmitOptions, ThreadBackend, ThreadHost } from "../../thread/backend.js";
import { checksum, type CommandResult, type TaskRequest } from "../../thread/protocol.js";
import { newThread, type ThreadRequest } from "../../thread/state.js";
import { headOf, type Tree } from "../../thread/tree.js";
import { isOtherUser } from "../../../shim/remote/other-user.js";
import { Client, failureOf } from "./client.js";
import { ConfirmedThread } from "./confirmed.js";
import { commandOf, OpenThread, type OpenThreadContext, recordOf } from "./open-thread.js";
import { Outbox, type OutboxEntry, type OutboxListener } from "./outbox.js";
import { OutboxStore } from "./outbox-store.js";
import { ThreadList } from "./thread-list.js";
import { isRefusedIn, unsentOf } from "./view.js";

const REOPEN_MS = 3_000;

export class ServerThreads implements ThreadBackend, OpenThreadContext, OutboxListener {
  readonly ready: Promise<void>;
  readonly client: Client;
  readonly outbox: Outbox;
  readonly #list: ThreadList;
  /** Tells this chat from others in the browser's storage. A URL may hold a key, so it is not named. */
  readonly #scope: string;
  #open: OpenThread;
  /** The open thread is one that nobody chose, because the user's could not be read. */
  #isPlaceholder = true;
  /** The open thread is being left, and has nothing more to show. */
  #isLeaving = false;
  #isClosed = false;
  #userChangedAt = -Infinity;
  #connection: ChatState["connection"] = "idle";
  /** Why a change that the chat had shown was refused. */
  #changeFailure: Failure | undefined;
  /** By operation, what ends each `renameThread`. */
  readonly #renames = new Map<string, (refusal?: Failure) => void>();
  /** Ends the task by which `settled` waits for the server. */
  #endActivity: (() => void) | undefined;
  #reopenTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    options: ConnectOptions,
    readonly host: ThreadHost,
    private readonly onClose: () => void,
  ) {
    this.client = new Client(options, host.requestListener);
    this.#scope = `millrace:${JSON.stringify([checksum(options.url), host.display.read().id])}`;
    this.outbox = new Outbox(new OutboxStore(this.#scope), this);
    this.#list = new ThreadList(this.client, host.display, this.outbox);
    this.#open = new OpenThread(this, new ConfirmedThread(randomId()), host.snapshot().tree);
    globalThis.document?.addEventListener("visibilitychange", this.#wake);
    globalThis.addEventListener?.("online", this.#wake);
    this.ready = this.#openFirst(host.snapshot().tree);
  }

  get user(): string | undefined {
    return this.client.user;
  }

  submit(request: ThreadRequest, options?: SubmitOptions): Promise<void> {
    this.#changeFailure = undefined;
    if (request.op === "send" || request.op === "rename") this.#keepOpen();
    return this.#open.submit(request, options);
  }

  async actOnTask(request: TaskRequest, extras?: Extras): Promise<void> {
    const { id: threadId, confirmed, session } = this.#open;
    const command = { ...request, threadId, since: confirmed.latest.revision };
    const { thread } = await this.host.track(this.client.ask(command, extras));
    if (thread) session.thread(thread);
  }

  retry(): Promise<void> | undefined {
    return this.#open.retry();
  }

  async newThread(): Promise<void> {
    await this.host.load(this.#showBlank());
  }

  async switchThread(id: string): Promise<void> {
    if (id === this.#open.id) return;
    const switching = async (): Promise<void> => {
      const isUnsent = this.outbox.pendingIn(id).some(({ record }) => record.isFirst);
      await this.#show(isUnsent ? new ConfirmedThread(id) : await this.#read(id));
      this.#keepOpen();
    };
    await this.host.load(switching());
  }

  async renameThread(id: string, title: string): Promise<void> {
    const rename = { op: "rename", title } as const;
    // A wrong title is refused before it is shown.
    apply(newThread(), rename);
    const record = recordOf(id, rename);
    record.isFirst = id === this.#open.id && !this.#open.confirmed.exists;
    if (record.isFirst) this.#keepOpen();
    const refusal = await new Promise<Failure | undefined>((resolve) => {
      this.#renames.set(record.id, resolve);
      this.outbox.add({ record });
      this.updated();
    });
    this.#renames.delete(record.id);
    if (refusal) throw new MillraceError(refusal);
  }

  async deleteThread(id: string): Promise<void> {
    const isOpen = id === this.#open.id;
    const deleting = async (): Promise<void> => {
      this.#isLeaving ||= isOpen;
      try {
        await this.client.ask({ op: "delete", threadId: id });
      } catch (error) {
        // One that is gone already only has to leave the list.
        if (failureOf(error).status !== 404) throw error;
      } finally {
        if (isOpen) this.#isLeaving = false;
      }
      for (const entry of this.outbox.entries)
        if (entry.record.threadId === id) this.outbox.remove(entry);
      if (isOpen) await this.#showBlank();
      this.#list.remove(id);
      this.host.emit({ type: "thread.deleted", threadId: id });
    };
    await this.host[isOpen ? "load" : "track"](deleting().finally(() => this.updated()));
  }

  async exportThread(id: string = this.#open.id): Promise<string> {
    const { exportJson } = await import("../../storage/transfer.js");
    if (id === this.#open.id) {
      const { latest, tasks } = this.#open.confirmed;
      return exportJson(latest.title, this.host.snapshot(), tasks);
    }
    const { state, tasks } = await this.#read(id);
    const { title, tree, queue, selection } = state;
    const head = headOf(tree) || undefined;
    return exportJson(
      title,
      { tree, head, queue: queue.map(({ message }) => message), selection },
      tasks,
    );
  }

  async importThread(): Promise<void> {
    throw fatal(
      "unsupported",
      "The server keeps the history, so only server code can import a thread.",
    );
  }

  loadMoreThreads(): Promise<void> {
    return this.#list.loadMore();
  }

  search(search: string, before?: string): Promise<CommandResult> {
    return this.client.ask({ op: "list", search, before });
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#reopenTimer);
    globalThis.document?.removeEventListener("visibilitychange", this.#wake);
    globalThis.removeEventListener?.("online", this.#wake);
    this.outbox.close();
    for (const end of this.#renames.values()) end();
    this.#open.close();
    this.#trackActivity();
    this.onClose();
  }

  // What the outbox asks for and reports.

  async post(entry: OutboxEntry): Promise<void> {
    const { record, extras } = entry;
    if (record.threadId === this.#open.id && !this.#isLeaving && !this.#isClosed)
      return this.#open.post(entry);
    const since = record.isFirst && record.request.op === "rename" ? 0 : undefined;
    await this.client.askOnce({ ...commandOf(record), since, stream: false }, extras);
    // Until this has come, the list shows the operation as pending.
    if (!this.#isClosed && record.request.op !== "rename") await this.#list.refresh();
  }

  confirmed(entry: OutboxEntry): void {
    const { id, threadId, request } = entry.record;
    if (threadId === this.#open.id) this.#open.onConfirmed(entry);
    if (!this.user) this.#reopen();
    if (request.op !== "rename") return;
    if (threadId !== this.#open.id) this.#list.rename(threadId, request.title);
    this.host.emit({ type: "thread.renamed", threadId, title: request.title });
    this.#renames.get(id)?.();
  }

  refused(entry: OutboxEntry, failure: Failure): void {
    const { id, threadId, request } = entry.record;
    const rename = this.#renames.get(id);
    if (rename) return rename(failure);
    if (threadId === this.#open.id || isRefusedIn(this.#open.id, entry.record))
      this.#open.onRefused(entry, failure);
    if (request.op === "select" || request.op === "rename" || request.op === "answer")
      this.#changeFailure = failure;
  }

  stalled(threadId: string, failure: Failure): void {
    for (const { record } of this.outbox.pendingIn(threadId)) this.#renames.get(record.id)?.();
    if (threadId === this.#open.id) this.#open.onStalled(failure);
  }

  changed(): void {
    this.updated();
  }

  /** What is on show is another user's. What they had not sent stays in the browser for them. */
  otherUser(): void {
    if (!this.user || this.#isClosed) return;
    this.client.user = undefined;
    this.outbox.changeUser();
    for (const end of this.#renames.values()) end();
    this.#list.takeFirstPage({});
    this.#isPlaceholder = true;
    // A server that names another user at every request must not be asked without a pause.
    const isRepeat = Date.now() - this.#userChangedAt < REOPEN_MS;
    this.#userChangedAt = Date.now();
    const reopening = this.#show(new ConfirmedThread(randomId())).then(async () => {
      if (isRepeat) this.#reopenTimer = setTimeout(() => this.#reopen(), REOPEN_MS);
      else await this.#openFirst();
    });
    void this.host.load(reopening.catch(() => {}));
  }

  // What the open thread asks for and reports.

  readonly list = (sum?: number): void => {
    if (this.#list.isOutdated(this.#open.id, sum)) void this.#list.refresh();
  };

  /** A hidden tab needs no news, and a browser allows a host few connections. */
  isWatching(): boolean {
    return !!this.user && globalThis.document?.visibilityState !== "hidden";
  }

  updated(): void {
    const { outbox } = this;
    const { id, confirmed, session } = this.#open;
    if (this.#isClosed || this.#isLeaving) return this.#trackActivity();
    if (confirmed.latest.deleted) return void this.host.load(this.#leaveDeleted(id));
    if (confirmed.exists) this.#list.put(confirmed.latest);
    for (const entry of outbox.undecidedIn(id)) {
      const { applied, ended } = confirmed.latest;
      const { request } = entry.record;
      const isOver = request.op === "stop" && request.requestId === ended?.requestId;
      if (isOver || applied.includes(entry.record.id)) outbox.confirm(entry);
    }
    const connection = session.connectionState;
    const isBack = connection === "open" && this.#connection === "reconnecting";
    this.#connection = connection;
    if (isBack) outbox.retryAll();

    this.#publish({ connection, unsent: this.#unsent() });
    this.#list.publish();
    this.#open.show();
    showTasks(this.host.display, confirmed.tasks);
    this.#trackActivity();
  }

  /** Opens the thread that this tab last showed, or else the user's latest. */
  async #openFirst(seed?: Tree, isNewUser = false): Promise<void> {
    const lastId = isNewUser ? undefined : tabValue(this.#scope);
    const isBlank = lastId !== undefined && lastId === tabValue(`${this.#scope}:blank`);
    let result: CommandResult;
    try {
      result = await this.client.ask({ op: "open", threadId: lastId, orLatest: !isBlank });
    } catch (error) {
      if (this.#isClosed) return;
      if (!this.host.display.read().threadId) this.host.display.update({ threadId: this.#open.id });
      const { retryable, status } = failureOf(error);
      if (retryable && status !== 429)
        this.#reopenTimer = setTimeout(() => this.#reopen(seed), REOPEN_MS);
      throw error;
    }
    if (this.#isClosed || this.user) return;
    const { offer, thread, wasDeleted } = result;
    const ownerKey = `${this.#scope}:owner`;
    const wasAnotherUsers = lastId && (tabValue(ownerKey) ?? offer?.user) !== offer?.user;
    if (wasAnotherUsers) return this.#openFirst(seed, true);
    tabValue(ownerKey, offer?.user);
    this.client.user = offer?.user;
    takeOffer(offer, this.client.options, this.host.display);
    this.host.display.update({ readOnly: offer?.readOnly, role: offer?.role });
    await this.outbox.setUser(this.user);
    this.#list.takeFirstPage(result);
    if (this.#isPlaceholder) {
      const confirmed = new ConfirmedThread(
        thread?.id ?? ((!wasDeleted && lastId) || this.#open.id),
      );
      if (thread) confirmed.take(thread);
      await this.#show(confirmed, { seed, isAnnounced: !!thread });
      this.#isPlaceholder = false;
      tabValue(this.#scope, confirmed.id);
    } else if (!this.#open.session.feed.isOpen) {
      this.#open.session.feed.refresh();
    }
    this.outbox.retryAll();
    this.updated();
  }

  #reopen(seed?: Tree): void {
    clearTimeout(this.#reopenTimer);
    if (!this.#isClosed) this.#openFirst(seed).catch(() => {});
  }

  /** The user has chosen the open thread, or written in it, so a reload comes back to it. */
  #keepOpen(): void {
    const { id, confirmed } = this.#open;
    this.#isPlaceholder = false;
    tabValue(this.#scope, id);
    if (!confirmed.exists) tabValue(`${this.#scope}:blank`, id);
  }

  async #read(threadId: string): Promise<ConfirmedThread> {
    check(typeof threadId === "string", "id", "a thread's id");
    const confirmed = new ConfirmedThread(threadId);
    try {
      const { thread } = await this.client.ask({ op: "read", threadId });
      if (thread) confirmed.take(thread);
      return confirmed;
    } catch (error) {
      const failure = failureOf(error);
      if (failure.status === 404) this.#list.remove(threadId);
      if (isOtherUser(failure)) this.otherUser();
      throw error;
    }
  }

  async #showBlank(): Promise<void> {
    await this.#show(new ConfirmedThread(randomId()), { isCreated: true });
    this.#keepOpen();
  }

  async #show(
    confirmed: ConfirmedThread,
    {
      seed,
      isCreated = false,
      isAnnounced = true,
    }: { seed?: Tree; isCreated?: boolean; isAnnounced?: boolean } = {},
  ): Promise<void> {
    const { id: threadId } = confirmed;
    this.#isLeaving = true;
    this.#open.close();
    await this.host.leave();
    if (this.#isClosed) return;
    this.#open = new OpenThread(this, confirmed, seed);
    this.#isLeaving = false;
    this.#open.show(threadId);
    if (isCreated) this.host.emit({ type: "thread.created", threadId });
    if (isAnnounced) this.host.emit({ type: "thread.changed", threadId });
    this.#open.session.feed.refresh();
    this.updated();
  }

  async #leaveDeleted(threadId: string): Promise<void> {
    await this.#showBlank();
    this.#list.remove(threadId);
    this.host.emit({ type: "thread.deleted", threadId, elsewhere: true });
  }

  /** An operation is listed only once it is late, since most are confirmed within moments. */
  #unsent(): Unsent[] {
    const { outbox } = this;
    const { id } = this.#open;
    const listed = outbox.entries.filter(({ record, isLate }) => {
      if (record.refusal) return isRefusedIn(id, record);
      const isHere = record.threadId === id || record.request.op === "rename";
      return isHere && (isLate || outbox.stallOf(record.threadId));
    });
    const before = this.host.display.read().unsent;
    const unsent = listed.map(({ record }) => unsentOf(record));
    const isSame = (one: Unsent, at: number): boolean => {
      const { id, message, refusal } = before[at] ?? {};
      return one.id === id && one.message === message && one.refusal === refusal;
    };
    return unsent.length === before.length && unsent.every(isSame) ? before : unsent;
  }

  #publish({ connection, unsent }: Pick<ChatState, "connection" | "unsent">): void {
    const storageError =
      this.#changeFailure ?? (unsent.length > 0 ? this.outbox.storeFailure : undefined);
    const autoReply = this.#open.confirmed.latest.isHandedOff ? false : undefined;
    const shown = this.host.display.read();
    const isSame =
      autoReply === shown.autoReply &&
      connection === shown.connection &&
      unsent === shown.unsent &&
      storageError === shown.storageError;
    if (!isSame) this.host.display.update({ connection, unsent, storageError, autoReply });
  }

  /** `settled` waits for what is being posted, and for the runs that are to come. */
  #trackActivity(): void {
    const { outbox } = this;
    const isPosting = outbox.entries.some(
      ({ record }) => !record.refusal && !outbox.stallOf(record.threadId),
    );
    if (!this.#isClosed && (isPosting || this.#open.expectsOutput)) {
      if (!this.#endActivity)
        void this.host.track(new Promise<void>((end) => (this.#endActivity = end)));
    } else {
      this.#endActivity?.();
      this.#endActivity = undefined;
    }
  }

  readonly #wake = (): void => {
    const isVisible = globalThis.document?.visibilityState !== "hidden";
    const { feed } = this.#open.session;
    // A connection may have died unnoticed. A hidden tab keeps its own run's as it is.
    if (isVisible || !this.#open.session.isWanted()) feed.refresh();
    if (!isVisible) return;
    if (this.user) void this.#list.refresh();
    else this.#reopen();
    void this.outbox.restore().then(() => {
      this.outbox.retryAll();
      this.updated();
    });
  };
}
