// The operations that the server has yet to confirm. Each thread's are posted in order, again and
// again until the server takes or refuses them. Repeating one is safe, since it has an id.

import type { Failure } from "../../../../generated/types.js";
import { explain, nameOf, leftOutOf } from "../../../shim/files/left-out.js";
import { backoffMs } from "../../../shim/http/backoff.js";
import type { Draft } from "../../../shim/run/input.js";
import { storageFailure } from "../../storage/failure.js";
import type { Extras } from "../../thread/backend.js";
import { messagesIn } from "../../thread/protocol.js";
import { BUSY } from "../../thread/changes.js";
import { isOtherUser } from "../../../shim/remote/other-user.js";
import {
  failureOf,
  isPassing,
  RequestError,
  type RequestFailure,
  RETRY_DELAYS_MS,
} from "./client.js";
import type { OutboxRecord, OutboxStore } from "./outbox-store.js";

/** An operation that takes longer than this is shown as not yet sent. */
const LATE_MS = 1_500;
const BUSY_MS = 1_000;
const MAX_DELAY_MS = 5_000;
/** The server will not take this operation, so it must not be posted again unasked. */
const REFUSALS = [400, 403, 404, 413, 422];
const UNREAD: Failure = {
  code: "bad_request",
  message: "The page was closed before this message's files had been read.",
  retryable: false,
};

const OTHER_USER: Failure = {
  code: "unauthorized",
  message: "Another user is signed in now, so this was not sent.",
  retryable: true,
};

export interface OutboxEntry {
  record: OutboxRecord;
  extras?: Extras;
  /** Resolves once the message's files have been read. */
  reading?: Promise<void>;
  isLate?: boolean;
  isPosting?: boolean;
  /** It was read from the store, where another tab may yet send or remove it. */
  isRestored?: boolean;
  /** No store may keep it. */
  isUnchecked?: boolean;
}

export interface OutboxListener {
  /** One attempt. */
  post(entry: OutboxEntry): Promise<void>;
  confirmed(entry: OutboxEntry): void;
  refused(entry: OutboxEntry, failure: Failure): void;
  /** An attempt has failed, and the next will not come at once. */
  stalled(threadId: string, failure: Failure): void;
  otherUser(): void;
  changed(): void;
}

/** The state of one thread's line of operations. */
interface Lane {
  failures: number;
  stall?: Failure;
  timer?: ReturnType<typeof setTimeout>;
}

export class Outbox {
  /** Oldest first. */
  entries: OutboxEntry[] = [];
  /** Why what waits here would not outlive a reload. */
  storeFailure: Failure | undefined;
  readonly #lanes = new Map<string, Lane>();
  /** Removed from here, and perhaps not yet from the store. */
  readonly #removingIds = new Set<string>();
  #isClosed = false;

  constructor(
    private readonly store: OutboxStore,
    private readonly listener: OutboxListener,
  ) {}

  /** The thread's operations that are still to be sent. */
  pendingIn(threadId: string): OutboxEntry[] {
    return this.entries.filter(({ record }) => record.threadId === threadId && !record.refusal);
  }

  /** The thread's operations that the server may have applied without the page's knowing. */
  undecidedIn(threadId: string): OutboxEntry[] {
    return this.entries.filter(
      ({ record }) => record.threadId === threadId && (!record.refusal || record.isUnsure),
    );
  }

  stallOf(threadId: string): Failure | undefined {
    return this.#lanes.get(threadId)?.stall;
  }

