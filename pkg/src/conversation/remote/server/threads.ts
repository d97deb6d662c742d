// A chat's thread store for `threads: "server"`. It reports what the server has, and sends on
// what the user does.

import { check, fatal, toFailure } from "../../../shim/error.js";
import type { Message, Rating, ViewNotes } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import type { Draft } from "../../../shim/run/input.js";
import { lastThread } from "../../storage/last-thread.js";
import { applyReplies, pendingOf } from "../../../shim/run/pending.js";
import type { ChatState } from "../../../shim/run/state.js";
import type { Answer, OutputHeader } from "../../../shim/run/thread-protocol.js";
import type { LeaseRequest, Selection, ThreadHost, ThreadStore } from "../../thread/backend.js";
import type { Turn } from "../../../shim/run/turn.js";
import type { Reply } from "../../../shim/run/types.js";
import { type Tree, withPath } from "../../thread/tree.js";
import { takeOffer } from "../../../shim/remote/choices.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import { modelIdOf } from "../../../shim/remote/turns.js";
import { Catalog } from "./catalog.js";
import { Client, type Extras } from "./client.js";
import { unsentIn } from "./commands.js";
import { ThreadCopy } from "./copy.js";
import { Session, type SessionHost } from "./session.js";

const REOPEN_MS = 3_000;

