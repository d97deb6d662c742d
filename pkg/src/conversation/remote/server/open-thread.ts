// The open thread of a chat with `threads: "server"`. It puts the user's operations in the outbox,
// and shows the chat what the server has confirmed, with those applied.

import type { Failure } from "../../../../generated/types.js";
import type { Message } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import { modelIdOf } from "../../../shim/remote/turns.js";
import type { Choices } from "../../../shim/run/offer.js";
import type { Drive, ActiveRun } from "../../../shim/run/active-run.js";
import { apply } from "../../thread/apply.js";
import type { SubmitOptions, ThreadHost } from "../../thread/backend.js";
import { BUSY } from "../../thread/changes.js";
import { type OutputHeader, type PostedOperation, messagesIn } from "../../thread/protocol.js";
import { isQueueDue, queuedIn } from "../../thread/queue.js";
import type { ThreadRequest, ThreadState } from "../../thread/state.js";
import { headOf, type Tree, withPath } from "../../thread/tree.js";
import { isOtherUser } from "../../../shim/remote/other-user.js";
import { type Client, failureOf, type RequestFailure, withRetries } from "./client.js";
import type { ConfirmedThread } from "./confirmed.js";
import type { Outbox, OutboxEntry } from "./outbox.js";
import type { OutboxRecord } from "./outbox-store.js";
import { Session, type SessionHost } from "./session.js";
import { hasReplies, isRefusedIn, queuedOf, withPending } from "./view.js";

const RETURNED: Failure = {
  code: "bad_request",
  message: "The reply was stopped before this message had been checked, so it was not kept.",
  retryable: true,
};

/** What the open thread needs of the chat's other threads. */
export interface OpenThreadContext extends Pick<SessionHost, "list" | "isWatching" | "updated"> {
  readonly client: Client;
  readonly host: ThreadHost;
  readonly outbox: Outbox;
  otherUser(): void;
  switchThread(id: string): Promise<void>;
}

/** An action's promise, which resolves once its operation is confirmed and its runs have been shown. */
interface Waiter {
  entry?: OutboxEntry;
  /** It waits while this message is queued. */
  messageId?: string;
  runIds: (string | undefined)[];
  resolve(): void;
}

let lastCreatedAt = 0;

export function recordOf(
  threadId: string,
  request: ThreadRequest,
  choices: Choices = {},
): OutboxRecord {
  lastCreatedAt = Math.max(Date.now(), lastCreatedAt + 1);
  return { id: randomId(), threadId, request, choices, createdAt: lastCreatedAt };
}

export function commandOf({
  id,
  threadId,
  request,
  choices,
  isFirst,
}: OutboxRecord): PostedOperation {
  // What came before it in a new thread may be the app's own greeting, which the server never has.
  const parent = isFirst && request.op === "send" && !request.branch && { parentId: "" };
  return { ...choices, requestId: id, ...request, ...parent, threadId } as PostedOperation;
}

export class OpenThread implements SessionHost {
  readonly id: string;
  readonly session: Session;
  readonly list: SessionHost["list"];
  #waiters: Waiter[] = [];
  /** Why the last operation was refused, or the thread could not be read. */
  #failure: Failure | undefined;
  /** The user has cleared the error of operations that are still to be sent. */
  #isStallCleared = false;
  /** A turn that only tells the app's listeners of a failure. */
  #failedTurn: ActiveRun | undefined;
  /** The last run whose returned messages have been taken back. */
  #returnedRunId: string | undefined;
  #shown: ThreadState | undefined;
  #isClosed = false;

  constructor(
    private readonly context: OpenThreadContext,
    readonly confirmed: ConfirmedThread,
    /** What the chat was given to start with. It is on show until there is a thread. */
    private readonly seed?: Tree,
  ) {
    this.id = confirmed.id;
    this.list = context.list;
    this.session = new Session(context.client, confirmed, this);
  }