  add(entry: OutboxEntry, draft?: Draft): void {
    this.entries.push(entry);
    entry.reading = draft?.whole?.then((message) => {
      const { request } = entry.record;
      const whole = request.op === "send" ? { add: [message] } : { message };
      entry.record = { ...entry.record, request: { ...request, ...whole } };
      entry.reading = undefined;
      this.#save(entry);
      this.listener.changed();
    });
    this.#save(entry);
    if (entry.record.refusal) return;
    unref(setTimeout(() => this.#markLate(entry), LATE_MS));
    this.retry(entry.record.threadId);
  }

  remove(entry: OutboxEntry): void {
    const { id, threadId } = entry.record;
    this.entries = this.entries.filter((other) => other !== entry);
    this.#removingIds.add(id);
    void this.#useStore(() => this.store.delete(id)).then(() => this.#removingIds.delete(id));
    if (this.pendingIn(threadId).length > 0) return;
    clearTimeout(this.#lanes.get(threadId)?.timer);
    this.#lanes.delete(threadId);
  }

  /** Posts an operation that was held back, unchanged. */
  release(entry: OutboxEntry): void {
    entry.record = { ...entry.record, refusal: undefined, isUnsure: undefined };
    this.#save(entry);
    this.retry(entry.record.threadId, true);
    this.listener.changed();
  }

  /** The server has applied the operation, whatever became of the answer to its post. */
  confirm(entry: OutboxEntry): void {
    if (!this.entries.includes(entry)) return;
    this.remove(entry);
    // While it is being posted, the end of that attempt takes up the next.
    if (!entry.isPosting) this.retry(entry.record.threadId, true);
    this.listener.confirmed(entry);
  }

  /** Posts now. With `isAfresh`, earlier failures are forgotten. */
  retry(threadId: string, isAfresh = false): void {
    const pending = this.pendingIn(threadId);
    const [first] = pending;
    const lane = this.#lanes.get(threadId) ?? { failures: 0 };
    if (!first) return;
    if (isAfresh) Object.assign(lane, { failures: 0, stall: undefined });
    this.#lanes.set(threadId, lane);
    clearTimeout(lane.timer);
    if (!first.isPosting) void this.#attempt(first, lane);
    if (!first.isLate || lane.stall) return;
    // A stop does not wait behind a long upload, or behind what waits for that very run.
    for (const entry of pending) {
      const { request } = entry.record;
      const isOfLiveRun =
        request.op === "stop" && !pending.some(({ record }) => record.id === request.requestId);
      if (isOfLiveRun && !entry.isPosting) void this.#attempt(entry, lane);
    }
  }

  retryAll(): void {
    for (const threadId of new Set(this.entries.map(({ record }) => record.threadId)))
      this.retry(threadId);
  }

  /** The server has confirmed a user, to whom what was typed in this page belongs. */
  async setUser(user: string | undefined): Promise<void> {
    this.store.setUser(user);
    for (const entry of this.entries) this.#save(entry);
    await this.restore();
  }

  /** Takes up what an earlier visit, or another tab, has left unsent. */
  async restore(): Promise<void> {
    const removingIds = [...this.#removingIds, ...this.entries.map(({ record }) => record.id)];
    const records = await this.#useStore(() => this.store.read());
    if (!records || this.#isClosed) return;
    const isStored = ({ record }: OutboxEntry): boolean =>
      records.some(({ id }) => id === record.id);
    this.entries = this.entries.filter((entry) => !entry.isRestored || isStored(entry));
    const knownIds = new Set([...removingIds, ...this.entries.map(({ record }) => record.id)]);
    for (const record of records) {
      if (!knownIds.has(record.id)) this.entries.push({ record, isRestored: true, isLate: true });
    }
    this.entries.sort((one, other) => one.record.createdAt - other.record.createdAt);
  }

  /**
   * Another user has signed in. What was waiting stays in the store, for its own user. A message
   * that was typed just now is from whoever is at the page, so it stays on show, unsent.
   */
  changeUser(): void {
    const fresh = this.entries.filter(({ record, isLate }) => {
      const hasWaited = isLate || record.refusal || this.stallOf(record.threadId);
      return !hasWaited && messagesIn(record.request).length > 0;
    });
    for (const entry of fresh) this.remove(entry);
    for (const { timer } of this.#lanes.values()) clearTimeout(timer);
    this.#lanes.clear();
    this.entries = fresh.map(({ record }) => {
      return { record: { ...record, isFirst: true, refusal: OTHER_USER }, isUnchecked: true };
    });
    this.store.setUser(undefined);
  }

  /** What is on its way goes on, until an attempt fails. */
  close(): void {
    this.#isClosed = true;
    for (const { timer } of this.#lanes.values()) clearTimeout(timer);
  }

  async #attempt(entry: OutboxEntry, lane: Lane): Promise<void> {
    const { threadId } = entry.record;
    entry.isPosting = true;
    let failure: RequestFailure | undefined;
    try {
      if (entry.reading) await entry.reading;
      refuseUnreadFiles(entry.record);
      await this.listener.post(entry);
    } catch (error) {
      failure = failureOf(error);
    }
    entry.isPosting = false;
    if (!failure) {
      this.confirm(entry);
    } else if (isOtherUser(failure)) {
      return this.listener.otherUser();
    } else if (this.entries.includes(entry)) {
      if (!isRefusal(failure)) return this.#wait(threadId, lane, failure);
      this.#refuse(entry, failure);
    }
    this.retry(threadId, true);
    this.listener.changed();
  }

  #refuse(entry: OutboxEntry, failure: Failure): void {
    entry.record = { ...entry.record, refusal: failure };
    if (messagesIn(entry.record.request).length > 0) this.#save(entry);
    else this.remove(entry);
    this.listener.refused(entry, failure);
  }

  #wait(threadId: string, lane: Lane, failure: RequestFailure): void {
    const isBusy = failure.status === BUSY;
    const quickMs = isPassing(failure) && !lane.stall ? RETRY_DELAYS_MS[lane.failures] : undefined;
    let delay = isBusy ? BUSY_MS : quickMs;
    lane.failures++;
    lane.stall = delay === undefined || this.#isClosed ? failure : undefined;
    // Any other failure, such as a 401, waits until the user acts or comes back to the page.
    if (failure.retryable || (failure.status ?? 0) >= 500) {
      delay ??= failure.retryAfterMs ?? backoffMs(lane.failures, MAX_DELAY_MS);
    }
    clearTimeout(lane.timer);
    if (delay !== undefined && !this.#isClosed) {
      lane.timer = setTimeout(() => this.retry(threadId), Math.min(delay, 3_600_000));
      if (lane.stall) unref(lane.timer);
    }
    if (lane.stall) this.listener.stalled(threadId, failure);
    this.listener.changed();
  }

  #markLate(entry: OutboxEntry): void {
    if (!this.entries.includes(entry) || this.#isClosed) return;
    entry.isLate = true;
    if (entry.isPosting) this.retry(entry.record.threadId);
    this.listener.changed();
  }

  #save(entry: OutboxEntry): void {
    if (entry.isUnchecked || !this.entries.includes(entry)) return;
    // A message must never be sent without its files.
    const record = entry.reading ? { ...entry.record, refusal: UNREAD } : entry.record;
    void this.#useStore(() => this.store.put(JSON.parse(JSON.stringify(record)) as OutboxRecord));
  }

  async #useStore<Value>(use: () => Promise<Value>): Promise<Value | undefined> {
    if (!this.store.isAvailable) return undefined;
    try {
      const value = await use();
      this.storeFailure = undefined;
      return value;
    } catch (error) {
      this.storeFailure = storageFailure(error);
    }
  }
}

/** The person believes that such a file is there, so the text does not go without it. */
function refuseUnreadFiles({ request }: OutboxRecord): void {
  for (const part of messagesIn(request).flatMap(({ parts }) => parts)) {
    const problem = part.type === "file" && leftOutOf(part);
    if (!problem || problem.cause !== "unreadable") continue;
    const message = explain(nameOf(part), problem);
    throw new RequestError({ code: "invalid_options", message, status: 400, retryable: false });
  }
}

/** In Node, a server that never comes back must not keep the process alive. */
function unref(timer: ReturnType<typeof setTimeout>): void {
  (timer as { unref?(): void }).unref?.();
}

/** A 403 that is about the operation, and not about who is signed in, is final too. */
function isRefusal({ status = 0, code }: Failure): boolean {
  return REFUSALS.includes(status) || (status === 403 && code === "bad_request");
}