export class ServerThreads implements ThreadStore, SessionHost {
  readonly ready: Promise<void>;
  private readonly client: Client;
  #session: Session;
  readonly #catalog: Catalog;
  /** By thread, what the user wrote and the server never took. It waits in the queue. */
  readonly #kept = new Map<string, readonly Message[]>();
  /** Follow-ups on their way to the server's queue. */
  #posting: Message[] = [];
  /** By request, what resolves each follow-up once its run is over. */
  readonly #followUps = new Map<string, { id: string; resolve(): void }>();
  /** What was last reported. The chat's differs from it when the user has changed that. */
  #reported: { selection: Selection; replies?: readonly Reply[] } = { selection: {} };
  /** Commands that the copy does not reflect yet, during which it must not undo the user's choice. */
  #unconfirmed = 0;
  /** Queued messages that the user has removed, and the thread that the user is deleting. */
  readonly #removing = new Set<string>();
  #isAdopting = false;
  #isReporting = false;
  #isCheckDue = false;
  #isClosed = false;
  #onAttached: (() => void) | undefined;
  #reopenTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    options: ConnectOptions,
    private readonly host: ThreadHost,
  ) {
    const client = (this.client = new Client(options, host.requestListener));
    this.#catalog = new Catalog(client, host);
    this.#session = new Session(client, new ThreadCopy(randomId()), this);
    globalThis.document?.addEventListener("visibilitychange", this.#wake);
    globalThis.addEventListener?.("online", this.#wake);
    this.ready = this.#openFirst();
  }

  get threadId(): string {
    return this.#session.copy.id;
  }

  drive(turn: Turn): void {
    this.#reported.selection = this.host.snapshot().selection;
    this.#session.drive(turn);
  }

  /** The server decides whose turn it is, so there is nothing to wait for. */
  async acquire({ grant }: LeaseRequest): Promise<void> {
    if (!this.#isAdopting) this.#session.expectTurn();
    grant();
  }

  release(): void {
    this.#session.stopWaiting();
  }

  async newThread(): Promise<void> {
    await this.host.load(this.#show(new ThreadCopy(randomId()), "thread.created"));
  }

  async switchThread(id: string): Promise<void> {
    if (id === this.#session.copy.id) return;
    await this.host.load(this.#read(id).then((copy) => this.#show(copy, "thread.changed")));
  }

  async renameThread(id: string, title: string): Promise<void> {
    check(typeof title === "string", "title", "a string");
    const session = this.#session;
    if (id === session.copy.id) await session.ask({ op: "rename", title });
    else await this.client.ask({ op: "rename", threadId: id, title });
    this.#catalog.rename(id, title);
    this.host.emit({ type: "thread.renamed", threadId: id, title });
  }

  async deleteThread(id: string): Promise<void> {
    const { copy } = this.#session;
    const isOpen = id === copy.id;
    const deleting = async (): Promise<void> => {
      this.#removing.add(id);
      try {
        if (!isOpen || copy.state.revision > 0)
          await this.client.ask({ op: "delete", threadId: id });
      } finally {
        this.#removing.delete(id);
      }
      if (isOpen && this.#session.copy === copy)
        await this.#show(new ThreadCopy(randomId()), "thread.created");
      this.#kept.delete(id);
      this.#catalog.remove(id);
    };
    await this.host[isOpen ? "load" : "track"](deleting());
  }

  async exportThread(id: string = this.#session.copy.id): Promise<string> {
    const { exportJson } = await import("../../storage/transfer.js");
    const isOpen = id === this.#session.copy.id;
    const copy = isOpen ? this.#session.copy : await this.#read(id);
    const { title, head } = copy.state;
    const stored = { tree: copy.treeTo(head), head, queue: copy.queue, selection: {} };
    return exportJson(title, isOpen ? this.host.snapshot() : stored);
  }

  async importThread(): Promise<void> {
    throw fatal(
      "unsupported",
      "The server keeps the history, so only server code can import a thread.",
    );
  }

  loadMoreThreads(): Promise<void> {
    return this.#catalog.loadMore();
  }

  /** Resolves to `false` if the server did not take the message, which the chat then keeps. */
  async followUp(draft: Draft, extras?: Extras): Promise<boolean> {
    const [session, requestId] = [this.#session, randomId()];
    const { mode, model } = this.host.snapshot().selection;
    const { id } = draft.message;
    this.#posting = [...this.#posting, draft.message];
    this.#report();
    const post = async (): Promise<unknown> => {
      const fields = { requestId, canReset: true, mode, model: modelIdOf(model) };
      return session.enqueue(draft, fields, extras);
    };
    const isTaken = await this.host.track(
      post().then(
        () => true,
        () => false,
      ),
    );
    this.#posting = this.#posting.filter((message) => message.id !== id);
    if (session !== this.#session || this.#isClosed) {
      if (!isTaken)
        this.#kept.set(session.copy.id, [
          ...(this.#kept.get(session.copy.id) ?? []),
          draft.message,
        ]);
      return true;
    }
    if (!isTaken) return (this.#report(id), false);
    return new Promise((resolve) => {
      this.#followUps.set(requestId, { id, resolve: () => resolve(true) });
      this.#report();
    });
  }

  /** `undefined` for a message that only the chat has. */
  changeQueued(op: "unqueue" | "sendQueued", messageId: string): Promise<void> | undefined {
    const session = this.#session;
    const isPosting = this.#posting.some(({ id }) => id === messageId);
    if (!isPosting && !session.copy.state.queue.includes(messageId)) return undefined;
    if (op === "unqueue") this.#removing.add(messageId);
    this.#report();
    const change = async (): Promise<void> => {
      const before = session.run;
      await session.inOrder(() => session.ask({ op, messageId })).catch(this.#showFailure);
      this.#removing.delete(messageId);
      if (session !== this.#session || this.#isClosed) return;
      this.#report();
      if (op === "unqueue") return;
      session.own.add(session.copy.state.running ?? "");
      await before?.turn.done;
      await this.#attached();
      await session.run?.turn.done;
    };
    return this.host.track(change());
  }

  /** The chat shows another branch, or will once its run has stopped. */
  branchSwitched(): void {
    const session = this.#session;
    this.#post(async () => {
      await session.run?.turn.done;
      const { head, isRunning } = this.host.snapshot();
      if (head && !isRunning && session.copy.nodes.has(head))
        await session.ask({ op: "head", messageId: head });
    });
  }

  async rate(command: { op: "rate"; messageId: string; rating: Rating | null }): Promise<void> {
    await this.#session.ask(command);
  }

  async keepView(view: { messageId: string; toolCallId: string; notes: ViewNotes }): Promise<void> {
    await this.#session.ask({ op: "view", ...view });
  }

  async stop(): Promise<void> {
    if (this.#session.copy.state.revision > 0) await this.#session.ask({ op: "stop" });
  }

  /** The chat's state, or the copy, may have changed. */
  changed(isUrgent = true): void {
    if (!isUrgent || this.#isReporting || this.#isCheckDue) return;
    this.#isCheckDue = true;
    // A command that starts a run says all this itself, and has started it by then.
    queueMicrotask(() => {
      this.#isCheckDue = false;
      if (!this.#isClosed) this.#sendChoices();
    });
  }

  updated(): void {
    const { copy } = this.#session;
    if (this.#removing.has(copy.id)) return;
    if (copy.state.deleted) return void this.host.load(this.#leaveDeleted(copy.id));
    if (this.host.display.read().storageError)
      this.host.display.update({ storageError: undefined });
    this.#catalog.note(copy.state);
    if (this.#isCheckDue) this.#sendChoices();
    this.#report();
  }

  adopt(header: OutputHeader): Turn | undefined {
    const session = this.#session;
    const { tree, isRunning } = this.host.snapshot();
    if (isRunning) return undefined;
    const path = session.messagesFor(header, []);
    // A message that never reached the server waits in the queue, since this run has gone first.
    const unsent = unsentIn(tree.path, session.copy);
    const stored = session.copy.treeTo(path.at(-1)?.id, tree.chosen);
    this.#tell({ ...stored, path }, unsent);
    this.#isAdopting = true;
    const turn = this.host.adopt(async () => {}, header.resumed ? "resume" : "send");
    this.#isAdopting = false;
    if (turn && !session.own.has(header.requestId)) turn.request.isObserved = true;
    this.#onAttached?.();
    return turn;
  }

  connection(connection: ChatState["connection"]): void {
    if (this.host.display.read().connection !== connection)
      this.host.display.update({ connection });
    if (connection !== "open") this.#onAttached?.();
  }

  /** A hidden tab needs no news of an idle thread, and a browser allows a host few connections. */
  isWatching(): boolean {
    return globalThis.document?.visibilityState !== "hidden" || this.#followUps.size > 0;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#reopenTimer);
    globalThis.document?.removeEventListener("visibilitychange", this.#wake);
    globalThis.removeEventListener?.("online", this.#wake);
    this.#leaveSession();
  }

  get #storageKey(): string {
    return JSON.stringify(["millrace", this.client.options.url, this.host.display.read().id]);
  }

  /** Opens the thread that this tab last showed, or else the user's latest. */
  async #openFirst(isRetry = false): Promise<void> {
    const blank = this.#session;
    let answer: Answer;
    try {
      answer = await this.client.ask({
        op: "open",
        threadId: lastThread(this.#storageKey),
        orLatest: true,
      });
    } catch (error) {
      if (this.#isClosed) return;
      if (!isRetry) this.host.display.update({ threadId: blank.copy.id });
      const { retryable, status } = toFailure(error, "network");
      if (retryable && status !== 429) {
        this.#reopenTimer = setTimeout(() => this.#openFirst(true).catch(() => {}), REOPEN_MS);
      }
      throw error;
    }
    if (this.#isClosed) return;
    takeOffer(answer.offer, this.client.options, this.host.display);
    this.#catalog.takeFirstPage(answer);
    if (this.#session !== blank || blank.own.size > 0) return;
    if (answer.thread) {
      const copy = new ThreadCopy(answer.thread.id);
      copy.apply(answer.thread);
      return this.#show(copy);
    }
    // What the chat was given to start with stays on show until there is a thread.
    this.host.report({ ...this.host.snapshot(), openedId: blank.copy.id });
  }

  async #read(threadId: string): Promise<ThreadCopy> {
    check(typeof threadId === "string", "id", "a thread's id");
    const copy = new ThreadCopy(threadId);
    const { thread } = await this.client.ask({ op: "read", threadId });
    if (thread) copy.apply(thread);
    return copy;
  }

  async #show(copy: ThreadCopy, event?: "thread.created" | "thread.changed"): Promise<void> {
    const before = this.#session.copy;
    this.#leaveSession();
    await this.host.leave();
    if (this.#isClosed) return;
    const { tree, queue } = this.host.snapshot();
    const unsent = [
      ...unsentIn(tree.path, before),
      ...queue.filter(({ id }) => !before.hasSeen(id)),
    ];
    if (event && unsent.length > 0) this.#kept.set(before.id, unsent);

    this.#session = new Session(this.client, copy, this);
    [this.#posting, this.#unconfirmed] = [[], 0];
    const { head, mode, model } = copy.state;
    const shown = copy.treeTo(head);
    const kept = this.#kept.get(copy.id)?.filter(({ id }) => !copy.hasSeen(id)) ?? [];
    this.#kept.delete(copy.id);
    this.#reported = { selection: { mode, model } };
    const { selection } = this.#reported;
    this.host.report({
      tree: shown,
      queue: [...copy.queue, ...kept],
      selection,
      openedId: copy.id,
    });
    this.#catalog.note(copy.state);
    if (event === "thread.created") this.host.emit({ type: event, threadId: copy.id });
    this.host.emit({ type: "thread.changed", threadId: copy.id });
    this.#session.feed.refresh();
    await this.#attached();
  }

  #leaveSession(): void {
    this.#session.close();
    for (const { resolve } of this.#followUps.values()) resolve();
    this.#followUps.clear();
    this.#onAttached?.();
  }

  async #leaveDeleted(id: string): Promise<void> {
    await this.#show(new ThreadCopy(randomId()), "thread.created");
    this.#catalog.remove(id, true);
  }

  /** Resolves once a live run is on show, or cannot be reached. */
  async #attached(): Promise<void> {
    const session = this.#session;
    if (!session.isRunning || session.run || !session.feed.isOpen) return;
    const earlier = this.#onAttached;
    await new Promise<void>((resolve) => (this.#onAttached = () => (earlier?.(), resolve())));
    this.#onAttached = undefined;
  }

  /** Tells the chat what the server has. While a run is on show, its messages are the run's. */
  #report(withdrawnId?: string): void {
    const session = this.#session;
    const { copy } = session;
    const { tree, isRunning, replies = [] } = this.host.snapshot();
    if (copy.state.revision > 0) lastThread(this.#storageKey, copy.id);
    // The copy lacks a live run's text, also if the user has stopped it and the server has yet to hear.
    if (isRunning || copy.state.running || this.#unconfirmed > 0 || copy.state.revision === 0) {
      return this.#tell(tree, [], withdrawnId);
    }
    const unsent = unsentIn(tree.path, copy);
    const head =
      unsent.length > 0 ? tree.path.findLast(({ id }) => copy.nodes.has(id))?.id : copy.state.head;
    const stored = copy.treeTo(head, tree.chosen);
    const open = pendingOf(stored.path.at(-1)).map(({ toolCallId }) => toolCallId);
    const answered = applyReplies(
      stored.path,
      replies.filter(({ toolCallId }) => open.includes(toolCallId)),
    );
    this.#tell(withPath(stored, [...answered, ...unsent]), [], withdrawnId);
    this.#onAttached?.();
    if (!session.feed.isOpen && this.host.display.read().connection !== "closed")
      session.feed.refresh();
  }

  #tell(tree: Tree, unsent: Message[], withdrawnId?: string): void {
    const { copy } = this.#session;
    const snapshot = this.host.snapshot();
    const shown = new Set(tree.path.map(({ id }) => id));
    const own = [...unsent, ...snapshot.queue, ...this.#posting];
    const ids = new Set([withdrawnId, ...this.#removing]);
    const queue = [...copy.queue, ...own.filter(({ id }) => !copy.hasSeen(id))].filter(
      ({ id }) => !shown.has(id) && ids.size < ids.add(id).size,
    );
    const { mode, model, running, revision } = copy.state;
    let { selection } = snapshot;
    const isOwnChoice =
      this.#unconfirmed > 0 ||
      revision === 0 ||
      selection !== this.#reported.selection ||
      snapshot.isRunning;
    if (!isOwnChoice && (selection.mode !== mode || selection.model !== model)) {
      selection = this.#reported.selection = { mode, model };
    }
    this.#isReporting = true;
    this.host.report({ tree, queue, selection });
    this.#isReporting = false;
    for (const [requestId, { id, resolve }] of this.#followUps) {
      const isWaiting =
        copy.state.queue.includes(id) ||
        running === requestId ||
        this.#session.run?.requestId === requestId;
      if (!isWaiting && this.#followUps.delete(requestId)) resolve();
    }
  }

  /** Sends on the model and the answers that the user has chosen between runs. */
  #sendChoices(): void {
    const session = this.#session;
    const { head, selection, replies, isRunning } = this.host.snapshot();
    const [reported, { mode, model }] = [this.#reported, selection];
    if (session.copy.state.revision === 0) return;
    if (selection !== reported.selection && typeof model !== "object") {
      reported.selection = selection;
      this.#post(() => session.ask({ op: "select", mode, model }));
    }
    if (isRunning) return;
    if (session.isRunning && !session.feed.isOpen) session.feed.refresh();
    if (head && replies?.length && replies !== reported.replies) {
      reported.replies = replies;
      this.#post(() => session.ask({ op: "answer", messageId: head, replies }));
    }
  }

  /** For a choice that the chat shows already. If it fails, the server's state is shown again. */
  #post(post: () => Promise<unknown>): void {
    const session = this.#session;
    this.#unconfirmed++;
    const confirm = (): void => {
      if (session !== this.#session || this.#isClosed) return;
      this.#unconfirmed--;
      this.#report();
    };
    void this.host.track(session.inOrder(post).catch(this.#showFailure).then(confirm));
  }

  readonly #showFailure = (error: unknown): void => {
    if (!this.#isClosed) this.host.display.update({ storageError: toFailure(error, "network") });
  };

  readonly #wake = (): void => {
    const session = this.#session;
    if (this.isWatching()) void this.#catalog.refresh();
    if (this.isWatching() || !session.run) session.feed.refresh();
  };
}
