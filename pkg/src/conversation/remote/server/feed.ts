// The one stream that a page has open for a thread. It connects again by itself, from where it was.

import { backoffMs } from "../../../shim/http/backoff.js";
import { SseReader, type SseRecord } from "../../../shim/http/sse.js";
import type { ChatState } from "../../../shim/run/state.js";
import type { Extras } from "../../thread/backend.js";
import type { Cursor, PostedOperation, ThreadUpdate } from "../../thread/protocol.js";
import { type Client, RequestError, type RequestFailure, UNREADABLE } from "./client.js";
import type { ConfirmedThread } from "./confirmed.js";
import { StreamSlot } from "./slot.js";

const SHORT_DELAY_MS = 250;
const MAX_DELAY_MS = 5_000;
/** Between the brief streams of a page that has no slot, while no run is live. */
const POLL_MS = 2_000;

export interface FeedListener {
  thread(update: ThreadUpdate): void;
  /** `data` has an event's JSON in each line. Position 0 is the header. */
  output(position: number, data: string): void;
  /** The server has sent all the output that it has. */
  drained(): void;
  /** The list of threads has this checksum now. Without one, it may have changed unheard. */
  list?(checksum?: number): void;
  /** The thread can no longer be read. */
  failed(failure: RequestFailure): void;
  connection(state: ChatState["connection"]): void;
  /** Whether to go on reading. */
  isWanted(): boolean;
  /** Whether a run's output is awaited. Only the end of a stream can tell that none will come. */
  awaitsOutput(): boolean;
}

/** An operation that the server is not yet known to have. */
interface Posting {
  command: PostedOperation;
  extras: Extras | undefined;
  resolve(): void;
  reject(error: RequestError): void;
}

export class Feed {
  cursor: Cursor | undefined;
  #posting: Posting | undefined;
  #failures = 0;
  #close: (() => void) | undefined;
  readonly #slot = new StreamSlot();

  constructor(
    private readonly client: Client,
    private readonly confirmed: ConfirmedThread,
    private readonly listener: FeedListener,
  ) {}

  get isOpen(): boolean {
    return !!this.#close;
  }

  /** Posts an operation once. Its response is the stream from here on. */
  post(command: PostedOperation, extras?: Extras): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#posting = { command, extras, resolve, reject };
      this.cursor = undefined;
      this.#connect();
    });
  }

  /** Connects at once, or closes if it is not wanted. An operation is left to arrive. */
  refresh(): void {
    this.#failures = 0;
    if (!this.#posting) this.#connect();
  }

  #connect(): void {
    this.#close?.();
    if (!this.#posting && !this.listener.isWanted()) return this.#rest("idle");
    let isCancelled = false;
    this.#close = () => (isCancelled = true);
    void this.#slot.take().then((hasSlot) => {
      if (!isCancelled) this.#open(!hasSlot);
      else if (!this.isOpen) this.#slot.release();
    });
  }

  #rest(connection: "idle" | "closed"): void {
    this.#close = undefined;
    this.#slot.release();
    this.listener.connection(connection);
  }

  #open(isBrief: boolean): void {
    const { id: threadId, latest } = this.confirmed;
    const wait = !this.listener.awaitsOutput();
    const command = this.#posting?.command ?? { op: "watch", threadId, cursor: this.cursor, wait };
    const options = {
      since: latest.revision,
      brief: isBrief || undefined,
      list: !!this.listener.list,
    };
    let isMidRecord = false;
    let hasRead = false;
    // An update holds the whole thread, whose size the server limits.
    const reader = new SseReader((record) => {
      // A listener may have begun another stream.
      if (this.#close === close) hasRead = this.#read(record) || hasRead;
    }, Infinity);
    const close = this.client.open({ ...command, ...options }, this.#posting?.extras, {
      text(text) {
        isMidRecord = !text.endsWith("\n\n");
        reader.read(text);
      },
      end: (failure) => {
        if (failure || !hasRead)
          this.#failed(failure ?? { ...UNREADABLE, retryable: !isMidRecord });
        else this.#ended(isBrief);
      },
    });
    this.#close = close;
  }

  /** Returns whether the record was an update of the thread, as a stream's first is. */
  #read({ event, id = "", data }: SseRecord): boolean {
    if (event === "output") {
      const [lease = "", position] = id.split(" ");
      this.cursor = { lease, position: Number(position) + 1 };
      this.listener.output(Number(position), data);
    } else if (event === "thread") {
      this.#takeUpdate(JSON.parse(data) as ThreadUpdate);
      return true;
    } else if (event === "list") {
      this.listener.list?.(Number(data));
    } else if (event === "stale") {
      // The server tells what is new only to a request that `authorize` has passed since.
      this.#connect();
    }
    return false;
  }

  #takeUpdate(update: ThreadUpdate): void {
    const posting = this.#posting;
    this.#posting = undefined;
    this.#failures = 0;
    this.listener.connection("open");
    this.listener.thread(update);
    posting?.resolve();
    if (!this.listener.isWanted()) this.refresh();
  }

  #ended(wasBrief: boolean): void {
    const close = this.#close;
    const isRunning = !!this.confirmed.latest.running;
    if (!isRunning) {
      this.cursor = undefined;
      this.listener.drained();
    }
    if (wasBrief) this.listener.list?.();
    if (this.#close !== close) return;
    // A live run's stream ends early only when its process is going away or has lost the store.
    if (isRunning) this.#connectAfter(SHORT_DELAY_MS * Math.random());
    else if (wasBrief) this.#connectAfter(POLL_MS);
    else this.#connectAfter(0);
  }

  #failed(failure: RequestFailure): void {
    const posting = this.#posting;
    const attempt = this.#failures++;
    if (posting) {
      this.#posting = undefined;
      posting.reject(new RequestError(failure));
      // The server may have taken it after all.
      this.#connectAfter(SHORT_DELAY_MS);
    } else if (failure.status === 429) {
      this.#connectAfter(failure.retryAfterMs ?? MAX_DELAY_MS);
      this.listener.connection("reconnecting");
    } else if (failure.status !== 409 && (failure.retryable || (failure.status ?? 0) >= 500)) {
      this.#connectAfter(backoffMs(attempt, MAX_DELAY_MS));
      this.listener.connection("reconnecting");
    } else {
      this.cursor = undefined;
      this.#rest("closed");
      this.listener.failed(failure);
    }
  }

  #connectAfter(ms: number): void {
    if (!this.listener.isWanted()) return this.#rest("idle");
    const timer = setTimeout(() => this.#connect(), Math.min(ms, 3_600_000));
    this.#close = () => clearTimeout(timer);
  }
}