  /** Whether `settled` has a run to wait for. */
  get expectsOutput(): boolean {
    const { session, confirmed } = this;
    const isReachable = session.feed.isOpen && session.connectionState !== "reconnecting";
    const isDue = confirmed.latest.queue.length > 0 && isQueueDue(confirmed.state);
    return isReachable && (!!confirmed.latest.running || isDue || session.awaitsOutput());
  }

  get #optimistic(): ThreadState {
    return withPending(this.confirmed.state, this.context.outbox.pendingIn(this.id)).thread;
  }

  get #refused(): OutboxEntry[] {
    return this.context.outbox.entries.filter(({ record }) => isRefusedIn(this.id, record));
  }

  async submit(request: ThreadRequest, options: SubmitOptions = {}): Promise<void> {
    const { session, confirmed } = this;
    const { outbox } = this.context;
    if (request.op === "rate" || request.op === "view") {
      return withRetries(() => session.post(commandOf(recordOf(this.id, request)), undefined));
    }
    // A page hears of a call before the run has paused for it.
    while (hasReplies(request) && session.run) await session.run.activeRun.done;
    if (request.op === "select") modelIdOf(request.model);
    if (request.op === "unqueue" || request.op === "sendQueued") {
      const { messageId } = request;
      const holder = outbox.entries.find(({ record }) =>
        messagesIn(record.request).some(({ id }) => id === messageId),
      );
      if (holder?.record.refusal && request.op === "sendQueued") return this.#sendAgain(holder);
      if (holder && !holder.isPosting && request.op === "unqueue") outbox.remove(holder);
      // An attempt whose answer was lost may have queued it all the same.
      if (holder?.record.refusal) this.#failure = undefined;
      else if (holder && request.op === "unqueue") return this.#add(request, options);
    } else {
      this.#failure = undefined;
      this.#isStallCleared = request.op === "clearError";
    }
    if (request.op === "select" && !confirmed.exists)
      confirmed.blank = apply(confirmed.blank, request).thread;

    const { run } = this.#optimistic;
    const stop = { op: "stop", requestId: run?.requestId } as const;
    if (options.interrupts && run && !run.stopping) void this.#add(stop);
    if (request.op === "stop") request = stop;
    if (this.#isWorthPosting(request)) return this.#add(request, options);
    // What is already under way is joined.
    return this.#wait({
      runIds: request.op === "stop" || request.op === "resume" ? [run?.requestId] : [],
    });
  }

  /** Sends again what the server did not take. `undefined` if there is no such thing. */
  retry(): Promise<void> | undefined {
    const { outbox } = this.context;
    const entry = outbox.pendingIn(this.id).findLast(({ record }) => startsRun(record.request));
    const refused = this.#failure && this.#refused.at(-1);
    if (this.session.connectionState === "closed") this.session.feed.refresh();
    if (!entry || !outbox.stallOf(this.id)) return refused && this.#sendAgain(refused);
    outbox.retry(this.id, true);
    return this.#wait({ entry, runIds: [entry.record.id] });
  }

  /** One attempt. An operation that begins a run is answered with that run's stream. */
  post({ record, extras }: OutboxEntry): Promise<void> {
    const { session, confirmed } = this;
    const isIdle = !confirmed.latest.running && !session.awaitsOutput();
    return session.post(commandOf(record), extras, isIdle && startsRun(record.request));
  }

  onConfirmed({ record, isRestored }: OutboxEntry): void {
    const isApplied = this.confirmed.latest.applied.includes(record.id);
    if (hasReplies(record.request) && !isApplied && !isRestored) this.context.host.tellOvertaken();
  }

  onRefused(entry: OutboxEntry, failure: Failure): void {
    const { request } = entry.record;
    if (!startsRun(request) && messagesIn(request).length === 0) return;
    this.#failure = failure;
    this.#fail(failure, [entry]);
  }

  onStalled(failure: Failure): void {
    this.#fail(failure, this.context.outbox.pendingIn(this.id));
  }

  /** Tells the chat how the thread stands, and resolves the actions that are done. */
  show(openedId?: string): void {
    this.#takeReturned();
    const view = this.#view();
    const before = this.#shown;
    // What did not change keeps its identity.
    const { mode, model, goal } = before?.selection ?? {};
    const isSameSelection =
      before &&
      mode === view.selection.mode &&
      model === view.selection.model &&
      goal?.id === view.selection.goal?.id;
    this.#shown = isSameSelection ? { ...view, selection: before.selection } : view;
    this.context.host.show(this.#shown, openedId);

    const done = this.#waiters.filter((waiter) => this.#isDone(waiter));
    this.#waiters = this.#waiters.filter((waiter) => !done.includes(waiter));
    for (const { resolve } of done) resolve();
  }

  close(): void {
    this.#isClosed = true;
    this.session.close();
    for (const { resolve } of this.#waiters.splice(0)) resolve();
  }

  updated(): void {
    this.context.updated();
  }

  isWatching(): boolean {
    return this.context.isWatching() || this.#waiters.length > 0;
  }

  adopt(
    { requestId, resumed }: OutputHeader,
    messages: Message[],
    drive: Drive,
  ): ActiveRun | undefined {
    const { host } = this.context;
    if (this.#failedTurn) return undefined;
    const view = this.#shown ?? this.#view();
    const tree = withPath(this.confirmed.state.tree, messages);
    host.show({ ...view, tree, run: { requestId }, failure: undefined });
    const activeRun = host.adopt(drive, resumed ? "resume" : "send");
    if (activeRun && !this.session.own.has(requestId)) activeRun.request.isObserved = true;
    return activeRun;
  }

  failed(failure: RequestFailure): void {
    if (isOtherUser(failure)) return this.context.otherUser();
    if (this.confirmed.latest.running) this.#failure = failure;
    this.updated();
  }

  #view(): ThreadState {
    const { confirmed, session } = this;
    const { outbox } = this.context;
    const pending = outbox.pendingIn(this.id);
    const stall = outbox.stallOf(this.id);
    const { thread, blocked } = withPending(confirmed.state, pending);
    const waiting = [...blocked.filter(({ isLate }) => isLate || stall), ...this.#refused];
    const view = { ...thread, queue: [...thread.queue, ...queuedOf(waiting)] };
    const { requestId, failure } = session.lastFailure ?? {};
    const isSameRun = requestId === confirmed.latest.ended?.requestId;
    // Only the thread's own failure says when its turn is tried again.
    if (view.failure && !view.failure.retryAt && failure && isSameRun) view.failure = failure;
    if (this.seed && !confirmed.exists && pending.length === 0) view.tree = this.seed;
    // Nothing may look under way that the server has not begun, or that cannot be followed.
    const isUnbegun = thread.run
      ? thread.run.requestId !== confirmed.latest.running
      : thread.isHandedOff && pending.length > 0;
    if (stall && isUnbegun)
      return { ...view, run: undefined, failure: this.#isStallCleared ? undefined : stall };
    if (session.connectionState === "closed") view.run = undefined;
    return this.#failure && !view.run ? { ...view, failure: this.#failure } : view;
  }

  /** An operation that changes nothing here is not posted. One that cannot apply yet is. */
  #isWorthPosting(request: ThreadRequest): boolean {
    if (request.op === "rename" || messagesIn(request).length > 0) return true;
    if (!this.confirmed.exists && this.context.outbox.pendingIn(this.id).length === 0) return false;
    const before = this.#optimistic;
    // A turn that failed before it had a reply is one that only the server knows how to go on with.
    if (request.op === "resume" && before.failure?.retryable) return true;
    try {
      return (
        apply(before, request).thread !== before ||
        (request.op === "select" && !this.confirmed.exists)
      );
    } catch (error) {
      return failureOf(error).status === BUSY;
    }
  }

  #add(request: ThreadRequest, { extras, draft }: SubmitOptions = {}): Promise<void> {
    const before = this.#optimistic;
    const record = recordOf(
      this.id,
      request,
      request.op === "select" ? {} : this.#choicesFor(before),
    );
    record.isFirst = !this.confirmed.exists;
    const entry = { record, extras };
    const runIds: Waiter["runIds"] = [record.id];
    let messageId = messagesIn(request)[0]?.id;
    if (request.op === "stop" || (request.op === "queue" && request.steer))
      runIds.push(before.run?.requestId);
    if (request.op === "sendQueued") {
      const { requestId = "" } = queuedIn(before, (messageId = request.messageId)) ?? {};
      this.session.own.add(requestId);
      runIds.push(requestId);
    }
    this.context.outbox.add(entry, draft);
    return this.#wait({ entry, messageId, runIds });
  }

  #choicesFor({ selection }: ThreadState): Choices {
    const { host } = this.context;
    return {
      surface: "chat",
      canReset: true,
      ...(host.wantsRaw() && { includeRaw: true }),
      ...(host.requestListener() && { includeRequests: true }),
      mode: selection.mode,
      model: modelIdOf(selection.model),
      // A thread that the server has keeps its own.
      ...(!this.confirmed.exists && { goal: selection.goal }),
    };
  }

  /** A refused edit stays an edit, if its thread is there. Any other message goes at the end. */
  #sendAgain(entry: OutboxEntry): Promise<void> {
    const { request, threadId, refusal, isUnsure } = entry.record;
    if (isUnsure && threadId !== this.id) {
      // The server may have it already, so it is posted as the same operation, to its own thread.
      this.context.outbox.release(entry);
      return this.context.switchThread(threadId);
    }
    this.context.outbox.remove(entry);
    const isEdit =
      request.op === "send" && request.branch && threadId === this.id && refusal?.status !== 404;
    const parentId = headOf(this.#optimistic.tree);
    const again: ThreadRequest = isEdit
      ? request
      : { op: "send", parentId, add: messagesIn(request) };
    return this.submit(again, { extras: entry.extras, interrupts: isEdit });
  }

  #wait(waiter: Omit<Waiter, "resolve">): Promise<void> {
    return new Promise((resolve) => {
      // An answer may have waited for its run's end, and the user have left the thread meanwhile.
      if (this.#isClosed) resolve();
      else this.#waiters.push({ ...waiter, resolve });
      this.updated();
    });
  }

  #isDone({ entry, messageId, runIds }: Waiter): boolean {
    const { session, confirmed } = this;
    if (this.#failedTurn) return false;
    if (entry && this.context.outbox.pendingIn(this.id).includes(entry)) return false;
    if (session.connectionState === "closed" && !session.run) return true;
    if (confirmed.latest.queue.some((queued) => queued.messageId === messageId)) return false;
    return !runIds.some((id) => session.isPlaying(id));
  }

  /** Ends the actions that wait for these entries. One that wanted a run ends as a failed run does. */
  #fail(failure: Failure, entries: OutboxEntry[]): void {
    const waiters = this.#waiters.filter(({ entry }) => entry && entries.includes(entry));
    const wantsRun = waiters.some(({ entry }) => entry && startsRun(entry.record.request));
    for (const waiter of waiters) Object.assign(waiter, { entry: undefined, runIds: [] });
    if (!wantsRun || this.session.run || this.#failedTurn) return;
    this.#failedTurn = this.context.host.adopt(async (activeRun) =>
      activeRun.end("error", failure),
    );
    void this.#failedTurn?.done.then(() => {
      this.#failedTurn = undefined;
      if (this.confirmed.latest.running) this.session.feed.refresh();
      this.updated();
    });
  }

  /** The server drops a message that no guardrail has passed, so only its sender still has it. */
  #takeReturned(): void {
    const { requestId = "", returnedIds = [] } = this.confirmed.latest.ended ?? {};
    if (requestId === this.#returnedRunId || !this.session.own.has(requestId)) return;
    this.#returnedRunId = requestId;
    for (const message of returnedIds.flatMap((id) => this.confirmed.removed(id) ?? [])) {
      const record = { ...recordOf(this.id, { op: "queue", message }), refusal: RETURNED };
      this.context.outbox.add({ record, isUnchecked: true });
    }
  }
}

function startsRun({ op }: ThreadRequest): boolean {
  return op === "send" || op === "resume";
}
