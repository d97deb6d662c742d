// The one stream that a page has open for a thread. It connects again by itself, from where it was.

import type { Cursor, StreamCommand, ThreadUpdate } from "../../../shim/run/thread-protocol.js";
import type { ChatState } from "../../../shim/run/state.js";
import {
  type Client,
  type Extras,
  isPassing,
  type RequestFailure,
  RETRY_DELAYS_MS,
  UNREADABLE,
} from "./client.js";
import type { ThreadCopy } from "./copy.js";

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 5_000;
const OUTPUT = /^event: output\nid: (\S+) (\d+)\n/;
const THREAD = "event: thread\ndata: ";

export interface FeedListener {
  thread(update: ThreadUpdate): void;
  /** `data` is the chunk's `data:` lines. Position 0 is the header. */
  output(position: number, data: string): void;
  /** The server has sent all the output that it has. */
  drained(): void;
  /** The command that would start a run was not taken, or the thread can no longer be read. */
  failed(failure: RequestFailure): void;
  connection(state: ChatState["connection"]): void;
  /** Whether to go on reading. */
  isWanted(): boolean;
  /** Whether a turn of the page is waiting for output. */
  hasTurn(): boolean;
}

export class Feed {
  /** A command that the server is not yet known to have. */
  #starting: [StreamCommand, Extras | undefined] | undefined;
  #cursor: Cursor | undefined;
  #failures = 0;
  #close: (() => void) | undefined;

  constructor(
    private readonly client: Client,
    private readonly copy: ThreadCopy,
    private readonly listener: FeedListener,
  ) {}

  get isOpen(): boolean {
    return !!this.#close;
  }

  /** Posts a command, whose response is the stream from here on. */
  start(command: StreamCommand, extras?: Extras): void {
    [this.#starting, this.#cursor, this.#failures] = [[command, extras], undefined, 0];
    this.#connect();
  }

  /** Connects at once, as a connection may have died unnoticed. A post is left to arrive. */
  refresh(): void {
    this.#failures = 0;
    if (!this.#starting) this.#connect();
  }

  /** The next stream begins at the start of the live run. */
  close(): void {
    this.#close?.();
    this.#close = this.#starting = this.#cursor = undefined;
    this.listener.connection("idle");
  }

  #connect(): void {
    this.#close?.();
    if (!this.#starting && !this.listener.isWanted()) return this.close();
    const { id: threadId, state } = this.copy;
    // A turn may have missed its run altogether, which only the end of the stream can tell it.
    const wait = !this.listener.hasTurn();
    const watch = { op: "watch", threadId, cursor: this.#cursor, wait } as const;
    const [command, extras] = this.#starting ?? [watch];
    let rest = "";
    let hasRead = false;
    const close = this.client.open({ ...command, since: state.revision }, extras, {
      text: (text) => {
        // Only the new text is searched, so a large record costs its size once.
        const isWhole = text.includes("\n\n") || (text[0] === "\n" && rest.endsWith("\n"));
        rest += text;
        if (!isWhole) return;
        const records = rest.split("\n\n");
        rest = records.pop() as string;
        for (const record of records) {
          // A listener may have begun another stream.
          if (this.#close === close) hasRead = this.#read(record) || hasRead;
        }
      },
      end: (failure) =>
        this.#ended(failure ?? (hasRead ? undefined : { ...UNREADABLE, retryable: !rest })),
    });
    this.#close = close;
  }

  #read(record: string): boolean {
    const [start, lease, position] = OUTPUT.exec(record) ?? [];
    if (start && lease) {
      this.#cursor = { lease, position: Number(position) + 1 };
      this.listener.output(Number(position), record.slice(start.length));
    } else if (record.startsWith(THREAD)) {
      [this.#starting, this.#failures] = [undefined, 0];
      this.listener.thread(JSON.parse(record.slice(THREAD.length)) as ThreadUpdate);
      this.listener.connection("open");
      return true;
    }
    return false;
  }

  #ended(failure: RequestFailure | undefined): void {
    const close = this.#close;
    if (!failure) {
      if (!this.copy.state.running) {
        this.#cursor = undefined;
        this.listener.drained();
      }
      // A live run's stream ends early only when its process is going away or has lost the store.
      if (this.#close === close)
        this.#connectAfter(this.copy.state.running ? FIRST_DELAY_MS * Math.random() : 0);
      return;
    }
    const attempt = this.#failures++;
    if (this.#starting) {
      const delay = RETRY_DELAYS_MS[attempt];
      if (delay !== undefined && isPassing(failure)) return this.#connectAfter(delay);
      this.#starting = undefined;
      this.listener.failed(failure);
      // The server may have taken it after all.
      if (this.#close === close) this.#connectAfter(FIRST_DELAY_MS);
    } else if (failure.retryable || (failure.status ?? 0) >= 500) {
      const backoff =
        Math.min(FIRST_DELAY_MS * 2 ** attempt, MAX_DELAY_MS) * (0.5 + Math.random() / 2);
      this.#connectAfter(failure.status === 429 ? (failure.retryAfterMs ?? MAX_DELAY_MS) : backoff);
      this.listener.connection("reconnecting");
    } else {
      this.#close = this.#cursor = undefined;
      this.listener.connection("closed");
      this.listener.failed(failure);
    }
  }

  #connectAfter(ms: number): void {
    const timer = setTimeout(() => this.#connect(), Math.min(ms, 3_600_000));
    this.#close = () => clearTimeout(timer);
  }
}
